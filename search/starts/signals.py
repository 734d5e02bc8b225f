"""The signals that a linear law feeds back: errors, and the rates that no sensor gives."""

from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.starts.operating import OperatingPoint
from gpcompile.search.starts.problem import Problem
from gpcompile.search.starts.regulator import Regulator

_EXACT = 1e-5  # a relative error that only rounding leaves
_NOVEL = 0.01, 0.05  # the share of a reading, and of a rate, that the others must not explain
_NEEDED = 0.2  # the share of an action of the LQR that makes even a smaller novelty count
_COSTLY_LAG = 0.4  # the crossover times an actuator's time constant, which is 22 degrees of phase
_NOTICEABLE = 0.03  # of a signal's usual size: a reference that moves less is left out


class Feedback(NamedTuple):
    """A sum of readings or its rate, less what it should be. The arrays weigh the readings."""

    sensors: Floats
    is_rate: bool
    reference: Floats  # subtracted
    glide: Floats  # its rate is subtracted
    offset: float  # subtracted
    row: Floats  # its slope in the state
    size: float  # how large it gets in a typical episode
    is_error: bool = False  # whether it compares the robot with a command
    is_acceleration: bool = False  # whether it is the rate of a measured speed

    @property
    def scale(self) -> float:
        """Return how many of its units make one of the model's, as 57.3 for degrees."""
        return float(np.abs(self.row).max())

    def times(self, factor: float) -> "Feedback":
        return self._replace(
            sensors=factor * self.sensors,
            reference=factor * self.reference,
            glide=factor * self.glide,
            offset=factor * self.offset,
            row=factor * self.row,
            size=abs(factor) * self.size,
        )


class Trims(NamedTuple):
    """Each action is `table @ [1, *(commands @ readings)]` at its operating point."""

    commands: Floats
    table: Floats


def usable_readings(problem: Problem, point: OperatingPoint) -> Any:
    """Find the readings that follow the state linearly, as a cosine does not at its peak."""
    plant = problem.plant
    C = point.linear.C
    directions = 0.01 * C / (np.linalg.norm(C, axis=1, keepdims=True) + 1e-300)
    states = [plant.move(point.state, sign * x) for sign in (1, -1) for x in directions]
    readings = plant.read_nearby(np.array([point.state, *states])).observations
    above, below = map(np.diag, np.split(readings[1:] - readings[0], 2))
    return np.abs(above + below) < 0.1 * np.abs(above - below)


def find_commands(point: OperatingPoint, usable: Any) -> Floats:
    """Return the sums of readings that show the commands and not the state, as rows of weights.

    Most are one reading. Another is a position plus its error.
    """
    C = point.linear.C
    direct = point.shifts.direct
    is_direct = _is_direct(point)
    plain = np.flatnonzero(usable & ~is_direct)
    found = []
    for k in np.flatnonzero(is_direct):
        weights = np.eye(len(C))[k]
        size = np.linalg.norm(C[k])
        if size > _EXACT * np.linalg.norm(direct[:, k]):
            weights[plain], left = fit_sparsely(-C[k], C[plain].T, _EXACT * size)
            if left > _EXACT * size:
                continue
        found.append(weights)
    return np.reshape(found, (-1, len(C)))


def _is_direct(point: OperatingPoint) -> Any:
    sizes = np.linalg.norm(point.linear.C, axis=1)
    return np.linalg.norm(point.shifts.direct, axis=0) > _EXACT * sizes


def fit_sparsely(target: Floats, columns: Floats, tolerance: float) -> tuple[Floats, float]:
    """Return weights on as few columns as bring the residual within tolerance, and its norm."""
    weights = np.zeros(columns.shape[1])
    chosen = list[int]()
    residual = target
    units = columns / (np.linalg.norm(columns, axis=0) + 1e-300)
    while np.linalg.norm(residual) > tolerance and len(chosen) < len(weights):
        lengths = np.linalg.norm(units, axis=0)
        gains = np.where(lengths > 1e-3, np.abs(residual @ units) / (lengths + 1e-300), 0)
        if gains.max() <= tolerance / 2:
            break
        chosen.append(best := int(np.argmax(gains > (1 - _EXACT) * gains.max())))
        direction = units[:, best] / lengths[best]
        units = units - np.outer(direction, direction @ units)
        residual = residual - direction * (direction @ residual)
    if chosen:
        scales = np.linalg.norm(columns[:, chosen], axis=0)
        weights[chosen] = np.linalg.lstsq(columns[:, chosen] / scales, target)[0] / scales
    return weights, float(np.linalg.norm(residual))


def feed_forward(point: OperatingPoint, commands: Floats, headroom: Floats) -> Trims:
    """Return each action's trim as a function of the commands."""
    seen = point.shifts.readings @ commands.T
    found = []
    for trim, shifts, room in zip(point.trim, point.shifts.actions.T, headroom, strict=True):
        tolerance = max(0.001 * room, 0.2 * float(np.linalg.norm(shifts)))
        slopes = fit_sparsely(shifts, seen, tolerance)[0]
        offset = trim - slopes @ commands @ point.readings
        found.append([offset * (abs(offset) > 0.001 * room), *slopes])
    return Trims(commands, np.array(found))


class References:
    """Finds what each signal should be, as a function of the readings that show the commands."""

    def __init__(self, problem: Problem, point: OperatingPoint, commands: Floats) -> None:
        self.point = point
        self.commands = commands
        self.nv = problem.plant.model.nv
        self.seen = point.shifts.readings @ commands.T
        self.values, self.rates = _sample_commands(problem, point)

    def attach(self, signal: Feedback, value: float, shifts: Floats) -> tuple[Feedback, float]:
        """Return the signal as an error, and how far its goal moves unseen, relative to its size.

        `value` is what it reads at the operating point, and `shifts` how that follows the commands.
        """
        reference, unexplained = self._fit(signal, shifts)
        offset = float(value - reference @ self.point.readings)
        found = signal._replace(
            reference=reference,
            offset=offset if abs(offset) > 0.003 * signal.size else 0.0,
            is_error=signal.is_error or bool(reference.any()),
        )
        if np.count_nonzero(signal.sensors) > 1 and np.count_nonzero(reference) == 1:
            found = found.times(1 / reference.sum())  # a sum has no unit but its command's
        return found, unexplained / signal.size

    def glides(self, weights: Floats) -> bool:
        """Tell whether a reference moves smoothly. The rate of one that steps would be a kick."""
        return bool(len(self.rates) and np.median(np.abs(self.rates @ weights)) > 0)

    def follow_glide(self, speed: Feedback) -> Feedback:
        """Give a speed the rate of its position's reference, from a reading if one shows it."""
        positions = self.point.shifts.states[:, : self.nv] @ speed.row[self.nv : 2 * self.nv]
        reference, _ = self._fit(speed._replace(size=float(np.linalg.norm(positions))), positions)
        if speed.is_error or not self.glides(reference):
            return speed
        rates = self.rates @ reference
        tolerance = _NOTICEABLE * float(np.linalg.norm(rates))
        slopes, left = fit_sparsely(rates, self.values @ self.commands.T, tolerance)
        if left > tolerance:
            return speed._replace(glide=reference, is_error=True)
        return speed._replace(reference=_snap_to_one(slopes) @ self.commands, is_error=True)

    def _fit(self, signal: Feedback, shifts: Floats) -> tuple[Floats, float]:
        # An error needs no other reference, and no reading is a reference for itself.
        allowed = ~(self.commands * signal.sensors).any(axis=1) & (not signal.is_error)
        slopes, left = fit_sparsely(shifts, self.seen * allowed, _NOTICEABLE * signal.size)
        return _snap_to_one(slopes) @ self.commands, left


def _snap_to_one(slopes: Floats) -> Floats:
    return np.where(np.abs(np.abs(slopes) - 1) < 0.01, np.sign(slopes), slopes)


def _sample_commands(problem: Problem, point: OperatingPoint) -> tuple[Floats, Floats]:
    """Return readings and their rates under some commands and times, while the robot stays put."""
    plant = problem.plant
    rng = np.random.default_rng(0)
    found = []
    for time in problem.times * 4:
        spread = problem.command_deviations * rng.uniform(-1, 1, len(plant.commands))
        times = time + plant.period * np.array([-0.01, 0.01])
        found.append([plant.under(plant.commands + spread, x).read(point.state)[0] for x in times])
    before, after = np.reshape(found, (-1, 2, len(point.readings))).transpose(1, 0, 2)
    return (before + after) / 2, (after - before) / (0.02 * plant.period)


def choose_signals(
    problem: Problem,
    point: OperatingPoint,
    regulator: Regulator,
    sensors: Floats,
    references: References,
    with_rates: bool,
    holds_pose: bool,
) -> list[Feedback]:
    """Return signals of which none follows from the others. `sensors` are weights on the readings.

    A position whose goal moves with a command that no reading shows is left out, since feedback on
    it would fight that command. A law that `holds_pose` keeps it.
    """
    nv = problem.plant.model.nv
    period = problem.plant.period
    rows = sensors @ point.linear.C
    rate_rows = _differentiate(rows, point.linear.A, nv, period)
    sizes, remains = regulator.sizes(rows)
    rate_sizes = regulator.sizes(rate_rows)[0]
    are_speeds = np.abs(rows[:, nv : 2 * nv]).max(axis=1) > 0.01 * np.abs(rows).max(axis=1)
    are_direct = sensors.astype(bool) @ _is_direct(point)
    errors: list[Feedback] = []
    levels = []
    rates = []
    for k, weights in enumerate(sensors):
        none = 0 * weights
        level = Feedback(weights, False, none, none, 0, rows[k], sizes[k], bool(are_direct[k]))
        rate = Feedback(weights, True, none, none, 0, rate_rows[k], rate_sizes[k])
        if sizes[k] < _EXACT * level.scale:
            continue
        shifts = point.shifts.readings @ weights
        level, hidden = references.attach(level, weights @ point.readings, shifts)
        if are_speeds[k]:
            levels.append(references.follow_glide(level))
            continue
        if remains[k] > 0.5 * sizes[k]:  # nothing brings it back, as with a wheel's angle
            shifts = point.shifts.states @ rate.row
            rate = references.attach(rate, rows[k] @ point.drift / period, shifts)[0]
        elif are_direct[k] or holds_pose or hidden < 0.3:
            (errors if are_direct[k] else levels).append(level)
            if references.glides(level.reference):
                rate = references.follow_glide(rate)
        if with_rates and rate.size > 0:
            rates.append(rate)
    levels.sort(key=lambda x: not x.is_error)
    return _keep_independent([*errors, *levels, *rates], regulator)


def find_accelerations(
    problem: Problem, point: OperatingPoint, regulator: Regulator, signals: list[Feedback]
) -> list[Feedback]:
    """Return the rate of each speed that a slow actuator drives.

    Such a rate shows what the actuator delivers, so feedback on it makes up for the lag. It is
    the derivative term of a multirotor's rate loop.
    """
    plant = problem.plant
    A = point.linear.A
    nv = plant.model.nv
    lags = plant.places_of(plant.act)
    slopes = (A - np.eye(len(A))) / plant.period
    # Of the fastest mode. Each single motor's is lower, the more motors share the work.
    crossover = np.abs(np.linalg.eigvals(regulator.gains @ point.linear.B)).max() / plant.period
    if not (crossover > -_COSTLY_LAG * slopes[lags, lags]).any():
        return []
    found = []
    for speed in signals:
        if speed.is_rate or speed.glide.any() or not speed.row[nv : 2 * nv].any():
            continue
        row = speed.row @ slopes
        none = 0 * speed.sensors
        by_lags = np.where(np.isin(np.arange(len(row)), lags), row, 0)
        size, driven = regulator.sizes(np.array([row, by_lags]))[0]
        if driven > size / 2:
            found.append(
                Feedback(speed.sensors, True, none, none, 0, row, size, is_acceleration=True)
            )
    return _keep_independent([*signals, *found], regulator)[len(signals) :]


def _differentiate(rows: Floats, A: Floats, nv: int, period: float) -> Floats:
    """Return the rows that give the signals' rates.

    A position's rate is its speed, without the half period that a difference lags by.
    """
    rates = rows[:, 2 * nv :] @ (A - np.eye(len(A)))[2 * nv :] / period
    rates[:, nv : 2 * nv] += rows[:, :nv]
    return rates


def _keep_independent(signals: list[Feedback], regulator: Regulator) -> list[Feedback]:
    """Keep each signal that tells something new about the motions that the upsets cause."""
    samples = regulator.visited()
    actions = regulator.gains @ samples
    actions /= np.linalg.norm(actions, axis=1, keepdims=True) + 1e-300
    kept = []
    basis = np.zeros((0, samples.shape[1]))
    for signal in signals:
        values = signal.row @ samples
        novel = values - values @ basis.T @ basis
        share = np.linalg.norm(novel) / np.linalg.norm(values)
        novel /= np.linalg.norm(novel)
        # A law for a delicate balance takes small differences of large terms.
        is_needed = share > _EXACT and np.abs(actions @ novel).max() > _NEEDED
        if share > _NOVEL[signal.is_rate] or is_needed:
            kept.append(signal)
            basis = np.vstack([basis, novel])
    return kept
