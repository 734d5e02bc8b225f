"""Swing-ups: a pump that brings the energy to the goal's, a balance law, and a switch.

Whether a swing ends in a catch turns on friction, lag and saturation, which no formula here
covers. So each start comes in many versions with other constants, for search to try out.
"""

import math
from collections.abc import Sequence

import numpy as np

from gpcompile.compiler.law.tree import Expr, Line, call, rounded, sum_of
from gpcompile.search.starts.design import Design
from gpcompile.search.starts.mechanics.coordinates import Coordinates, squared
from gpcompile.search.starts.mechanics.draft import Draft
from gpcompile.search.starts.mechanics.energy import find_pendulum, write_drop, write_kinetic_energy
from gpcompile.search.starts.mechanics.hanging import find_swing
from gpcompile.search.starts.mechanics.pumps import ChainPump, Pumps, SinglePump
from gpcompile.search.starts.start import Start

_SPREAD = 0.6  # the standard deviation of each constant's logarithm among the versions
# Each pump's usual constants, and its number of versions.
_SINGLE_PUMPS = {
    "firm": (SinglePump(0.4), 32),
    "hard": (SinglePump(0.8, surplus=0.3, centring=0.45), 32),
}
_CHAIN_PUMPS = {
    # The first two need the least effort, but seldom catch. One grows a swing from almost
    # nothing, and the other begins with a push.
    "smooth": (ChainPump(0.3), 512),
    "pushing": (ChainPump(0.1, nudge=2.4, shaping=0.025), 384),
    "stiff": (ChainPump(5, spring=0.4, damper=0.15), 32),
    "springy": (ChainPump(0.3, spring=1, damper=0.1), 32),
    "saturating": (ChainPump(25, spring=2, damper=0.2), 32),
}
_WIDEST_CATCH = 0.45  # the sine of an angle up to which a linear law is good


def swing_up_starts(coordinates: Coordinates, designs: Sequence[Design]) -> list[Start]:
    """Return some pumps with these balance laws. The versions of one pump have one name."""
    if len(coordinates.actions) > 1 or (pendulum := find_pendulum(coordinates)) is None:
        return []
    drop = write_drop(pendulum)
    swing = find_swing(coordinates.robot, pendulum)
    if drop is None or swing is None:
        return []
    pumps = Pumps(coordinates, pendulum, swing)
    is_single = len(pendulum.hinges) == 1
    if not (is_single or pumps.gear):  # a chain's pumps need an action that is a torque
        return []
    energy = drop, write_kinetic_energy(pendulum)
    rng = np.random.default_rng(0)
    starts = []
    for word, (usual, count) in (_SINGLE_PUMPS if is_single else _CHAIN_PUMPS).items():
        # A swing grows exponentially from the nudge, so its size matters only by its logarithm.
        spreads = _SPREAD * np.array([2 if x == "nudge" else 1 for x in usual._fields])
        for version in range(count):
            factors = np.exp(spreads * rng.normal(size=len(usual)) * (version > 0))
            sizes = type(usual)(*(factors * usual).tolist())
            writer = _Writer(pumps, designs[version % len(designs)], *energy)
            if isinstance(sizes, SinglePump):
                choice = writer.choose_single(sizes)
            else:
                choice = writer.choose_chain(sizes, rng if version else None)
            starts.append(writer.finish(f"swing-up with a {word} pump", choice))
    return starts


class _Writer:
    def __init__(self, pumps: Pumps, design: Design, drop: Expr, kinetic: list[Expr]) -> None:
        self.pumps = pumps
        self.design = design
        self.action = pumps.coordinates.actions[0]
        self.draft = draft = Draft(pumps.coordinates, design)
        self.drop = draft.add(
            "drop", drop, "how low the centre of mass is: 0 at the top, 2 hanging"
        )
        self.energy_error = draft.add(
            "energy_error",
            sum_of([*kinetic, -self.drop]),
            f"the energy beyond that at rest on top, in units of {pumps.pendulum.unit:.3g} J",
        )

    def choose_single(self, sizes: SinglePump) -> Expr:
        """Return the action for one pendulum, which switches on its angle alone."""
        comment = "the way to push that slows the swing; the constant starts it from rest"
        direction = self.draft.add("direction", self.pumps.write_direction(sizes), comment)
        pump, balance = self._add_laws(self.pumps.write_single(sizes, self.energy_error, direction))
        held = min(self.pumps.strongest_lean, _WIDEST_CATCH)
        is_near = _write_less(self.drop, sizes.catch * (1 - math.sqrt(1 - held**2)))
        near_top = self.draft.add("near_top", is_near, "close enough for the balance law to catch")
        return call("where", near_top, balance, pump)

    def choose_chain(self, sizes: ChainPump, rng: np.random.Generator | None) -> Expr:
        """Return the action for several links.

        Their balance law works only in a thin slab of states, in which it asks for little. So the
        switch reads that law too.
        """
        pump, balance = self._add_laws(self.pumps.write_chain(sizes, self.energy_error, rng))
        weight = abs(self.pumps.weight)
        if sizes.spring:
            distance = self.drop + rounded(0.03 / weight) * call("abs", balance)
            comment = "close to the top, while the balance law asks for little"
            near_top = self.draft.add("near_top", _write_less(distance, 0.1 * sizes.catch), comment)
            return call("where", near_top, balance, pump)
        # Without the spring, a catch is rare. A soft switch lets tuning feel a near miss.
        effort = squared(rounded(0.85 / weight / sizes.catch) * balance)
        share = call("exp", rounded(-10 / sizes.catch, 2) * self.drop - effort)
        near_top = self.draft.add(
            "near_top", share, "a soft switch: 1 where the balance law can catch"
        )
        return pump + near_top * (balance - pump)

    def finish(self, title: str, choice: Expr) -> Start:
        trim = self.design.trim.get(self.action)
        comment = "balances near the top, and pumps elsewhere"
        action = Line(self.action, trim + choice if trim else choice, comment=comment)
        return self.draft.finish(title, [action])

    def _add_laws(self, pump: Expr) -> tuple[Expr, Expr]:
        feedback = self.design.feedback[self.action]
        return (
            self.draft.add("pump", pump, self.pumps.comment, is_open=True),
            self.draft.add(
                "balance", feedback, "the linear law that holds the pendulum up", is_open=True
            ),
        )


def _write_less(value: Expr, limit: float) -> Expr:
    return Expr("compare", (value, rounded(limit, 2)), "<")
