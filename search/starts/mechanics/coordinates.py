"""A robot's joint angles and speeds, written in the observations that a task gives.

An observation may be an angle in any unit, a sum of angles, a sine or a cosine, or a speed. Each is
recognised by what it reads in random states, and never by its name.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.identifiers import Namer, signal_identifiers
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.expressions import FUNCTIONS, PROGRAM_WORDS
from gpcompile.compiler.law.tree import SUMS, Expr, Line, call, name, number, rounded, sum_of
from gpcompile.compiler.policy.interface import names_of
from gpcompile.search.starts.design import Design
from gpcompile.search.starts.mechanics.dynamics import Robot

_SAMPLES = 24
_EXACT = 1e-4  # the relative error of a relation that holds


class Measure(NamedTuple):
    """`scale * expr` is `joints @ qpos + offset`, or for a speed `joints @ qvel`."""

    expr: Expr
    joints: Floats
    scale: float = 1.0
    offset: float = 0.0


class Wave(NamedTuple):
    """`expr` is `cosine * cos(joints @ qpos) + sine * sin(joints @ qpos) + mean`."""

    expr: Expr
    joints: Floats
    cosine: float
    sine: float
    mean: float = 0.0
    operations: int = 0

    def at(self, poses: Floats) -> Floats:
        angles = poses @ self.joints
        return self.cosine * np.cos(angles) + self.sine * np.sin(angles) + self.mean


class Coordinates:
    """`lines` define what the expressions read besides the observations and the design's lines."""

    def __init__(self, robot: Robot, design: Design, designs: Sequence[Design]) -> None:
        """Recognise the observations. New lines avoid the names in all of the `designs`."""
        self.robot = robot
        interface = design.interface
        words, actions = signal_identifiers(
            names_of(interface.observations), names_of(interface.actions)
        )
        self.observations = words
        self.actions = actions
        self.taken = [*words, *actions, *FUNCTIONS, *PROGRAM_WORDS]
        self._namer = Namer([*self.taken, *(line.name for x in designs for line in x.lines)])
        self.lines: list[Line] = []
        self.others: list[int] = []  # the observations that are none of those below
        self._positions: list[Measure] = []
        self._deviations: list[Measure] = []  # from the goal
        self._speeds: list[Measure] = []
        self._waves: list[Wave] = []
        self._is_far = design.is_far
        self._is_noisy = bool(design.problem.noise.any())
        self._recognise(design)
        self._add_angles_of_waves()

    def speed(self, joint: int) -> Measure | None:
        return _combine(self._speeds, np.eye(self.robot.model.nv)[joint])

    def deviation(self, joint: int) -> Measure | None:
        found = _combine(self._deviations, np.eye(self.robot.model.nv)[joint])
        if found and self._is_far and self.robot.is_hinge[joint] and found.expr.op in SUMS:
            # A difference of two angles jumps by a turn whenever one of them wraps.
            radians = fixed_times(found.scale, found.expr, digits=7)
            return Measure(call("wrap", radians), found.joints)
        return found

    def waves(self, joints: Floats) -> list[Wave]:
        """Return waves that span the sine and cosine of `joints @ qpos`, as far as is observed."""
        observed = [x for x in self._waves if _are_parallel(x.joints, joints)]
        angle = _combine(self._positions, joints)
        if len(observed) > 1 or angle is None:
            return observed
        sign = math.copysign(1, angle.scale)
        radians = fixed_times(abs(angle.scale), angle.expr, digits=7)
        cosine = math.cos(angle.offset)
        sine = math.sin(angle.offset)
        size = int(np.count_nonzero(joints))
        return [
            *observed,
            Wave(call("cos", radians), joints, cosine, -sine, operations=size),
            Wave(call("sin", radians), joints, sign * sine, sign * cosine, operations=size),
        ]

    def _recognise(self, design: Design) -> None:
        robot = self.robot
        count = self.robot.model.nv
        rng = np.random.default_rng(0)
        sweeps = np.where(robot.is_hinge, math.pi, 0.1)
        poses = robot.goal + sweeps * rng.uniform(-1, 1, (_SAMPLES, count))
        speeds = rng.uniform(-1, 1, (_SAMPLES, count))
        states = robot.states(poses, speeds)
        readings = robot.plant.read(states).observations
        by_poses, by_speeds = robot.gradients(poses[0], speeds[0])
        is_commanded = robot.find_commanded(states)
        rates = []
        # A set point hides where a joint is, so an observation with one in it comes last.
        for k in np.argsort(is_commanded, kind="stable").tolist():
            word = self.observations[k]
            by_pose = by_poses[k]
            by_speed = by_speeds[k]
            if speed := _as_linear(name(word), readings[:, k], speeds, by_speed):
                self._speeds.append(speed)
            elif position := _as_linear(name(word), readings[:, k], poses, by_pose):
                self._positions += [] if is_commanded[k] else [position]
                error = _subtract(name(word), design.point.readings[k])
                if design.is_far:  # then the design knows which angles to wrap
                    error = design.errors.get(word, error)
                self._deviations.append(position._replace(expr=error))
                rate = design.rates.get(word) or self._define_rate(word)
                rates.append(position._replace(expr=rate))
            elif not is_commanded[k] and (
                wave := _as_wave(name(word), readings[:, k], poses, by_pose)
            ):
                self._waves.append(wave)
            elif by_pose.any():
                self.others.append(k)
        self._speeds += rates

    def _add_angles_of_waves(self) -> None:
        for k, first in enumerate(self._waves):
            second = next((x for x in self._waves[k + 1 :] if _are_in_quadrature(first, x)), None)
            if second is None or _combine(self._positions, first.joints):
                continue
            # With the cosine as x, the angle has the joints' own zero.
            y, x = sorted((first, second), key=lambda wave: abs(wave.cosine))
            if abs(x.cosine) > abs(x.sine) and x.cosine < 0:
                x = Wave(-x.expr, x.joints, -x.cosine, -x.sine, -x.mean)
            joints = x.joints * math.copysign(1, x.cosine * y.sine - x.sine * y.cosine)
            zero = np.zeros((1, len(joints)))
            offset = math.atan2(_centre(y).at(zero)[0], _centre(x).at(zero)[0])
            last = self.robot.joint_name(int(np.flatnonzero(joints)[-1]))
            kind = "angle" if np.count_nonzero(joints) == 1 else "direction"
            body = call("atan2", _centre(y).expr, _centre(x).expr)
            angle = self._define(f"{last}_{kind}", body, "from its sine and its cosine")
            at_goal = math.remainder(joints @ self.robot.goal + offset, math.tau)
            deviation = angle
            if abs(at_goal) > _EXACT:
                deviation = call("wrap", deviation - fixed(at_goal, digits=7))
            self._positions.append(Measure(angle, joints, offset=offset))
            self._deviations.append(Measure(deviation, joints))
            self._speeds.append(Measure(self._define_rate(angle.word), joints))

    def _define(self, word: str, body: Expr, comment: str) -> Expr:
        self.lines.append(Line(self._namer.claim(word), body, comment=comment))
        return name(self.lines[-1].name)

    def _define_rate(self, word: str) -> Expr:
        rate = call("rate", name(word))
        if self._is_noisy:
            rate = call("lowpass", rate, rounded(self.robot.plant.period / 2))
        return self._define(f"{word}_rate", rate, "estimated, since no sensor gives it")


def fixed(value: float, digits: int = 4) -> Expr:
    """Return a number that search does not tune, with its sign outside."""
    size = call("fixed", rounded(abs(value), digits))
    return -size if value < 0 else size


def fixed_times(factor: float, expr: Expr, digits: int = 4) -> Expr:
    if math.isclose(abs(factor), 1, rel_tol=_EXACT):
        return expr if factor > 0 else -expr
    return fixed(factor, digits) * expr


def squared(expr: Expr) -> Expr:
    return Expr("power", (expr, number(2)))


def weighted(gains_and_measures: Iterable[tuple[float, Measure | None]]) -> list[Expr]:
    """Return a term with a tunable gain for each measure that exists."""
    return [rounded(gain * x.scale) * x.expr for gain, x in gains_and_measures if x and gain]


def _subtract(expr: Expr, value: float) -> Expr:
    return expr - fixed(value) if abs(value) > _EXACT else expr


def _combine(measures: Sequence[Measure], joints: Floats) -> Measure | None:
    """Return the sum of measures that has these joints, from the earliest ones that give it."""
    alone = [x for x in measures if _are_parallel(x.joints, joints)]
    basis: list[Measure] = []
    for measure in alone[:1] or measures:
        if np.linalg.matrix_rank([x.joints for x in (*basis, measure)]) > len(basis):
            basis.append(measure)
    if not basis:
        return None
    table = np.array([x.joints for x in basis]).T
    shares = np.linalg.lstsq(table, joints)[0].round()
    if not np.array_equal(table @ shares, joints):
        return None
    used = [(share * x.scale, x.expr) for share, x in zip(shares, basis, strict=True) if share]
    scale = used[0][0]
    total = sum_of(fixed_times(factor / scale, expr, digits=7) for factor, expr in used)
    return Measure(total, joints, scale, shares @ [x.offset for x in basis])


def _joints_of(gradient: Floats) -> tuple[Floats, float]:
    """Split a gradient into a sign or a 0 for each joint, and a factor. The first sign is +1."""
    size = np.abs(gradient).max()
    if not size > 0:
        return gradient, 0.0
    signs = (gradient / size).round()
    first = signs[np.flatnonzero(signs)[0]]
    return signs * first, float(size * first)


def _as_linear(expr: Expr, values: Floats, motions: Floats, gradient: Floats) -> Measure | None:
    joints, slope = _joints_of(gradient)
    if not slope:
        return None
    offsets = np.exp(1j * (values / slope - motions @ joints))  # whole turns do not count
    if not np.allclose(offsets, offsets[0], atol=_EXACT):
        return None
    return Measure(expr, joints, 1 / slope, float(np.angle(offsets[0])))


def _as_wave(expr: Expr, values: Floats, poses: Floats, gradient: Floats) -> Wave | None:
    joints, slope = _joints_of(gradient)
    if not slope or not np.isfinite(values).all():
        return None
    angles = poses @ joints
    table = np.column_stack([np.cos(angles), np.sin(angles), np.ones(len(angles))])
    wave = Wave(expr, joints, *np.linalg.lstsq(table, values)[0].tolist())
    return wave if np.allclose(wave.at(poses), values, atol=_EXACT * values.std()) else None


def _centre(wave: Wave) -> Wave:
    if abs(wave.mean) < _EXACT * math.hypot(wave.cosine, wave.sine):
        return wave
    return wave._replace(expr=wave.expr - fixed(wave.mean), mean=0.0)


def _are_parallel(first: Floats, second: Floats) -> bool:
    return np.array_equal(first, second) or np.array_equal(first, -second)


def _are_in_quadrature(first: Wave, second: Wave) -> bool:
    """Tell whether two waves are of one angle, equally large, and a quarter turn apart."""
    ratio = complex(first.cosine, first.sine) / complex(second.cosine, second.sine)
    return np.array_equal(first.joints, second.joints) and abs(ratio**2 + 1) < _EXACT
