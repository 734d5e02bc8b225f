"""Converting a signal into another unit."""

import functools
import re
from typing import Any

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.policy.interface import Signal

# Pint would work out 9^9^9.
_PLAIN = re.compile(r"(?!(?:.*\^){4})(?:[\w %°*/.·()-]|\^ ?-?\d(?![\d.]| *\^)){1,40}")
_SCALE = r"(?:\bdeg ?|°)([CF])\b"  # of temperature
_KELVIN_AT_ZERO = {"C": 273.15, "F": 459.67 / 1.8}
# How data sheets spell units, and how Pint does.
_SPELLINGS: dict[str, Any] = {
    r"\*\*": "^",
    r"(?<![\w.^])2\^(\d\d)\b(?! *\^)": lambda found: f"{2.0 ** int(found[1]):.1f}",
    r"N[-.· ]?([cm]?m)\b": r"N*\1",  # Pint's Nm is a count of yarn
    r"^(oz|lb|kg|g)f?[-.·* ]?(in|ft|cm)$": r"\1f*\2",  # in a torque, a mass means its weight
    r"^(in|ft)[-.·* ]?(oz|lb)f?$": r"\2f*\1",
    r"\brevs?\b": "turn",
    r"\b(m?)dps\b": r"\1deg/s",
    r"/ ?(\d+ ?ms)$": r"/(\1)",  # as in turn/4096/100ms
    _SCALE: r"delta_deg\1",
}


def factor_between(signal: Signal, unit: str) -> float:
    """Return what a change of 1 in the signal is in that unit. A gear may make it a force."""
    if unit == signal.unit:
        return 1.0
    is_acceleration = signal.unit.endswith(("/s^2", "/s²", "/s**2"))  # then g is no gram
    wanted = _quantity(re.sub(r"\b(m?)g\b", r"\1g_0", unit) if is_acceleration else unit)
    if wanted.magnitude < 0:
        raise InputError(f"{unit!r} is negative. Give sign = -1.")
    for known in filter(None, (signal.unit or "1", signal.gear)):
        # By root units, in which an angle is no plain number, and rad/s is not Hz.
        if (given := _quantity(known)).units == wanted.units:
            return float(given.magnitude / wanted.magnitude)
    if not (signal.unit or signal.gear):
        raise InputError(
            f"the policy states no unit for it, so it cannot become {unit}. "
            "Give scale, which is the robot's value where the policy's value is 1. "
            "Or give the signal a unit in the task file, and evolve again."
        )
    raise InputError(
        f"{signal.unit or signal.gear} and {unit} are unlike units. "
        "For amperes, volts or counts, give scale too."
    )


def is_label(signal: Signal, unit: str) -> bool:
    """Return whether a unit only names where a given scale leads, as from a torque to A."""
    if not (signal.unit or signal.gear):
        return True
    electrical = [_quantity(x).units for x in ("A", "V", "count")]
    if unit == signal.unit or (wanted := _quantity(unit).units) not in electrical:
        return False
    return all(_quantity(x).units != wanted for x in (signal.unit, signal.gear) if x)


def offset_between(signal: Signal, unit: str) -> float:
    """Return what the signal's 0 is in that unit. Only temperatures differ in their zeros."""
    scales = [re.search(_SCALE, x) for x in (signal.unit, unit)]
    if not any(scales) or "delta" in signal.unit + unit or _quantity(unit).units != "kelvin":
        return 0.0
    given, wanted = (_KELVIN_AT_ZERO[found[1]] if found else 0.0 for found in scales)
    return float((given - wanted) / _quantity(unit).magnitude)


def _quantity(unit: str) -> Any:
    for text in (unit, unit.lower()):
        for pattern, spelling in _SPELLINGS.items():
            text = re.sub(pattern, spelling, text)
        if not _PLAIN.fullmatch(text):
            continue
        try:
            found = (_registry().parse_expression(text) * _registry().Quantity(1.0)).to_root_units()
        except Exception:  # its parser raises whatever Python's own does
            continue
        if 0 < abs(found.magnitude) < float("inf"):
            return found
    raise InputError(f"{unit!r} is no unit that is known. Write one as in mm, deg/s or turn/4096.")


@functools.cache
def _registry() -> Any:
    import pint  # slow to load, and only a mapping needs it

    return pint.UnitRegistry()
