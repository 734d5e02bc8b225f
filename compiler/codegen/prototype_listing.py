"""A prototype policy made ready for readers: its prototypes, with real names."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.codegen.aiming import Region
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.policy.prototypes import Prototypes, mixture_of
from gpcompile.compiler.proof.bounds import ActionBounds, action_limits
from gpcompile.compiler.proof.guards import Guards
from gpcompile.compiler.proof.proofs import Proof, within_hull
from gpcompile.compiler.proof.prototype_bounds import action_hull, bound_mixture
from gpcompile.compiler.text import shortest, wrap


def listing_of(policy: Policy) -> Listing:
    if isinstance(policy.source, Prototypes):
        return PrototypeListing(policy, policy.source)
    return Listing(policy)


class PrototypeListing(Listing):
    heading = "Prototypes"
    arithmetic = "Arithmetic is float32."

    def __init__(self, policy: Policy, source: Prototypes) -> None:
        super().__init__(policy)
        self.table: Prototypes = source
        self.mixture = mixture_of(source)

    @cached_property
    def guards(self) -> Guards:
        ends = zip(
            *action_hull(self.mixture), map(action_limits, self.interface.actions), strict=True
        )
        clip = tuple(bool(least < low or most > high) for least, most, (low, high) in ends)
        return Guards(frozenset(), (True,) * len(clip), clip)

    @cached_property
    def operators(self) -> set[str]:
        return set()  # the loop needs no operator's helper or definition

    def region(self) -> Region:
        """Return the prototypes' surroundings. Far from them, every action is 0."""
        mixture = self.mixture
        return Region(
            mixture.states, mixture.scales / np.sqrt(mixture.sharpness * len(mixture.scales))
        )

    def bound_law(self, observations: NDArray[np.float32]) -> ActionBounds:
        return bound_mixture(self.mixture, self.interface.actions, observations)

    def prove(self) -> Proof:
        return within_hull(super().prove(), self.interface, self.mixture)

    def size(self) -> str:
        count = len(self.table.rules)
        return f"{count} prototype{'' if count == 1 else 's'}, {super().size()}"

    def equation_texts(self) -> list[str]:
        return [" ".join(filter(None, parts)) for parts in self._paragraphs()]

    def equation_lines(self, compact: bool = False) -> list[str]:
        lines = []
        for parts in self._paragraphs():
            for words, values in zip(parts[::2], parts[1::2], strict=True):
                lines += [words, *("    " + line for line in wrap(values, 8))]
        return lines

    def definitions(self, brief: bool = False) -> list[str]:
        return [
            "All prototypes act at once, each by its pull. Far from all of them, actions are 0.",
            "Following only the nearest prototype would be another policy, and an untested one.",
            *super().definitions(brief),
        ]

    def driver_lines(self) -> list[str]:
        return ["Every observation drives every action."]

    def _paragraphs(self) -> list[tuple[str, ...]]:
        """Return each paragraph as words and the values that follow them, in turn."""
        inputs = self.plan.observations
        outputs = self.plan.actions
        prototypes: list[tuple[str, ...]] = [
            (
                f"Prototype {number}, weight {shortest(prototype.weight)}: if close to",
                _named(inputs, prototype.state),
                "do",
                _named(outputs, prototype.action),
            )
            for number, prototype in enumerate(self.table.rules, 1)
        ]
        scaled = set(self.table.scales) != {1}
        offset = "((observation - state) / scale)" if scaled else "(observation - state)"
        blend = [
            (f"A prototype's distance is the sum of {offset} ** 2.", ""),
            (f"Its pull is weight * exp(-{shortest(self.table.sharpness)} * distance).", ""),
            ("An action is sum(pull * the prototype's action) / (1 + sum(pull)).", ""),
        ]
        scales = [("The scales are", _named(inputs, self.table.scales))] if scaled else []
        return [*prototypes, *blend, *scales]


def _named(names: Sequence[str], values: Sequence[float]) -> str:
    return ", ".join(f"{name}={shortest(x)}" for name, x in zip(names, values, strict=True))
