"""Tables of results, as people read them and as CSV."""

import csv
import io
from collections.abc import Sequence
from typing import NamedTuple

from gpcompile.compiler.text import printable

Cell = str | int | float | None

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]


def as_csv(table: Table) -> str:
    """Return a table as CSV.

    Text that a spreadsheet would run as a formula gets an apostrophe before it.
    """
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerows(
        [
            f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
            for cell in row
        ]
        for row in (table.columns, *table.rows)
    )
    return text.getvalue()


def format_cell(cell: Cell) -> str:
    """Write whole numbers in full, and others to about four digits."""
    if cell is None or isinstance(cell, str):
        return printable(cell or "")
    if isinstance(cell, int):
        return f"{cell:,}"
    return f"{cell:,.0f}" if 1000 <= abs(cell) < 1e15 else f"{cell:.4g}"
