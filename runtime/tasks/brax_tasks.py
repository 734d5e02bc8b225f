"""Brax environments as simulators."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import mujoco

from gpcompile.compiler.policy import Interface
from gpcompile.runtime.simulator import Moment, Outcome, Simulator

# Search finds the flaws of a simulator, such as a walker that flies at 78 m/s. No real gait
# of these robots comes near either limit.
MAX_BODY_SPEED = 50.0  # m/s, averaged over the links
MAX_JOINT_SPEED = 1000.0  # rad/s or m/s


@contextlib.contextmanager
def _without_notices() -> Iterator[None]:
    """Brax and MuJoCo announce warp, upkeep and old attributes; users can act on none of it."""
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        mujoco.set_mju_user_warning(handler)


def make_environment(name: str, backend: str) -> Any:
    """Brax's own environment, without wrappers."""
    with _without_notices():
        from brax import envs

        return envs.get_environment(name, backend=backend)


def load_brax(interface: Interface) -> Simulator:
    assert interface.task is not None and interface.backend is not None
    environment = make_environment(interface.task, interface.backend)

    def reset(key: jax.Array) -> Moment:
        with _without_notices():
            state = environment.reset(key)
        return Moment(state, state.obs)

    def step(moment: Moment, action: jax.Array) -> tuple[Moment, Outcome]:
        with _without_notices():
            state = environment.step(moment.state, action)
        outcome = Outcome(state.reward, state.done, _is_plausible(state.pipeline_state))
        return Moment(state, state.obs), outcome

    return Simulator(interface, reset, step)


def _is_plausible(physics: Any) -> jax.Array:
    body_velocity = physics.xd.vel.mean(axis=0)
    return (
        jnp.isfinite(physics.q).all()
        & (jnp.abs(physics.qd) < MAX_JOINT_SPEED).all()
        & (jnp.square(body_velocity).sum() < MAX_BODY_SPEED**2)
    )
