"""The interface of an engine."""

import abc
import os
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.policy.interface import Interface
from gpcompile.runtime.bytecode import Programs, actor_of
from gpcompile.runtime.cases import Inputs, seeds_of
from gpcompile.runtime.metrics import Metrics, Records
from gpcompile.runtime.trajectories import Actor, Cases, Stepper, Trajectory, play, waves

_RECORDED = 256  # episodes at a time


class Rollouts(NamedTuple):
    """Arrays shaped [policy, episode]. The last three have one further axis."""

    metrics: Records
    samples: NDArray[np.float32]  # the observation at a random step
    finals: NDArray[np.float32]  # the observation after the last step
    memories: NDArray[np.float32]  # the policy's cells after it saw the sample

    @property
    def returns(self) -> NDArray[np.float64]:
        return self.metrics["return"]

    @property
    def lengths(self) -> NDArray[np.int64]:
        return self.metrics["length"].astype(int)

    @property
    def ended(self) -> NDArray[np.bool_]:
        return self.metrics["ended"].astype(bool)

    @property
    def succeeded(self) -> NDArray[np.bool_]:
        return self.metrics["succeeded"].astype(bool)

    @property
    def diverged(self) -> NDArray[np.bool_]:
        return self.metrics["diverged"].astype(bool)

    @property
    def touches(self) -> NDArray[np.float64]:
        return self.metrics["touches"]

    @property
    def limited(self) -> NDArray[np.float64]:
        return self.metrics["limited"]

    @property
    def changes(self) -> NDArray[np.float64]:
        return self.metrics["changes"]

    def with_returns(self, returns: NDArray[np.float64]) -> "Rollouts":
        metrics = self.metrics.copy()
        metrics["return"] = returns
        return self._replace(metrics=metrics)

    @classmethod
    def from_reported(cls, metrics: Metrics, fields: Mapping[str, Any], memory: Any) -> "Rollouts":
        """Collect what `Episode.reported` names, each shaped [policy, episode, n]."""
        return cls(metrics.name(fields["metrics"]), fields["sample"], fields["observation"], memory)

    @classmethod
    def from_trajectories(
        cls,
        episodes: Sequence[Trajectory],
        cases: Cases,
        memories: Sequence[Any] = (),
    ) -> "Rollouts":
        """Collect the episodes of one policy. `memories` are [step][episode, cell]."""
        pairs = zip(seeds_of(cases).tolist(), episodes, strict=True)
        steps = [seed % len(episode.rewards) for seed, episode in pairs]
        return cls(
            np.array([[x.metrics for x in episodes]]),
            np.array([[x.observations[k] for x, k in zip(episodes, steps, strict=True)]]),
            np.array([[x.observations[-1] for x in episodes]]),
            np.array([[memories[x][k] if memories else () for k, x in enumerate(steps)]], "f4"),
        )

    @classmethod
    def joined(cls, parts: Iterable["Rollouts"], axis: int) -> "Rollouts":
        """Join along an axis. Memories are left out unless every part has as many cells."""
        parts = list(parts)
        if len({x.memories.shape[-1] for x in parts}) > 1:
            parts = [x._replace(memories=x.memories[..., :0]) for x in parts]
        return cls._make(np.concatenate(field, axis) for field in zip(*parts, strict=True))


class Engine(abc.ABC):
    """Plays a task's episodes. Wherever it takes `cases`, plain seeds will do."""

    name: str
    interface: Interface
    inputs: Inputs  # what its cases can give
    episode_steps: int  # of a whole episode
    width = 1  # episodes that take no longer together than one alone; 1 on a processor
    kernel_seconds = 0.0  # wall time spent simulating, so far

    @abc.abstractmethod
    def run(self, programs: Programs, cases: Cases, steps: int, may_end: bool = True) -> Rollouts:
        """Run each policy in each case. `cases` is [episode], or [policy, episode]."""

    @abc.abstractmethod
    def stepper(self, count: int, may_end: bool = True) -> Stepper:
        """Make a stepper for so many episodes side by side, in this process."""

    def make_function(self, graph: Graph, size: int, rows: int) -> Actor:
        """Make a function that computes a graph without memory, on [rows, size] inputs a call."""
        return actor_of(graph, size)

    def record(
        self, act: Actor, cases: Cases, noise: Any = None, steps: int | None = None
    ) -> list[Trajectory]:
        """Play episodes and keep every step. `noise` is a standard deviation for each action."""
        steps = steps or self.episode_steps
        added = None
        if noise is not None:  # each episode draws it from its own seed
            rngs = (np.random.default_rng([seed, 1]) for seed in seeds_of(cases).tolist())
            added = noise * np.array([rng.standard_normal((steps, len(noise))) for rng in rngs])
        return self.play(act, cases, steps, added, may_end=True)

    def rollout(self, cases: Cases, actions: NDArray[Any]) -> NDArray[np.float32]:
        """Replay actions [episode, step, m], and return observations [episode, step + 1, n].

        A task's failure does not stop the replay. After a divergence, or after Gymnasium has
        ended the episode, the observations are NaN.
        """
        steps = actions.shape[-2]
        actions = np.broadcast_to(actions, (len(cases), steps, len(self.interface.actions)))
        shape = len(cases), steps + 1, len(self.interface.observations)
        table = np.full(shape, np.nan, np.float32)
        for rows, episode in zip(table, self.play(None, cases, steps, actions, False), strict=True):
            valid = len(episode.observations) - episode.diverged
            rows[:valid] = episode.observations[:valid]
        return table

    def play(
        self, act: Actor | None, cases: Cases, steps: int, added: Any, may_end: bool
    ) -> list[Trajectory]:
        """Do what `trajectories.play` does, for any number of episodes."""
        began = time.perf_counter()
        width = self.recording_width(len(cases))
        stepper, episodes = self.stepper(width, may_end), []
        for part in waves(len(cases), width):
            episodes += play(
                stepper, act, cases[part], steps, added if added is None else added[part]
            )
        self.kernel_seconds += time.perf_counter() - began
        return episodes

    def recording_width(self, episodes: int) -> int:
        """Return how many of the episodes `play` steps side by side."""
        return _RECORDED


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def allow_worker_restarts() -> None:
    """loky replaces a process that was idle or has grown. That is fine, but it warns of it."""
    warnings.filterwarnings("ignore", "A worker .* while some jobs", module="loky")
