"""Brax environments as simulators. JAX and Brax are loaded only once they are traced."""

import contextlib
import io
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gpcompile.compiler.policy.interface import Interface
from gpcompile.runtime.digests import digest
from gpcompile.runtime.metrics import Outcome
from gpcompile.runtime.simulator import EPISODE_STEPS, EnvState, Simulator
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings


class SpeedLimits(NamedTuple):
    """Search finds the flaws of a simulator, such as a walker that flies at 78 m/s.

    No real gait of Brax's robots comes near either default.
    """

    body: float = 50.0  # m/s, averaged over the links
    joint: float = 1000.0  # rad/s or m/s


@contextlib.contextmanager
def without_notices() -> Iterator[None]:
    """Silence the notices that Brax and MJX print on every import and for every model."""
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        yield


def make_environment(name: str, backend: str) -> Any:
    """Make brax's own environment, without wrappers."""
    import jax

    with without_notices(), mujoco_warnings():
        from brax import envs

        # The model must be made of real arrays, even if we are first called during a trace.
        with jax.ensure_compile_time_eval(), jax.enable_x64(False):
            return envs.get_environment(name, backend=backend)


def simulator_of(
    interface: Interface,
    environment: Callable[[], Any],
    feet: tuple[int, ...],
    limits: SpeedLimits,
    episode_steps: int = EPISODE_STEPS,
) -> Simulator:
    def reset(key: Any, *vectors: Any) -> EnvState:
        with without_notices():
            state = environment().reset(key)
        return EnvState(state.obs, state)

    def step(before: EnvState, action: Any) -> tuple[EnvState, Outcome]:
        from gpcompile.runtime.tasks.brax import physics

        with without_notices():
            state = environment().step(before.data, action)
            touching = (
                physics.touching(environment().sys, state.pipeline_state, feet) if feet else ()
            )
            valid = physics.is_plausible(state.pipeline_state, *limits)
        succeeded = (state.metrics | state.info).get("is_success", False)
        return EnvState(state.obs, state), Outcome(
            state.reward, state.done, valid, touching, succeeded
        )

    @contextlib.contextmanager
    def kernel_tracing() -> Iterator[None]:
        environment()
        with without_notices():
            from gpcompile.runtime.tasks.brax.patches import shortcuts
            from gpcompile.runtime.tasks.mjx import patches
        with shortcuts(), patches.shortcuts():
            yield

    def poses(state: Any) -> Any:
        from gpcompile.runtime.tasks.brax import physics

        return physics.poses(state.pipeline_state)

    def model() -> Any:
        return getattr(getattr(environment(), "sys", environment()), "mj_model", None)

    simulator = Simulator(
        interface, reset, step, len(feet), episode_steps, kernel_tracing, model, poses
    )
    return simulator.with_fingerprint(digest(interface, feet, limits))
