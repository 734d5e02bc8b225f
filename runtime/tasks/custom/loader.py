"""Loading a user's class, and holding it to all that a task must be."""

import contextlib
import dataclasses
import functools
import inspect
import os
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.errors import InputError, located, unknown
from gpcompile.compiler.files import read_bytes
from gpcompile.compiler.limits import MAX_ACTIONS, check_count
from gpcompile.compiler.log import notify
from gpcompile.compiler.policy.interface import bounds_of, names_of
from gpcompile.compiler.policy.validation import validate_interface
from gpcompile.runtime.digests import digest, toolchain_digest
from gpcompile.runtime.tasks.brax.adapter import simulator_of, without_notices
from gpcompile.runtime.tasks.brax.kind import LIBRARIES
from gpcompile.runtime.tasks.brax.varying import varying_of
from gpcompile.runtime.tasks.custom import fidelity
from gpcompile.runtime.tasks.custom.declarations import read_declarations
from gpcompile.runtime.tasks.custom.motors import drives_of
from gpcompile.runtime.tasks.custom.purity import trace_twice
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.task import Task, TaskVersion
from gpcompile.runtime.tasks.trust import imported_modules, running_code
from gpcompile.runtime.tasks.user_errors import user_code

_MODULE = "gpcompile_robot"


def load(name: str, backend: str | None, trust: bool) -> Task:
    """Load a user's class as a task. Every fault in it shows here, before any work starts."""
    file = name.rpartition(":")[0]
    try:
        source = read_bytes(Path(file))
    except InputError as error:
        raise InputError(f"{error} A robot's path counts from the current folder.") from None
    path = Path(os.path.abspath(file))
    with without_notices():
        import brax.envs  # before the watch on imports begins
    with running_code(name, path.parent, trust) as sources, contextlib.ExitStack() as stack:
        sources.admit(path, source)
        notify(f"Loading {path} and running its code.")
        warn = functools.cache(lambda message: notify(f"Warning: MuJoCo says: {message}"))
        for context in (
            _beside(path), without_notices(), mujoco_warnings(warn), jax.enable_x64(False),
            fidelity.checked_loading(),
        ):  # fmt: skip
            stack.enter_context(context)
        made_by = _class_of(name, path, source)
        is_brax = issubclass(made_by, brax.envs.Env)
        instance, usual = (_make_faithful if is_brax else _of_playground)(name, made_by, backend)
        task, trace = _task_of(name, instance, usual, {_MODULE, *imported_modules()})
        return dataclasses.replace(
            task, version=TaskVersion(sources.digests(), trace, toolchain_digest())
        )


@contextlib.contextmanager
def _beside(path: Path) -> Iterator[None]:
    """Let a file import its neighbours as a script does, but never over an installed package."""
    sys.path.append(str(path.parent))
    try:
        yield
    finally:
        sys.path.remove(str(path.parent))


def _class_of(name: str, path: Path, source: bytes) -> type:
    from brax.envs import Env

    file, _, wanted = name.rpartition(":")
    module = sys.modules[_MODULE] = types.ModuleType(_MODULE)
    module.__file__ = str(path)
    with user_code(name):
        exec(compile(source, path, "exec"), vars(module))
    bases = (Env, getattr(sys.modules.get("mujoco_playground"), "MjxEnv", Env))
    classes = {
        key: value
        for key, value in vars(module).items()
        if inspect.isclass(value) and issubclass(value, bases)
    }
    if wanted in classes:
        return classes[wanted]
    usable = [key for key, value in classes.items() if not inspect.isabstract(value)]
    if wanted in vars(module) or not usable:
        raise InputError(
            f"{file} has no class {wanted!r} that derives from brax.envs.Env or an MjxEnv."
        )
    with located(file):
        raise unknown("class", wanted, usable)


def _make_faithful(name: str, made_by: type, backend: str | None) -> tuple[Any, str]:
    """Return an instance whose physics has all of its model, and the class's own backend.

    The class gets `backend=` only if it has no default, or if another than that is wanted.
    """
    from brax.envs import PipelineEnv

    parameters = inspect.signature(made_by).parameters
    required = "backend" in parameters and parameters["backend"].default is inspect.Parameter.empty
    takes = any(
        parameter.name == "backend" or parameter.kind is parameter.VAR_KEYWORD
        for parameter in parameters.values()
    )

    def make(**arguments: str) -> tuple[Any, str, list[str]]:
        with user_code(name):
            made = made_by(**arguments)
            used = str(made.backend)
            pipeline = isinstance(made.unwrapped, PipelineEnv)
        return made, used, fidelity.lost_parts(made, made.unwrapped._backend) if pipeline else []

    instance, used, lost = make(backend=backend or "generalized") if required else make()
    usual = "generalized" if required else used
    if backend not in (None, used):
        if not takes:
            raise InputError(f"{name} takes no backend argument; it uses {used}.")
        instance, used, lost = make(backend=str(backend))
        if used != backend:
            raise InputError(f"{name} was asked for the {backend} backend, but uses {used}.")
    if lost and takes and backend is None and used != "mjx":
        other, other_used, other_lost = make(backend="mjx")
        if other_used == "mjx" and not other_lost:
            notify(f"Note: {name} runs on mjx, since {used} would ignore {_join_parts(lost)}.")
            return other, usual
    _refuse_loss(name, instance, used, lost)
    return instance, usual


def _of_playground(name: str, made_by: type, backend: str | None) -> tuple[Any, str]:
    from gpcompile.runtime.tasks.playground.adapter import AsBrax
    from gpcompile.runtime.tasks.playground.loading import offline
    from gpcompile.runtime.tasks.playground.signals import interface_of

    if backend not in (None, AsBrax.backend):
        raise InputError(f"{name} runs only on {AsBrax.backend}. Leave out --backend.")
    parameters = inspect.signature(made_by).parameters
    config = parameters["config"].default if "config" in parameters else None
    chooses = "config_overrides" in parameters and hasattr(config, "impl")
    with user_code(name), offline():
        made = made_by(**{"config_overrides": {"impl": "jax"}} if chooses else {})
    with located(name):
        wrapper = AsBrax(made)
    if not hasattr(made, "observations"):
        with user_code(name):
            wrapper.observations = [
                (observation.name, observation.unit, None, None, observation.meaning)
                for observation in interface_of(wrapper).observations
            ]
    return wrapper, wrapper.backend


def _refuse_loss(name: str, instance: Any, backend: str, lost: list[str]) -> None:
    if lost:
        on_mjx = lost if backend == "mjx" else fidelity.lost_parts(instance, "mjx")
        advice = "Use the mjx backend, in the class or with --backend."
        if on_mjx:
            advice = f"No backend simulates all of it, so take out {_join_parts(on_mjx)}."
        raise InputError(
            f"{name}: the {backend} backend would ignore {_join_parts(lost)}. {advice}"
        )


def _join_parts(parts: list[str]) -> str:
    return "; ".join(parts[:5]) + ("; and more" if parts[5:] else "")


def _task_of(name: str, instance: Any, usual: str, modules: set[str]) -> tuple[Task, str]:
    """Return the task of an instance, and a digest of all that it computes."""
    environment = _Checked(name, instance)
    with user_code(name):
        backend = str(instance.backend)
        period = getattr(instance, "dt", None)
        period = None if period is None else float(f"{float(period):.6g}")
        check_count("actions", int(instance.action_size), 1, MAX_ACTIONS)
    with located(name):
        state, computed = trace_twice(
            environment, getattr(instance, "playground", instance), modules
        )
        physics = fidelity.backend_of(state.pipeline_state)
        lost = fidelity.lost_parts(instance, physics) if physics else []
    _refuse_loss(name, instance, str(physics), lost)  # for a class that calls the physics itself
    with located(name):
        model, _ = fidelity.model_of(instance)
        drives = None
        if physics and model.nu:
            drives = drives_of(environment, state, fidelity.control_ranges(instance, physics))
        declared = read_declarations(instance, state.obs.size, drives)
        interface = replace(declared.interface, task=name, backend=backend, period=period)
        validate_interface(interface)
    steps = declared.episode_steps
    simulator = simulator_of(interface, lambda: environment, declared.feet, declared.limits, steps)
    task = Task(
        summary="Your own robot",
        interface=interface,
        periods={backend: period},
        usual_backend=usual,
        libraries=LIBRARIES,
        simulator=(simulator := simulator.derive(computed)),
        varying=varying_of(simulator, lambda: environment),
        episode_steps=steps,
    )
    signals = [names_of(interface.observations), names_of(interface.actions)]
    bounds = list(map(bounds_of, interface.actions))
    return task, digest(computed, signals, bounds, period, declared[1:])


class _Checked:
    """The user's environment, with its results checked and its errors shown as its own."""

    def __init__(self, name: str, environment: Any) -> None:
        self._name = name
        self._environment = environment

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._environment, attribute)

    def reset(self, key: jax.Array) -> Any:
        with user_code(self._name):
            return self._check_state("reset", self._environment.reset(key))

    def step(self, state: Any, action: jax.Array) -> Any:
        # A step may change its state's dictionaries in place, as Brax's own do.
        state = jax.tree.map(lambda leaf: leaf, state)
        with user_code(self._name):
            return self._check_state("step", self._environment.step(state, action))

    def _check_state(self, method: str, state: Any) -> Any:
        from brax.envs import State

        said = f"its {method} must return"
        if not isinstance(state, State):
            raise InputError(f"{said} a brax.envs.State, not {type(state).__name__}.")
        if not isinstance(state.obs, jax.Array | np.ndarray) or state.obs.ndim != 1:
            raise InputError(f"{said} one flat array as its obs; join parts with jnp.hstack.")
        for field in ("reward", "done"):
            if jnp.size(value := getattr(state, field)) != 1:
                raise InputError(f"{said} one number as its {field}, not {jnp.shape(value)}.")
        reward, done = (
            jnp.asarray(value, jnp.float32).reshape(()) for value in (state.reward, state.done)
        )
        state = state.replace(obs=jnp.asarray(state.obs, jnp.float32), reward=reward, done=done)
        return jax.tree.map(jnp.asarray, state)
