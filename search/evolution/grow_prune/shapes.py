"""First models with structure: features of the observations, switches, clocks and integrators.

Nothing here knows a task. The units of its signals, and how they move under random feedback,
decide which features there are. Chance decides the rest, and the results keep what works.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.laws.blocks import Shaper, may_build
from gpcompile.search.laws.frames import Frame
from gpcompile.search.laws.initial import widen
from gpcompile.search.laws.model import (
    ONE,
    Model,
    Samples,
    Unit,
    find_feedback,
    live_inputs,
    may_read,
    open_heads,
    unit_values,
)
from gpcompile.search.laws.scaling import correlation, step_for, unit_steps

# Plays a model with these weights, one episode for each row, and gives what it saw in each.
Watch = Callable[[Model, Floats], Samples]

_SURVEYED = 256  # episodes
_WIDE = 2.0  # rad: an angle that swings so far gets its sine and cosine
_MEASURED = 0.6  # a rate that correlates so with a sensor is one that the robot has already
_SPREADS = (0.07, 3)
_MOST_WEIGHTS = 160
_FEW = 3  # speeds, of which all products are worth trying


class Features(NamedTuple):
    model: Model  # which has their units, though nothing reads them yet
    weights: Floats
    plain: list[int]  # the inputs, a person's operators, and rates if no speed is measured
    rates: list[int]  # the others
    energies: list[int]  # products of speeds
    waves: dict[int, list[int]]  # for each wide angle, its sine and cosine
    samples: Samples  # under random feedback
    cells: int  # of memory that are left
    period: float


class Recipe(Struct, frozen=True, array_like=True):
    sources: tuple[int, ...]
    blocks: tuple[str, ...]
    spread: float  # of the first candidates' actions


def survey(
    first: tuple[Model, Floats],
    frame: Frame,
    operators: Sequence[str],
    cells: int,
    watch: Watch,
    rng: np.random.Generator,
) -> Features:
    (model, weights), period = first, frame.interface.period or 0
    inputs, cells = live_inputs(model), cells - len(model.memory) if period else 0
    units = {k: frame.signals[k].unit for k in inputs}
    builder = Shaper(model, weights)
    rates = [
        builder.watched("angle_rate" if frame.signals[k].wraps else "rate", (k,), period)
        for k in inputs
        if units[k] in ("rad", "m") and cells > 0
    ]
    offers = [x for op, count in frame.operators.items() for x in builder.offers(op, count, rng)]
    model, weights = builder.result()
    dense = widen(model, weights, [*inputs, *rates, *offers], rng, False)
    samples = watch(dense[0], np.tile(dense[1], (_SURVEYED, 1)))
    for _ in range(2):  # the scales of a robot at rest are far too small
        steps = unit_steps(dense[0], unit_values(*dense, samples))
        shakes = rng.standard_normal((_SURVEYED, len(steps))) @ steps.T
        samples = watch(dense[0], dense[1] + step_for(1, dense[0]) * shakes)
    columns = dict(zip([*range(len(frame.signals)), *model.memory], samples.T, strict=True))
    # The rate of a steady command is 0 in every episode, so nothing would bound its gain.
    rates = [k for k in rates if columns[k].any()]
    speeds = [k for k in inputs if units[k].endswith("/s")]
    likeness = {
        k: max((correlation(columns[k], columns[x]) for x in speeds), default=0) for k in rates
    }
    missing = max(0, min(cells, len(rates) - len(speeds)))
    rates = sorted(
        k for k in sorted(rates, key=likeness.__getitem__)[:missing] if likeness[k] < _MEASURED
    )
    moving = speeds or rates
    pairs = itertools.combinations_with_replacement(moving if len(moving) <= _FEW else (), 2)
    energies = [builder.add_unit(Unit("mul", pair)) for pair in pairs]
    waves = {
        k: [builder.add_unit(Unit(op, (k,))) for op in ("sin", "cos")]
        for k in inputs
        if units[k] == "rad" and np.ptp(columns[k]) > _WIDE and {"sin", "cos"} <= set(operators)
    }
    plain, cells = [*inputs, *([] if speeds else rates), *offers], cells - len(rates)
    rates = rates if speeds else []
    return Features(*builder.result(), plain, rates, energies, waves, samples, cells, period)


def random_recipe(features: Features, operators: Sequence[str], rng: np.random.Generator) -> Recipe:
    sources = features.plain + features.rates * (rng.random() < 0.5)
    for angle, waves in features.waves.items() if rng.random() < 0.7 else ():
        if rng.random() < 0.6:
            sources = [k for k in sources if k != angle] + waves
    choices = [(), ("pairs",), ("switch",), ("switch", "product"), ("product",), ("product",) * 2]
    choices += [("neuron",) * count for count in (2, 3, 5)]
    choices = [x for x in choices if may_build(x, operators)]
    blocks = choices[rng.integers(len(choices))]
    if blocks not in ((), ("pairs",)) and rng.random() < 0.35:
        sources = sources + features.energies
    if features.cells > 0 and may_build(["clock"], operators) and rng.random() < 0.35:
        blocks = ("clock", *(blocks if rng.random() < 0.3 else ()))
    return Recipe(tuple(sources), blocks, float(np.exp(rng.uniform(*np.log(_SPREADS)))))


def shaped_model(
    features: Features, recipe: Recipe, rng: np.random.Generator
) -> tuple[Model, Floats, Samples]:
    """It acts as the first model does. Also gives samples, with columns for its new memory."""
    base = widen(features.model, features.weights, recipe.sources, rng, "pairs" in recipe.blocks)
    builder, cells = Shaper(*base), features.cells
    heads, blocks = open_heads(base[0]), [x for x in recipe.blocks if x != "pairs"]
    # The actions share their hidden units, and each hole has its own.
    for group in [heads] if base[0].outline is None else [[head] for head in heads]:
        sources = [x.source for x in base[0].terms if x.into == group[0]]
        for block in blocks if len(sources) > 1 else ():
            needed = _uses(base[0], group[0]) * (block == "clock")
            if len(builder.weights) < _MOST_WEIGHTS and needed <= max(cells, 0):
                getattr(builder, block)(group, sources, features.period, rng)
                cells -= needed
    added = len(builder.old.memory) - len(base[0].memory)
    samples = np.hstack(
        [features.samples, rng.uniform(-np.pi, np.pi, (len(features.samples), added))]
    )
    return *builder.turned(
        lambda model, weights: unit_values(model, weights, samples), rng
    ), samples


def with_integrators(
    model: Model, caps: Mapping[int, float], cells: int, period: float
) -> tuple[Model, list[float]]:
    """One for each action, of a sum that is 0 so far. Gives only the weights that are new.

    `caps` has the units that they may read, each with a size past which it counts no more, or 0.
    """
    builder, sources = Shaper(model, np.zeros(0)), dict[int, int]()
    for head in open_heads(model):
        own = may_read(model, head, caps)
        if not find_feedback(model).isdisjoint(own) and _uses(model, head) <= cells:
            sources |= {k: builder.capped(k, caps[k]) for k in own if k not in sources}
            own = [sources[k] for k in own]
            reach = 0.5 * builder.reach(head)
            args = builder.hidden([*own, ONE], reach, random=False), builder.offset(reach)
            builder.add_term(head, builder.watched("integral", args, period), fixed=1)
            cells -= _uses(model, head)
    return builder.model(), builder.weights


def _uses(model: Model, head: int) -> int:
    return 1 if model.outline is None else model.outline.holes[head].uses
