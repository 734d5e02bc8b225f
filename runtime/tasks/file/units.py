"""The units of a task file's signals. A stated unit converts nothing, so it must be true."""

import math
from collections.abc import Mapping, Sequence

from gpcompile.compiler.codegen.units import factor_between
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.angles import TURNS, is_same_turn, turn_in
from gpcompile.compiler.ir.graph import Node
from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.tasks.file.schema import Observation

_SMOOTHING = ("lowpass", "angle_lowpass", "slew", "angle_slew")
_KEEP_UNITS = ("add", "sub", "neg", "abs", "min", "max", "wrap", *_SMOOTHING)


def term_units(nodes: Sequence[Node], root: int, known: Mapping[int, str]) -> list[str]:
    """Return the unit of each term that a value adds up unscaled, or "" where it is unknown."""
    units = []
    stack = [(root, 0)]
    seen = set()
    while stack:
        if (item := stack.pop()) in seen:
            continue
        seen.add(item)
        node, rates = item
        op, args, _ = nodes[node]
        if node in known:
            units.append(known[node] and known[node] + "/s" * rates)
        elif op in _KEEP_UNITS or op in ("rate", "angle_rate"):
            operands = args[:1] if op in _SMOOTHING else args
            stack += [(arg, rates + op.endswith("rate")) for arg in operands]
        elif op != "const":
            units.append("")
    return units


def observation_signal(name: str, written: Observation, terms: list[str], jump: float) -> Signal:
    """Return its signal. `jump` is how far its value jumps when an angle in it wraps."""
    unit = terms[0] if len(terms) == 1 else ""
    if written.unit is None and not unit:
        unit = "deg" if is_same_turn(jump, 360) else ""
    elif written.unit is not None:
        unit = written.unit
        factors = {
            term: _factor(Signal(name, term), unit) if term and unit else 1 for term in terms
        }
        for actual, factor in factors.items():
            if factor not in (1, None):
                raise InputError(
                    f'{name} is in {actual}, not {unit}. Write unit = "{actual}", or multiply '
                    f"its value by {factor:.7g}. A mapping can also convert it at export."
                )
        if set(factors.values()) == {None}:
            raise InputError(f"{name} is in {terms[0]}, not {unit}. Scale its value to {unit}.")
    fits = is_same_turn(jump, turn_in(unit))
    if written.wraps and (unit.lower() not in (*TURNS, "") or (jump and not fits)):
        raise InputError(f"{name} wraps, so it must be one angle, in rad, deg or turn.")
    return Signal(name, unit, wraps=fits if written.wraps is None else written.wraps)


def check_action_unit(name: str, unit: str, size: float, at_joint: str) -> None:
    """Refuse a `unit` that contradicts the model, in which a ctrl of 1 is `size` `at_joint`."""
    factor = _factor(Signal(name, at_joint), unit) if unit and at_joint else None
    # A motor's ctrl may well be in volts or percent, but a plain servo's is its target.
    is_target = unit and size == 1 and at_joint and not at_joint.startswith("N")
    if is_target if factor is None else not math.isclose(abs(factor * size), 1, rel_tol=1e-3):
        raise InputError(
            f"{name} is not in {unit}: 1 gives {size:g} {at_joint} at its joint. Take out unit, "
            "and let a mapping convert it at export."
        )


def _factor(signal: Signal, unit: str) -> float | None:
    """Return what the signal's 1 is in that unit, or None if the two are unlike."""
    try:
        factor = factor_between(signal, unit)
    except InputError:
        return None
    return 1 if math.isclose(factor, 1) else factor
