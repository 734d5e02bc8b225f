"""Episodes played one step at a time from Python, for those who need to see every step."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

# One seed is one start. In the JAX engines, its halves are the words of a JAX key.
Seeds = NDArray[np.uint64]
# Observations [episode, n] to actions [episode, m], before the guard and the clip. One that has
# memory also has a method `reset`.
Actor = Callable[[NDArray[np.float32]], NDArray[Any]]


class Step(NamedTuple):
    """Arrays with a row for each episode."""

    observations: NDArray[np.float32]
    rewards: NDArray[Any]
    over: NDArray[np.bool_]  # for any reason, its time limit included
    ended: NDArray[np.bool_]  # by the task, as by a fall
    succeeded: NDArray[np.bool_]  # at its goal
    diverged: NDArray[np.bool_]


class Stepper(Protocol):
    """Episodes side by side. One that is over keeps its observation and its flags, and earns 0."""

    def reset(self, seeds: Seeds, steps: int) -> NDArray[np.float32]: ...

    def restart(self, which: NDArray[np.intp], seeds: Seeds) -> NDArray[np.float32]:
        """New episodes in these places, while the others go on. Gives their observations."""

    def step(self, raw_action: NDArray[np.float32]) -> Step: ...


class Trajectory(NamedTuple):
    observations: NDArray[np.float32]  # one more than there are steps
    actions: NDArray[np.float32]  # raw: before the guard and the clip
    rewards: NDArray[np.float64]
    ended: bool
    succeeded: bool
    diverged: bool


def play(
    stepper: Stepper, act: Actor, seeds: Seeds, steps: int, noise: NDArray[Any] | None = None
) -> list[Trajectory]:
    """`noise` is each action's deviation. An episode draws it from its own seed."""
    if noise is not None:
        rngs = [np.random.default_rng([int(seed), 1]) for seed in seeds]
        perturbations = noise * np.stack(
            [x.standard_normal((steps, len(noise))) for x in rngs], axis=1
        )
    getattr(act, "reset", list)()
    seen, raw_actions, taken = [stepper.reset(seeds, steps)], [], []
    for time in range(steps):
        with np.errstate(all="ignore"):  # infinities and NaN are values, which the guard handles
            action = act(seen[-1]) if noise is None else act(seen[-1]) + perturbations[time]
            raw_actions.append(np.asarray(action, np.float32))
        taken.append(stepper.step(raw_actions[-1]))
        seen.append(taken[-1].observations)
        if taken[-1].over.all():
            break
    observations, actions, last = np.array(seen), np.array(raw_actions), taken[-1]
    rewards = np.array([step.rewards for step in taken], float)
    lengths = 1 + np.array([step.over for step in taken]).argmax(axis=0)
    return [
        Trajectory(
            observations[: length + 1, k],
            actions[:length, k],
            rewards[:length, k],
            bool(last.ended[k]),
            bool(last.succeeded[k]),
            bool(last.diverged[k]),
        )
        for k, length in enumerate(lengths)
    ]


def play_in_waves(
    stepper: Stepper, width: int, act: Actor, seeds: Seeds, steps: int, noise: Any
) -> list[Trajectory]:
    """At most `width` episodes at a time."""
    parts = (play(stepper, act, seeds[part], steps, noise) for part in waves(len(seeds), width))
    return [episode for part in parts for episode in part]


def as_table(episodes: Sequence[Trajectory]) -> NDArray[np.float32]:
    """What was acted on, as [step, episode, n]. An episode that is over repeats its last."""
    steps = np.arange(max(len(x.rewards) for x in episodes))
    return np.stack([x.observations[steps.clip(max=len(x.rewards) - 1)] for x in episodes], axis=1)


def followed(act: Actor, table: NDArray[np.float32]) -> NDArray[np.float32]:
    """What an actor would have asked for, had it seen those episodes."""
    getattr(act, "reset", list)()
    with np.errstate(all="ignore"):
        return np.array([act(rows) for rows in table], np.float32)


def waves(count: int, width: int) -> list[slice]:
    return [slice(first, first + width) for first in range(0, count, width)]


def key_words(seeds: Seeds) -> NDArray[np.uint32]:
    return np.stack([seeds >> np.uint64(32), seeds], axis=-1).astype(np.uint32)
