"""Converting a signal into another unit."""

import functools
import re
from typing import Any

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.policy.interface import Signal

# Pint would work out 9^9^9.
_PLAIN = re.compile(r"(?:[\w %°*/.·()-]|\^ ?-?\d(?![\d.]| *\^)){1,40}")


def factor_between(signal: Signal, unit: str) -> float:
    """What the signal's 1 is in that unit. An action with a gear may become a force."""
    if unit == signal.unit:
        return 1.0
    wanted = _quantity(unit)
    for own in filter(None, (signal.unit or "1", signal.gear)):
        # By root units, in which an angle is no plain number, and rad/s is not Hz.
        if (given := _quantity(own)).units == wanted.units:
            return float(given.magnitude / wanted.magnitude)
    if not (signal.unit or signal.gear):
        raise InputError(
            f"the policy states no unit for it, so it cannot become {unit}. "
            "Give scale, which is what the robot has where the policy has 1."
        )
    raise InputError(f"{signal.unit or signal.gear} and {unit} are unlike units.")


def _quantity(unit: str) -> Any:
    text = re.sub(r"N[-.· ]?m\b", "N*m", unit).replace("**", "^")  # Pint's Nm is a count of yarn
    for spelling in (text, text.lower()) if _PLAIN.fullmatch(text) else ():
        try:
            found = (
                _registry().parse_expression(spelling) * _registry().Quantity(1.0)
            ).to_root_units()
        except Exception:  # its parser raises whatever Python's own does
            continue
        if 0 < found.magnitude < float("inf"):
            return found
    raise InputError(f"{unit!r} is no unit that is known. Write one as in mm, deg/s or turn/4096.")


@functools.cache
def _registry() -> Any:
    import pint  # slow to load, and only a mapping needs it

    return pint.UnitRegistry()
