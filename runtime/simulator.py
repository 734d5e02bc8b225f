"""What an engine needs from a task: two pure JAX functions."""

import dataclasses
import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from gpcompile.compiler.policy.interface import Interface
from gpcompile.runtime.cases import Inputs
from gpcompile.runtime.metrics import Metric, Metrics, Outcome

if TYPE_CHECKING:
    import jax

EPISODE_STEPS = 1000  # Brax's default for every task


class EnvState(NamedTuple):
    """One episode at one time. `data` is any tree of arrays."""

    observation: "jax.Array"
    data: Any


@dataclass(frozen=True)
class Simulator:
    interface: Interface
    # Takes a raw key (two uint32), and the vectors of parameters and of the start state.
    reset: Callable[["jax.Array", "jax.Array", "jax.Array"], EnvState]
    step: Callable[[EnvState, "jax.Array"], tuple[EnvState, Outcome]]
    feet: int = 0
    episode_steps: int = EPISODE_STEPS
    # Entered while a kernel is traced, to swap in forms that suit vector lanes better.
    kernel_tracing: Callable[[], AbstractContextManager[object]] = nullcontext
    # For drawing: MuJoCo's model if there is one, and from `EnvState.data` its bodies' poses.
    model: Callable[[], Any] = lambda: None
    poses: Callable[[Any], Any] = lambda data: None
    inputs: Inputs = field(default_factory=Inputs)  # what `reset` finds in its two vectors
    added_metrics: tuple[Metric, ...] = ()  # each step's Outcome has a value for them
    # Changes whenever `reset` or `step` might. With it, a cached kernel loads without tracing.
    # No copy inherits it, or one with another `step` would load this one's kernel.
    fingerprint: str | None = field(default=None, init=False)

    @functools.cached_property
    def metrics(self) -> Metrics:
        return Metrics(self.interface.actions, self.feet, self.added_metrics)

    def with_fingerprint(self, fingerprint: str | None) -> "Simulator":
        copy = dataclasses.replace(self)
        object.__setattr__(copy, "fingerprint", fingerprint)
        return copy

    def derive(self, tag: str, **changes: Any) -> "Simulator":
        """Return a simulator with these changes. `tag` must say all that they depend on."""
        fingerprint = self.fingerprint and f"{self.fingerprint}, {tag}"
        return dataclasses.replace(self, **changes).with_fingerprint(fingerprint)
