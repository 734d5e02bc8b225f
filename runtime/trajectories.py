"""Episodes played one step at a time from Python, for those who need to see every step."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpcompile.runtime.metrics import Records

# One seed is one start. In the JAX engines, its halves are the words of a JAX key.
Seeds = NDArray[np.uint64]
Cases = NDArray[Any]  # seeds, or the records of `make_cases`
# Observations [episode, n] to actions [episode, m], before the guard and the clip. One that has
# memory also has a method `reset`.
Actor = Callable[[NDArray[np.float32]], NDArray[Any]]


class Step(NamedTuple):
    """Arrays with a row for each episode."""

    observations: NDArray[np.float32]
    rewards: NDArray[Any]
    over: NDArray[np.bool_]  # for any reason, its time limit included
    metrics: Records  # of the episode so far

    @property
    def ended(self) -> NDArray[np.bool_]:
        return self.metrics["ended"].astype(bool)

    @property
    def diverged(self) -> NDArray[np.bool_]:
        return self.metrics["diverged"].astype(bool)

    @classmethod
    def after(cls, live: Any, observations: Any, over: Any, metrics: Records) -> "Step":
        """Make the step in which only the `live` episodes moved."""
        return cls(observations, np.where(live, metrics["reward"], 0), over, metrics)


class Stepper(Protocol):
    """Episodes side by side. One that is over keeps its observation and metrics, and earns 0."""

    def reset(self, cases: Cases, steps: int) -> NDArray[np.float32]: ...

    def restart(self, which: NDArray[np.intp], cases: Cases) -> NDArray[np.float32]:
        """Start new episodes in these places, while the others go on. Return their observations."""

    def step(self, raw_action: NDArray[np.float32]) -> Step: ...


class Trajectory(NamedTuple):
    # One more than there are steps. Where a reading was missing, this has the last good one.
    observations: NDArray[np.float32]
    actions: NDArray[np.float32]  # raw: before the guard and the clip
    rewards: NDArray[np.float64]
    metrics: np.void  # of the whole episode
    missing: Any = False  # for each of the observations, whether the policy got NaN in its place

    @property
    def readings(self) -> NDArray[np.float32]:
        """Return the observations as the policy got them."""
        return np.where(self.missing, np.float32(np.nan), self.observations)

    @property
    def ended(self) -> bool:
        return bool(self.metrics["ended"])

    @property
    def succeeded(self) -> bool:
        return bool(self.metrics["succeeded"])

    @property
    def diverged(self) -> bool:
        return bool(self.metrics["diverged"])


def reset_actor(act: Any) -> None:
    """Clear an actor's memory, if it has any."""
    if hasattr(act, "reset"):
        act.reset()


def play(
    stepper: Stepper, act: Actor | None, cases: Cases, steps: int, added: Any = None
) -> list[Trajectory]:
    """Play episodes to their end. Each action is the actor's plus `added[episode, step]`."""
    reset_actor(act)
    seen = [stepper.reset(cases, steps)]
    raw_actions = []
    rewards = []
    for time in range(steps):
        with np.errstate(all="ignore"):  # infinities and NaN are values, which the guard handles
            action = 0 if act is None else act(seen[-1])
            action = action if added is None else action + added[:, time]
            raw_actions.append(np.asarray(action, np.float32))
        step = stepper.step(raw_actions[-1])
        seen.append(step.observations)
        rewards.append(step.rewards)
        if step.over.all():
            break
    observations = np.array(seen)
    actions = np.array(raw_actions)
    paid = np.array(rewards, float)
    # The NaN in which an episode diverged is no dropout.
    is_reading = (np.arange(len(seen))[:, None] < step.metrics["length"]) | ~step.diverged
    missing = np.isnan(observations) & is_reading[..., None]
    for time in (np.flatnonzero(missing[1:].any(axis=(1, 2))) + 1).tolist():
        np.copyto(observations[time], observations[time - 1], where=missing[time])
    return [
        Trajectory(
            observations[: length + 1, k],
            actions[:length, k],
            paid[:length, k],
            step.metrics[k],
            missing[: length + 1, k],
        )
        for k, length in enumerate(step.metrics["length"].astype(int))
    ]


def as_table(episodes: Sequence[Trajectory]) -> NDArray[np.float32]:
    """Stack what was acted on as [step, episode, n]. An episode that is over repeats its last."""
    steps = np.arange(max(len(episode.rewards) for episode in episodes))
    return np.stack(
        [episode.observations[steps.clip(max=len(episode.rewards) - 1)] for episode in episodes],
        axis=1,
    )


def replay_actor(act: Actor, table: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return what an actor would have asked for, had it seen those episodes."""
    reset_actor(act)
    with np.errstate(all="ignore"):
        return np.array([act(rows) for rows in table], np.float32)


def waves(count: int, width: int) -> list[slice]:
    return [slice(first, first + width) for first in range(0, count, width)]


def key_words(seeds: Seeds) -> NDArray[np.uint32]:
    return np.stack([seeds >> np.uint64(32), seeds], axis=-1).astype(np.uint32)
