"""The numbers of a log, however it was saved.

The file is read in blocks. NumPy parses a block that holds nothing but rows of plain numbers.
Any other block is read cell by cell. An empty cell becomes NaN, and a written NaN infinity,
since the first may only mean that nothing new was published.
"""

import array
import contextlib
import csv
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler import csv_files
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.limits import MAX_LOG_BYTES, MAX_READ_CELLS
from gpcompile.compiler.logs.header import COMMENT, LABELLED, Header, Title, read_header

_BLOCK = 1 << 18  # characters
_ARRIVAL = re.compile(r"(?m)^\d\d:\d\d:\d\d[.:]\d{3} -?> ?")  # as a serial monitor stamps a line
_NUMERIC = re.compile(r"[+-]?[.,]?\d[\d.,]*(e[+-]?\d+)? ?\D*")  # perhaps with a unit
# The date before a time of day may have any form, and does not matter.
_MOMENT = re.compile(r"(?<![\d+:-])(?:(\d+):)?(\d\d):(\d\d(?:[.,]\d+)?)(?: ?([ap])\.?m)?", re.I)
_SUMMARY = re.compile(r"\s*(totals?|sum|mean|average):?\s*", re.I)  # as a spreadsheet's last row
_NEGATIVE = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")  # as a spreadsheet may write one
_TRUTHS = {"true": 1.0, "false": 0.0}
_DAMAGED = 0.005  # of the lines may be garbled, as on a serial port
_SAMPLE = 200  # rows that show what a column holds


class Table(NamedTuple):
    titles: list[Title]
    columns: dict[int, Floats]  # by place, for those that were asked for and hold numbers
    breaks: NDArray[np.bool_]  # the rows that follow a message, a header or a garbled line
    remarks: list[str]


def read_table(
    path: Path, actions: Sequence[str], choose: Callable[[list[Title]], Collection[int]]
) -> Table:
    """Read the columns that `choose` picks by their titles."""
    blocks = _read_blocks(path)
    first = next(blocks, "").split("\n")
    header = read_header(first, actions)
    _check_size(path, len(header.titles) if header.separator else 1)
    parser = _Parser(header, sorted(choose(header.titles)))
    parser.add("\n".join(first[header.lines :]))
    for block in blocks:
        parser.add(block)
    return parser.finish()


def _read_blocks(path: Path) -> Iterator[str]:
    """Yield whole lines. Bytes that are no text, as from a booting board, spoil only one."""
    try:
        if path.stat().st_size > MAX_LOG_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_LOG_BYTES:,} bytes.")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            while block := file.read(_BLOCK):
                if len(rest := file.readline(_BLOCK)) == _BLOCK:
                    raise InputError(f"it has a line of over {_BLOCK:,} characters.")
                block += rest
                yield _ARRIVAL.sub("", block) if "> " in block else block
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from None


def _check_size(path: Path, width: int) -> None:
    """Count the lines first, which is a hundred times as fast as parsing them."""
    if not path.is_file() or path.stat().st_size * width <= MAX_READ_CELLS:
        return
    lines = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 22):
            lines += chunk.count(b"\n")
            _check_cells(lines * width)


def _check_cells(count: int) -> None:
    if count > MAX_READ_CELLS:
        raise InputError(f"a log may have {MAX_READ_CELLS:,} cells at most. Split it.")


class _Parser:
    """Gathers the rows of one block after another."""

    def __init__(self, header: Header, places: list[int]) -> None:
        self.header = header
        self.places = places
        self.line = header.lines  # the last one that was read
        self.mark = ""  # for decimals, once a number has shown it
        self.moments: set[int] = set()  # columns of dates or times of day
        self.columns = {k: array.array("d") for k in places}  # which grow in place
        self.rows = 0
        self.breaks: list[int] = []
        self.messages = 0
        self.damaged = 0
        self.first_damage = ""

    def add(self, block: str) -> None:
        lines = block.removesuffix("\n").split("\n")
        if not self.rows:
            self._sort_columns(lines)
        if not self.mark and ("." in block or "," in block.replace(self.header.separator, "")):
            self._find_mark(lines)
        values = self._parse_plain(block, lines)
        if values is None:
            values = self._parse_cells(lines)
        for k, column in zip(self.places, values.T, strict=True):
            self.columns[k].frombytes(column.tobytes())
        self.rows += len(values)
        self.line += len(lines)
        _check_cells(self.rows * len(self.header.titles))
        if self.damaged > 1000 + _DAMAGED * self.rows:
            raise InputError(self.first_damage)

    def finish(self) -> Table:
        if self.damaged > _DAMAGED * self.rows:
            raise InputError(self.first_damage)
        if not self.rows:
            raise InputError("it has no rows below its header.")
        remarks = []
        if self.messages:
            remarks.append(f"lines of text that were skipped: {self.messages:,}.")
        if self.damaged:
            remarks.append(
                f"garbled lines that were skipped: {self.damaged:,}. {self.first_damage}"
            )
        breaks = np.zeros(self.rows + 1, bool)
        breaks[self.breaks] = True
        titles = [
            title._replace(unit="s") if k in self.moments else title
            for k, title in enumerate(self.header.titles)
        ]
        columns = {k: np.frombuffer(self.columns.pop(k)) for k in self.places}
        return Table(titles, columns, breaks[:-1], remarks)

    def _split(self, line: str) -> list[str]:
        """Return a line's cells, without any empty ones past the header's."""
        titles, separator = self.header.titles, self.header.separator
        if not separator:
            labelled = dict(LABELLED.findall(line))
            return [labelled.get(title.text, "") for title in titles] if labelled else [line]
        if '"' in line:
            reader = csv.reader(
                [line[:100_000].strip(" ")], delimiter=separator, skipinitialspace=True
            )
            cells = next(reader)
        else:
            cells = line.split(None if separator == " " else separator)
        return cells if "".join(cells[len(titles) :]).strip() else cells[: len(titles)]

    def _sample(self, lines: Sequence[str]) -> Iterator[tuple[int, int, str]]:
        """Yield the line, the place and the text of cells in rows that are whole."""
        stride = max(len(lines) // _SAMPLE, 1) | 1  # odd, since topics may take turns
        for number in range(0, len(lines), stride):
            cells = [] if COMMENT.match(lines[number]) else self._split(lines[number])
            if len(cells) == len(self.header.titles) and not self._is_text(cells):
                for k in self.places:
                    yield self.line + number + 1, k, _strip(cells[k], self.header.titles[k])

    def _sort_columns(self, lines: Sequence[str]) -> None:
        """Find the columns of dates, and leave out those of text."""
        written: dict[int, list[str]] = {}
        for _, k, cell in self._sample(lines):
            if cell not in csv_files.NO_VALUE and cell not in _TRUTHS:
                written.setdefault(k, []).append(cell)
        self.moments = {k for k, cells in written.items() if _MOMENT.search(cells[0][:80])}
        words = {k for k, cells in written.items() if not any(map(_NUMERIC.fullmatch, cells))}
        self.places = [k for k in self.places if k in self.moments or k not in words]

    def _find_mark(self, lines: Sequence[str]) -> None:
        cells = (
            (line, cell) for line, k, cell in self._sample(lines) if "." in cell or "," in cell
        )
        if marked := [(line, cell) for line, cell in cells if csv_files.marks_of(cell)]:
            self.mark = csv_files.decimal_mark(marked, "value")

    def _parse_plain(self, block: str, lines: list[str]) -> Floats | None:
        separator = self.header.separator
        width = len(self.header.titles)
        if not (separator and self.places) or self.moments or "#" in block or "" in lines:
            return None
        cells = len(block.split()) if separator == " " else block.count(separator) + len(lines)
        if cells != width * len(lines) or (self.mark == "," and "." in block):
            return None
        if self.mark == "," and separator != ",":
            lines = [line.replace(",", ".") for line in lines]
        with contextlib.suppress(ValueError):
            delimiter = separator.strip(" ") or None
            values = np.loadtxt(
                lines,
                delimiter=delimiter,
                usecols=self.places,
                comments=None,
                quotechar='"',
                ndmin=2,
            )
            return np.where(np.isnan(values), np.inf, values)
        return None

    def _parse_cells(self, lines: Sequence[str]) -> Floats:
        rows: list[list[float]] = []
        for number, line in enumerate(lines, self.line + 1):
            cells = [] if COMMENT.match(line) else self._split(line)
            if not "".join(cells).strip():
                continue
            if self._is_text(cells):
                self.messages += len(cells) != len(self.header.titles)  # else a header again
                self.breaks.append(self.rows + len(rows))
                continue
            try:
                rows.append(self._parse_row(cells))
            except InputError as error:
                self.first_damage = self.first_damage or f"line {number}{error}"
                self.damaged += 1
                self.breaks.append(self.rows + len(rows))
        return np.array(rows, float).reshape(len(rows), len(self.places))

    def _is_text(self, cells: Sequence[str]) -> bool:
        """Tell a message or a header from a row, in which most cells are numbers or empty."""
        is_whole = len(cells) == len(self.header.titles)
        watched = [cells[k] for k in self.places] if is_whole else cells[:1]
        if is_whole and watched and watched[0][-1:].isdigit() and watched[0][:1].isdigit():
            return False  # the usual case, quickly
        if _SUMMARY.fullmatch(cells[0]):
            return True
        plain = [csv_files.normalize_number(cell.strip(" (")) for cell in watched]
        written = [cell for cell in plain if cell not in csv_files.NO_VALUE and cell not in _TRUTHS]
        return bool(written) and not any(_NUMERIC.match(cell) for cell in written)

    def _parse_row(self, cells: list[str]) -> list[float]:
        if (lacking := len(self.header.titles) - len(cells)) < 0:
            raise InputError(
                " has more cells than the header. "
                f"Put quotes around any name or number that holds {self.header.separator!r}."
            )
        cells += [""] * lacking
        return [
            _read_moment(cells[k].strip()) if k in self.moments else self._read_number(cells[k], k)
            for k in self.places
        ]

    def _read_number(self, cell: str, place: int) -> float:
        if not cell:
            return math.nan
        if self.mark != ",":
            try:
                return value if (value := float(cell)) == value else math.inf
            except ValueError:
                pass
        text = _strip(cell, self.header.titles[place])
        mark = self.mark or "."
        if text in _TRUTHS:
            return _TRUTHS[text]
        if text in csv_files.NO_VALUE or text == "ovf":  # as an Arduino prints a huge number
            return math.inf if text else math.nan
        if mark in (marks := csv_files.marks_of(text)):
            return csv_files.value_of(text, mark)
        problem = "has another decimal mark than other lines" if marks else "is not a number"
        raise InputError(f": the value {text!r} {problem}.")


def _strip(cell: str, title: Title) -> str:
    """Return a cell in plain digits, without its column's unit."""
    text = csv_files.normalize_number(unicodedata.normalize("NFKC", cell).strip())
    unit = (title.unit or title.name.rpartition("_")[2]).lower()
    if (bare := text.removesuffix(unit).rstrip())[-1:].isdigit() and not unit[:1].isdigit():
        text = bare
    match = _NEGATIVE.fullmatch(text)
    return f"-{match[1] or match[2]}" if match else text


def _read_moment(cell: str) -> float:
    """Return the seconds since midnight."""
    if not cell:
        return math.nan
    if not (match := _MOMENT.search(cell[:80])):
        raise InputError(f": the time {cell!r} is not like 12:00:00.01.")
    hours = int(match[1] or 0)
    if match[4]:
        hours = hours % 12 + (12 if match[4].lower() == "p" else 0)
    return 3600 * hours + 60 * int(match[2]) + float(match[3].replace(",", "."))
