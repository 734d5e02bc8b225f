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
    """Yield each of the first lines as each separator splits it: (number, separator, cells)."""
    written = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    for number, line in itertools.islice(written, _TITLE_LINES):
        for separator in separators:
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))
            yield number, separator, [cell.strip() for cell in cells]


def rows_below(
    lines: Iterable[str], above: int, separator: str, width: int
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and cells of each non-empty row, padded to the header's width."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if not "".join(row).strip():
                continue
            if "".join(row[width:]).strip():
                raise InputError(
                    f"line {above + reader.line_num} has more cells than the header. "
                    f"Put quotes around any name or number that holds {separator!r}."
                )
            cells = [cell.strip() for cell in row[:width]]
            yield above + reader.line_num, cells + [""] * (width - len(cells))
    except csv.Error as error:
        raise InputError(f"this is not valid CSV: {error}.") from None


def normalize_number(number: str) -> str:
    ungrouped = re.sub(r"(?<=\d)[\s'_](?=\d{3}(?!\d))", "", number)
    return ungrouped.replace("\N{MINUS SIGN}", "-").lower()


def marks_of(number: str) -> set[str]:
    """Return the decimal marks under which this normalised text is a number."""
    return {mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(number)}


def decimal_mark(numbers: Iterable[tuple[int, str]], what: str) -> str:
    """Return the decimal mark that fits all of a file's numbers, each given with its line."""
    marks = set(_NUMBERS)
    ambiguous = None
    for line, number in numbers:
        if not (fitting := marks_of(number)):
            raise InputError(f"line {line}: the {what} {number!r} is not a number.")
        if not (marks := marks & fitting):
            raise InputError(f"line {line}: {number} has another decimal mark than earlier lines.")
        ambiguous = ambiguous or ((line, number) if "," in number else None)
    if len(marks) > 1 and ambiguous:
        raise InputError(
            f"line {ambiguous[0]}: the comma in {ambiguous[1]} could mark decimals or thousands. "
            f"Save the {what}s with a decimal point, and no mark for thousands."
        )
    return max(marks)  # the point, if both fit


def value_of(number: str, mark: str) -> float:
    return float(number.replace("," if mark == "." else ".", "").replace(",", "."))
