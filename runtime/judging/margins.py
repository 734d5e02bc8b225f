"""How far each condition can go before a policy fails.

One condition is held at a value, for all of its parts alike. The other trained conditions are
held at their worst corners, since two that are harmless alone may be unstable together. All
searches go on side by side, each round in one batch of episodes. An oscillation may grow too
slowly to show in an episode, so a margin also ends where the linearised loop turns unstable.
"""

import itertools
import math
from collections.abc import Generator, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir.graph import Graph, inputs_read
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.conditions import FACTORS, OF_SENSORS, Condition
from gpcompile.compiler.policy.interface import names_of, stretch_of
from gpcompile.compiler.policy.policy import Margin
from gpcompile.runtime.cases import make_cases
from gpcompile.runtime.engines.base import Engine, Rollouts
from gpcompile.runtime.evaluation import Player, play_one
from gpcompile.runtime.judging.comparison import Loss, Scores, scores_of
from gpcompile.runtime.judging.evidence import round_to_digits
from gpcompile.runtime.judging.ranges import NOT_LINEAR
from gpcompile.runtime.linear.loop import Loop, NoLoop, analyse_loop
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Seeds

# Of the gain over the zero-action baseline, or of the episodes that newly do not pass.
LOSS = 0.2
_SHAKING = 0.25  # further saturated steps, or further change a step, as shares for one action
_HALVINGS = 3
_TRIED_CORNERS = 16
_HELD_CORNERS = 4
_GENTLE = (1.25, 1.5, 2, 3, 4)
_STEEP = (2, 4, 8, 16)
_SPEEDS = (0.125, 0.25, 0.5, 1, 2, 4, 8)
_CHANCES = (0.01, 0.03, 0.1, 0.25, 0.5, 0.9)
_PERIODS = {"jitter": (1 / 16, 1 / 8, 1 / 4, 0.49), "every": (2, 4, 8, 16, 32)}
_LOADS = (0.5, 1, 2, 4, 8)  # times the heaviest that was trained for
_DEVIATIONS = (1 / 256, 1 / 64, 1 / 16, 1 / 4, 1, 4, 16)

_Values = dict[str, float]  # by a condition's key. Those that are left out are drawn as usual
_Search = Generator[float, bool, float | None]


class _Ladder(NamedTuple):
    """The values to try for one condition, in multiples of `step`."""

    condition: Condition
    origin: float
    ways: tuple[Sequence[float], Sequence[float]]  # outwards from it: down, and up
    unit: str
    step: float = 1.0


class Trials:
    """Plays a policy under given conditions, and compares that with its usual episodes."""

    def __init__(
        self, task: Task, engine: Engine, player: Player, seeds: Seeds, gain: float
    ) -> None:
        self.task = task
        self.engine = engine
        self.player = player
        self.seeds = seeds
        self.gain = gain
        self.usual = play_one(engine, player, seeds)

    def strains(self, trials: Sequence[_Values]) -> Floats:
        """Return how near each trial comes to failing. One fails above 1."""
        keys = dict.fromkeys(itertools.chain(*trials))
        values = {key: [[trial.get(key, np.nan)] for trial in trials] for key in keys}
        cases = make_cases(np.tile(self.seeds, (len(trials), 1)), values)
        played = play_one(self.engine, self.player, cases.ravel())
        (usual,) = scores_of(self.usual, self.task.episode_steps)
        (scores,) = scores_of(played, self.task.episode_steps)
        by_trial = map(Scores, *(field.reshape(cases.shape) for field in scores))
        losses = [Loss.between(usual, trial) for trial in by_trial]
        harms = [self._measure_harm(loss) for loss in losses]
        shaking = self._efforts(played) - self._efforts(self.usual)
        return np.asarray(np.maximum(np.divide(harms, LOSS), shaking.max(axis=1) / _SHAKING))

    def are_stable(self, trials: Sequence[_Values], nominal: Loop) -> bool:
        """Tell whether the loop is stable in all trials. One without a rest is not judged."""
        assert isinstance(self.player, Graph)
        cases = (make_cases(self.seeds[:1], trial)[0] for trial in trials)
        return all(analyse_loop(self.task, self.player, case, nominal).stable for case in cases)

    def _measure_harm(self, loss: Loss) -> float:
        """Return the share of episodes that newly do not pass or, if larger, of the gain lost."""
        newly_bad = loss.failures - loss.rescues + max(loss.breaks - loss.mends, 0)
        if self.task.objective == "margin":  # less room in a requirement that is met is no loss
            return newly_bad / loss.episodes
        return max(loss.mean / self.gain, newly_bad / loss.episodes)

    def _efforts(self, played: Rollouts) -> Floats:
        """Return each action's share of saturated steps, then its change a step, by trial."""
        ranges = [2 * stretch_of(action)[0] or 1 for action in self.task.interface.actions]
        sums = np.nan_to_num(np.hstack([played.limited[0], played.changes[0] / ranges]))
        shares = np.minimum(sums / played.lengths[0, :, None], 1)
        return np.asarray(shares.reshape(-1, len(self.seeds), shares.shape[1]).mean(axis=1))


def find_margins(trials: Trials, kinds: Sequence[str], nominal: Loop | NoLoop) -> list[Margin]:
    """Search outwards from the trained values. The task's cases must take these kinds.

    Stability counts only if the `nominal` loop is stable.
    """
    corners = _worst_corners(trials)
    ladders = list(_ladders(trials, kinds))

    def holds(tries: dict[tuple[int, int], float]) -> list[bool]:
        groups = [_at_corners(ladders[k], value, corners) for (k, _), value in tries.items()]
        strains = iter(trials.strains(list(itertools.chain(*groups))))
        return [bool(max(itertools.islice(strains, len(group))) <= 1) for group in groups]

    sound = holds({(k, 0): ladder.origin for k, ladder in enumerate(ladders)}) if ladders else []
    searches = {
        (k, way): _search(ladder.origin, rungs, ladder.condition.kind == "delay")
        for k, ladder in enumerate(ladders)
        for way, rungs in enumerate(ladder.ways)
        if sound[k]
    }
    ends: dict[tuple[int, int], float | None] = {}
    answers: dict[tuple[int, int], Any] = dict.fromkeys(searches)
    while answers:
        tries = {}
        for key, answer in answers.items():
            try:
                tries[key] = searches[key].send(answer)
            except StopIteration as stop:
                ends[key] = stop.value
        answers = dict(zip(tries, holds(tries), strict=True)) if tries else {}
    if isinstance(nominal, Loop) and nominal.stable:
        for k, ladder in enumerate(ladders):
            if not sound[k] or ladder.condition.kind in NOT_LINEAR:
                continue
            sound[k] = trials.are_stable(_at_corners(ladder, ladder.origin, corners), nominal)
            for way in (0, 1) if sound[k] else ():
                ends[k, way] = _stable_end(trials, nominal, corners, ladder, way, ends[k, way])
    return [
        _margin(trials.task, ladder, [ends[k, 0], ends[k, 1]] if sound[k] else None)
        for k, ladder in enumerate(ladders)
    ]


def _stable_end(
    trials: Trials,
    nominal: Loop,
    corners: Sequence[_Values],
    ladder: _Ladder,
    way: int,
    end: float | None,
) -> float | None:
    """Move one end of a margin inwards until the loop is stable there, at every corner."""

    def is_stable(value: float) -> bool:
        return trials.are_stable(_at_corners(ladder, value, corners), nominal)

    if not ladder.ways[way]:
        return end
    furthest = ladder.ways[way][-1] if end is None else end
    if is_stable(furthest):
        return end
    reach = abs(furthest - ladder.origin)
    rungs = [rung for rung in ladder.ways[way] if abs(rung - ladder.origin) < reach]
    search = _search(ladder.origin, [*rungs, furthest], ladder.condition.kind == "delay")
    value = next(search)
    try:
        while True:
            value = search.send(is_stable(value))
    except StopIteration as stop:
        stable_end: float = stop.value
        return stable_end


def _worst_corners(trials: Trials) -> list[_Values]:
    """Find the worst corner for either end of each trained range, and keep the worst of those."""
    inputs = trials.task.setup.inputs
    ranges = dict[str, tuple[float, float]]()
    for condition in trials.task.conditions:
        low, high = condition.low, condition.high
        if condition.kind == "delay":  # which is drawn in whole time steps
            low = math.ceil(low / inputs.timestep - 1e-4) * inputs.timestep
            high = math.floor(high / inputs.timestep + 1e-4) * inputs.timestep
        if low < high and condition.key in inputs.columns:
            ranges[condition.key] = low, high
    if not ranges:
        return [{}]

    def corners_of(ends: Any) -> list[_Values]:
        return [
            {key: ranges[key][end] for key, end in zip(ranges, row, strict=True)} for row in ends
        ]

    if 2 ** len(ranges) <= _TRIED_CORNERS:
        ends = np.array(list(itertools.product((0, 1), repeat=len(ranges))))
        strains = trials.strains(corners_of(ends))
    else:  # random ones and their opposites, and then the one that those suggest
        half = np.random.default_rng(0).integers(2, size=(_TRIED_CORNERS // 2, len(ranges)))
        strains = trials.strains(corners_of(ends := np.vstack([half, 1 - half])))
        ends = np.vstack([ends, strains @ (ends - 0.5) > 0])
        strains = np.append(strains, trials.strains(corners_of(ends[-1:])))
    ends = ends[np.argsort(-strains, kind="stable")]
    firsts = np.union1d(ends.argmin(axis=0), ends.argmax(axis=0))
    return corners_of(ends[firsts[:_HELD_CORNERS]])


def _at_corners(ladder: _Ladder, value: float, corners: Sequence[_Values]) -> list[_Values]:
    """Put a value into each corner, in place of whatever the corner says of that condition."""
    key = ladder.condition.key
    others = (
        tuple(item for item in corner.items() if key not in (item[0], item[0].rpartition(".")[2]))
        for corner in corners
    )
    return [dict(items) | {key: value * ladder.step} for items in dict.fromkeys(others)]


def _trained_range(task: Task, tried: Condition) -> tuple[float, float] | None:
    matching = [
        condition
        for condition in task.conditions
        if condition.kind == tried.kind and condition.part in ("", tried.part)
    ]
    return (matching[-1].low, matching[-1].high) if matching else None


def _ladders(trials: Trials, kinds: Sequence[str]) -> Iterable[_Ladder]:
    names = names_of(trials.task.interface.observations)
    player = trials.player
    sensors = [names[k] for k in inputs_read(player)] if isinstance(player, Graph) else names
    deviations = dict(zip(names, np.nan_to_num(trials.usual.samples[0].std(axis=0)), strict=True))
    for kind in kinds:
        parts = sensors if kind in OF_SENSORS else [""]
        if kind == "added_mass":
            parts = [
                condition.part
                for condition in trials.task.conditions
                if condition.kind == kind and condition.high
            ]
        for part in parts:
            yield _ladder(trials.task, Condition(kind, 0, 0, part), deviations.get(part, 0))


def _ladder(task: Task, tried: Condition, deviation: float) -> _Ladder:
    kind = tried.kind
    inputs = task.setup.inputs
    trained = _trained_range(task, tried) or (float(kind in FACTORS),) * 2
    middle = sum(trained) / 2
    if kind == "delay":
        first, most = (
            round(delay / inputs.timestep) for delay in (trained[0], inputs.longest_delay)
        )
        rungs = sorted({min(first + 2**k, most) for k in range(most.bit_length() + 1)})
        return _Ladder(tried, first, ([0] if first > 0 else [], rungs), "s", inputs.timestep)
    if kind in FACTORS:
        steps = _GENTLE if kind in ("mass", "strength") else _STEEP
        origin = middle or 1
        return _Ladder(
            tried,
            origin,
            ([origin / step for step in steps], [origin * step for step in steps]),
            "",
        )
    if kind == "push":
        return _Ladder(tried, 0, ([], _SPEEDS), "m/s")
    if kind == "dropout":
        return _Ladder(tried, 0, ([], _CHANCES), "")
    if kind in _PERIODS:
        return _Ladder(tried, 0, ([], _PERIODS[kind]), "s", task.setup.period)
    if kind == "added_mass":
        return _Ladder(tried, 0, ([], _LOADS), "kg", trained[1])
    unit = next(
        observation.unit
        for observation in task.interface.observations
        if observation.name == tried.part
    )
    sizes = [round_to_digits(factor * max(deviation, 0.05), 2) for factor in _DEVIATIONS]
    if kind == "bias":
        ways = [middle - size for size in sizes], [middle + size for size in sizes]
        return _Ladder(tried, middle, ways, unit)
    return _Ladder(tried, 0, ([], sizes), unit)


def _search(origin: float, rungs: Sequence[float], whole: bool) -> _Search:
    """Find the furthest value that holds before the first that fails, or None if none fails."""
    held = origin
    for failed in rungs:
        if not (yield failed):
            break
        held = failed
    else:
        return None
    for _ in range(int(abs(failed - held)).bit_length() if whole else _HALVINGS):
        if (middle := (held + failed) // 2 if whole else (held + failed) / 2) not in (held, failed):
            held, failed = (middle, failed) if (yield middle) else (held, middle)
    return held


def _margin(task: Task, ladder: _Ladder, ends: list[float | None] | None) -> Margin:
    tried = ladder.condition
    trained = _trained_range(task, ladder.condition)
    if ends is None:
        note = f"it fails even at {ladder.origin * ladder.step:g}, with the others at their worst"
        return Margin(tried.key, None, None, ladder.unit, trained, note=note, at_corners=True)
    if tried.kind not in (*FACTORS, "bias"):  # these cannot go under 0
        ends[0] = ends[0] or 0
    least, most = (
        round_to_digits((ladder.origin, *way)[-1] * ladder.step, 4) for way in ladder.ways
    )
    low, high = (end if end is None else round_to_digits(end * ladder.step, 4) for end in ends)
    return Margin(tried.key, low, high, ladder.unit, trained, (least, most), at_corners=True)
