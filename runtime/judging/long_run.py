"""Whether a law gets worse after its episode's end, in a run of ten episode lengths.

A task may get harder by itself, so the law is compared with a twin whose memory never ages.
Each controller has a shadow, which sees the same readings but is put back, after every episode
length, to the memory that the first one ended with. A rate or a short filter soon forgets that
reset. What a controller and its shadow still differ by is therefore old memory, such as an
integrator's. The twin takes over its shadow's memory each time, and the law keeps its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.expansion import as_function, cells_of, expanded
from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import guard
from gpcompile.compiler.policy.policy import LongRun
from gpcompile.runtime.bytecode import actor_of, settled
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import idle_graph
from gpcompile.runtime.judging.comparison import Loss, Scores, chance_of_at_least
from gpcompile.runtime.judging.evidence import rounded
from gpcompile.runtime.trajectories import Actor, Seeds, Trajectory, play

WINDOWS = 10  # episode lengths
_DRIFT, _DECLINE = 0.01, 0.05  # of the gain: the least loss that counts, to the twin and in time
_ERRORS = 3  # standard errors by which a loss must pass that
_BY_CHANCE = 0.001  # for failures that come later than a constant rate would have them
_SHOWS_GROWTH, _LEAST_GROWING = 5, 3  # growth counts after so many windows, in so many episodes
_UNSLOWED = 0.87  # of the pace in the window before: it takes five windows to halve
_ROUNDING = 1e-4  # of an action's size


class _Windows(NamedTuple):
    """Long episodes, cut into episode lengths."""

    returns: Floats  # [episode, window]
    lived: Floats  # for each episode, in episode lengths
    failed: NDArray[np.bool_]

    @classmethod
    def of(cls, episodes: Sequence[Trajectory], steps: int) -> "_Windows":
        rewards = [np.pad(x.rewards, (0, WINDOWS * steps - len(x.rewards))) for x in episodes]
        return cls(
            np.reshape(rewards, (len(episodes), WINDOWS, steps)).sum(axis=2),
            np.array([len(x.rewards) / steps for x in episodes]),
            np.array([x.diverged or (x.ended and not x.succeeded) for x in episodes]),
        )

    def after(self, window: int) -> Scores:
        """Score each episode by its mean return per window, from that one on."""
        returns = self.returns[:, window:].mean(axis=1)
        return Scores(returns, self.failed, np.zeros_like(self.failed))

    def change_since(self, window: int) -> float:
        """Return the change beyond chance, from that window to each episode's last whole one."""
        lasts = np.flatnonzero(self.lived >= window + 2)
        if len(lasts) < 2:
            return 0
        changes = (
            self.returns[lasts, self.lived[lasts].astype(int) - 1] - self.returns[lasts, window]
        )
        chance = _ERRORS * changes.std(ddof=1) / np.sqrt(len(lasts))
        return float(np.sign(changes.mean()) * max(abs(changes.mean()) - chance, 0))

    def fails_ever_more(self) -> bool:
        """Whether failures crowd into the time after some window, beyond that time's share."""
        for window in range(1, WINDOWS):
            share = (self.lived - window).clip(0).sum() / self.lived.sum()
            later = int((self.failed & (self.lived > window)).sum())
            if chance_of_at_least(later, int(self.failed.sum()), share) < _BY_CHANCE:
                return True
        return False


def play_long(
    engine: Engine, graph: Graph, seeds: Seeds, idle_mean: float, timed: bool = True
) -> LongRun | None:
    """Play the law and its twin. Returns None if the task cuts its episodes off by itself.

    A `timed` task may change as time goes by, which then shows in the zero-action baseline too.
    """
    steps, count = engine.episode_steps, len(seeds)

    def record(act: Actor, seeds: Seeds) -> list[Trajectory]:
        return play(engine.stepper(len(seeds)), act, seeds, WINDOWS * steps)

    controllers = _Shadowed(graph, engine, count)
    episodes = record(controllers, np.tile(seeds, 2))
    if any(len(x.rewards) < WINDOWS * steps and not (x.ended or x.diverged) for x in episodes):
        return None
    law, twin = _Windows.of(episodes[:count], steps), _Windows.of(episodes[count:], steps)
    # The first window holds the start's transient, so the second may be the better one.
    best = int(law.returns[:, :2].mean(axis=0).argmax())
    early, late = law.returns[:, best].mean(), law.returns[:, -2:].mean()
    gain = abs(early - idle_mean) + _ROUNDING * abs(early)
    aged, young = law.after(2), twin.after(2)  # until then, the two are the same
    harms = late < early and Loss.between(young, aged).is_worse(_DRIFT * gain, _ERRORS)
    helps = Loss.between(aged, young).is_worse(_DRIFT * gain, _ERRORS)
    declines = law.change_since(best) < -_DECLINE * gain or law.fails_ever_more()
    if declines and timed:
        baseline = actor_of(idle_graph(engine.interface), len(engine.interface.observations))
        idle = _Windows.of(record(baseline, seeds), steps)
        declines = abs(idle.change_since(best)) <= _DECLINE * gain and not idle.fails_ever_more()
    return LongRun(
        episodes=count,
        steps=WINDOWS * steps,
        early=rounded(early, 4),
        late=rounded(late, 4),
        failed=int(law.failed.sum()),
        drifts=bool(harms or (controllers.keeps_growing(law.lived) and not helps)),
        declines=bool(declines),
    )


class _Shadowed:
    """An actor for `count` episodes of the law and then as many of its twin."""

    def __init__(self, graph: Graph, engine: Engine, count: int) -> None:
        graph, size = expanded(graph), len(engine.interface.observations)
        cells = cells_of(graph)
        self.function = actor_of(as_function(graph, size), size + len(cells))
        self.signals, self.window = engine.interface.actions, engine.episode_steps
        self.count = count
        # A clock's phase runs on in the shadow too.
        self.is_clock = [graph.nodes[graph.nodes[k].value].op == "wrap" for k in cells]
        self.memory = np.zeros((2, 2 * count, len(cells)), np.float32)  # the shadows' second
        self.time = 0
        self.old_memory: list[NDArray[np.float32]] = []  # of the law, after each later window
        self.has_acted = np.zeros(count, bool)  # whether old memory has moved the law's actions

    def __call__(self, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        inputs = np.hstack([np.vstack([observations] * 2), np.vstack(list(self.memory))])
        outputs = self.function(inputs).reshape(2, len(observations), -1)
        size = len(self.signals)
        actions, self.memory = settled(np, outputs[..., :size], outputs[..., size:])
        self.time += 1
        if self.time % self.window == 0:
            self._end_window(guard(np, actions, self.signals)[:, : self.count])
        return np.asarray(actions[0])

    def _end_window(self, sent: NDArray[np.float32]) -> None:
        kept, shadow = self.memory
        if self.time == self.window:
            self.anchor = kept.copy()
        else:
            self.old_memory.append((kept - shadow)[: self.count])
            differs = np.abs(sent[0] - sent[1]) > _ROUNDING * np.abs(sent).max(axis=(0, 1))
            self.has_acted |= differs.any(axis=1)
            kept[self.count :] = shadow[self.count :]
        shadow[:] = np.where(self.is_clock, kept, self.anchor)

    def keeps_growing(self, lived: Floats) -> bool:
        """Whether a state moves one way for as long as it lives, in half of the longer episodes.

        A state that slows down faster than `_UNSLOWED` is settling.
        """
        growing = []
        for episode in np.flatnonzero(lived >= _SHOWS_GROWTH):
            memory = [x[episode] for x in self.old_memory[: int(lived[episode]) - 1]]
            first, last = np.array_split(growth := np.diff(memory, axis=0), 2)
            one_way = (growth > 0).all(axis=0) | (growth < 0).all(axis=0)
            unslowed = np.abs(last.mean(axis=0)) >= _UNSLOWED ** len(first) * np.abs(
                first.mean(axis=0)
            )
            growing.append(one_way & unslowed & self.has_acted[episode])
        return bool(np.any(np.sum(growing, axis=0) >= max(_LEAST_GROWING, len(growing) / 2)))
