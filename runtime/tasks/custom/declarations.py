"""The optional attributes with which a user's environment describes itself."""

from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import replace

from gpcompile.compiler.errors import InputError, plain_problem, unknown
from gpcompile.compiler.policy.policy import Interface, Signal
from gpcompile.compiler.policy.validation import validate_interface
from gpcompile.runtime.tasks.brax.adapter import SpeedLimits
from gpcompile.runtime.tasks.brax.catalog import EPISODE_STEPS, Task

Speed = Annotated[float, Meta(gt=0)]


class _Entry(Struct, array_like=True, forbid_unknown_fields=True):
    name: str
    unit: str = ""
    low: float | None = None
    high: float | None = None


class _Declared(Struct):
    observations: list[str | _Entry] | None = None
    actions: list[str | _Entry] | None = None
    episode_steps: Annotated[int, Meta(ge=1, le=100_000)] = EPISODE_STEPS
    feet: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    max_body_speed: Speed = SpeedLimits().body
    max_joint_speed: Speed = SpeedLimits().joint


def read_declarations(
    environment: Any, observations: int, actions: int, backend: str, period: float | None
) -> tuple[Task, SpeedLimits]:
    """`observations` and `actions` are the numbers of them that the environment really has."""
    given = {
        x: getattr(environment, x) for x in _Declared.__struct_fields__ if hasattr(environment, x)
    }
    try:
        declared = msgspec.convert(msgspec.to_builtins(given, enc_hook=_plain), _Declared)
    except msgspec.ValidationError as error:
        raise InputError(plain_problem(error)) from None
    system = getattr(environment, "sys", None)
    inputs = _signals("observations", declared.observations, [f"i{k}" for k in range(observations)])
    outputs = tuple(
        replace(x, low=-1.0 if x.low is None else x.low, high=1.0 if x.high is None else x.high)
        for x in _signals("actions", declared.actions, _motor_names(system, actions))
    )
    validate_interface(Interface(observations=inputs, actions=outputs, period=period))
    links = list(getattr(system, "link_names", ()))
    for foot in declared.feet:
        if foot not in links:
            raise unknown("body", foot, links)
    task = Task(
        summary="Your own robot",
        observations=inputs,
        actions=outputs,
        periods={backend: period},
        backend=backend,
        episode_steps=declared.episode_steps,
        notes=declared.notes,
        feet=tuple(map(links.index, declared.feet)),
    )
    return task, SpeedLimits(declared.max_body_speed, declared.max_joint_speed)


def _plain(value: Any) -> Any:
    """Limits often come from the model, as arrays."""
    return np.asarray(value).tolist() if hasattr(value, "dtype") else {}


def _signals(
    what: str, entries: list[str | _Entry] | None, otherwise: list[str]
) -> tuple[Signal, ...]:
    if entries is None:
        return tuple(map(Signal, otherwise))
    if len(entries) != len(otherwise):
        raise InputError(f"it names {len(entries)} {what}, but has {len(otherwise)}.")
    signals = tuple(
        Signal(x) if isinstance(x, str) else Signal(x.name, x.unit, *map(_end, (x.low, x.high)))
        for x in entries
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
