"""The interface of an engine."""

import math
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.policy.interface import Interface, Signal, at_limits, guard
from gpcompile.runtime.bytecode import Programs
from gpcompile.runtime.trajectories import Actor, Seeds, Stepper, Trajectory


class Rollouts(NamedTuple):
    """Arrays shaped [policy, episode]; the last six have one further axis."""

    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]
    ended: NDArray[np.bool_]
    succeeded: NDArray[np.bool_]  # ended at the goal
    diverged: NDArray[np.bool_]
    touches: NDArray[np.float32]  # for each foot, the steps that it spent on the ground
    limited: NDArray[np.float32]  # for each action, the steps that it spent at a limit
    changes: NDArray[np.float32]  # for each action, the sum of its absolute changes
    samples: NDArray[np.float32]  # the observation at a random step
    finals: NDArray[np.float32]  # the observation after the last step
    memories: NDArray[np.float32]  # the policy's cells after it saw the sample

    @classmethod
    def from_stats(cls, stats: Mapping[str, NDArray[Any]], shape: tuple[int, ...]) -> "Rollouts":
        """From EpisodeStats' fields, "memory" and the last "observation", each [episode, ..]."""
        fields = {
            name: np.reshape(x, (*shape, np.size(x) // math.prod(shape)))
            for name, x in stats.items()
        }
        return cls(
            returns=fields["total"][..., 0].astype(float),
            lengths=fields["length"][..., 0].astype(int),
            ended=fields["ended"][..., 0] > 0,
            succeeded=fields["succeeded"][..., 0] > 0,
            diverged=fields["diverged"][..., 0] > 0,
            touches=fields["touches"].astype(np.float32),
            limited=fields["limited"].astype(np.float32),
            changes=fields["changes"].astype(np.float32),
            samples=fields["sample"].astype(np.float32),
            finals=fields["observation"].astype(np.float32),
            memories=fields["memory"].astype(np.float32),
        )

    @classmethod
    def from_trajectories(
        cls,
        episodes: Sequence[Trajectory],
        seeds: Seeds,
        actions: Sequence[Signal],
        memories: Sequence[Any] = (),
    ) -> "Rollouts":
        """As those of one policy. `memories` are [step][episode, cell]."""
        steps = [seed % len(x.rewards) for seed, x in zip(seeds.tolist(), episodes, strict=True)]
        sent = [guard(np, x.actions, actions) for x in episodes]
        stats = {
            "total": [x.rewards.sum() for x in episodes],
            "length": [len(x.rewards) for x in episodes],
            **{
                key: [getattr(x, key) for x in episodes]
                for key in ("ended", "succeeded", "diverged")
            },
            "touches": [],
            "limited": [at_limits(x, actions).sum(axis=0) for x in sent],
            "changes": [np.abs(np.diff(x, axis=0)).sum(axis=0) for x in sent],
            "memory": [memories[step][k] for k, step in enumerate(steps)] if memories else [],
            "sample": [x.observations[k] for x, k in zip(episodes, steps, strict=True)],
            "observation": [x.observations[-1] for x in episodes],
        }
        return cls.from_stats({key: np.array(x) for key, x in stats.items()}, (1, len(episodes)))

    @classmethod
    def joined(cls, parts: Iterable["Rollouts"], axis: int) -> "Rollouts":
        """Joins along an axis. Memories are left out unless every part has as many cells."""
        parts = list(parts)
        for name in ("touches", "memories"):
            if len({getattr(x, name).shape[-1] for x in parts}) > 1:
                parts = [x._replace(**{name: getattr(x, name)[..., :0]}) for x in parts]
        return cls._make(np.concatenate(field, axis) for field in zip(*parts, strict=True))


class Engine(Protocol):
    name: str
    interface: Interface
    feet: int
    width: int  # episodes that take no longer together than one alone; 1 on a processor
    episode_steps: int  # of a whole episode
    kernel_seconds: float  # wall time spent simulating, so far

    def run(self, programs: Programs, seeds: Seeds, steps: int, may_end: bool = True) -> Rollouts:
        """Run each policy from each seed. `seeds` is [episode], or [policy, episode]."""

    def record(self, act: Actor, seeds: Seeds, noise: Any = None) -> list[Trajectory]:
        """Whole episodes with every step kept. `noise` is a deviation for each action."""

    def stepper(self, count: int) -> Stepper:
        """For so many episodes side by side, which this process steps."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def allow_worker_restarts() -> None:
    """loky replaces a process that was idle or has grown. That is fine, but it warns of it."""
    warnings.filterwarnings("ignore", "A worker .* while some jobs", module="loky")
