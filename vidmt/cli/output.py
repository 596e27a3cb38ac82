"""Printing results. Cells are plain text, so that nothing a user wrote is taken for markup."""

import json
from collections.abc import Callable, Iterable
from typing import Any


def show(result: Any, as_json: bool, view: Callable[[Any], object]) -> None:
    if as_json:
        from pydantic_core import to_jsonable_python

        print(json.dumps(to_jsonable_python(result), ensure_ascii=False, indent=2))
    else:
        view(result)


def table(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    cells = [list(row) for row in rows]
    if not cells:
        return
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for number, name in enumerate(header):
        numeric = any(isinstance(row[number], int | float) for row in cells)
        grid.add_column(name, justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        grid.add_row(*map(_text, row))
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 200
    console.print(grid)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.2f}"
    return "-" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)
