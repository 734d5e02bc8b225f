"""Swing-ups: a pump that brings the energy to the goal's, a balance law, and a switch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import Expr, Line, call, number, sum_of
from gpcompile.search.starts.design import Design
from gpcompile.search.starts.mechanics.coordinates import (
    Coordinates,
    fixed,
    rounded,
    squared,
    weighted,
)
from gpcompile.search.starts.mechanics.draft import Draft
from gpcompile.search.starts.mechanics.energy import (
    Pendulum,
    find_pendulum,
    write_drop,
    write_kinetic_energy,
    write_momentum,
)
from gpcompile.search.starts.mechanics.hanging import Swing, centring_gains, find_swing
from gpcompile.search.starts.start import Start

# A single pendulum's pumps, by the lean in radians that the push is worth.
_LEANS = {"firm": 0.4, "gentle": 0.2, "hard": 0.8}
_STRONGEST = 0.9  # of the action's half range
_SURPLUS = 0.08  # of energy beyond the goal's, which makes up for friction
_NUDGE = 0.3  # inside the tanh, so that the pump also pushes from exact rest


class _ChainPump(NamedTuple):
    """Torques are in units of the links' weight, and speeds in units of their swing's frequency.

    The gain and the nudge set how many swings it takes, which tuning seldom changes.
    """

    gain: float  # on the energy error times the driven joint's speed
    nudge: float  # added to that speed, so that the pump also pushes from exact rest
    spring: float = 0.0  # that pulls the driven joint to its goal, as in Xin and Kaneda's law
    damper: float = 0.0


_CHAIN_PUMPS = {
    "firm": _ChainPump(0.3, 0.08),
    "stiff": _ChainPump(5, 0.05, spring=0.4, damper=0.15),
    "slowly starting": _ChainPump(0.3, 0.03),
    "springy": _ChainPump(0.3, 0.05, spring=1, damper=0.1),
    "quickly starting": _ChainPump(0.3, 0.25),
    "saturating": _ChainPump(25, 0.05, spring=2, damper=0.2),
    "hard": _ChainPump(0.6, 0.08),
}
_SEED = 0.01  # the weight of a term that only tuning can size, in the same units


def swing_up_starts(coordinates: Coordinates, design: Design) -> list[Start]:
    """Return pumps of several strengths, each with the design as its balance law."""
    robot = coordinates.robot
    if len(coordinates.actions) > 1 or (pendulum := find_pendulum(coordinates)) is None:
        return []
    drop = write_drop(pendulum)
    swing = find_swing(robot, pendulum)
    if drop is None or swing is None:
        return []
    writer = _Writer(coordinates, design, pendulum, swing, drop)
    if len(pendulum.hinges) == 1:
        strongest = _STRONGEST * robot.half_ranges[0]
        pushes = {min(x / abs(swing.drive), strongest): word for word, x in _LEANS.items()}
        return [writer.write_single(word, push) for push, word in pushes.items()]
    if not writer.gear:  # the action sets no torque by itself, but a motor's speed or a spring
        return []
    return [writer.write_chain(word, pump) for word, pump in _CHAIN_PUMPS.items()]


def _find_driven(pendulum: Pendulum, gears: Floats) -> int:
    """Return the joint through which the action moves the links."""
    couplings = np.abs(pendulum.masses[:, :, pendulum.hinges]).max(axis=(0, 2))
    couplings[couplings < 1e-6 * couplings.max()] = 0
    if (gears * couplings).any():
        return int(np.abs(gears * couplings).argmax())
    couplings[pendulum.hinges] = 0  # then a carrier follows the action, as through a belt
    return int(couplings.argmax()) if couplings.any() else pendulum.hinges[0]


class _Writer:
    def __init__(
        self,
        coordinates: Coordinates,
        design: Design,
        pendulum: Pendulum,
        swing: Swing,
        drop: Expr,
    ) -> None:
        self.coordinates = coordinates
        self.robot = coordinates.robot
        self.design = design
        self.pendulum = pendulum
        self.swing = swing
        self.drop = drop
        self.action = coordinates.actions[0]
        gears = self.robot.gears()[0]
        self.driven = _find_driven(pendulum, gears)
        self.gear = float(gears[self.driven])
        self.is_carried = self.driven not in pendulum.hinges
        self.momentum = write_momentum(pendulum, self.driven) if self.is_carried else None

    def write_single(self, strength: str, push: float) -> Start:
        """Pump one pendulum as Astrom and Furuta do, and switch on its angle alone."""
        draft, drop, energy_error = self._begin()
        lean = push * abs(self.swing.drive)
        # Half of the swing that the first push causes already decides the direction.
        phase = sum_of(self._phase_terms(-2 / lean * self.swing.drive / abs(self.swing.drive)))
        direction = draft.add(
            "direction",
            call("tanh", phase + _NUDGE),
            "the way to push that slows the swing; the constant starts it from rest",
        )
        # A swing adds about `lean` to the energy, so the pump eases off in the last swing.
        demand = call("tanh", rounded(2 / lean) * (energy_error - _SURPLUS))
        pump = sum_of(
            [rounded(push) * (demand * direction), *self._centring(), *self._reaction(push)]
        )
        pump = draft.add("pump", pump, self._pump_comment(), is_open=True)
        balance = self._add_balance(draft)
        held = math.asin(min(self.robot.half_ranges[0] * abs(self.swing.drive), 0.45))
        is_near = Expr("compare", (drop, rounded(1 - math.cos(held), 2)), "<")
        near_top = draft.add("near_top", is_near, "close enough for the balance law to catch it")
        return self._finish(draft, strength, call("where", near_top, balance, pump))

    def write_chain(self, strength: str, sizes: _ChainPump) -> Start:
        """Pump the energy of several links, and shape their motion for the catch.

        A chain's balance law works only in a thin slab of states, in which it asks for little. So
        the switch reads that law too.
        """
        draft, drop, energy_error = self._begin()
        weight = min(self.pendulum.unit / abs(self.gear), self.robot.half_ranges[0])
        terms = self._chain_terms(energy_error, sizes, math.copysign(weight, self.gear))
        pump = draft.add("pump", sum_of(terms), self._pump_comment(), is_open=True)
        balance = self._add_balance(draft)
        if sizes.spring:
            distance = drop + rounded(0.03 / weight) * call("abs", balance)
            is_near = Expr("compare", (distance, number(0.1)), "<")
            near_top = draft.add("near_top", is_near, "and where the balance law asks for little")
            return self._finish(draft, strength, call("where", near_top, balance, pump))
        # Without the spring, a catch is rare. A soft switch lets tuning feel a near miss.
        effort = squared(rounded(0.85 / weight) * balance)
        share = call("exp", -10 * drop - effort)
        near_top = draft.add("near_top", share, "a soft switch: 1 where the balance law can hold")
        return self._finish(draft, strength, pump + near_top * (balance - pump))

    def _chain_terms(self, energy_error: Expr, sizes: _ChainPump, weight: float) -> list[Expr]:
        speeds, frequency = self.pendulum.speeds, self.swing.frequency
        per_speed = weight / frequency
        terms = self._centring()
        gains = [_SEED * per_speed] * len(speeds)
        if self.momentum:
            inertia = np.abs(self.momentum.joints).max()
            flow = self.momentum._replace(scale=-self.momentum.scale / inertia)
        else:
            link = self.pendulum.hinges.index(self.driven)
            flow = speeds[link]
            gains[link] = -sizes.damper * per_speed or gains[link]
            terms += weighted([(-sizes.spring * weight, self.coordinates.deviation(self.driven))])
        nudged = flow._replace(expr=flow.expr + rounded(sizes.nudge * frequency / flow.scale))
        feeds = [(-sizes.gain, nudged), *((_SEED, x) for x in speeds if x is not flow)]
        return [
            *weighted((k * per_speed, x._replace(expr=energy_error * x.expr)) for k, x in feeds),
            *terms,
            *weighted(zip(gains, speeds, strict=True)),
            *(rounded(_SEED * weight) * sine for sine in self._sines()),
        ]

    def _begin(self) -> tuple[Draft, Expr, Expr]:
        draft = Draft(self.coordinates, self.design)
        drop = draft.add("drop", self.drop, "of the centre of mass: 0 at the top, and 2 hanging")
        energy = sum_of([*write_kinetic_energy(self.pendulum), -drop])
        comment = f"beyond that of resting at the top, in units of {self.pendulum.unit:.3g} J"
        return draft, drop, draft.add("energy_error", energy, comment)

    def _phase_terms(self, phasor: complex) -> list[Expr]:
        """Write `real * angle - imag * speed / frequency` so that it holds for any angle."""
        speed = self.pendulum.speeds[0]
        coupling = self.momentum.joints[0] if self.momentum else 0
        if self.momentum and coupling:
            speed = self.momentum._replace(scale=self.momentum.scale / coupling)
        terms = []
        if abs(phasor.imag) > 0.3 * abs(phasor):
            terms += weighted([(-phasor.imag / self.swing.frequency, speed)])
        if abs(phasor.real) > 0.3 * abs(phasor):
            hinge, poses = self.pendulum.hinges[0], self.pendulum.poses
            sines = np.sin(poses[:, hinge] - poses[self.pendulum.lowest, hinge])
            terms += [x.times(rounded(phasor.real * x.weight)) for x in self.pendulum.fit(sines, 1)]
        return terms

    def _sines(self) -> Sequence[Expr]:
        """Return the waves in each hinge's gravity torque, and in the sine of its own angle."""
        pendulum = self.pendulum
        torques = self.robot.holding_torques(pendulum.poses)[:, pendulum.hinges] / pendulum.unit
        bends = np.sin(pendulum.poses - self.robot.goal)[:, pendulum.hinges]
        fits = (pendulum.fit(values, 1) for values in (*torques.T, *bends.T))
        waves = [term.waves[0].expr for fit in fits for term in fit if len(term.waves) == 1]
        return list({wave.text: wave for wave in waves}.values())

    def _centring(self) -> list[Expr]:
        if not self.is_carried:
            return []
        gains = centring_gains(self.swing, self.driven, self.robot.plant.period)
        measures = self.coordinates.deviation(self.driven), self.coordinates.speed(self.driven)
        return weighted(zip(gains, measures, strict=True))

    def _reaction(self, push: float) -> list[Expr]:
        """Cancel the pendulum's pull on a light carrier, whose damping would drain the swing."""
        pendulum, speed = self.pendulum, self.pendulum.speeds[0]
        pulls = self.robot.centrifugal_torques(pendulum.poses, pendulum.hinges[0])[:, self.driven]
        largest = float(np.abs(pulls).max())
        if not 0 < abs(push * self.gear) < 2 * largest * self.swing.frequency**2:
            return []
        square = squared(speed.expr)
        factor = speed.scale**2 / self.gear
        return [rounded(factor * x.weight) * x.times(square) for x in pendulum.fit(pulls, largest)]

    def _pump_comment(self) -> str:
        keeps = f", and keep {self.robot.joint_name(self.driven)} from running away"
        return "bring the energy error to 0" + keeps * bool(self._centring())

    def _add_balance(self, draft: Draft) -> Expr:
        return draft.add(
            "balance",
            self.design.feedback[self.action],
            "the linear law that holds it upright",
            is_open=True,
        )

    def _finish(self, draft: Draft, strength: str, choice: Expr) -> Start:
        trim = self.design.trim.get(self.action)
        command = choice if trim is None else trim + choice
        return draft.finish(f"swing-up with a {strength} pump", [Line(self.action, command)])
