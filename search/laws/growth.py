"""Structural mutation. A new term is born with a weight of 0, so it changes nothing until tuned."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.search.laws.model import (
    ONE,
    Model,
    Term,
    Unit,
    fresh_unit,
    in_order,
    may_read,
    open_heads,
)
from gpcompile.search.laws.scaling import deviation

# How often each kind of term is tried. "link" reads a value that exists, which costs the least.
_ODDS = {"link": 10.0} | {x.name: x.growth_odds for x in OPERATORS.values() if x.growth_odds}


def grow(
    model: Model,
    values: dict[int, Floats],
    rng: np.random.Generator,
    count: int,
    operators: Sequence[str],
) -> tuple[Model, list[float]]:
    """Add up to `count` terms after the model's own. Also returns the weights that are new."""
    kinds = [kind for kind in _ODDS if kind in ("link", *operators)]
    odds = np.array([_ODDS[kind] for kind in kinds])
    varying = [k for k, value in values.items() if value.std() > 1e-6]
    builder = ModelBuilder(model, values)
    heads = [k for k in open_heads(model) if model.outline is None or model.outline.holes[k].grows]
    for kind in rng.choice(kinds, count, p=odds / odds.sum()).tolist() if heads else ():
        head = heads[rng.integers(len(heads))]
        if not (readable := may_read(model, head, varying)):
            continue
        operands = [readable[k] for k in rng.integers(len(readable), size=2)]
        # An action may read another's sum, so that joints share a phase, but never in a circle.
        if head not in in_order(builder.model(), operands):
            builder.add_term(head, builder.feature(kind, operands, rng))
    return builder.model(), builder.weights


class ModelBuilder:
    def __init__(self, model: Model, values: dict[int, Floats]) -> None:
        self.old = model
        self.values = values
        self.units = dict(model.units)
        self.terms = list(model.terms)
        self.weights: list[float] = []
        self.links = {(term.into, term.source) for term in model.terms}
        self.known = {unit: k for k, unit in model.units.items() if unit.args}

    def model(self) -> Model:
        return replace(self.old, units=self.units, terms=tuple(self.terms))

    def add_term(self, into: int, source: int, weight: float = 0.0, fixed: int = 0) -> None:
        if (into, source) not in self.links:
            self.links.add((into, source))
            self.terms.append(Term(into, source, fixed))
            self.weights += [] if fixed else [weight]

    def add_unit(self, unit: Unit) -> int:
        number = self.known.get(unit, fresh_unit(self.model()))
        self.units[number] = unit
        if unit.args:
            self.known[unit] = number
        return number

    def feature(self, kind: str, operands: list[int], rng: np.random.Generator) -> int:
        first = operands[0]
        if kind == "link":
            return first
        # A kink or a threshold starts at a value that the operand really takes.
        knot = float(rng.choice(self.values[first]))
        size = float(deviation(self.values[first]))
        if kind == "mul":
            args = sorted(operands)
        elif OPERATORS[kind].arity == 2:
            args = [first, self.offset(knot)]
        elif kind in ("abs", "sqrt"):
            args = [self.offset(-knot, first)]
        else:
            args = [self.offset(-knot / size, first, 1 / size)]
        return self.add_unit(Unit(kind, tuple(args)))

    def offset(self, constant: float, source: int | None = None, weight: float = 0) -> int:
        """Add a sum: the constant, plus the source as it is or times a weight."""
        number = self.add_unit(Unit("sum"))
        if source is not None:
            self.add_term(number, source, weight, fixed=0 if weight else 1)
        self.add_term(number, ONE, constant)
        return number
