"""The course of a fit: first states, then ever longer windows, and predictions to judge it by."""

import math
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.log import working
from gpcompile.runtime.shooting.rig import Singles
from gpcompile.search.fitting.descent import Descent
from gpcompile.search.fitting.headings import face_headings, reckon_headings
from gpcompile.search.fitting.objective import Estimate, Noise, Objective, measure_noise
from gpcompile.search.fitting.problem import Problem
from gpcompile.search.fitting.slopes import fit_states
from gpcompile.search.fitting.spreads import measure_motion
from gpcompile.search.fitting.windows import HELD_OUT_EVERY, Stretch, Windows, cut_windows

# A window takes whichever of these is longer.
_WINDOW_SECONDS = 1.0
_WINDOW_ROWS = 25
_FEWEST_ROWS = 12
_AMPLE_WINDOWS = 25  # short logs get shorter windows, so that those held out are a fair sample
_GROWTH = 3.0  # an unstable mode may grow by e to this power within a window
_STILL = 0.03  # of the motion in the liveliest windows
_HOPS = 3
_PROBED_WINDOWS = 24
_ROUGH = 0.03  # of a signal: how well a model that is not yet fitted follows it for a moment
_LENGTHENING = 1.45
_SCANNED_DELAYS = 25


class _Stage(NamedTuple):
    share: float  # of each window
    steps: int  # at most
    enough: float  # a step that lowers the cost by less is the last


# In the last stage, the stretches' offsets may differ only as much as they were found to.
_STAGES = (_Stage(0.125, 8, 20), _Stage(0.35, 6, 20), _Stage(1, 8, 10), _Stage(1, 10, 1))


class Prediction(NamedTuple):
    errors: Singles  # [window, sensor, row], NaN where there is no reading
    first_row: int  # those before it gave the state

    @property
    def rms(self) -> Floats:
        """Return each sensor's root mean square error."""
        return self._rms_over((0, 2))

    @property
    def rms_by_window(self) -> Floats:
        return self._rms_over((2,))

    def _rms_over(self, axes: tuple[int, ...]) -> Floats:
        squares = np.square(self.errors[..., self.first_row :], dtype=float)
        return np.asarray(np.sqrt(np.nansum(squares, axes) / (squares >= 0).sum(axes).clip(1)))


def choose_windows(problem: Problem, stretches: list[Stretch]) -> Windows:
    """Cut windows as long as the logs and the plant's instability allow."""
    period = problem.scenario.period
    places = problem.sensors.places
    lead = _HOPS * math.ceil((problem.longest_delay / period + 2) / _HOPS)
    fewest = max(_FEWEST_ROWS, 3 * max(problem.sensors.warm_ups), 2 * lead // _HOPS)
    rows = max(round(_WINDOW_SECONDS / period), _WINDOW_ROWS, fewest)
    usable = np.array([len(stretch.actions) - lead - 1 for stretch in stretches]).clip(0)
    while (usable // rows).sum() < _AMPLE_WINDOWS and rows > fewest:
        rows = max(rows * 4 // 5, fewest)
    if (usable // rows).sum() < 2 * HELD_OUT_EVERY:
        needed = (2 * HELD_OUT_EVERY * fewest + lead + 1) * period
        raise InputError(
            f"the logs are too short. A fit needs {needed:.3g} s without a gap, or more in several "
            f"stretches of over {(fewest + lead) * period:.3g} s."
        )

    def cut(longest: int) -> Windows:
        """Cut the stretches into windows of at most this length.

        A slightly shorter window may leave much less over at the end of each stretch.
        """
        lengths = np.arange(longest, max(longest * 3 // 4, fewest) - 1, -1)
        covered = np.array([(usable // length).sum() * length for length in lengths])
        return cut_windows(stretches, places, lead, int(lengths[covered > 0.9 * covered.max()][0]))

    windows = cut(rows)
    probed = windows.take(np.linspace(0, windows.size - 1, _PROBED_WINDOWS, dtype=int))
    if (growth := _measure_growth(problem, probed)) * rows > _GROWTH:
        windows = _drop_still(problem, cut(max(round(_GROWTH / growth), fewest)))
    if problem.hidden.headings:
        states = guess_states(problem, windows, np.zeros(len(problem.variants.parameters)))
        windows = reckon_headings(problem, stretches, windows, states)
    return windows


def _drop_still(problem: Problem, windows: Windows) -> Windows:
    """Leave out the windows with little motion.

    An unstable plant at rest only hunts about its dry friction, which no replay can follow.
    """
    motion = measure_motion(problem.sensors, windows)
    for k, signal in enumerate(problem.sensors.signals):
        if signal.unit.endswith("/s"):  # a steady speed is motion too
            speeds = np.ma.masked_invalid(windows.targets[..., problem.sensors.places[k]])
            motion[:, k] += np.abs(speeds.mean(axis=1).filled(0))
    shares = (motion / np.quantile(motion, 0.95, axis=0).clip(1e-30)).max(axis=1)
    return windows.take(shares >= min(_STILL, np.sort(shares)[-_AMPLE_WINDOWS:][0]))


def guess_states(problem: Problem, windows: Windows, coordinates: Floats) -> Floats:
    """Find a state for each window, by fitting and advancing one through the rows before it.

    What no sensor shows, such as the speed of a rolling base, then agrees with the physics.
    """
    states = np.tile(problem.start_state(), (windows.size, 1))
    hop = windows.origin // 2 // _HOPS
    noise = _rough_noise(problem)
    for origin in range(windows.origin // 2, windows.origin, hop):
        part = windows._replace(origin=origin, rows=2 * hop)
        objective = Objective(problem, part, noise, problem.prior_around(part, states))
        states = fit_states(objective, coordinates, states, 5).states
        ahead = problem.replay(part._replace(rows=hop), coordinates, states[:, None]).finals[:, 0]
        states = np.where(np.isfinite(ahead).all(axis=1, keepdims=True), ahead, states)
    return face_headings(problem, windows, states) if windows.headings.size else states


def descend(problem: Problem, windows: Windows, quickly: bool = False) -> Descent:
    """Fit the parameters. Short windows come first, since a poor model follows only those."""
    part = windows._replace(rows=_count_rows(problem, windows, _STAGES[0].share))
    descent = Descent(*_follow_user_model(problem, part), None)
    with working("Fitting") as wait:
        for stage in _STAGES[: 2 if quickly else None]:
            rows = _count_rows(problem, windows, stage.share)
            wait.status = f"windows of {rows * problem.scenario.period:.2g} s"
            part = descent.objective.windows._replace(rows=rows)
            prior = problem.prior_around(part, descent.estimate.states, stage is _STAGES[-1])
            objective = Objective(problem, part, descent.objective.noise, prior)
            descent = Descent(objective, _lengthen(objective, descent.estimate), descent)
            for step in range(stage.steps):
                descent.measure_noise()
                gain = descent.step()
                if stage is _STAGES[0] and step == 1:
                    gain += _scan_delays(descent)
                if gain < stage.enough and step:
                    break
    return descent


def try_as_it_is(problem: Problem, windows: Windows) -> Floats:
    """Return the size of each sensor's errors under the user's model, over short windows."""
    part = windows._replace(rows=_count_rows(problem, windows, _STAGES[1].share))
    return measure_noise(problem, part, _follow_user_model(problem, part)[1].errors).deviations


def predict(problem: Problem, windows: Windows, coordinates: Floats, offsets: Floats) -> Prediction:
    """Estimate each window's state from its first third, and replay the whole window from there.

    `offsets` are those of the sensors that drift, for each window.
    """
    states = guess_states(problem, windows, coordinates)
    states[:, problem.physical :] = offsets
    part = windows._replace(rows=_count_rows(problem, windows, 1 / 3))
    prior = problem.prior_around(part, states)
    noise = _rough_noise(problem)
    for _ in range(2):
        estimate = fit_states(Objective(problem, part, noise, prior), coordinates, states, 3)
        states = estimate.states
        noise = measure_noise(problem, part, estimate.errors)
    errors = problem.replay(windows, coordinates, states[:, None]).errors[:, 0]
    return Prediction(np.where(problem.find_counted(windows), errors, np.nan), part.rows)


def _follow_user_model(problem: Problem, windows: Windows) -> tuple[Objective, Estimate]:
    coordinates = np.zeros(len(problem.variants.parameters))
    states = guess_states(problem, windows, coordinates)
    prior = problem.prior_around(windows, states)
    objective = Objective(problem, windows, _rough_noise(problem), prior)
    return objective, fit_states(objective, coordinates, states, 2)


def _lengthen(objective: Objective, estimate: Estimate) -> Estimate:
    """Refit the states for longer windows, a little at a time, since an unstable plant strays."""
    windows, noise = objective.windows, objective.noise
    while (rows := estimate.errors.shape[2]) < windows.rows:
        part = windows._replace(rows=min(math.ceil(_LENGTHENING * rows), windows.rows))
        patient = Objective(objective.problem, part, noise._replace(outlying=100), objective.prior)
        estimate = fit_states(patient, estimate.coordinates, estimate.states, 1)
    return estimate


def _count_rows(problem: Problem, windows: Windows, share: float) -> int:
    warm_up = max(problem.sensors.warm_ups)
    return warm_up + max(round(share * (windows.rows - warm_up)), _FEWEST_ROWS // 2)


def _rough_noise(problem: Problem) -> Noise:
    deviations = np.maximum(_ROUGH * problem.spreads.signals, problem.spreads.noises)
    return Noise(deviations, np.ones(len(deviations)), outlying=100)


def _measure_growth(problem: Problem, windows: Windows) -> float:
    """Return the logarithm of what the fastest mode grows by in a row, where the logs go."""
    coordinates = np.zeros(len(problem.variants.parameters))
    states = guess_states(problem, windows, coordinates)
    nudges = 1e-3 * problem.scales
    part = windows._replace(rows=min(windows.origin // 2, windows.rows))
    nudged = states[:, None] + np.vstack([0 * nudges, np.diag(nudges)])
    finals = problem.replay(part, coordinates, nudged).finals
    transitions = np.nan_to_num(finals[:, 1:] - finals[:, :1]) / nudges[:, None]
    factors = np.abs(np.linalg.eigvals(transitions)).max(axis=1)
    return float(np.log(max(np.quantile(factors, 0.7), 1)) / part.rows)


def _scan_delays(descent: Descent) -> float:
    """Move to the best of many delays, since a fast action gives the cost several minima in it.

    Return the gain in cost.
    """
    problem = descent.objective.problem
    parameters = descent.variants.parameters
    if parameters[-1].kind != "delay":
        return 0
    slopes = descent.linearise()
    objective, estimate = descent.objective, descent.estimate
    tried = np.tile(estimate.coordinates, (_SCANNED_DELAYS, 1))
    # Closely at first, where most robots are.
    delays = np.linspace(0, 1, _SCANNED_DELAYS) ** 2 * problem.longest_delay
    tried[:, -1] = (delays - parameters[-1].before) / parameters[-1].spread
    errors = objective.errors_at(tried, np.repeat(estimate.states[:, None], len(tried), axis=1))
    trials = [
        Estimate(coordinates, estimate.states, errors[:, k]) for k, coordinates in enumerate(tried)
    ]
    best = slopes.improve_states(min(trials, key=lambda trial: slopes.reduce(trial).cost))
    gain = objective.cost(estimate) - objective.cost(best)
    descent.estimate = best if gain > 0 else estimate
    return max(gain, 0)
