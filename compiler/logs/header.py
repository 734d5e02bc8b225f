"""The names of a log's columns, and the way in which its lines are laid out."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpcompile.compiler import csv_files
from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.ir.identifiers import ascii_word
from gpcompile.compiler.limits import MAX_LOG_COLUMNS

COMMENT = re.compile(r"^[ \t]*[#%](?![A-Z/0]+!|N/A)[ \t]*")  # and no spreadsheet's error
# A value with its name, as Arduino's Serial Plotter takes it: angle:0.5
LABELLED = re.compile(
    r"(?:^|(?<=[\s,;|>]))([^\W\d][^:=,;|\t]{0,80}?) ?[:=] *([^\s,;|]+)(?=$|[\s,;|])"
)
_UNIT = re.compile(r"(.+?)\s*[(\[\uff08]\s*(?!\d+[)\]])([^()\[\]]*?)\s*[)\]\uff09]")
_SAMPLE = 100  # lines that show the labels


class Title(NamedTuple):
    text: str
    name: str
    unit: str


class Header(NamedTuple):
    titles: list[Title]
    lines: int  # above the first row of values
    separator: str  # empty if each value has a label


def key_of(name: str) -> str:
    """Return what is left of a name without its letter case and its punctuation."""
    return ascii_word(name, "value").lower()


def read_title(text: str) -> Title:
    """Split off a unit that follows in brackets. Only digits there are an index."""
    match = _UNIT.fullmatch(text[:200])
    return Title(text, match[1], match[2]) if match else Title(text, text, "")


def find_column(titles: Sequence[Title], name: str) -> int | None:
    """Return the place of the column with this name. The closest spelling wins."""
    for spell in (str, key_of):
        for part in ("text", "name"):
            wanted = spell(getattr(read_title(name), part))
            places = [
                k
                for k, title in enumerate(titles)
                if title.text and spell(getattr(title, part)) == wanted
            ]
            same = [title for title in titles if places and title.name == titles[places[0]].name]
            if len(places) > 1 or (part == "name" and len(same) > 1):
                raise InputError(f"it has two columns named {name}. Rename or remove one.")
            if places:
                return places[0]
    return None


def is_number(cell: str) -> bool:
    return bool(csv_files.marks_of(csv_files.normalize_number(cell)))


def read_header(lines: Sequence[str], actions: Sequence[str]) -> Header:
    """Find the header among a log's first lines, by the names of the actions."""
    named = _find_named_row(lines, actions)
    labels = _find_labels(lines)
    if named is None and labels and _find_missing_name(labels, actions) is None:
        named = Header(labels, 0, "")
    if named is None:
        raise _missing_header_error(
            labels or _find_widest(lines), actions, "".join(lines[:_SAMPLE])
        )
    if len(named.titles) > MAX_LOG_COLUMNS:
        raise InputError(f"a log may have {MAX_LOG_COLUMNS} columns at most.")
    if any("\N{REPLACEMENT CHARACTER}" in title.text for title in named.titles):
        raise InputError("its header is not UTF-8 text. Save it as UTF-8.")
    return _with_units_below(named, lines) if named.separator else named


def _possible_headers(lines: Iterable[str]) -> Iterable[tuple[int, str, list[str]]]:
    bare = (COMMENT.sub("", line) for line in lines)  # NumPy writes its header as a comment
    return csv_files.possible_headers(bare, ",;\t| ")


def _find_named_row(lines: Sequence[str], actions: Sequence[str]) -> Header | None:
    """Return the last line that names the actions before the numbers begin, as a title may too."""
    header = None
    for number, separator, cells in _possible_headers(lines):
        numbers = sum(map(is_number, cells))
        if header and header.lines < number and numbers > len(header.titles) / 2:
            break
        is_labelled = len(LABELLED.findall(lines[number - 1][:1000])) >= max(len(cells) / 3, 1)
        if len(cells) < 2 or is_labelled or (header and header.lines == number):
            continue
        if _find_missing_name(titles := [read_title(cell) for cell in cells], actions) is None:
            header = Header(titles, number, separator)
    return header


def _find_missing_name(titles: Sequence[Title], names: Sequence[str]) -> str | None:
    keys = {key_of(title.name) for title in titles}
    return next((name for name in names if key_of(read_title(name).name) not in keys), None)


def _find_labels(lines: Sequence[str]) -> list[Title]:
    """Return the labels that stand before numbers on several lines, unlike a message's words."""
    counts: dict[str, int] = {}
    for line in lines[:_SAMPLE]:
        for label, value in LABELLED.findall(line[:10_000]):
            counts[label] = counts.get(label, 0) + is_number(value)
    return [read_title(label) for label, count in counts.items() if count > 2]


def _find_widest(lines: Sequence[str]) -> list[Title]:
    rows = (cells for _, separator, cells in _possible_headers(lines) if separator != " ")
    widest = max((row for row in rows if not any(map(is_number, row))), key=len, default=[])
    return [read_title(cell) for cell in widest if cell]


def _missing_header_error(titles: Sequence[Title], actions: Sequence[str], text: str) -> InputError:
    if "\0" in text:
        return InputError("it is not UTF-8 text. Save it as UTF-8.")
    if len(titles) < 2:
        return InputError(f"it needs a header that names its columns, such as {actions[0]}.")
    return missing_column_error(_find_missing_name(titles, actions) or actions[0], titles)


def missing_column_error(name: str, titles: Sequence[Title]) -> InputError:
    problem = unknown("column", name, [title.name for title in titles if title.name])
    return InputError(f"{problem} If the log has another name for it, say so in a --mapping file.")


def _with_units_below(header: Header, lines: Sequence[str]) -> Header:
    below = csv_files.rows_below(
        lines[header.lines :], header.lines, header.separator, MAX_LOG_COLUMNS
    )
    line, cells = next(below, (0, []))
    cells = cells[: len(header.titles)]
    written = [cell for cell in cells if csv_files.normalize_number(cell) not in csv_files.NO_VALUE]
    are_units = all(re.fullmatch(r"[(\[]?(\D\S*( \w\w?)?|1/\S+)", cell) for cell in written)
    is_repeated = cells == [title.text for title in header.titles]
    if len(written) < 2 or not are_units or is_repeated or any(map(is_number, written)):
        return header
    pairs = zip(header.titles, cells, strict=True)
    titles = [title._replace(unit=title.unit or unit.strip("()[]-")) for title, unit in pairs]
    return Header(titles, line, header.separator)
