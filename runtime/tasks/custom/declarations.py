"""The optional attributes with which a user's environment describes itself."""

from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from gpcompile.compiler.errors import InputError, plain_problem, unknown
from gpcompile.compiler.limits import MAX_EPISODE_STEPS
from gpcompile.compiler.policy.interface import Interface, Signal, bounds_of
from gpcompile.runtime.simulator import EPISODE_STEPS
from gpcompile.runtime.tasks.brax.adapter import SpeedLimits
from gpcompile.runtime.tasks.drives import Drive

_RESCALED = "The simulator scales or shifts the actions to get the motor commands."

Speed = Annotated[float, Meta(gt=0)]


class _Entry(Struct, array_like=True, forbid_unknown_fields=True):
    name: str
    unit: str = ""
    low: float | None = None
    high: float | None = None
    meaning: str = ""


class _Declared(Struct):
    observations: list[str | _Entry] | None = None
    actions: list[str | _Entry] | None = None
    episode_steps: Annotated[int, Meta(ge=1, le=MAX_EPISODE_STEPS)] = EPISODE_STEPS
    feet: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    max_body_speed: Speed = SpeedLimits().body
    max_joint_speed: Speed = SpeedLimits().joint


class Declarations(NamedTuple):
    interface: Interface
    episode_steps: int
    feet: tuple[int, ...]  # links
    limits: SpeedLimits


def read_declarations(
    environment: Any, observations: int, drives: list[list[Drive]] | None
) -> Declarations:
    """Read what a class says of itself. `drives` says how each action reaches any motors."""
    attributes = {
        name: getattr(environment, name)
        for name in _Declared.__struct_fields__
        if hasattr(environment, name)
    }
    try:
        declared = msgspec.convert(msgspec.to_builtins(attributes, enc_hook=_plain), _Declared)
    except msgspec.ValidationError as error:
        raise InputError(plain_problem(error)) from None
    system = getattr(environment, "sys", None)
    notes = declared.notes
    inputs = _signals("observations", declared.observations, [f"i{k}" for k in range(observations)])
    outputs = _signals(
        "actions",
        declared.actions,
        _motor_names(system or environment, int(environment.action_size)),
    )
    if drives is None:  # the class's own dynamics get the action as it is
        outputs = tuple(_fill_bounds(output, -1.0, 1.0) for output in outputs)
    else:
        outputs = tuple(map(_narrow, outputs, drives))
        is_direct = all(drive[:2] == (1, 0) for of_action in drives for drive in of_action)
        notes += () if is_direct else (_RESCALED,)
    links = list(getattr(system, "link_names", ()))
    for foot in declared.feet:
        if foot not in links:
            raise unknown("body", foot, links)
    return Declarations(
        Interface(observations=inputs, actions=outputs, notes=notes),
        declared.episode_steps,
        tuple(map(links.index, declared.feet)),
        SpeedLimits(declared.max_body_speed, declared.max_joint_speed),
    )


def _fill_bounds(action: Signal, low: float, high: float) -> Signal:
    """Return the action with these values for the bounds that it does not declare."""
    return replace(
        action,
        low=low if action.low is None else action.low,
        high=high if action.high is None else action.high,
    )


def _narrow(action: Signal, drives: list[Drive]) -> Signal:
    """Narrow an action to what still changes a motor's command. The rest is never simulated."""
    ends = [end for drive in drives for end in drive.action_range()] or [-np.inf, np.inf]
    low, high = bounds_of(_fill_bounds(action, min(ends), max(ends)))
    if np.isinf([low, high]).any():
        cause = "its motor has no ctrlrange" if drives else "it does not go straight to a motor"
        raise InputError(
            f"the bounds of the action {action.name!r} cannot be found out, since {cause}. "
            f"Declare them in the class, as in: actions = [({action.name!r}, 'N m', -2, 2)]"
        )
    if low <= high and (high < min(ends) or low > max(ends)):
        raise InputError(
            f"the action {action.name!r} is declared from {low:g} to {high:g}, but its motor "
            f"responds only from {min(ends):g} to {max(ends):g}."
        )
    return replace(action, low=max(low, min(ends)), high=min(high, max(ends)))


def _plain(value: Any) -> Any:
    """Turn an array into a list, since limits often come from the model."""
    return np.asarray(value).tolist() if hasattr(value, "dtype") else {}


def _signals(
    what: str, entries: list[str | _Entry] | None, otherwise: list[str]
) -> tuple[Signal, ...]:
    if entries is None:
        return tuple(map(Signal, otherwise))
    if len(entries) != len(otherwise):
        raise InputError(f"it names {len(entries)} {what}, but has {len(otherwise)}.")
    signals = tuple(
        Signal(entry)
        if isinstance(entry, str)
        else Signal(
            entry.name, entry.unit, _end(entry.low), _end(entry.high), meaning=entry.meaning
        )
        for entry in entries
    )
    if len({signal.name for signal in signals} - {""}) < len(signals):
        raise InputError(f"each of its {what} needs a name of its own.")
    return signals


def _end(limit: float | None) -> float | None:
    return None if limit is None or np.isinf(limit) else limit


def _motor_names(system: Any, count: int) -> list[str]:
    model = getattr(system, "mj_model", None)
    names = [model.actuator(k).name for k in range(model.nu)] if model else []
    return names if len(names) == count and all(names) else [f"o{k}" for k in range(count)]
