"""A user's own Brax environment, named as path/to/file.py:Class. Only this module runs it."""

import dataclasses
import functools
import hashlib
import inspect
import sys
import types
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gpcompile.compiler.errors import InputError, located, unknown
from gpcompile.compiler.files import read_bytes
from gpcompile.compiler.policy.policy import Interface
from gpcompile.runtime.log import notify
from gpcompile.runtime.simulator import EnvState, Simulator
from gpcompile.runtime.tasks.brax import adapter as brax_tasks
from gpcompile.runtime.tasks.brax.adapter import SpeedLimits, without_notices
from gpcompile.runtime.tasks.brax.catalog import Task
from gpcompile.runtime.tasks.custom.declarations import read_declarations
from gpcompile.runtime.tasks.user_errors import user_code

_KEY = np.zeros(2, np.uint32)


class Robot(NamedTuple):
    task: Task
    environment: Any
    limits: SpeedLimits


def forget() -> None:
    for cached in (find_robot, _class_of):
        cached.cache_clear()


@functools.cache
def find_robot(name: str, backend: str | None) -> Robot:
    """The class gets `backend=` only if it has no default, or if another than that is wanted."""
    made_by = _class_of(name)
    parameters = inspect.signature(made_by).parameters
    required = "backend" in parameters and parameters["backend"].default is inspect.Parameter.empty
    if backend is not None and not required:
        if (usual := find_robot(name, None)).task.backend == backend:
            return usual
        if not any(x.name == "backend" or x.kind is x.VAR_KEYWORD for x in parameters.values()):
            raise InputError(f"{name} takes no backend argument; it uses {usual.task.backend}.")
    arguments = {"backend": backend or "generalized"} if backend or required else {}
    with user_code(name), without_notices(), jax.enable_x64(False):
        environment = _Checked(name, made_by(**arguments))
        actions, used = int(environment.action_size), str(environment.backend)
        period = getattr(environment, "dt", None)
        period = None if period is None else float(f"{float(period):.6g}")
        first = jax.eval_shape(environment.reset, _KEY)
    if backend not in (None, used):
        raise InputError(f"{name} was asked for the {backend} backend, but uses {used}.")
    with located(name):
        task, limits = read_declarations(environment, first.obs.size, actions, used, period)
    return Robot(task, environment, limits)


def load_robot(interface: Interface) -> Simulator:
    """Traces a whole step, so that a fault in it shows before any work starts."""
    task, environment, limits = find_robot(str(interface.task), interface.backend)
    simulator = brax_tasks.simulator_of(interface, lambda: environment, task.feet, limits)

    def first_step(key: jax.Array, action: jax.Array) -> tuple[EnvState, object]:
        before = simulator.reset(key)
        after, outcome = simulator.step(before, action)
        with located(interface.task):
            _check_alike(before.data, after.data)
        return after, outcome

    # Their code may read any module or file. What it computes is all in the lowered text.
    with jax.enable_x64(False):
        text = jax.jit(first_step).lower(_KEY, np.zeros(len(task.actions), np.float32)).as_text()
    digest = hashlib.sha256(text.encode()).hexdigest()
    fingerprint = f"{simulator.fingerprint}{digest}"
    return dataclasses.replace(simulator, fingerprint=fingerprint, episode_steps=task.episode_steps)


@functools.cache
def _class_of(name: str) -> type:
    file, _, wanted = name.rpartition(":")
    try:
        source = read_bytes(Path(file))
    except InputError as error:
        raise InputError(f"{error} A robot's path counts from the current folder.") from None
    path = Path(file).absolute()
    notify(f"Loading {path} and running its code.")
    with without_notices():
        from brax.envs import Env
    # Like a script, it may import its neighbours, but they never hide an installed package.
    sys.path += [] if str(path.parent) in sys.path else [str(path.parent)]
    module = sys.modules["gpcompile_robot"] = types.ModuleType("gpcompile_robot")
    module.__file__ = str(path)
    with user_code(name), without_notices():
        exec(compile(source, path, "exec"), vars(module))
    found = {
        key: value
        for key, value in vars(module).items()
        if inspect.isclass(value) and issubclass(value, Env)
    }
    if wanted in found:
        return found[wanted]
    usable = [key for key, value in found.items() if not inspect.isabstract(value)]
    if wanted in vars(module) or not usable:
        raise InputError(f"{file} has no class {wanted!r} that derives from brax.envs.Env.")
    with located(file):
        raise unknown("class", wanted, usable)


class _Checked:
    """The user's environment, with its results checked and its errors shown as its own."""

    def __init__(self, name: str, environment: Any) -> None:
        self._name, self._environment = name, environment

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._environment, attribute)

    def reset(self, key: jax.Array) -> Any:
        with user_code(self._name):
            return self._checked("reset", self._environment.reset(key))

    def step(self, state: Any, action: jax.Array) -> Any:
        # A step may change its state's dictionaries in place, as Brax's own do.
        state = jax.tree.map(lambda leaf: leaf, state)
        with user_code(self._name):
            return self._checked("step", self._environment.step(state, action))

    def _checked(self, method: str, state: Any) -> Any:
        from brax.envs import State

        said = f"{self._name}: {method} must return"
        if not isinstance(state, State):
            raise InputError(f"{said} a brax.envs.State, not {type(state).__name__}.")
        if not isinstance(state.obs, jax.Array | np.ndarray) or state.obs.ndim != 1:
            raise InputError(f"{said} one flat array as its obs; join parts with jnp.hstack.")
        for field in ("reward", "done"):
            if jnp.size(value := getattr(state, field)) != 1:
                raise InputError(f"{said} one number as its {field}, not {jnp.shape(value)}.")
        reward, done = (jnp.asarray(x, jnp.float32).reshape(()) for x in (state.reward, state.done))
        state = state.replace(obs=jnp.asarray(state.obs, jnp.float32), reward=reward, done=done)
        return jax.tree.map(jnp.asarray, state)


def _check_alike(before: Any, after: Any) -> None:
    first, later = (
        {jax.tree_util.keystr(path): f"{x.dtype}{list(x.shape)}" for path, x in leaves}
        for leaves in map(jax.tree.leaves_with_path, (before, after))
    )
    for place in first | later:
        if first.get(place) != later.get(place):
            raise InputError(
                f"state{place} is {first.get(place, 'missing')} after reset, but "
                f"{later.get(place, 'missing')} after step. Make the two alike."
            )
