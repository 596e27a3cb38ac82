"""Progress bars and notices. Both go to standard error; bars only when it is a terminal."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, Task

FIRST_LINE_SECONDS, SECONDS_BETWEEN_LINES = 10, 60

console = Console(stderr=True)
log = logging.getLogger("vidmt")


@contextmanager
def progress_bar(description: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Yields rich's `update` for one bar: call it with `advance=`, `total=` and the like.

    Where standard error is a file, as under Slurm, a line is logged now and then instead.
    """
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not console.is_terminal or total == 0
    with Progress(
        *columns, console=console, transient=True, disable=hidden, redirect_stdout=False
    ) as progress:
        task, due = (
            progress.add_task(description, total=total),
            time.monotonic() + FIRST_LINE_SECONDS,
        )

        def update(**changes: Any) -> None:
            nonlocal due
            progress.update(task, **changes)
            if hidden and time.monotonic() >= due:
                due = time.monotonic() + SECONDS_BETWEEN_LINES
                log.info(_progress_line(progress.tasks[0]))

        yield update


def _progress_line(task: Task) -> str:
    total = f" of {task.total:,.0f}" if task.total else ""
    left = f", about {duration(task.time_remaining)} left" if task.time_remaining else ""
    return f"{task.description}: {task.completed:,.0f}{total}{left}"


def duration(seconds: float) -> str:
    for unit, length in {"days": 86_400, "h": 3600, "min": 60}.items():
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"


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
