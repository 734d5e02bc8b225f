"""Reading back what a controller's opening comment, or `show`, says about a policy."""

import re

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.policy.policy import Interface, Signal

_MARGIN = re.compile(r"^ \*( |$)", re.MULTILINE)  # of a C comment
_RANGE = re.compile(r"  (-?\d[\d.]*(?:e[-+]?\d+)?) to (-?\d[\d.]*(?:e[-+]?\d+)?)(?:  |$)")
_ROW = re.compile(r"\s*\d+\s+(\w+)")


def equations_in(text: str) -> str:
    """The equations of a description, on their own line numbers. Other text is left as it is."""
    plain = _MARGIN.sub("   ", text)
    start, end = _heading(plain, "Equations"), _heading(plain, "How to read them")
    if end and not start and _heading(plain, "(Prototypes|Rules)"):
        raise InputError("it holds prototypes, which are not equations. Use their policy.json.")
    if not start or not end:
        return text
    return "\n" * plain.count("\n", 0, start.end()) + plain[start.end() : end.start()]


def interface_in(text: str) -> Interface | None:
    """The names and action bounds in a description's tables, if the text has them."""
    plain = _MARGIN.sub("", text)
    observations, actions = _rows(plain, "Observations"), _rows(plain, "Actions")
    bounds = [found for row in actions if (found := _RANGE.search(row.string))]
    if not observations or not actions or len(bounds) != len(actions):
        return None
    return Interface(
        observations=tuple(Signal(row[1]) for row in observations),
        actions=tuple(
            Signal(row[1], "", float(ends[1]), float(ends[2]))
            for row, ends in zip(actions, bounds, strict=True)
        ),
    )


def _heading(text: str, words: str) -> re.Match[str] | None:
    return re.search(rf"^[ \t]*{words}:[ \t]*$", text, re.MULTILINE)


def _rows(text: str, heading: str) -> list[re.Match[str]]:
    found = _heading(text, heading)
    table = text[found.end() :].partition("\n\n")[0] if found else ""
    return [row for line in table.split("\n") if (row := _ROW.match(line))]
