"""Brax environments as simulators."""

import contextlib
import functools
import importlib.metadata
import io
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from gpcompile.compiler.policy.policy import Interface
from gpcompile.runtime.simulator import EnvState, Outcome, Simulator, source_digest
from gpcompile.runtime.tasks.brax.patches import shortcuts

_GROUND_GAP = 0.005  # m; the positional backend leaves a standing foot just above the ground


class SpeedLimits(NamedTuple):
    """Search finds the flaws of a simulator, such as a walker that flies at 78 m/s.

    No real gait of Brax's robots comes near either default.
    """

    body: float = 50.0  # m/s, averaged over the links
    joint: float = 1000.0  # rad/s or m/s


@contextlib.contextmanager
def without_notices() -> Iterator[None]:
    """Brax and MuJoCo announce warp, upkeep and old attributes; users can act on none of it."""
    import mujoco

    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        mujoco.set_mju_user_warning(handler)


def make_environment(name: str | None, backend: str | None) -> Any:
    """Brax's own environment, without wrappers."""
    with without_notices():
        from brax import envs

        # The model must be made of real arrays, even if we are first called during a trace.
        with jax.ensure_compile_time_eval():
            return envs.get_environment(name, backend=backend)


def load_brax(interface: Interface, feet: tuple[int, ...]) -> Simulator:
    """Brax is imported only when a step is traced, which a cached kernel never needs."""
    environment = functools.cache(lambda: make_environment(interface.task, interface.backend))
    return simulator_of(interface, environment, feet, SpeedLimits())


def simulator_of(
    interface: Interface, environment: Callable[[], Any], feet: tuple[int, ...], limits: SpeedLimits
) -> Simulator:
    def reset(key: jax.Array) -> EnvState:
        with without_notices():
            state = environment().reset(key)
        return EnvState(state.obs, state)

    def step(state: EnvState, action: jax.Array) -> tuple[EnvState, Outcome]:
        with without_notices():
            state = environment().step(state.data, action)
            touching = _touching(environment().sys, state.pipeline_state, feet) if feet else ()
        valid = _is_plausible(state.pipeline_state, limits)
        return EnvState(state.obs, state), Outcome(state.reward, state.done, valid, touching)

    @contextlib.contextmanager
    def native_tracing() -> Iterator[None]:
        environment()
        with shortcuts():
            yield

    fingerprint = repr((interface, feet, limits, _sources()))
    return Simulator(interface, reset, step, len(feet), fingerprint, native_tracing)


def _sources() -> list[str]:
    """All the code that a trace depends on, at a hundredth of the cost of tracing."""
    brax = Path(str(importlib.metadata.distribution("brax").locate_file("brax")))
    files = [*brax.rglob("*.py"), *brax.glob("envs/assets/*.xml")]
    digest = source_digest(files)
    versions = [importlib.metadata.version(name) for name in ("mujoco", "mujoco-mjx", "jaxopt")]
    return [digest, *versions]


def _touching(system: Any, physics: Any, feet: tuple[int, ...]) -> jax.Array:
    from brax import contact

    if (contacts := contact.get(system, physics.x)) is None:
        return jnp.zeros(len(feet), bool)
    first, second = contacts.link_idx
    grounded = (first < 0) & (contacts.dist < _GROUND_GAP)  # the world is link -1
    return jnp.array([(grounded & (second == foot)).any() for foot in feet])


def _is_plausible(physics: Any, limits: SpeedLimits) -> jax.Array:
    if not hasattr(physics, "xd"):  # a user's own dynamics, without Brax's physics
        return jnp.array(True)
    body_velocity = physics.xd.vel.mean(axis=0)
    return (
        jnp.isfinite(physics.q).all()
        & (jnp.abs(physics.qd) < limits.joint).all()
        & (jnp.square(body_velocity).sum() < limits.body**2)
    )
