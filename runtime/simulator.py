"""What an engine needs from a task: two pure JAX functions."""

import functools
import hashlib
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
from jax.typing import ArrayLike

from gpcompile.compiler.policy.policy import Interface
from gpcompile.runtime.tasks.brax.catalog import EPISODE_STEPS


class EnvState(NamedTuple):
    """One episode at one time. `data` is any tree of arrays."""

    observation: jax.Array
    data: Any


class Outcome(NamedTuple):
    reward: jax.Array
    done: jax.Array  # the task has ended the episode
    valid: jax.Array  # the state is physically possible
    touching: ArrayLike | tuple[()] = ()  # for each foot, whether it is on the ground


@dataclass(frozen=True)
class Simulator:
    interface: Interface
    reset: Callable[[jax.Array], EnvState]  # takes a raw key: two uint32
    step: Callable[[EnvState, jax.Array], tuple[EnvState, Outcome]]
    feet: int = 0
    # Changes whenever `reset` or `step` might. With it, a cached kernel loads without tracing.
    fingerprint: str | None = None
    # Entered while the native engine traces, to swap in forms that suit vector lanes better.
    native_tracing: Callable[[], AbstractContextManager[object]] = nullcontext
    episode_steps: int = EPISODE_STEPS


def source_digest(files: Iterable[Path]) -> str:
    """A digest of what these files hold, for a fingerprint."""
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in sorted(files))).hexdigest()


@functools.cache
def own_digest() -> str:
    """Of all our code that a kernel may depend on, wherever in these folders it moves."""
    package = Path(__file__).parents[1]
    return source_digest(
        x for name in ("compiler", "runtime") for x in (package / name).rglob("*.py")
    )
