"""Reading back what a controller's opening comment, or `show`, says about a policy."""

import re

from msgspec import structs

from gpcompile.compiler.codegen.targets.base import BANNER
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.generated_files import is_intact
from gpcompile.compiler.ir.angles import TURNS
from gpcompile.compiler.limits import NO_BOUND
from gpcompile.compiler.migrations.outputs import code_as_equations
from gpcompile.compiler.policy.equations import parse_equations
from gpcompile.compiler.policy.interface import Interface, Signal
from gpcompile.compiler.policy.reduction import reduce_equations
from gpcompile.compiler.text import HOLDING, WRAPPING

_MARGIN = re.compile(r"^ \*( |$)", re.MULTILINE)  # of a C comment
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_RANGE = re.compile(
    rf"  (?:({_NUMBER}) to ({_NUMBER})|from ({_NUMBER})|up to ({_NUMBER})|any)"
    rf"(?:  +({_NUMBER}))?(?=$|  +')"
)
_ROW = re.compile(r"\s*\d+\s+(\w+)")


def equations_in(text: str) -> str:
    """Return a description's equations, on their own line numbers. Other text stays as it is."""
    plain = _MARGIN.sub("   ", text)
    start, end = _find_heading(plain, "Equations"), _find_heading(plain, "How to read them")
    if end and not start and _find_heading(plain, "(Prototypes|Rules)"):
        raise InputError("it holds prototypes, which are not equations. Use their policy.json.")
    if not start or not end:
        return text
    return "\n" * plain.count("\n", 0, start.end()) + plain[start.end() : end.start()]


def interface_in(text: str) -> Interface | None:
    """Return the interface that a description states, or None if the text is not one."""
    plain = _MARGIN.sub("", text)
    observations, actions = _find_rows(plain, "Observations"), _find_rows(plain, "Actions")
    ranges = [match for row in actions if (match := _RANGE.search(row.string))]
    if not observations or not actions or len(ranges) != len(actions):
        return None
    period = re.search(rf"Call\s+it\s+every\s+({_NUMBER})\s+s\.", plain)
    angles = re.search(rf"{WRAPPING}([\w,\s]+)\.".replace(" ", r"\s+"), plain)
    wrapping = re.findall(r"\w+", angles[1]) if angles else []
    held = re.search(rf"{HOLDING}([\w,\s]+)\.".replace(" ", r"\s+"), plain)
    holds = {
        name: int(calls)
        for name, calls in re.findall(r"(\w+)\s+(\d{1,7})", held[1] if held else "")
    }
    return Interface(
        period=float(period[1]) if period else None,
        observations=tuple(
            _observation(row, row[1] in wrapping, holds.get(row[1], 0)) for row in observations
        ),
        actions=tuple(_action(row[1], match) for row, match in zip(actions, ranges, strict=True)),
    )


def _observation(row: re.Match[str], wraps: bool, hold: int) -> Signal:
    """Return an observation. Only an angle keeps its unit, which says how far it wraps."""
    unit = row.string[row.end() :].strip().partition(" ")[0]
    return Signal(row[1], unit if wraps and unit.lower() in TURNS else "", wraps=wraps, hold=hold)


def _action(name: str, match: re.Match[str]) -> Signal:
    low, high = float(match[1] or match[3] or -NO_BOUND), float(match[2] or match[4] or NO_BOUND)
    return Signal(name, "", low, high, float(match[5] or 0) or None)


def check_unedited(text: str) -> None:
    """Refuse an edited controller, whose comment may no longer describe its code."""
    if BANNER not in text or (intact := is_intact(text)):
        return
    if intact is False or not _code_agrees(text):
        raise InputError(
            "it was edited since it was exported, so its code and its comment may differ. "
            "Copy the equations that you mean into a file of their own, and import that."
        )


def _code_agrees(text: str) -> bool:
    """Tell whether the statements of a controller without a checksum match its equations."""
    interface = interface_in(text)
    code = code_as_equations(text)
    if interface is None or not code:
        return False
    places = tuple(Signal(f"read_{k}_") for k in range(len(interface.observations)))
    in_code = structs.replace(interface, observations=places)
    try:
        graphs = [
            reduce_equations(parse_equations(*pair)).graph
            for pair in ((equations_in(text), interface), (code, in_code))
        ]
    except InputError:
        return False
    return repr(graphs[0]) == repr(graphs[1])  # as text, so that NaN equals NaN


def _find_heading(text: str, words: str) -> re.Match[str] | None:
    return re.search(rf"^[ \t]*{words}:[ \t]*$", text, re.MULTILINE)


def _find_rows(text: str, heading: str) -> list[re.Match[str]]:
    match = _find_heading(text, heading)
    table = text[match.end() :].partition("\n\n")[0] if match else ""
    return [row for line in table.split("\n") if (row := _ROW.match(line))]
