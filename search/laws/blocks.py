"""Blocks that a model can gain: hidden units, switches, clocks and filters."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.laws.growth import ModelBuilder
from gpcompile.search.laws.model import Model, Unit, live_inputs, may_read, open_heads, tuned
from gpcompile.search.laws.scaling import unit_steps

_HERTZ = (0.5, 8)
# The operators that each block needs, besides those of a weighted sum.
_NEEDS = {"neuron": {"tanh"}, "switch": {"tanh"}, "clock": {"sin", "cos"}}
_OFFERS = 4  # of each of a person's operators


def may_build(blocks: Sequence[str], operators: Sequence[str]) -> bool:
    return all(_NEEDS.get(block, set()) <= set(operators) for block in blocks)


class Shaper(ModelBuilder):
    """Each block takes the heads that it serves, the units that it may read, and the period."""

    def __init__(self, model: Model, weights: Floats) -> None:
        super().__init__(model, {})
        self.weights = weights.tolist()
        self.random = list[int]()  # hidden sums that begin in a random direction

    def result(self) -> tuple[Model, Floats]:
        return self.model(), np.array(self.weights)

    def randomize_hidden(
        self, values: Callable[[Model, Floats], dict[int, Floats]], rng: np.random.Generator
    ) -> tuple[Model, Floats]:
        """Give each hidden unit a random direction. Its weight in an action stays at 0."""
        model, weights = self.result()
        for unit in self.random:
            is_of_unit = np.array([term.into == unit for term in tuned(model)])
            steps = unit_steps(model, values(model, weights))[:, is_of_unit]
            weights = weights + steps @ rng.standard_normal(is_of_unit.sum()) / np.sqrt(
                is_of_unit.sum()
            )
        return model, weights

    def add_filter(self, op: str, args: tuple[int, ...], value: float = 0) -> int:
        number = self.add_unit(Unit(op, args))
        self.old = replace(self.old, memory=self.old.memory | {number: value})
        return number

    def add_operator_uses(self, op: str, count: int, rng: np.random.Generator) -> list[int]:
        """Add uses of a person's operator: on an input, and then on constants or further inputs."""
        found = []
        for head in open_heads(self.old):
            inputs = may_read(self.old, head, live_inputs(self.old))
            for first in rng.permutation(inputs)[:_OFFERS].tolist():
                others = (
                    int(rng.choice(inputs)) if rng.random() < 0.5 else self.offset(0.3)
                    for _ in range(count - 1)
                )
                found.append(self.add_filter(op, (first, *others)))
        return found

    def add_hidden_sum(self, sources: Sequence[int], span: float, random: bool = True) -> int:
        number = self.add_unit(Unit("sum"))
        for source in sources:
            self.add_term(number, source)
        self.old = replace(self.old, spans=self.old.spans | {number: span})
        self.random += [number] * random
        return number

    def reach(self, head: int) -> float:
        return self.old.reaches[self.old.heads.index(head)] if self.old.reaches else 1

    def offer(self, heads: Sequence[int], unit: Unit) -> None:
        for head in heads:
            self.add_term(head, self.add_unit(unit))

    def neuron(self, heads: Sequence[int], sources: Sequence[int], *_: object) -> None:
        self.offer(heads, Unit("tanh", (self.add_hidden_sum(sources, 1),)))

    def product(self, heads: Sequence[int], sources: Sequence[int], *_: object) -> None:
        self.offer(
            heads, Unit("mul", (self.add_hidden_sum(sources, 1), self.add_hidden_sum(sources, 1)))
        )

    def switch(self, heads: Sequence[int], sources: Sequence[int], *_: object) -> None:
        """Add to each head a second law, whose sign follows a shared gate."""
        gate = self.add_unit(Unit("tanh", (self.add_hidden_sum(sources, 3),)))
        for head in heads:
            other = self.add_hidden_sum(sources, self.reach(head), random=False)
            self.add_term(head, self.add_unit(Unit("mul", (gate, other))), fixed=1)

    def integrator(
        self, heads: Sequence[int], sources: Sequence[int], period: float, *_: object
    ) -> None:
        """Add to each head an integral of a sum that is 0 so far."""
        for head in heads:
            reach = 0.5 * self.reach(head)
            args = self.add_hidden_sum(sources, reach, random=False), self.offset(reach)
            self.add_term(head, self.add_filter("integral", args, period), fixed=1)

    def clock(
        self, heads: Sequence[int], _: object, period: float, rng: np.random.Generator
    ) -> None:
        hertz = min(float(np.exp(rng.uniform(*np.log(_HERTZ)))), 0.2 / period)
        phase = self.add_filter("phase", (self.offset(hertz),), period)
        for op in ("sin", "cos"):
            self.offer(heads, Unit(op, (phase,)))
