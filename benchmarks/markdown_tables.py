"""Tables as Markdown. A table is a list of rows, and the first row holds the headings."""

import itertools
from collections.abc import Iterable, Sequence

Table = list[list[str]]


def format_table(table: Iterable[Sequence[object]]) -> str:
    headings, *rows = table
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def print_table(table: Iterable[Sequence[object]]) -> None:
    print(format_table(table), end="\n\n", flush=True)


def find_tables(text: str) -> list[Table]:
    """Return each run of lines that begin with a bar, without its line of dashes."""
    blocks = itertools.groupby(text.splitlines(), lambda line: line.startswith("|"))
    return [
        [split_row(line) for line in lines if not line.startswith("| ---")]
        for is_table, lines in blocks
        if is_table
    ]


def split_row(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip()[1:-1].split("|")]
