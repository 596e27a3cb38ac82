"""Progress bars and notices. Both go to standard error; bars only when it is a terminal."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

console = Console(stderr=True)
log = logging.getLogger("vidmt")


@contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Yields rich's `update` for one bar: call it with `advance=`, `total=` and the like."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not console.is_terminal or total == 0
    with Progress(
        *columns, console=console, transient=True, disable=hidden, redirect_stdout=False
    ) as progress:
        task = progress.add_task(description, total=total)
        yield lambda **changes: progress.update(task, **changes)


def show_notices(bars: bool = True) -> None:
    """For programs; a library's caller decides about logging for itself."""
    console.quiet = not bars
    log.setLevel(logging.INFO)
    log.propagate = False
    log.handlers = [_Notices()]


class _Notices(logging.Handler):
    """Prints above any bar, and never takes a user's text for markup."""

    def emit(self, record: logging.LogRecord) -> None:
        style = "yellow" if record.levelno >= logging.WARNING else "dim"
        console.out(record.getMessage(), style=style, highlight=False)
