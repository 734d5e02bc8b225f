"""Models that start from nothing: features of the observations, and random blocks on top of them.

The units of a task's signals, and how the signals move under random feedback, decide which
features there are. Chance decides the rest, and successive halving keeps what works.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.angles import TURNS
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.laws.blocks import Shaper, may_build
from gpcompile.search.laws.frames import Frame
from gpcompile.search.laws.initial import widen
from gpcompile.search.laws.model import (
    Model,
    Samples,
    Unit,
    find_feedback,
    live_inputs,
    open_heads,
    unit_values,
)
from gpcompile.search.laws.scaling import correlation, step_for, unit_steps

# Plays a model with these weights, one episode for each row, and gives what it saw in each.
Watch = Callable[[Model, Floats], Samples]

_LENGTHS = ("m", "cm", "mm")
_SURVEYED = 256  # episodes
_WIDE = 1 / 3  # of a turn: an angle that swings so far gets its sine and cosine
_MEASURED = 0.6  # a rate that correlates so with a speed is one that the robot has already
_MOST_WEIGHTS = 160
_BLOCKS = (
    *(("pairs",), ("switch",), ("switch", "product"), ("product",), ("product",) * 2),
    *((), ("clock",)) * 3,  # which have few weights, and so are cheap to try
    *(("neuron",) * count for count in (2, 3, 5)),
)


class Features(NamedTuple):
    model: Model  # which has their units, though nothing reads them yet
    weights: Floats
    plain: list[int]  # the inputs, the rates that no sensor gives, and a person's operators
    waves: dict[int, list[int]]  # for each wide angle, its sine and cosine
    samples: Samples  # under random feedback
    cells: int  # of memory that are left
    period: float


def survey(
    first: tuple[Model, Floats],
    frame: Frame,
    operators: Sequence[str],
    cells: int,
    watch: Watch,
    rng: np.random.Generator,
) -> Features:
    period = frame.interface.period or 0
    inputs = live_inputs(first[0])
    cells = cells - len(first[0].memory) if period else 0
    units = {k: frame.signals[k].unit.lower() for k in inputs}
    builder = Shaper(*first)
    rates = [
        builder.add_filter("angle_rate" if frame.signals[k].wraps else "rate", (k,), period)
        for k in inputs
        if units[k] in (*TURNS, *_LENGTHS) and cells > 0
    ]
    offers = [
        x
        for op, count in frame.operators.items()
        for x in builder.add_operator_uses(op, count, rng)
    ]
    samples = _shake(*widen(*builder.result(), [*inputs, *rates, *offers], rng, False), watch, rng)
    columns = dict(zip([*range(len(frame.signals)), *builder.old.memory], samples.T, strict=True))
    speeds = [columns[k] for k in inputs if units[k].endswith("/s")]
    # The rate of a steady command is 0 in every episode, so nothing would bound its gain.
    likeness = {
        k: max((correlation(columns[k], x) for x in speeds), default=0)
        for k in rates
        if columns[k].any()
    }
    unmeasured = [k for k in sorted(likeness, key=likeness.__getitem__) if likeness[k] < _MEASURED]
    rates = sorted(unmeasured[: max(cells, 0)])
    waves = {
        k: _add_waves(builder, k, turn)
        for k in inputs
        if (turn := TURNS.get(units[k])) and np.ptp(columns[k]) > _WIDE * turn
        if {"sin", "cos"} <= set(operators)
    }
    plain = [*inputs, *rates, *offers]
    return Features(*builder.result(), plain, waves, samples, cells - len(rates), period)


def _shake(model: Model, weights: Floats, watch: Watch, rng: np.random.Generator) -> Samples:
    """Return samples under random feedback, since the scales of a robot at rest are too small."""
    samples = watch(model, np.tile(weights, (_SURVEYED, 1)))
    for _ in range(2):
        steps = unit_steps(model, unit_values(model, weights, samples))
        shakes = rng.standard_normal((_SURVEYED, len(steps))) @ steps.T
        samples = watch(model, weights + step_for(1, model) * shakes)
    return samples


def _add_waves(builder: Shaper, angle: int, turn: float) -> list[int]:
    if not math.isclose(turn, math.tau):
        radians = builder.add_unit(Unit("sum"))
        builder.add_term(radians, angle, math.tau / turn)
        angle = radians
    return [builder.add_unit(Unit(op, (angle,))) for op in ("sin", "cos")]


def random_shape(
    features: Features, operators: Sequence[str], rng: np.random.Generator
) -> tuple[Model, Floats, Samples]:
    """Draw some blocks, and for each wide angle whether its sine and cosine take its place."""
    replaced = [angle for angle in features.waves if rng.random() < 0.5]
    sources = [k for k in features.plain if k not in replaced]
    sources += itertools.chain.from_iterable(features.waves[angle] for angle in replaced)
    choices = [x for x in _BLOCKS if may_build(x, operators)]
    return build_shape(features, sources, choices[rng.integers(len(choices))], rng)


def build_shape(
    features: Features, sources: Sequence[int], blocks: Sequence[str], rng: np.random.Generator
) -> tuple[Model, Floats, Samples]:
    """Return a model that acts as the first one does, and samples with columns for its memory."""
    model, weights = widen(features.model, features.weights, sources, rng, "pairs" in blocks)
    builder = Shaper(model, weights)
    cells = features.cells
    heads = open_heads(model)
    feedback = find_feedback(model)
    # The actions share their hidden units, and each hole has its own.
    for group in [heads] if model.outline is None else [[head] for head in heads]:
        read = [x.source for x in model.terms if x.into == group[0]]
        uses = 1 if model.outline is None else model.outline.holes[group[0]].uses
        for block in (x for x in blocks if x != "pairs" and len(read) > 1):
            needed = {"clock": uses, "integrator": uses * len(group)}.get(block, 0)
            # Only feedback can stop an integrator.
            is_sound = block != "integrator" or not feedback.isdisjoint(read)
            if len(builder.weights) < _MOST_WEIGHTS and needed <= max(cells, 0) and is_sound:
                getattr(builder, block)(group, read, features.period, rng)
                cells -= needed
    added = len(builder.old.memory) - len(model.memory)
    phases = rng.uniform(-np.pi, np.pi, (len(features.samples), added))
    samples = np.hstack([features.samples, phases])
    return *builder.randomize_hidden(partial(unit_values, samples=samples), rng), samples
