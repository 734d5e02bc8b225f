"""Cells and numbers of a CSV, as programs and spreadsheets save them."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator

from gpcompile.compiler.errors import InputError

NO_VALUE = {"", "-", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "inf", "-inf", "+inf"}
NO_VALUE |= {"#div/0!", "#num!", "#value!"}

_TITLE_LINES = 100  # at most, above the header
# For each decimal mark, a number whose thousands may be set off by the other mark.
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?=[.,]?\d)([1-9]\d{{0,2}}([{other}]\d{{3}})+|\d*)([{mark}]\d*)?(e[+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def possible_headers(
    lines: Iterable[str], separators: str = ",;\t|"
) -> Iterator[tuple[int, str, list[str]]]:
    """Each of the first lines, by its number, as each separator would split it."""
    written = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    for number, line in itertools.islice(written, _TITLE_LINES):
        for separator in separators:
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
            yield number, separator, [cell.strip() for cell in cells]


def rows_below(
    lines: Iterable[str], above: int, separator: str, width: int
) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, by its line, with as many cells as the header has."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in (row for row in reader if "".join(row).strip()):
            if "".join(row[width:]).strip():
                raise InputError(
                    f"line {above + reader.line_num} has more cells than the header. "
                    f"Put quotes around any name or number that holds {separator!r}."
                )
            yield (
                above + reader.line_num,
                [x.strip() for x in row[:width]] + [""] * (width - len(row)),
            )
    except csv.Error as error:
        raise InputError(f"this is not valid CSV: {error}.") from None


def plain(number: str) -> str:
    ungrouped = re.sub(r"(?<=\d)[\s'_](?=\d{3}(?!\d))", "", number)
    return ungrouped.replace("\N{MINUS SIGN}", "-").lower()


def marks_of(number: str) -> set[str]:
    """The decimal marks under which this plain text is a number."""
    return {mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(number)}


def decimal_mark(numbers: Iterable[tuple[int, str]], what: str) -> str:
    """The one that fits every plain number of a file. Each comes with its line."""
    marks, doubtful = set(_NUMBERS), None
    for line, number in numbers:
        if not (fitting := marks_of(number)):
            raise InputError(f"line {line}: the {what} {number!r} is not a number.")
        if not (marks := marks & fitting):
            raise InputError(f"line {line}: {number} has another decimal mark than earlier lines.")
        doubtful = doubtful or ((line, number) if "," in number else None)
    if len(marks) > 1 and doubtful:
        raise InputError(
            f"line {doubtful[0]}: the comma in {doubtful[1]} could mark decimals or thousands. "
            f"Save the {what}s with a decimal point, and no mark for thousands."
        )
    return max(marks)  # the point, if both fit


def value_of(number: str, mark: str) -> float:
    return float(number.replace("," if mark == "." else ".", "").replace(",", "."))
