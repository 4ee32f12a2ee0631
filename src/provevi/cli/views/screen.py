"""The look of terminal output. Recorded text enters only through `text`, so it is never markup."""

import sys
from collections.abc import Iterable, Sequence
from functools import cache

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from provevi.cli.output import safe

STATE_STYLES = {"working": "green", "blocked": "bold yellow", "idle": "dim"}
PIPE_WIDTH = 200
GAP = "  "

Cell = str | Text


@cache
def console() -> Console:
    return Console(highlight=False, markup=False, width=None if sys.stdout.isatty() else PIPE_WIDTH)


def text(value: object, style: str = "") -> Text:
    return Text(safe(str(value)), style)


def line(*parts: Cell) -> None:
    """Print a line that the terminal wraps, so that paths and addresses can be copied whole."""
    console().print(Text().join(map(_as_text, parts)), soft_wrap=True)


def fact(name: str, value: str | None, style: str = "") -> None:
    if value:
        line(text(f"  {name:10}", "cyan"), text(value, style))


def table(header: Sequence[str], rows: Iterable[Sequence[Cell]], stretch: int = -1) -> None:
    """A heading that starts with ">" is aligned right. Column `stretch` is cut to fit."""
    cells = [[text(name.lstrip(">"), "dim") for name in header]]
    cells += [list(map(_as_text, row)) for row in rows]
    widths = [max(cell_len(cell.plain) for cell in column) for column in zip(*cells, strict=True)]
    spare = console().width - sum(widths) - len(GAP) * (len(widths) - 1)
    widths[stretch] = min(widths[stretch], max(16, widths[stretch] + spare))
    for row in cells:
        for cell, name, width in zip(row, header, widths, strict=True):
            cell.plain = cell.plain.replace("\n", " ").replace("\t", " ")
            cell.truncate(width, overflow="ellipsis")
            cell.align("right" if name.startswith(">") else "left", width)
        joined = Text(GAP).join(row)
        joined.rstrip()
        line(joined)


def _as_text(cell: Cell) -> Text:
    return text(cell) if isinstance(cell, str) else cell
