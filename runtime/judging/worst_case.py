"""A search of the conditions, starts and commands for a policy's worst episodes.

Random episodes rarely visit a corner, so the search begins with the corners of the conditions.
Each later round varies the worst cases so far, and favours the ends of each range.
"""

from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.engines.base import Engine, Rollouts
from gpcompile.runtime.evaluation import Player, draw_seeds, play_one
from gpcompile.runtime.judging.ranges import Ranges
from gpcompile.runtime.judging.requirements import failed, margins
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Cases, Seeds

_ROUNDS = 7
_LEAST_IN_A_ROUND = 32
_PARENTS = 8
_STEP = 0.15  # of a range: the standard deviation of a small move
_NEW_SEED = 0.25  # the chance of other noise, and of other later commands
# Both are above the severity of any episode that passes.
_MISSED = 1000
_FAILED = 2000


class HardCases(NamedTuple):
    """Cases that one policy has played, the worst first."""

    cases: Cases
    values: Floats  # [case, axis of the Ranges]
    severity: Floats
    rollouts: Rollouts


def severity_of(task: Task, rollouts: Rollouts) -> Floats:
    """Rank one policy's episodes. Larger is worse.

    Worst is a failure, the earlier the worse, and then the requirement that is missed by most.
    Episodes that pass go by their least margin, or by their return if the user wrote none.
    """
    room = margins(task, rollouts)[0]
    is_written = np.array([not requirement.implied for requirement in task.requirements], bool)
    if is_written.any():
        severity = -room[:, is_written].min(axis=1)
    else:
        severity = -np.arcsinh(rollouts.returns[0])
    least = room.min(axis=1, initial=1)
    severity = np.where(least > 0, severity, _MISSED + np.log1p(np.abs(least)))
    unplayed = 1 - rollouts.lengths[0] / task.episode_steps
    return np.asarray(np.where(failed(rollouts)[0], _FAILED + unplayed, severity))


def find_hard_cases(
    task: Task,
    engine: Engine,
    player: Player,
    rng: np.random.Generator,
    episodes: int = 512,
    known: Seeds | None = None,
) -> HardCases:
    """Play about so many whole episodes, and those of the `known` seeds, which may be hard."""
    ranges = Ranges(task)

    def play(seeds: Seeds, values: Floats, before: HardCases | None = None) -> HardCases:
        cases = ranges.cases(seeds, values)
        rollouts = play_one(engine, player, cases)
        played = HardCases(
            cases, ranges.filled(seeds, values), severity_of(task, rollouts), rollouts
        )
        return _worst_first([before, played] if before else [played])

    rounds = min(max(episodes // _LEAST_IN_A_ROUND, 1), _ROUNDS)
    count = episodes // rounds
    known = draw_seeds(rng, 0) if known is None else known
    first = np.full((len(known) + count, len(ranges.axes)), np.nan)
    if len(corners := ranges.corners(count, rng)):
        first[len(known) :] = np.resize(corners, (count, len(ranges.axes)))
    hard = play(np.append(known, draw_seeds(rng, count)), first)
    for _ in range(rounds - 1):
        hard = play(*_vary(hard, ranges, count, rng), hard)
    return hard


def _vary(
    hard: HardCases, ranges: Ranges, count: int, rng: np.random.Generator
) -> tuple[Seeds, Floats]:
    """Cross pairs of the worst cases, and move a few values a little or to an end."""
    parents, partners = rng.integers(min(_PARENTS, len(hard.cases)), size=(2, count))
    shape = count, len(ranges.axes)
    values = np.where(rng.random(shape) < 0.3, hard.values[partners], hard.values[parents])
    nudged = values + _STEP * (ranges.high - ranges.low) * rng.standard_normal(shape)
    ends = np.where(rng.random(shape) < 0.5, ranges.low, ranges.high)
    moved = np.where(rng.random(shape) < 0.5, nudged, ends).clip(ranges.low, ranges.high)
    moves = rng.random(shape) < max(0.2, 1.5 / max(len(ranges.axes), 2))
    is_new = (rng.random(count) < _NEW_SEED) | ~moves.any(axis=1)
    seeds = np.where(is_new, draw_seeds(rng, count), hard.cases["seed"][parents])
    return seeds, np.where(moves, moved, values)


def _worst_first(parts: list[HardCases]) -> HardCases:
    cases, values, severity = (np.concatenate([part[k] for part in parts]) for k in range(3))
    order = np.argsort(-severity, kind="stable")
    rollouts = Rollouts.joined((part.rollouts for part in parts), axis=1)
    return HardCases(
        cases[order],
        values[order],
        severity[order],
        Rollouts._make(field[:, order] for field in rollouts),
    )
