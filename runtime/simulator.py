"""What an engine needs from a task: two pure JAX functions."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from gpcompile.compiler.policy import Interface


class Moment(NamedTuple):
    """One episode at one time. `state` is any tree of arrays."""

    state: Any
    observation: jax.Array


class Outcome(NamedTuple):
    reward: jax.Array
    done: jax.Array  # the task has ended the episode
    sound: jax.Array  # the state is finite and physically possible


@dataclass(frozen=True)
class Simulator:
    interface: Interface
    reset: Callable[[jax.Array], Moment]
    step: Callable[[Moment, jax.Array], tuple[Moment, Outcome]]
    # Entered while the native engine traces `step`, to swap in code that suits it better.
    native_tracing: Callable[[], AbstractContextManager[object]] = nullcontext


def checked_step(simulator: Simulator, moment: Moment, action: jax.Array) -> tuple[Moment, Outcome]:
    """A step as both engines take it: not sound if it gives a NaN or an infinity."""
    moment, (reward, done, sound) = simulator.step(moment, action)
    reward = jnp.asarray(reward, jnp.float32)
    sound = sound & jnp.isfinite(reward) & jnp.isfinite(moment.observation).all()
    return moment, Outcome(reward, jnp.asarray(done, bool), sound)
