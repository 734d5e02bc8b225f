"""How far each condition can go before a policy fails.

One condition is held at a value, for all of its parts alike, while the others stay as they are.
All searches go on side by side, each round in one batch of episodes.
"""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from gpcompile.compiler.ir.graph import Graph, inputs_read
from gpcompile.compiler.policy.conditions import FACTORS, KINDS, OF_SENSORS, Condition
from gpcompile.compiler.policy.interface import names_of
from gpcompile.compiler.policy.policy import Margin
from gpcompile.runtime.conditions.setup import probe_word
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import (
    Player,
    Stream,
    fresh_episodes,
    fresh_seeds,
    idle_graph,
    play_one,
)
from gpcompile.runtime.tasks.task import Task

SHORT = ("delay", "mass", "strength", "friction")
_LOSS = 0.2  # of the lead over doing nothing
_MOST_PERIODS, _PUSH_SECONDS, _HALVINGS = 32, 2.0, 3
_GENTLE, _STEEP = (1.25, 1.5, 2, 3, 4), (2, 4, 8, 16)
_SPEEDS = (0.125, 0.25, 0.5, 1, 2, 4, 8)
_SPREADS = (1 / 256, 1 / 64, 1 / 16, 1 / 4, 1, 4, 16)
_NO_LEAD = "the policy has no lead over doing nothing"

_Search = Generator[float, bool, float | None]


class Margins(Struct, frozen=True):
    """`mean` and `idle_mean` are under the task's conditions. A mean under `threshold` fails."""

    mean: float
    idle_mean: float
    threshold: float
    engine: str
    margins: list[Margin]


class _Ladder(NamedTuple):
    origin: float
    ways: tuple[Sequence[float], Sequence[float]]  # outwards from it: down, and up
    unit: str


def find_margins(
    task: Task,
    engine: Engine,
    player: Player,
    episodes: int,
    seed: int,
    kinds: Sequence[str] = KINDS,
    threads: int | None = None,
) -> Margins:
    """`engine` is open on the task as it is."""
    played = fresh_episodes(
        engine, [player, idle_graph(task.interface)], episodes, seed, Stream.REPORTING
    )
    (mean, idle), gaps = played.returns.mean(axis=1).tolist(), np.subtract(*played.returns)
    leads = gaps.mean() > 2 * gaps.std() / np.sqrt(episodes) + 1e-6 * abs(idle)
    refusals = (
        task.varying.subject().refusals if task.varying else dict.fromkeys(kinds, "it takes none")
    )
    notes = refusals if leads else dict.fromkeys(kinds, _NO_LEAD)
    probes = [x for x in _probes(task, player, kinds) if x.kind not in notes]
    threshold, found = mean - _LOSS * (mean - idle), dict[str, Margin]()
    if probes:
        spreads = np.nan_to_num(played.samples[0].std(axis=0))
        # A trial has too few episodes to be worth a second compile for a GPU.
        name = {"gymnasium": "auto", "cuda": "native"}.get(engine.name, engine.name)
        probing = open_engine(task.under(task.conditions, probes), name, width=512, threads=threads)
        trial = _Trial(probing, player, episodes, seed, threshold, float(played.returns.min()))
        found = _searched(task, trial, probes, [_ladder(task, x, spreads) for x in probes])
    margins = [
        margin
        for kind in kinds
        for margin in (
            [Margin(kind, None, None, note=notes[kind])]
            if kind in notes
            else [found[x.key] for x in probes if x.kind == kind]
        )
    ]
    return Margins(mean, idle, threshold, engine.name, margins)


def _probes(task: Task, player: Player, kinds: Sequence[str]) -> list[Condition]:
    period, steps = task.interface.period or 0, task.episode_steps
    trained = max((x.high for x in task.conditions if x.kind == "delay"), default=0)
    longest = min(max(_MOST_PERIODS * period, 2 * trained), steps * period)
    own = {
        "delay": Condition("delay", 0, longest),
        "push": Condition("push", 0, 0, every=min(_PUSH_SECONDS, steps * period / 2)),
    }
    names = names_of(task.interface.observations)
    sensors = [names[k] for k in inputs_read(player)] if isinstance(player, Graph) else names
    return [
        own.get(kind, Condition(kind, 0, 0, part))
        for kind in kinds
        for part in (sensors if kind in OF_SENSORS else [""])
    ]


def _trained(task: Task, probe: Condition) -> tuple[float, float] | None:
    own = [x for x in task.conditions if x.kind == probe.kind and x.part in ("", probe.part)]
    return (own[-1].low, own[-1].high) if own else None


def _timestep(task: Task) -> float:
    assert task.varying is not None
    return (task.interface.period or 0) / task.varying.subject().substeps


def _ladder(task: Task, probe: Condition, spreads: Any) -> _Ladder:
    """A delay's is in time steps."""
    kind, middle = probe.kind, float(np.mean(_trained(task, probe) or [probe.kind in FACTORS]))
    if kind == "delay":
        first, most = int(middle / _timestep(task)), round(probe.high / _timestep(task))
        rungs = sorted({min(first + 2**k, most) for k in range(most.bit_length() + 1)})
        return _Ladder(first, ([0] * (first > 0), rungs), "s")
    if kind in FACTORS:
        steps, origin = _GENTLE if kind in ("mass", "strength") else _STEEP, middle or 1
        return _Ladder(origin, ([origin / x for x in steps], [origin * x for x in steps]), "")
    if kind == "push":
        return _Ladder(0, ([], _SPEEDS), "m/s")
    place, signal = next(
        x for x in enumerate(task.interface.observations) if x[1].name == probe.part
    )
    rungs = [float(f"{x * max(spreads[place], 0.05):.2g}") for x in _SPREADS]
    if kind == "bias":
        return _Ladder(
            middle, ([middle - x for x in rungs], [middle + x for x in rungs]), signal.unit
        )
    return _Ladder(0, ([], rungs), signal.unit)


def _search(origin: float, rungs: Sequence[float], whole: bool) -> _Search:
    """The furthest value that holds before the first that fails, or None if none fails."""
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


class _Trial(NamedTuple):
    engine: Engine
    player: Player
    episodes: int
    seed: int
    threshold: float
    worst: float  # what an episode gets that diverged

    def holds(self, tries: Sequence[tuple[int, float]]) -> list[bool]:
        """Each is the number of a probe, and its value."""
        starts = fresh_seeds(self.episodes, self.seed, Stream.REPORTING) & np.uint64(2**32 - 1)
        words = np.array([probe_word(*own) for own in tries], np.uint64)
        seeds = (words[:, None] << np.uint64(32) | starts).ravel()
        played = play_one(self.engine, self.player, seeds)
        returns = np.where(played.diverged, np.minimum(played.returns, self.worst), played.returns)
        return list(returns.reshape(len(tries), -1).mean(axis=1) >= self.threshold)


def _searched(
    task: Task, trial: _Trial, probes: list[Condition], ladders: list[_Ladder]
) -> dict[str, Margin]:
    def holds(tries: dict[tuple[int, int], float]) -> list[bool]:
        # Half a time step more, so that rounding cannot take one off.
        return trial.holds(
            [(k + 1, x + 0.5 * (probes[k].kind == "delay")) for (k, _), x in tries.items()]
        )

    sound = holds({(k, 0): ladder.origin for k, ladder in enumerate(ladders)})
    searches = {
        (k, way): _search(ladder.origin, rungs, probes[k].kind == "delay")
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
    return {
        probe.key: _margin(task, probe, ladders[k], [ends[k, 0], ends[k, 1]] if sound[k] else None)
        for k, probe in enumerate(probes)
    }


def _margin(
    task: Task, probe: Condition, ladder: _Ladder, ends: list[float | None] | None
) -> Margin:
    scale, trained = _timestep(task) if probe.kind == "delay" else 1, _trained(task, probe)
    if ends is None:
        note = f"it fails even with all of it at {ladder.origin * scale:g}"
        return Margin(probe.key, None, None, ladder.unit, trained, note=note)
    if probe.kind not in (*FACTORS, "bias"):  # these cannot go under 0
        ends[0] = ends[0] or 0
    furthest = [(ladder.origin, *rungs)[-1] for rungs in ladder.ways]
    low, high, least, most = (
        x if x is None else float(f"{x * scale:.4g}") for x in (*ends, *furthest)
    )
    return Margin(probe.key, low, high, ladder.unit, trained, (least or 0.0, most or 0.0))
