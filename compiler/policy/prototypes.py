"""Prototype policies: a blend of entries of the form "if close to this state, do this".

distance = sum(((observation - state) / scales) ** 2)
pull = weight * exp(-sharpness * distance)
action = sum(pull * prototype's action) / (1 + sum(pull))
"""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from gpcompile.compiler.ir.graph import Builder, Graph
from gpcompile.compiler.ir.intervals import Floats


class Prototype(Struct, frozen=True, forbid_unknown_fields=True):
    weight: float
    action: tuple[float, ...]
    state: tuple[float, ...]  # the prototype


class Prototypes(
    Struct, frozen=True, tag="prototypes", tag_field="kind", forbid_unknown_fields=True
):
    sharpness: float
    scales: tuple[float, ...]  # one for each observation
    rules: tuple[Prototype, ...]


class Mixture(NamedTuple):
    """A prototype policy as arrays, with a row for each prototype. It computes in float64."""

    sharpness: float
    scales: Floats
    weights: Floats
    actions: Floats
    states: Floats

    def exponents(self, observations: ArrayLike) -> Floats:
        """Observations (..., n) to sharpness times distance (..., prototypes)."""
        offsets = (np.asarray(observations)[..., None, :] - self.states) / self.scales
        return np.asarray(self.sharpness * np.einsum("...n,...n", offsets, offsets))

    def memberships(self, observations: ArrayLike) -> Floats:
        """Each prototype's share of the action. What is left of 1 belongs to doing nothing."""
        pulls = self.weights * np.exp(-self.exponents(observations))
        return np.asarray(pulls / (1 + pulls.sum(axis=-1, keepdims=True)))

    def act(self, observations: ArrayLike) -> Floats:
        """Before the guard and the clip. A matrix product would round by the size of the batch."""
        return np.asarray((self.memberships(observations)[..., None] * self.actions).sum(axis=-2))


def mixture_of(source: Prototypes) -> Mixture:
    def exact(values: ArrayLike) -> Floats:
        return np.asarray(values, np.float32).astype(float)

    columns = zip(
        *((prototype.weight, prototype.action, prototype.state) for prototype in source.rules),
        strict=True,
    )
    return Mixture(float(exact(source.sharpness)), exact(source.scales), *map(exact, columns))


def unrolled(source: Prototypes) -> Graph:
    """The controller's loop as a graph, for the engines and for counting its operations."""
    builder = Builder()
    apply, const = builder.apply, builder.const
    total = partial(reduce, partial(apply, "add"))

    def square_offset(index: int, centre: float) -> int:
        gap = apply("sub", builder.input(index), const(centre))
        offset = apply("div", gap, const(source.scales[index]))
        return apply("mul", offset, offset)

    def pull(prototype: Prototype) -> int:
        distance = total(square_offset(*place) for place in enumerate(prototype.state))
        closeness = apply("exp", apply("mul", const(-source.sharpness), distance))
        return apply("mul", const(prototype.weight), closeness)

    pulls = [pull(prototype) for prototype in source.rules]
    divisor = total([const(1), *pulls])
    sums = [
        total(apply("mul", const(value), x) for value, x in zip(column, pulls, strict=True))
        for column in zip(*(prototype.action for prototype in source.rules), strict=True)
    ]
    return builder.finish([apply("div", x, divisor) for x in sums])
