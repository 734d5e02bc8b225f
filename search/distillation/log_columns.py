"""The columns of a log, however it was saved."""

import io
import itertools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler import csv_files
from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.ir.identifiers import ascii_word
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.limits import MAX_LOG_CELLS, MAX_LOG_COLUMNS
from gpcompile.compiler.log import notify
from gpcompile.compiler.text import printable

_COMMENT = re.compile(r"^[ \t]*[#%](?![A-Z/0]+!|N/A)[ \t]*")  # and no spreadsheet's error
_NUMERIC = re.compile(r"[+-]?[.,]?\d[\d.,]*(e[+-]?\d+)? ?\D*")  # perhaps with a unit


class Column(NamedTuple):
    name: str
    unit: str
    cells: Sequence[str]


def key_of(name: str) -> str:
    return ascii_word(name, "value").lower() if name.isascii() else name.casefold()


def titled(cell: str) -> tuple[str, str]:
    """A name, and its unit if that follows in brackets. Only digits there are an index."""
    found = re.fullmatch(r"(.+?)\s*[(\[]\s*(?!\d+[)\]])([^()\[\]]*?)\s*[)\]]", cell)
    return (found[1], found[2]) if found else (cell, "")


def read_columns(text: str, actions: Sequence[str]) -> tuple[list[int], list[Column]]:
    if not actions:
        raise InputError("say which columns are the controller's outputs, with --actions.")
    lines = io.StringIO(text)
    above, separator, header = _header(lines, actions)
    if len(header) > MAX_LOG_COLUMNS or text.count("\n") * len(header) > 2 * MAX_LOG_CELLS:
        raise _too_large()
    lines.seek(0)
    below = (
        "\n" if _COMMENT.match(x) else x.lstrip(" ") for x in itertools.islice(lines, above, None)
    )
    rows = dict(csv_files.rows_below(below, above, separator, len(header)))
    rows = {line: row for line, row in rows.items() if row != header}  # as logs that were joined
    if len(rows) * len(header) > MAX_LOG_CELLS:
        raise _too_large()
    titles = list(map(titled, header))
    first = rows[min(rows)] if rows else []
    if (
        first
        and all(re.fullmatch(r"[(\[]?(\D\S*|1/\S+)?", x) and not _is_number(x) for x in first)
        and {*map(csv_files.plain, first)} - csv_files.NO_VALUE
    ):
        units = (x.strip("()[]-") for x in rows.pop(min(rows)))
        titles = [(name, own or unit) for (name, own), unit in zip(titles, units, strict=True)]
    if not rows:
        raise InputError("it has no rows below its header.")
    keys = [key_of(name) for name, _ in titles if name]
    for key in (key for key in keys if keys.count(key) > 1):
        raise InputError(f"line {above} has two columns named {key}. Rename or remove one.")
    cells = zip(*rows.values(), strict=True)
    return list(rows), [
        Column(*title, own) for title, own in zip(titles, cells, strict=True) if title[0]
    ]


def _too_large() -> InputError:
    return InputError(
        f"a log may have {MAX_LOG_COLUMNS} columns and {MAX_LOG_CELLS:,} cells at most."
    )


def _header(lines: io.StringIO, actions: Sequence[str]) -> tuple[int, str, list[str]]:
    """The last line that names the actions before the numbers begin, since a title may too."""
    wanted, found, widest = [key_of(titled(x)[0]) for x in actions], None, list[str]()
    bare = (_COMMENT.sub("", x) for x in lines)  # NumPy writes its header as a comment
    for number, separator, cells in csv_files.possible_headers(bare, ",;\t| "):
        names = [titled(cell)[0] for cell in cells]
        if found and found[0] < number and sum(map(_is_number, cells)) > len(found[2]) / 2:
            break
        if {*wanted} <= {*map(key_of, names)} and not (found and found[0] == number):
            found = number, separator, cells
        if not any(map(_is_number, cells)) and separator != " ":
            widest = max(widest, names, key=len)
    if found is None:
        lacking = next(
            (x for x, key in zip(actions, wanted, strict=True) if key not in map(key_of, widest)),
            actions[0],
        )
        problem = f": {unknown('column', lacking, filter(None, widest))}" if widest else "."
        raise InputError(f"it needs a header that names each action{problem}")
    return found


def _is_number(cell: str) -> bool:
    return bool(csv_files.marks_of(csv_files.plain(cell)))


def as_numbers(
    lines: list[int], columns: list[Column], clocks: list[Column], actions: Sequence[str]
) -> dict[str, Floats]:
    """Columns of text, and those that count the rows, are left out."""
    truths = {"true": "1", "false": "0"}
    texts = {
        x.name: [truths.get(own := csv_files.plain(cell), own) for cell in x.cells]
        for x in (*columns, *clocks)
    }
    needed = {key_of(titled(x)[0]) for x in actions}
    texts = {
        name: own
        for name, own in texts.items()
        if key_of(name) in needed or any(map(_NUMERIC.fullmatch, own))
    }
    numbers = (x for own in texts.values() for x in zip(lines, own, strict=True))
    mark = csv_files.decimal_mark((x for x in numbers if x[1] not in csv_files.NO_VALUE), "value")
    values = {
        name: np.array(
            [math.nan if x in csv_files.NO_VALUE else csv_files.value_of(x, mark) for x in own]
        )
        for name, own in texts.items()
    }
    for column in columns:
        steps = np.diff(values.get(column.name, []))
        counts = key_of(column.name) not in needed and (steps == 1).sum() > 0.9 * len(steps)
        if counts or column.name not in values:
            notify(f"Note: the column {printable(column.name)} is no signal, and is left out.")
            values.pop(column.name, None)
    return values
