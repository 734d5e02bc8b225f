"""Swing-ups: a pump that brings the energy to the goal's, a balance law, and a switch."""

import math
from collections.abc import Sequence

import numpy as np

from gpcompile.compiler.law.tree import Expr, Line, call, number, sum_of
from gpcompile.search.starts.design import Design
from gpcompile.search.starts.mechanics.coordinates import Coordinates, fixed, rounded, weighted
from gpcompile.search.starts.mechanics.draft import Draft
from gpcompile.search.starts.mechanics.energy import (
    Pendulum,
    find_pendulum,
    write_height,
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
# A chain's pumps, by their gain and their push from rest, in units of the links' weight and swing.
# Together these set how many swings it takes, which tuning seldom changes.
_CHAIN_PUMPS = {
    "firm": (0.3, 0.08),
    "firm, late": (0.3, 0.03),
    "firm, early": (0.3, 0.25),
    "hard": (0.6, 0.08),
    "gentle": (0.12, 0.6),
}
_SEED = 0.01  # the weight of a term that only tuning can size, in the same units


def swing_up_starts(coordinates: Coordinates, design: Design) -> list[Start]:
    """Return pumps of several strengths, each with the design as its balance law."""
    robot = coordinates.robot
    if len(coordinates.actions) > 1 or (pendulum := find_pendulum(coordinates)) is None:
        return []
    height = write_height(pendulum)
    swing = find_swing(robot, pendulum)
    if height is None or swing is None:
        return []
    writer = _Writer(coordinates, design, pendulum, swing, height)
    if len(pendulum.hinges) == 1:
        strongest = _STRONGEST * robot.half_ranges[0]
        pushes = {min(x / abs(swing.drive), strongest): word for word, x in _LEANS.items()}
        return [writer.write_single(word, push) for push, word in pushes.items()]
    return [writer.write_chain(word, *sizes) for word, sizes in _CHAIN_PUMPS.items()]


class _Writer:
    def __init__(
        self,
        coordinates: Coordinates,
        design: Design,
        pendulum: Pendulum,
        swing: Swing,
        height: Expr,
    ) -> None:
        self.coordinates = coordinates
        self.robot = coordinates.robot
        self.design = design
        self.pendulum = pendulum
        self.swing = swing
        self.height = height
        self.action = coordinates.actions[0]
        gears = self.robot.gears()[0]
        self.driven = int(np.abs(gears).argmax())
        self.gear = float(gears[self.driven])
        self.is_carried = self.driven not in pendulum.hinges
        self.momentum = write_momentum(pendulum, self.driven) if self.is_carried else None

    def write_single(self, strength: str, push: float) -> Start:
        """Pump one pendulum as Astrom and Furuta do, and switch on its height alone."""
        draft, height, energy_error = self._begin()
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
        is_near = Expr("compare", (height, rounded(math.cos(held))), ">")
        near_top = draft.add("near_top", is_near, "close enough for the balance law to catch it")
        return self._finish(draft, strength, call("where", near_top, balance, pump))

    def write_chain(self, strength: str, gain: float, nudge: float) -> Start:
        """Pump the links' whole energy and shape their motion, then fade into the balance law.

        A chain's balance law works only in a thin slab of states, where it asks for little. So
        the switch also reads that law, and is soft, which lets tuning feel a near miss.
        """
        draft, height, energy_error = self._begin()
        frequency = self.swing.frequency
        weight = min(self.pendulum.unit / abs(self.gear), self.robot.half_ranges[0])
        if self.momentum:
            flow = self.momentum._replace(
                scale=-self.momentum.scale / np.abs(self.momentum.joints).max()
            )
        else:
            flow = self.pendulum.speeds[self.pendulum.hinges.index(self.driven)]
        feed = energy_error * (flow.expr + rounded(nudge * frequency / flow.scale))
        terms = [rounded(-gain * math.copysign(weight, self.gear) / frequency * flow.scale) * feed]
        seed = _SEED * weight
        others = [
            x._replace(expr=energy_error * x.expr) for x in self.pendulum.speeds if x is not flow
        ]
        terms += weighted((seed / frequency, x) for x in (*others, *self.pendulum.speeds))
        terms += [rounded(seed) * sine for sine in self._sines()]
        pump = sum_of([*terms, *self._centring()])
        pump = draft.add("pump", pump, self._pump_comment(), is_open=True)
        balance = self._add_balance(draft)
        effort = Expr("power", (rounded(0.85 / weight) * balance, number(2)))
        catch = draft.add(
            "near_top",
            call("exp", 10 * (height - fixed(1)) - effort),
            "the switch: near 1 at the top, if the balance law asks for little",
        )
        return self._finish(draft, strength, pump + catch * (balance - pump))

    def _begin(self) -> tuple[Draft, Expr, Expr]:
        draft = Draft(self.coordinates, self.design)
        height = draft.add("height", self.height, "of the centre of mass, from -1 to 1 at the top")
        energy = sum_of([*write_kinetic_energy(self.pendulum), height, -fixed(1)])
        comment = f"beyond that of resting at the top, in units of {self.pendulum.unit:.3g} J"
        return draft, height, draft.add("energy_error", energy, comment)

    def _phase_terms(self, phasor: complex) -> list[Expr]:
        """Write `real * angle - imag * speed / frequency` so that it holds for any angle."""
        speed = self.pendulum.speeds[0]
        coupling = self.momentum.joints[0] if self.momentum else 0
        if self.momentum and abs(coupling) > 0:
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
        if largest * self.swing.frequency**2 < 0.5 * abs(push * self.gear):
            return []
        square = Expr("power", (speed.expr, number(2)))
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
