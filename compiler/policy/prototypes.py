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
        """Return sharpness times distance (..., prototypes) for observations (..., n)."""
        offsets = (np.asarray(observations)[..., None, :] - self.states) / self.scales
        return np.asarray(self.sharpness * np.einsum("...n,...n", offsets, offsets))

    def memberships(self, observations: ArrayLike) -> Floats:
        """Return each prototype's share of the action. The rest of 1 goes to the zero action."""
        pulls = self.weights * np.exp(-self.exponents(observations))
        return np.asarray(pulls / (1 + pulls.sum(axis=-1, keepdims=True)))

    def act(self, observations: ArrayLike) -> Floats:
        """Return the action before the guard and the clip.

        A matrix product is avoided, since its rounding depends on the size of the batch.
        """
        return np.asarray((self.memberships(observations)[..., None] * self.actions).sum(axis=-2))


def mixture_of(source: Prototypes) -> Mixture:
    def as_stored(values: ArrayLike) -> Floats:
        return np.asarray(values, np.float32).astype(float)

    return Mixture(
        sharpness=float(as_stored(source.sharpness)),
        scales=as_stored(source.scales),
        weights=as_stored([prototype.weight for prototype in source.rules]),
        actions=as_stored([prototype.action for prototype in source.rules]),
        states=as_stored([prototype.state for prototype in source.rules]),
    )


def unroll_prototypes(source: Prototypes) -> Graph:
    """Unroll the controller's loop into a graph, for the engines and for counting operations."""
    builder = Builder()
    apply, const = builder.apply, builder.const
    total = partial(reduce, partial(apply, "add"))

    def square_offset(index: int, centre: float) -> int:
        difference = apply("sub", builder.input(index), const(centre))
        offset = apply("div", difference, const(source.scales[index]))
        return apply("mul", offset, offset)

    def pull(prototype: Prototype) -> int:
        distance = total(square_offset(*place) for place in enumerate(prototype.state))
        closeness = apply("exp", apply("mul", const(-source.sharpness), distance))
        return apply("mul", const(prototype.weight), closeness)

    pulls = [pull(prototype) for prototype in source.rules]
    divisor = total([const(1), *pulls])
    sums = [
        total(
            apply("mul", const(value), factor) for value, factor in zip(column, pulls, strict=True)
        )
        for column in zip(*(prototype.action for prototype in source.rules), strict=True)
    ]
    return builder.finish([apply("div", dividend, divisor) for dividend in sums])
