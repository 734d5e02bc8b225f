"""A CSV of task,method,seed,return, as programs and spreadsheets save it."""

import io
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from gpcompile.analysis.tables import FORMULA_STARTS
from gpcompile.compiler.csv_files import (
    NO_VALUE,
    decimal_mark,
    normalize_number,
    possible_headers,
    rows_below,
    value_of,
)
from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import read_text

COLUMNS = ("task", "method", "seed", "return")
MAX_ROWS = 20_000
MAX_NAME = 200  # characters
MAX_RETURN = 1e100  # in size, so that no figure's arithmetic overflows


class Row(NamedTuple):
    task: str
    method: str
    seed: str
    value: float
    problem: str | None


def read_returns(path: Path) -> list[Row]:
    """Read the rows of a CSV of returns.

    Names that differ only in letter case are one, under their first spelling.
    """
    text = read_text(path)
    with located(path):
        cells = dict(_cells_by_line(text))
        numbers = {line: normalize_number(row[3]) for line, row in cells.items()}
        numbers = {line: number for line, number in numbers.items() if number not in NO_VALUE}
        mark = decimal_mark(numbers.items(), "return")
        tasks: dict[str, str] = {}
        methods: dict[str, str] = {}
        first_lines: dict[tuple[str, ...], int] = {}
        rows = []
        for line, (task, method, seed, written) in cells.items():
            names = (
                tasks.setdefault(task.casefold(), task),
                methods.setdefault(method.casefold(), method),
                re.sub(r"^(\d+)[.,]0+$", r"\1", seed),
            )
            if (first := first_lines.setdefault(names, line)) != line:
                raise InputError(
                    f"lines {first} and {line} are both {task}, {method}, seed {seed}. "
                    "Give one row for each run, with the mean of its episodes."
                )
            if line in numbers:
                rows.append(Row(*names, _value(numbers[line], mark, line), None))
            else:
                rows.append(
                    Row(*names, math.nan, f"its return on line {line} is {written or 'empty'}")
                )
    return rows


def _cells_by_line(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the four cells of each row below the header."""
    lines = io.StringIO(text)
    if text.count("\n") > 10 * MAX_ROWS:
        raise InputError(f"it may have at most {MAX_ROWS:,} rows, and ten times as many lines.")
    above, separator, header = _find_header(lines)
    places = [header.index(name) for name in COLUMNS]
    for count, (line, row) in enumerate(rows_below(lines, above, separator, len(header))):
        if count == MAX_ROWS:
            raise InputError(f"it may have at most {MAX_ROWS:,} rows.")
        cells = [_unescape(row[k]) for k in places]
        if tuple(cell.lower() for cell in cells) == COLUMNS:
            continue  # files that were joined repeat their header
        for name, cell in zip(COLUMNS, cells, strict=True):
            if len(cell) > MAX_NAME:
                raise InputError(f"line {line}: the {name} has over {MAX_NAME} characters.")
            if not cell and name != "return":
                raise InputError(f"line {line} has no {name}. Fill it in, or remove the line.")
        yield line, cells


def _find_header(lines: io.StringIO) -> tuple[int, str, list[str]]:
    lacking = list(COLUMNS)
    for number, separator, cells in possible_headers(lines):
        header = [cell.lower() for cell in cells]
        lacking = min(lacking, [column for column in COLUMNS if column not in header], key=len)
        if not lacking:
            if repeated := [column for column in COLUMNS if header.count(column) > 1]:
                raise InputError(f"line {number} has two columns named {repeated[0]}. Remove one.")
            return number, separator, header
    raise InputError(
        f"it needs a header with the columns {', '.join(COLUMNS)}, but lacks {', '.join(lacking)}."
    )


def _unescape(cell: str) -> str:
    """Remove the apostrophe that keeps a spreadsheet from running text as a formula."""
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(FORMULA_STARTS) else cell


def _value(number: str, mark: str, line: int) -> float:
    value = value_of(number, mark)
    if abs(value) > MAX_RETURN:
        raise InputError(f"line {line}: the return {number} is beyond ±{MAX_RETURN:g}.")
    return value
