"""Whether a law gets worse after its episode's end, in a run of ten episode lengths.

A task may get harder by itself, so the law is compared with a twin whose memory never ages.
Each controller has a shadow, which sees the same readings but is put back, after every episode
length, to the memory that the first one ended with. A rate or a short filter soon forgets that
reset. What a controller and its shadow still differ by is therefore old memory, such as an
integrator's. The twin takes over its shadow's memory each time, and the law keeps its own.
"""

from collections.abc import Callable, Sequence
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

    def late(self) -> Scores:
        return Scores(self.returns[:, -2:].mean(axis=1), self.failed, np.zeros_like(self.failed))

    def fall_from(self, window: int) -> Loss | None:
        """Return what the episodes that lasted lose between that window and the end."""
        if (lasted := self.lived == WINDOWS).sum() < 2:
            return None
        late = Scores._make(field[lasted] for field in self.late())
        return Loss.between(late._replace(returns=self.returns[lasted, window]), late)

    def fails_ever_more(self) -> bool:
        """Whether failures crowd into the time after some window, beyond that time's share."""
        for window in range(1, WINDOWS):
            share = (self.lived - window).clip(0).sum() / self.lived.sum()
            later = int((self.failed & (self.lived > window)).sum())
            if chance_of_at_least(later, int(self.failed.sum()), share) < _BY_CHANCE:
                return True
        return False


def play_long(engine: Engine, graph: Graph, seeds: Seeds, idle_mean: float) -> LongRun | None:
    """Play the law and its twin. Returns None if the task cuts its episodes off by itself."""
    steps, count = engine.episode_steps, len(seeds)

    def record(act: Actor, seeds: Seeds) -> list[Trajectory]:
        return play(engine.stepper(len(seeds)), act, seeds, WINDOWS * steps)

    def baseline() -> _Windows:
        idle = actor_of(idle_graph(engine.interface), len(engine.interface.observations))
        return _Windows.of(record(idle, seeds), steps)

    controllers = _Shadowed(graph, engine, count)
    episodes = record(controllers, np.tile(seeds, 2))
    if any(len(x.rewards) < WINDOWS * steps and not (x.ended or x.diverged) for x in episodes):
        return None
    law, twin = _Windows.of(episodes[:count], steps), _Windows.of(episodes[count:], steps)
    # The first window holds the start's transient, so the second may be the better one.
    best = int(law.returns[:, :2].mean(axis=0).argmax())
    early, late = law.returns[:, best].mean(), law.late().returns.mean()
    gain = abs(early - idle_mean) + _ROUNDING * abs(early)
    harms = late < early and Loss.between(twin.late(), law.late()).is_worse(_DRIFT * gain, _ERRORS)
    helps = Loss.between(law.late(), twin.late()).is_worse(_DRIFT * gain, _ERRORS)
    drifts = harms or (controllers.keeps_growing(law.lived == WINDOWS) and not helps)
    return LongRun(
        episodes=count,
        steps=WINDOWS * steps,
        early=rounded(early, 4),
        late=rounded(late, 4),
        failed=int(law.failed.sum()),
        drifts=bool(drifts),
        declines=_declines(law, best, _DECLINE * gain, baseline),
    )


def _declines(law: _Windows, best: int, allowed: float, baseline: Callable[[], _Windows]) -> bool:
    """Whether the law gets worse in time, on a task that stays the same for the baseline."""
    fall = law.fall_from(best)
    if not (law.fails_ever_more() or (fall and fall.earns_less(allowed, _ERRORS))):
        return False
    idle = baseline()
    change = idle.fall_from(best)
    has_changed = change and abs(change.mean) - _ERRORS * change.error > allowed
    return not (has_changed or idle.fails_ever_more())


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
        inputs = np.hstack([np.vstack([observations] * 2), np.vstack(self.memory)])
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

    def keeps_growing(self, lasted: NDArray[np.bool_]) -> bool:
        """Whether a state moves one way in every window, in a quarter of the episodes or more.

        A state that has slowed to under half of its first pace is settling.
        """
        if len(self.old_memory) < WINDOWS - 1:
            return False
        growth = np.diff(self.old_memory, axis=0)[:, lasted & self.has_acted]
        one_way = (growth > 0).all(axis=0) | (growth < 0).all(axis=0)
        unslowed = np.abs(growth[-3:].sum(axis=0)) >= np.abs(growth[:3].sum(axis=0)) / 2
        return bool(((one_way & unslowed).sum(axis=0) >= max(2, lasted.sum() / 4)).any())
