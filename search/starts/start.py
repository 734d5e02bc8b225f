"""A first law for a search, and the switches for the parts that derive one."""

from typing import NamedTuple

from msgspec import Struct

from gpcompile.compiler.law.tree import Law, text_of


class Parts(Struct, frozen=True):
    """Which parts of the derivation are used. An ablation switches one off."""

    integrals: bool = True
    rates: bool = True
    lead: bool = True
    modes: bool = True
    symmetry: bool = True
    feed_forward: bool = True
    mechanics: bool = True


class Start(NamedTuple):
    """A sketch that works as it is written, with its holes at 0."""

    name: str
    law: Law
    modes: tuple[str, ...] = ()  # the lines that each hold the law of one mode
    is_gait: bool = False  # whether its motion repeats, so that a few seconds show its worth
    # For a law whose gains are only guesses: the scale of each line that search should explore.
    reaches: tuple[tuple[str, float], ...] = ()

    @property
    def text(self) -> str:
        return text_of(self.law)
