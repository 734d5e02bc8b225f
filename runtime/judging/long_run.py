"""Whether a policy gets worse after its episode's end, in a run of ten episode lengths.

It does if its return declines, or if an error, an action or a state of the law keeps growing.

A task may get harder by itself, so the law is compared with a twin whose memory never ages.
Each controller has a shadow, which sees the same readings but is put back, after every episode
length, to the memory that the first one ended with. A rate or a short filter soon forgets that
reset. What a controller and its shadow still differ by is therefore old memory, such as an
integrator's. The twin takes over its shadow's memory each time, and the law keeps its own.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.expansion import as_function, cells_of, expand, is_since
from gpcompile.compiler.ir.graph import Graph, has_memory, inputs_read
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import guard
from gpcompile.compiler.policy.policy import LongRun
from gpcompile.runtime.bytecode import apply_stop, skip_missing
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import Player, as_actor, idle_graph
from gpcompile.runtime.judging.comparison import Loss, Scores, chance_of_at_least
from gpcompile.runtime.judging.evidence import round_to_digits
from gpcompile.runtime.judging.growth import (
    follows_time,
    growing_signals,
    is_constant_integral,
    keeps_growing,
    outwards,
    state_name,
)
from gpcompile.runtime.judging.requirements import failed, margins, met
from gpcompile.runtime.metrics import Records
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Seeds, Step, Stepper, Trajectory, play

WINDOWS = 10  # episode lengths
# The least losses that count, as shares of the gain over the zero-action baseline.
_DRIFT = 0.01  # against the twin
_DECLINE = 0.05  # over time
_ERRORS = 3  # standard errors by which a loss must pass that
_BY_CHANCE = 0.001  # for failures that come later than a constant rate would have them
_ROUNDING = 1e-4  # of an action's size


class _Windows(NamedTuple):
    """Long episodes, cut into episode lengths."""

    returns: Floats  # [episode, window]
    lived: Floats  # for each episode, in episode lengths
    failed: NDArray[np.bool_]

    @classmethod
    def of(cls, episodes: Sequence[Trajectory], task: Task) -> "_Windows":
        """Sum each episode's rewards by window.

        A score or a margin does not add up over time, so its windows all return 0.
        """
        steps = task.episode_steps
        rewards = [
            np.pad(episode.rewards, (0, WINDOWS * steps - len(episode.rewards)))
            for episode in episodes
        ]
        returns = np.reshape(rewards, (len(episodes), WINDOWS, steps)).sum(axis=2)
        lived = [len(episode.rewards) / steps for episode in episodes]
        failed = [run.diverged or (run.ended and not run.succeeded) for run in episodes]
        if task.objective != "reward":
            returns = np.zeros_like(returns)
        return cls(returns, np.array(lived), np.array(failed))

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
        return _crowd_late(self.failed, self.lived)


def play_long(
    task: Task, engine: Engine, player: Player, seeds: Seeds, idle_mean: float
) -> LongRun | None:
    """Play the policy, and the twin of a law that has memory.

    Return None if the task cuts its episodes off by itself.
    """
    steps = task.episode_steps
    count = len(seeds)
    has_twin = isinstance(player, Graph) and has_memory(player)
    shadowed = _Shadowed(player, engine, count) if isinstance(player, Graph) and has_twin else None
    copies = 2 if has_twin else 1
    stepper = _RecordingStepper(engine.stepper(count * copies), steps)
    act = shadowed or as_actor(player, task)
    played = play(stepper, act, np.tile(seeds, copies), WINDOWS * steps)
    if any(
        len(run.rewards) < WINDOWS * steps and not (run.ended or run.diverged) for run in played
    ):
        return None
    law, twin = _Windows.of(played[:count], task), _Windows.of(played[-count:], task)
    # The first window holds the start's transient, so the second may be the better one.
    best = int(law.returns[:, :2].mean(axis=0).argmax())
    early = law.returns[:, best].mean()
    late = law.returns[:, -2:].mean()
    gain = abs(early - idle_mean) + _ROUNDING * abs(early)
    aged, young = law.after(2), twin.after(2)  # until then, the two are the same
    harms = Loss.between(young, aged).is_worse(_DRIFT * gain, _ERRORS)
    harms &= late < early or task.objective != "reward"
    helps = Loss.between(aged, young).is_worse(_DRIFT * gain, _ERRORS)
    declines = law.change_since(best) < -_DECLINE * gain or law.fails_ever_more()
    if declines and task.timed:  # it may change by itself, which shows in the baseline too
        baseline = as_actor(idle_graph(task.interface), task)
        idle = _Windows.of(play(engine.stepper(count), baseline, seeds, WINDOWS * steps), task)
        declines = abs(idle.change_since(best)) <= _DECLINE * gain and not idle.fails_ever_more()
    states = shadowed.growing_states(law.lived) if shadowed and not helps else []
    growing = [f"{state} keeps growing" for state in states]
    if not follows_time(task):
        whole = _whole_windows(law.returns, law.lived)
        pays = bool(keeps_growing(whole, _DRIFT * gain).any())
        growing += growing_signals(task, played[:count], pays)
        if keeps_growing([-returns for returns in whole], _DRIFT * gain).any():
            growing.append("the return falls from each episode length to the next")
        growing += _strained_later(
            task, np.array([metrics[:count] for metrics in stepper.metrics]), law.lived
        )
    return LongRun(
        episodes=count,
        steps=WINDOWS * steps,
        early=round_to_digits(early, 4),
        late=round_to_digits(late, 4),
        failed=int(law.failed.sum()),
        drifts=bool(harms or states),
        declines=bool(declines),
        growing=tuple(growing),
    )


def _strained_later(task: Task, metrics: Any, lived: Floats) -> Iterator[str]:
    """Name each limit that must hold for good, if it is broken ever more often or ever nearer.

    `metrics` are [window, episode], as they stood after each window.
    """
    for k, requirement in enumerate(task.requirements):
        if len(metrics) and (requirement.measure == "step" or requirement.summary == "peak"):
            broken = ~met(task, metrics)[..., k] & ~failed(metrics)
            ever = np.asarray(broken.any(axis=0))
            strain = -margins(task, metrics)[..., k].T
            if _crowd_late(ever, np.where(ever, broken.argmax(axis=0) + 0.5, lived)):
                yield (
                    f"{requirement.name} is broken in {ever.sum()} of {len(ever)} episodes, "
                    f"though in {broken[0].sum()} within the usual length"
                )
            elif keeps_growing(_whole_windows(strain, lived), _DECLINE).any():
                yield f"the value of {requirement.name} gets ever worse"


def _whole_windows(values: Floats, lived: Floats) -> list[Floats]:
    """Return each episode's windows as a column, without the first and any that was cut short."""
    return [row[1 : int(end), None] for row, end in zip(values, lived, strict=True)]


def _crowd_late(happens: NDArray[np.bool_], lived: Floats) -> bool:
    """Tell whether events crowd into the time after some window, beyond that time's share."""
    for window in range(1, WINDOWS):
        share = (lived - window).clip(0).sum() / lived.sum()
        later = int((happens & (lived > window)).sum())
        if chance_of_at_least(later, int(happens.sum()), share) < _BY_CHANCE:
            return True
    return False


class _RecordingStepper:
    """A stepper that keeps the metrics at the end of each window."""

    def __init__(self, stepper: Stepper, window: int) -> None:
        self.stepper = stepper
        self.window = window
        self.reset = stepper.reset
        self.restart = stepper.restart
        self.time = 0
        self.metrics: list[Records] = []

    def step(self, raw_action: NDArray[np.float32]) -> Step:
        step = self.stepper.step(raw_action)
        self.time += 1
        if self.time % self.window == 0:
            self.metrics.append(step.metrics)
        return step


class _Shadowed:
    """An actor for `count` episodes of the law and then as many of its twin."""

    def __init__(self, graph: Graph, engine: Engine, count: int) -> None:
        expansion = expand(graph)
        size = len(engine.interface.observations)
        self.graph = graph
        self.cells = expansion.cells
        self.interface = engine.interface
        graph = expansion.graph
        cells = cells_of(graph)
        self.function = engine.make_function(as_function(graph, size), size + len(cells), 4 * count)
        self.signals = engine.interface.actions
        self.window = engine.episode_steps
        self.count = count
        self.read = list(inputs_read(graph))
        self.since = next((n for n, k in enumerate(cells, 1) if is_since(graph, k)), 0)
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
        results = apply_stop(np, outputs[..., :size], outputs[..., size:])
        missing = np.isnan(observations[:, self.read]).any(axis=1)
        actions, self.memory = skip_missing(np, *results, self.memory, missing, self.since)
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

    def growing_states(self, lived: Floats) -> list[str]:
        """Name each state that moves the actions, and moves one way for as long as it lives.

        The integral of a constant counts even if it reaches its limit within the run.
        """
        if not self.old_memory:
            return []
        memory = np.array(self.old_memory, float) * self.has_acted[:, None]
        series = [outwards(memory[: max(int(length) - 1, 0), k]) for k, length in enumerate(lived)]
        has_moved = np.abs(memory).max(axis=(0, 1)) > 0
        names = [
            state_name(self.graph, cell.owner, self.interface)
            for cell, grows, moved in zip(self.cells, keeps_growing(series), has_moved, strict=True)
            if cell.role == "value"
            and (grows or (moved and is_constant_integral(self.graph, cell.owner)))
        ]
        return list(dict.fromkeys(names))
