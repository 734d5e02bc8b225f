"""What a controller reads and writes."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from gpcompile.compiler.limits import UNBOUNDED
from gpcompile.compiler.policy.conditions import Condition


class Signal(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One observation or action. A missing `low` or `high` means no stated limit."""

    name: str
    unit: str = ""
    low: float | None = None
    high: float | None = None
    rest: float | None = None  # of an action: its value in the zero-action baseline, if not 0
    wraps: bool = False  # of an observation: it is an angle that jumps by a whole turn
    hold: int = 0  # of an observation: for so many calls, its last good reading replaces a bad one
    gear: str = ""  # of an action without a unit: what 1 gives at its joint, as in "200 N m"
    meaning: str = ""  # for readers: its frame and its zero, where the model knows them


class Interface(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a controller reads and writes. Equations imported without a task have no `task`."""

    task: str | None = None
    backend: str | None = None
    period: float | None = None  # seconds between calls
    observations: tuple[Signal, ...]
    actions: tuple[Signal, ...]  # each has both bounds
    notes: tuple[str, ...] = ()  # what the simulator does that a real robot must do too
    conditions: tuple[Condition, ...] = ()  # that were given on top of the task's own


def bounds_of(action: Signal) -> tuple[float, float]:
    return action.low or 0.0, action.high or 0.0


def rests_of(actions: Iterable[Signal]) -> list[float]:
    """Return each action's rest value as float32 holds it, before the clip."""
    return [float(np.float32(action.rest or 0)) for action in actions]


def stretch_of(action: Signal) -> tuple[float, float]:
    """Return the gain and the offset that take -1 and 1 to an action's bounds, if it has two."""
    low, high = bounds_of(action)
    return ((high - low) / 2, (high + low) / 2) if max(-low, high) < UNBOUNDED else (1.0, 0.0)


def guard(xp: Any, raw_action: Any, actions: Sequence[Signal]) -> Any:
    """Replace NaN by `rest` and clip each action to its bounds, as every controller does last."""
    low, high = np.array([(action.low, action.high) for action in actions], np.float32).T
    rests = np.array(rests_of(actions), np.float32)
    return xp.minimum(xp.maximum(xp.where(xp.isnan(raw_action), rests, raw_action), low), high)


def is_saturated(action: Any, actions: Sequence[Signal]) -> Any:
    """Tell whether each action is saturated.

    That is within 1% of its range from a bound, since tanh never quite reaches one.
    """
    low, high = np.array([bounds_of(signal) for signal in actions]).T
    near = 0.02 * np.array([stretch_of(signal)[0] for signal in actions])
    is_low = action <= (low + near).astype(np.float32)
    is_high = action >= (high - near).astype(np.float32)
    return is_low | is_high


def holds_of(interface: Interface, used: Iterable[int]) -> dict[int, int]:
    """Return the `hold` of each of these observations that has one."""
    return {k: calls for k in used if (calls := interface.observations[k].hold)}


def are_numbered(signals: Sequence[Signal]) -> bool:
    """Tell whether the signals are named only by position, as i0, i1, .. or o0, o1, .."""
    return all(signal.name in (f"i{k}", f"o{k}") for k, signal in enumerate(signals))


def names_of(signals: Iterable[Signal]) -> tuple[str, ...]:
    return tuple(signal.name for signal in signals)


def with_task_descriptions(interface: Interface, task: Interface) -> Interface:
    """Copy `gear` and `meaning` from the task to each signal that is otherwise the same."""

    def describe(signals: Sequence[Signal], others: Sequence[Signal]) -> tuple[Signal, ...]:
        known = {replace(other, gear="", meaning=""): other for other in others}
        return tuple(known.get(signal, signal) for signal in signals)

    observations = describe(interface.observations, task.observations)
    return replace(
        interface, observations=observations, actions=describe(interface.actions, task.actions)
    )
