"""First models with structure: features of the observations, switches, clocks and integrators.

Nothing here knows a task. The units of its signals, and how they move under random feedback,
decide which features there are. Chance decides the rest, and the results keep what works.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.evolution.grow_prune.frames import Frame
from gpcompile.search.evolution.grow_prune.growth import ModelBuilder
from gpcompile.search.evolution.grow_prune.initial import widen
from gpcompile.search.evolution.grow_prune.lineage import step_for
from gpcompile.search.evolution.grow_prune.model import (
    ONE,
    Model,
    Unit,
    in_order,
    live_inputs,
    may_read,
    open_heads,
    tuned,
    unit_values,
)
from gpcompile.search.evolution.grow_prune.scaling import unit_steps

Samples = NDArray[np.float32]
# Plays a model with these weights, one episode for each row, and gives what it saw in each.
Watch = Callable[[Model, Floats], Samples]

_SURVEYED = 256  # episodes
_WIDE = 2.0  # rad: an angle that swings so far gets its sine and cosine
_MEASURED = 0.6  # a rate that correlates so with a sensor is one that the robot has already
_HERTZ = (0.5, 8)
_SPREADS = (0.07, 3)
_MOST_WEIGHTS = 160
_FEW = 3  # speeds, of which all products are worth trying
_OFFERS = 4  # of each of a person's operators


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


def correlation(a: Floats, b: Floats) -> float:
    """Without its sign, and 0 where either is constant."""
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(abs(np.corrcoef(a, b)[0, 1])))


def random_recipe(features: Features, operators: Sequence[str], rng: np.random.Generator) -> Recipe:
    sources = features.plain + features.rates * (rng.random() < 0.5)
    for angle, waves in features.waves.items() if rng.random() < 0.7 else ():
        if rng.random() < 0.6:
            sources = [k for k in sources if k != angle] + waves
    choices = [(), ("pairs",), ("switch",), ("switch", "product"), ("product",), ("product",) * 2]
    choices += [("neuron",) * count for count in (2, 3, 5)]
    blocks = choices[rng.integers(len(choices))]
    if blocks not in ((), ("pairs",)) and rng.random() < 0.35:
        sources = sources + features.energies
    if features.cells > 0 and {"sin", "cos"} <= set(operators) and rng.random() < 0.35:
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
    for group in [heads] if base[0].gaps is None else [[head] for head in heads]:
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
        if (own := may_read(model, head, caps)) and _uses(model, head) <= cells:
            sources |= {k: builder.capped(k, caps[k]) for k in own if k not in sources}
            own = [sources[k] for k in own]
            reach = 0.5 * builder.reach(head)
            args = builder.hidden([*own, ONE], reach, random=False), builder.offset(reach)
            builder.add_term(head, builder.watched("integral", args, period), fixed=1)
            cells -= _uses(model, head)
    return builder.model(), builder.weights


def cells_of(model: Model) -> int:
    if model.gaps is None:
        return len(model.memory.keys() & model.units)
    return sum(
        x.uses * len(model.memory.keys() & in_order(model, [k])) for k, x in model.gaps.items()
    )


def _uses(model: Model, head: int) -> int:
    return 1 if model.gaps is None else model.gaps[head].uses


class Shaper(ModelBuilder):
    """Each block takes the heads that it serves, the units that it may read, and the period."""

    def __init__(self, model: Model, weights: Floats) -> None:
        super().__init__(model, {})
        self.weights, self.random = weights.tolist(), list[int]()

    def result(self) -> tuple[Model, Floats]:
        return self.model(), np.array(self.weights)

    def turned(
        self, values: Callable[[Model, Floats], dict[int, Floats]], rng: np.random.Generator
    ) -> tuple[Model, Floats]:
        """A hidden unit begins in a random direction, and its weight in an action at 0."""
        model, weights = self.result()
        for unit in self.random:
            own = np.array([term.into == unit for term in tuned(model)])
            steps = unit_steps(model, values(model, weights))[:, own]
            weights = weights + steps @ rng.standard_normal(own.sum()) / np.sqrt(own.sum())
        return model, weights

    def watched(self, op: str, args: tuple[int, ...], value: float = 0) -> int:
        number = self.add_unit(Unit(op, args))
        self.old = replace(self.old, memory=self.old.memory | {number: value})
        return number

    def offers(self, op: str, count: int, rng: np.random.Generator) -> list[int]:
        """A person's operator on an input, and then on constants or further inputs."""
        found = []
        for head in open_heads(self.old):
            inputs = may_read(self.old, head, live_inputs(self.old))
            for first in rng.permutation(inputs)[:_OFFERS].tolist():
                others = (
                    int(rng.choice(inputs)) if rng.random() < 0.5 else self.offset(0.3)
                    for _ in range(count - 1)
                )
                found.append(self.watched(op, (first, *others)))
        return found

    def hidden(self, sources: Sequence[int], span: float, random: bool = True) -> int:
        number = self.add_unit(Unit("sum"))
        for source in sources:
            self.add_term(number, source)
        self.old = replace(self.old, spans=self.old.spans | {number: span})
        self.random += [number] * random
        return number

    def capped(self, source: int, size: float) -> int:
        if not size:
            return source
        self.add_term(scaled := self.add_unit(Unit("sum")), source, 1 / size)
        return self.add_unit(Unit("tanh", (scaled,)))

    def reach(self, head: int) -> float:
        return self.old.reaches[self.old.heads.index(head)] if self.old.reaches else 1

    def offer(self, heads: Sequence[int], unit: Unit) -> None:
        for head in heads:
            self.add_term(head, self.add_unit(unit))

    def neuron(self, heads: Sequence[int], sources: Sequence[int], *_: object) -> None:
        self.offer(heads, Unit("tanh", (self.hidden(sources, 1),)))

    def product(self, heads: Sequence[int], sources: Sequence[int], *_: object) -> None:
        self.offer(heads, Unit("mul", (self.hidden(sources, 1), self.hidden(sources, 1))))

    def switch(self, heads: Sequence[int], sources: Sequence[int], *_: object) -> None:
        """A law plus or minus another, by the side of a gate."""
        gate = self.add_unit(Unit("tanh", (self.hidden(sources, 3),)))
        for head in heads:
            other = self.hidden(sources, self.reach(head), random=False)
            self.add_term(head, self.add_unit(Unit("mul", (gate, other))), fixed=1)

    def clock(
        self, heads: Sequence[int], _: object, period: float, rng: np.random.Generator
    ) -> None:
        hertz = min(float(np.exp(rng.uniform(*np.log(_HERTZ)))), 0.2 / period)
        phase = self.watched("phase", (self.offset(hertz),), period)
        for op in ("sin", "cos"):
            self.offer(heads, Unit(op, (phase,)))
