"""Describing a Gymnasium environment whose spaces are boxes."""

import functools
import importlib.util
import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.limits import MAX_ACTIONS, MAX_OBSERVATIONS, check_count
from gpcompile.compiler.policy.policy import UNBOUNDED, Signal
from gpcompile.compiler.text import shortest
from gpcompile.runtime.log import notify
from gpcompile.runtime.tasks.brax.catalog import EPISODE_STEPS, Task
from gpcompile.runtime.tasks.gymnasium.signals import KNOWN, Names
from gpcompile.runtime.tasks.user_errors import user_code

PREFIX, BACKEND = "gymnasium:", "gymnasium"
_LARGEST = float(np.finfo(np.float32).max)


class Registered(NamedTuple):
    task: Task
    spec: Any


@functools.cache
def find_registered(name: str) -> Registered:
    if not all(map(importlib.util.find_spec, ("gymnasium", "loky"))):
        raise InputError(f"{name} needs Gymnasium. Install it: pip install 'gpcompile[gymnasium]'")
    environment = _make(name)
    try:
        with located(name):
            return Registered(_describe(environment), environment.spec)
    finally:
        environment.close()


def _make(name: str) -> Any:
    import gymnasium

    module, _, identifier = name.removeprefix(PREFIX).rpartition(":")
    # Gymnasium says that a version is old, which a user who names it knows.
    with user_code(name), warnings.catch_warnings(action="ignore"):
        try:
            if module:
                notify(f"Importing {module} and running its code.")
                importlib.import_module(module)
            spellings = {key.lower(): key for key in gymnasium.registry}
            if identifier not in gymnasium.registry:
                identifier = spellings.get(identifier.lower(), identifier)
            return gymnasium.make(identifier, disable_env_checker=True)
        except (gymnasium.error.Error, ImportError) as error:
            raise InputError(f"cannot make {name}: {error}") from None


def _describe(environment: Any) -> Task:
    spec = environment.spec
    inputs = _limits("observation", environment.observation_space, MAX_OBSERVATIONS)
    outputs = _limits("action", environment.action_space, MAX_ACTIONS)
    names = KNOWN.get(spec.name) if spec.namespace is None else None
    if names is None or (len(names.observations), len(names.actions)) != (
        len(inputs),
        len(outputs),
    ):
        names = Names(_numbered("i", len(inputs)), _numbered("o", len(outputs)))
    period = getattr(environment.unwrapped, "dt", names.period)
    return Task(
        summary=f"Gymnasium's {spec.id}",
        observations=tuple(
            replace(x, low=_stated(low), high=_stated(high))
            for x, (low, high) in zip(names.observations, inputs, strict=True)
        ),
        actions=tuple(
            replace(x, low=low, high=high)
            for x, (low, high) in zip(names.actions, outputs, strict=True)
        ),
        periods={BACKEND: float(f"{period:.7g}") if isinstance(period, float) else None},
        backend=BACKEND,
        episode_steps=spec.max_episode_steps or EPISODE_STEPS,
        notes=names.notes,
    )


def _limits(what: str, space: Any, most: int) -> list[tuple[float, float]]:
    """Of each number in the space, flattened."""
    import gymnasium

    if not isinstance(space, gymnasium.spaces.Box):
        advice = {
            "observation": "Register it with the FlattenObservation wrapper.",
            "action": "Choose a continuous version, such as LunarLanderContinuous-v3.",
        }
        raise InputError(
            f"its {what} space is {type(space).__name__}, but gpcompile needs a Box. {advice[what]}"
        )
    check_count(f"{what}s", math.prod(space.shape), 1, most)
    ends = np.array([space.low.ravel(), space.high.ravel()], float).clip(-_LARGEST, _LARGEST)
    return [(float(shortest(low)), float(shortest(high))) for low, high in ends.T]


def _stated(end: float) -> float | None:
    return end if abs(end) < UNBOUNDED else None


def _numbered(letter: str, count: int) -> tuple[Signal, ...]:
    return tuple(Signal(f"{letter}{k}") for k in range(count))
