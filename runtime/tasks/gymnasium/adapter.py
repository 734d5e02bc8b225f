"""Describing a Gymnasium environment whose spaces are boxes."""

import contextlib
import dataclasses
import functools
import importlib.util
import itertools
import math
import os
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.limits import (
    MAX_ACTIONS,
    MAX_OBSERVATIONS,
    NO_BOUND,
    UNBOUNDED,
    check_count,
)
from gpcompile.compiler.log import notify
from gpcompile.compiler.policy.conditions import FACTORS
from gpcompile.compiler.policy.interface import Interface, Signal, guard
from gpcompile.compiler.text import shortest
from gpcompile.runtime.conditions.setup import Subject
from gpcompile.runtime.simulator import EPISODE_STEPS
from gpcompile.runtime.tasks.gymnasium.signals import KNOWN, Names
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.task import EnvRecipe, Task, TaskKind, TaskVersion, Varying
from gpcompile.runtime.tasks.trust import running_code
from gpcompile.runtime.tasks.user_errors import user_code

PREFIX = "gymnasium:"
BACKEND = "gymnasium"
_SEEDING_EPISODES = 8
_SEEDING_STEPS = 2


def _canonical(name: str) -> str | None:
    return PREFIX + name[len(PREFIX) :] if name.lower().startswith(PREFIX) else None


def _folder(name: str) -> Path | None:
    """Return the entry of Python's path under which the task's module lies."""
    package = name.removeprefix(PREFIX).rpartition(":")[0].partition(".")[0]
    try:
        spec = importlib.util.find_spec(package) if package else None
    except ValueError:  # as for the running script
        return None
    place = spec and (next(iter(spec.submodule_search_locations or ()), None) or spec.origin)
    return Path(place).absolute().parent if place else None


def _resolve(name: str, backend: str | None, trust: bool) -> Task:
    if importlib.util.find_spec("gymnasium") is None:
        raise InputError(f"{name} needs Gymnasium. Install it: pip install 'gpcompile[gymnasium]'")
    if backend not in (None, BACKEND):
        raise InputError(f"{name} has its own physics. Leave out --backend.")
    import gymnasium

    module, _, identifier = name.removeprefix(PREFIX).rpartition(":")
    packages = list(itertools.accumulate(module.split("."), "{}.{}".format))
    with running_code(name, _folder(name) or Path(os.devnull), trust, packages) as sources:
        if module:
            with _making(name):
                imported = importlib.import_module(module)
            notify(f"Imported {module} and ran its code.")
            if file := getattr(imported, "__file__", None):
                sources.note(Path(file).absolute())
        spellings = {key.lower(): key for key in gymnasium.registry}
        if identifier not in gymnasium.registry:
            identifier = spellings.get(identifier.lower(), identifier)
        with contextlib.closing(_make(name, "", identifier)) as environment, located(name):
            task = _describe(name, module, environment)
        recipe = _check_seeding(task)
        varying = Varying(
            lambda: _subject(task), lambda setup: {"environment": recipe._replace(setup=setup)}
        )
        version = TaskVersion(sources.digests())
        return dataclasses.replace(task, environment=recipe, varying=varying, version=version)


def _subject(task: Task) -> Subject:
    """Describe what conditions can reach from outside: the sensors, and whole periods of delay."""
    on_physics = (*FACTORS, "push", "jitter", "added_mass")
    refusals = dict.fromkeys(on_physics, "Gymnasium keeps its physics to itself")
    if not task.interface.period:
        refusals |= dict.fromkeys(("delay", "every"), "it has no period")
    return Subject(1, {}, {}, refusals)


@contextlib.contextmanager
def _making(name: str) -> Iterator[None]:
    import gymnasium

    # Gymnasium says that a version is old, which a user who names it knows.
    with user_code(name), warnings.catch_warnings(action="ignore"), mujoco_warnings():
        try:
            yield
        except (gymnasium.error.Error, ImportError) as error:
            raise InputError(f"cannot make {name}: {error}") from None


def _make(name: str, module: str, spec: Any, **options: Any) -> Any:
    """Make the environment.

    A worker imports the module too, since the environment may make others that it registers.
    """
    import gymnasium

    with _making(name):
        if module:
            importlib.import_module(module)
        return gymnasium.make(spec, disable_env_checker=True, **options)


def _succeeded(goal_reward: float, reward: float, info: Mapping[str, Any]) -> bool:
    return bool(info.get("is_success", reward > goal_reward))


def _describe(name: str, module: str, environment: Any) -> Task:
    spec = environment.spec
    inputs = _limits("observation", environment.observation_space, MAX_OBSERVATIONS)
    outputs = _limits("action", environment.action_space, MAX_ACTIONS)
    if environment.action_space.dtype.kind != "f":
        raise InputError(
            f"its actions are {environment.action_space.dtype}, but a controller gives real "
            "numbers. Give it a Box of floats, and round them in the environment."
        )
    names = KNOWN.get(spec.name) if spec.namespace is None else None
    if names is None or (len(names.observations), len(names.actions)) != (
        len(inputs),
        len(outputs),
    ):
        names = Names(_numbered("i", len(inputs)), _numbered("o", len(outputs)))
    period = getattr(environment.unwrapped, "dt", names.period)
    interface = Interface(
        task=name,
        backend=BACKEND,
        period=float(f"{period:.7g}") if isinstance(period, float) else None,
        observations=tuple(
            replace(observation, low=_stated(low), high=_stated(high))
            for observation, (low, high) in zip(names.observations, inputs, strict=True)
        ),
        actions=tuple(
            replace(action, low=low, high=high)
            for action, (low, high) in zip(names.actions, outputs, strict=True)
        ),
        notes=names.notes,
    )
    recipe = EnvRecipe(
        # Without a TimeLimit: the engine counts the steps, and may play a longer episode.
        functools.partial(_make, name, module, spec, max_episode_steps=-1),
        functools.partial(_succeeded, names.goal_reward),
        # A Box2D world remembers earlier episodes through a reset, and a new one costs little.
        reusable="box2d" not in str(spec.entry_point),
    )
    return Task(
        summary=f"Gymnasium's {spec.id}",
        interface=interface,
        periods={BACKEND: interface.period},
        usual_backend=BACKEND,
        libraries=("gymnasium",),
        environment=recipe,
        episode_steps=spec.max_episode_steps or EPISODE_STEPS,
    )


def _check_seeding(task: Task) -> EnvRecipe:
    """Refuse an environment that ignores its seed, and return the recipe with its seed's size.

    One seed must be one episode, or no comparison is paired and no run repeats.
    """
    recipe = task.environment
    actions = task.interface.actions
    assert recipe is not None

    def opening(environment: Any, seed: int) -> bytes:
        space = environment.action_space
        idle = guard(np, np.zeros(len(actions)), actions).astype(space.dtype).reshape(space.shape)
        numbers = [np.array(environment.reset(seed=seed)[0])]
        for _ in range(_SEEDING_STEPS):
            observation, reward, *ends, _ = environment.step(idle)
            numbers += [np.array(observation), reward]
            if any(ends):
                break
        return np.hstack([np.ravel(number) for number in numbers]).tobytes()

    with (
        contextlib.closing(recipe.make()) as first,
        contextlib.closing(recipe.make()) as second,
        user_code(task.name),
        mujoco_warnings(),
    ):
        same = all(
            opening(first, seed) == opening(second, seed) for seed in range(_SEEDING_EPISODES)
        )
        try:
            first.reset(seed=2**64 - 1)
        except (ValueError, OverflowError, TypeError):  # as NumPy's RandomState does
            recipe = recipe._replace(seed_bits=31)
    if not same:
        raise InputError(
            f"{task.name} gives different episodes for one seed. Call super().reset(seed=seed) "
            "in its reset, and draw every random number from self.np_random."
        )
    return recipe


def _limits(what: str, space: Any, most: int) -> list[tuple[float, float]]:
    """Return the limits of each number in the space, flattened."""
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
    ends = np.array([space.low.ravel(), space.high.ravel()], float).clip(-NO_BOUND, NO_BOUND)
    return [(float(shortest(low)), float(shortest(high))) for low, high in ends.T]


def _stated(end: float) -> float | None:
    return end if abs(end) < UNBOUNDED else None


def _numbered(letter: str, count: int) -> tuple[Signal, ...]:
    return tuple(Signal(f"{letter}{k}") for k in range(count))


KIND = TaskKind(f"{PREFIX}ID", _canonical, _resolve, _folder)
