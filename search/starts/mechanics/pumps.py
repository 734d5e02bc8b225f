"""Laws that feed a pendulum's swing, or brake it, until it has the energy of its goal."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import Expr, call, rounded, sum_of
from gpcompile.search.starts.mechanics.coordinates import Coordinates, squared, weighted
from gpcompile.search.starts.mechanics.energy import Pendulum, write_momentum
from gpcompile.search.starts.mechanics.hanging import Swing, centring_gains
from gpcompile.search.starts.mechanics.series import Term

_STRONGEST = 0.9  # of the action's half range
_NUDGE = 0.3  # inside the tanh, so that the pump also pushes from exact rest
_LEAST_PHASE = 0.3  # a smaller share of the best push is left out


class SinglePump(NamedTuple):
    lean: float  # radians by which the push would tilt the pendulum if it were steady
    surplus: float = 0.08  # of energy beyond the goal's, which makes up for friction and lag
    centring: float = 0.33  # the carrier's bandwidth, as a share of the swing's frequency
    catch: float = 1.0  # a factor on the region of the balance law


class ChainPump(NamedTuple):
    """Torques are in units of the links' weight, and speeds in units of their swing's frequency.

    The gain and the nudge set how many swings it takes, which tuning seldom changes.
    """

    gain: float  # on the energy error times the driven joint's speed
    nudge: float = 0.08  # added to that speed, so that the pump also pushes from exact rest
    spring: float = 0.0  # that pulls the driven joint to its goal, as in Xin and Kaneda's law
    damper: float = 0.0
    shaping: float = 0.05  # the usual size of the further terms, which only trial can set
    centring: float = 0.33
    catch: float = 1.0


class Pumps:
    """The action drives one of the links, or a *carrier* such as a cart, an arm or a flywheel."""

    def __init__(self, coordinates: Coordinates, pendulum: Pendulum, swing: Swing) -> None:
        self.coordinates = coordinates
        self.robot = robot = coordinates.robot
        self.pendulum = pendulum
        self.swing = swing
        gears = robot.gears()[0]
        self.driven = _find_driven(pendulum, gears)
        self.gear = float(gears[self.driven])
        self.strongest_lean = float(robot.half_ranges[0] * abs(swing.drive))
        self._is_carried = self.driven not in pendulum.hinges
        self._momentum = write_momentum(pendulum, self.driven) if self._is_carried else None
        self._deviation = coordinates.deviation(self.driven)
        self._speed = coordinates.speed(self.driven)

    @property
    def weight(self) -> float:
        """Return the action that balances the links' weight, or the motor's limit if less."""
        size = min(self.pendulum.unit / abs(self.gear), self.robot.half_ranges[0])
        return math.copysign(size, self.gear)

    @property
    def comment(self) -> str:
        keeps = f", and keeps the joint {self.robot.joint_name(self.driven)} from running away"
        return "brings the energy error to 0" + keeps * self._is_carried

    def write_direction(self, sizes: SinglePump) -> Expr:
        """Return the sign of the push that takes energy out, smoothed, for a single pendulum."""
        drive = self.swing.drive
        speed = self.pendulum.speeds[0]
        # Half of the swing that the first push causes already decides the direction.
        phasor = -2 / self._choose_lean(sizes) * drive / abs(drive)
        if self._momentum and (coupling := self._momentum.joints[0]):
            speed = self._momentum._replace(scale=self._momentum.scale / coupling)
        terms = []
        if abs(phasor.imag) > _LEAST_PHASE * abs(phasor):
            terms += weighted([(-phasor.imag / self.swing.frequency, speed)])
        if abs(phasor.real) > _LEAST_PHASE * abs(phasor):
            terms += [x.times(rounded(phasor.real * x.weight)) for x in self._sine_from_lowest]
        return call("tanh", sum_of(terms) + _NUDGE)

    def write_single(self, sizes: SinglePump, energy_error: Expr, direction: Expr) -> Expr:
        """Return Astrom and Furuta's pump, with a centring law for the carrier."""
        lean = self._choose_lean(sizes)
        push = lean / abs(self.swing.drive)
        # A swing adds about `lean` to the energy, so the pump eases off in the last swing.
        demand = call("tanh", rounded(2 / lean) * (energy_error - rounded(sizes.surplus, 2)))
        feed = rounded(push) * demand * direction
        return sum_of([feed, *self._write_centring(sizes.centring), *self._write_reaction(push)])

    def write_chain(
        self, sizes: ChainPump, energy_error: Expr, rng: np.random.Generator | None
    ) -> Expr:
        """Return a pump of all links' energy, and terms that shape their motion for the catch."""
        speeds = self.pendulum.speeds
        frequency = self.swing.frequency
        per_speed = self.weight / frequency

        def shaping() -> float:
            return sizes.shaping * (0.2 if rng is None else rng.normal())

        terms = self._write_centring(sizes.centring)
        dampers = [shaping() for _ in speeds]
        if self._momentum:
            inertia = np.abs(self._momentum.joints).max()
            flow = self._momentum._replace(scale=-self._momentum.scale / inertia)
        else:
            link = self.pendulum.hinges.index(self.driven)
            flow = speeds[link]
            dampers[link] = sizes.damper or dampers[link]
            terms += weighted([(-sizes.spring * self.weight, self._deviation)])
        feeds = [(-sizes.gain, flow), *((shaping(), x) for x in speeds if x is not flow)]
        terms.append(rounded(-sizes.gain * sizes.nudge * self.weight) * energy_error)
        return sum_of(
            [
                *weighted(
                    (k * per_speed, x._replace(expr=energy_error * x.expr)) for k, x in feeds
                ),
                *terms,
                *weighted((-k * per_speed, x) for k, x in zip(dampers, speeds, strict=True)),
                *(rounded(2 * shaping() * self.weight) * sine for sine in self._sines),
            ]
        )

    def _choose_lean(self, sizes: SinglePump) -> float:
        return min(sizes.lean, _STRONGEST * self.strongest_lean)

    def _write_centring(self, share: float) -> list[Expr]:
        if not self._is_carried:
            return []
        gains = centring_gains(self.swing, self.driven, share * self.swing.frequency)
        return weighted(zip(gains, (self._deviation, self._speed), strict=True))

    def _write_reaction(self, push: float) -> list[Expr]:
        """Cancel the pendulum's pull on a light carrier, whose damping would drain the swing."""
        largest = sum(abs(x.weight) for x in self._pull) * self.swing.frequency**2
        if not 0 < abs(push * self.gear) < 4 * largest:
            return []
        speed = self.pendulum.speeds[0]
        factor = speed.scale**2 / self.gear
        return [x.times(rounded(factor * x.weight) * squared(speed.expr)) for x in self._pull]

    @cached_property
    def _pull(self) -> list[Term]:
        """Return the centrifugal force on the driven joint, at a swing of 1 rad/s."""
        pendulum = self.pendulum
        pulls = self.robot.centrifugal_torques(pendulum.poses, pendulum.hinges[0])[:, self.driven]
        return pendulum.fit(pulls, np.abs(pendulum.masses[:, self.driven, pendulum.hinges]).max())

    @cached_property
    def _sine_from_lowest(self) -> list[Term]:
        angles = self.pendulum.poses[:, self.pendulum.hinges[0]]
        return self.pendulum.fit(np.sin(angles - angles[self.pendulum.lowest]), 1)

    @cached_property
    def _sines(self) -> list[Expr]:
        """Return the waves in each hinge's gravity torque, and in the sine of its own angle."""
        pendulum = self.pendulum
        torques = self.robot.holding_torques(pendulum.poses)[:, pendulum.hinges] / pendulum.unit
        bends = np.sin(pendulum.poses - self.robot.goal)[:, pendulum.hinges]
        fits = (pendulum.fit(values, 1) for values in (*torques.T, *bends.T))
        waves = [term.waves[0].expr for fit in fits for term in fit if len(term.waves) == 1]
        return list({wave.text: wave for wave in waves}.values())


def _find_driven(pendulum: Pendulum, gears: Floats) -> int:
    """Return the joint through which the action moves the links."""
    couplings = np.abs(pendulum.masses[:, :, pendulum.hinges]).max(axis=(0, 2))
    couplings[couplings < 1e-6 * couplings.max()] = 0
    if (gears * couplings).any():
        return int(np.abs(gears * couplings).argmax())
    couplings[pendulum.hinges] = 0  # then a carrier follows the action, as through a belt
    return int(couplings.argmax()) if couplings.any() else pendulum.hinges[0]
