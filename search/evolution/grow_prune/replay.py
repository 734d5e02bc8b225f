"""The episodes of tuning: new ones, corners of the conditions, and hard cases again.

This is prioritised level replay (Jiang et al., 2021). A case's priority is how much the candidates'
penalties differed in it, so a case that all of them pass, or that none can, drops out.
"""

import numpy as np
from msgspec import Struct

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.cases import make_cases
from gpcompile.runtime.evaluation import draw_seeds
from gpcompile.runtime.judging.ranges import Ranges
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Cases
from gpcompile.search.evolution.grow_prune.plan import Plan

_CORNERS = 128
_EXTREMES = 512
_RANDOM = -1  # in place of a corner's number


class Case(Struct, frozen=True, array_like=True):
    seed: int
    corner: int


HardCases = list[tuple[Case, float]]  # with their priorities


class Replay:
    has_extremes = False

    def __init__(self, task: Task, plan: Plan, seed: int) -> None:
        self.plan = plan
        ranges = Ranges(task)
        rng = np.random.default_rng(seed)
        corners = ranges.corners(_CORNERS, rng)
        columns = {
            task.setup.inputs.parameters[axis.place]: values
            for axis, values in zip(ranges.axes, corners.T, strict=True)
            if axis.group == "conditions"
        }
        self.corners = len(corners)
        is_drawn = any(axis.group != "conditions" for axis in ranges.axes)
        self.has_extremes = is_drawn and task.scenario is not None
        if self.has_extremes:
            columns = _add_extremes(ranges, columns, rng)
            self.corners = len(next(iter(columns.values())))
        # A last row of NaN leaves everything to the seed.
        self.columns = {key: _pad_with_nan(values, 0, 1) for key, values in columns.items()}

    def draw(self, rng: np.random.Generator, count: int, hard: HardCases) -> list[Case]:
        at_corner = (rng.random(count) < self.plan.corners) & (self.corners > 0)
        corners = np.where(at_corner, rng.integers(max(self.corners, 1), size=count), _RANDOM)
        drawn = list(map(Case, draw_seeds(rng, count).tolist(), corners.tolist()))
        # A few hard cases are replayed seldom, or search would learn them by heart.
        share = self.plan.replayed * len(hard) / self.plan.hard_cases
        places = np.flatnonzero(rng.random(count) < share)
        if len(places):
            # Among extreme cases only a few fail, and an even draw would seldom replay those.
            odds = np.array([priority if self.has_extremes else 1 for _, priority in hard])
            chosen = rng.choice(len(hard), len(places), p=odds / odds.sum())
            for place, k in zip(places, chosen, strict=True):
                drawn[place] = hard[k][0]
        return drawn

    def as_cases(self, drawn: list[Case]) -> Cases:
        seeds = np.array([x.seed for x in drawn], np.uint64)
        corners = [x.corner for x in drawn]
        values = {key: column[corners] for key, column in self.columns.items()}
        return make_cases(seeds, values) if values else seeds

    def update(self, hard: HardCases, drawn: list[Case], priorities: Floats) -> HardCases:
        known = dict(hard) | dict(zip(drawn, priorities.tolist(), strict=True))
        ranked = sorted((x for x in known.items() if x[1] > 0), key=lambda x: -x[1])
        return ranked[: self.plan.hard_cases]


def _add_extremes(
    ranges: Ranges, columns: dict[str, Floats], rng: np.random.Generator
) -> dict[str, Floats]:
    """Return the corners of the conditions, and others whose starts and commands are extreme too.

    The design review looks for its worst case there, and random episodes never come near.
    """
    extremes = ranges.draw_extremes(_EXTREMES, rng)
    plain = _EXTREMES if columns else 0  # as many, so that each kind is drawn as often
    return {
        key: np.append(np.resize(columns[key], plain), extremes[key])
        if key in columns
        else _pad_with_nan(extremes[key], plain, 0)
        for key in extremes.dtype.names or ()
        if key != "seed"
    }


def _pad_with_nan(rows: Floats, before: int, after: int) -> Floats:
    widths = [(before, after)] + [(0, 0)] * (rows.ndim - 1)
    return np.pad(rows, widths, constant_values=np.nan)
