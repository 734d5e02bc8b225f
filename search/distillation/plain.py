"""The plain law behind a log, by exact least squares. Each term must help on held-out rows."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.log import notify
from gpcompile.compiler.logs.rounding import find_decimal_step
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.laws import equations_of_law
from gpcompile.compiler.policy.policy import Equations
from gpcompile.compiler.text import printable
from gpcompile.search.distillation.least_squares import Demonstrations
from gpcompile.search.distillation.plain_terms import Features, Source, Term
from gpcompile.search.distillation.subsets import Subsets, fit_all

_FOLDS = 4
_MOST_TERMS = 14
_MOST_OBSERVATIONS = 40
_ALIKE = 0.05  # more of the mean square error is not worth one term more
# Shares of an action's variance.
_FLOOR = 1e-9
_EXACT = 1e-6
_NEARLY = 1e-3  # rounding may excuse no more than this
_TAUS = np.geomspace(0.25, 400, 12)  # in periods
_APART = 0.1  # in their logarithms; two closer filters stand in for something else
_SMOOTHING = 12  # rows
_KINDS = ("value", "lowpass", "integral", "rate", "smooth_rate", "constant")  # as they are printed

Sum = list[tuple[float, Term]]


class PlainLaws(NamedTuple):
    laws: list[Equations]  # the smallest first
    is_exact: bool  # whether the last one explains all the rows that are not saturated
    # The last one, with the rate of an error for that of its measurement. The two differ only
    # where a goal jumps, and there the action is often saturated.
    kicked: Equations | None = None


class _ActionFit(NamedTuple):
    sums: list[Sum]  # of 1 term and up. The last one is chosen
    loss: float  # on held-out rows, as a share of the action's variance
    is_exact: bool


def find_plain_laws(
    interface: Interface,
    data: Demonstrations,
    rows: NDArray[np.bool_],
    has_memory: bool,
    may_hold_outputs: bool,
) -> PlainLaws:
    """Fit these rows. If the observations `may_hold_outputs`, the log's author named none."""
    places = np.flatnonzero(np.ptp(data.observations, axis=0)).tolist()
    if not 0 < len(places) <= _MOST_OBSERVATIONS:
        return PlainLaws([], False)
    features = Features(interface, data, places, has_memory)
    fits = []
    for action in range(len(interface.actions)):
        fits.append(_fit_action(features, action, rows))
        if may_hold_outputs and fits[-1].loss < _NEARLY:
            fits[-1] = _without_outputs(features, action, rows, fits[-1])
    sizes = range(max(len(fit.sums) for fit in fits))
    laws = [
        features.write_law([fit.sums[min(k, len(fit.sums) - 1)] for fit in fits]) for k in sizes
    ]
    kicked = equations_of_law(features.write_law([_with_kicks(fit.sums[-1]) for fit in fits]))
    return PlainLaws(list(map(equations_of_law, laws)), all(fit.is_exact for fit in fits), kicked)


def _with_kicks(terms: Sum) -> Sum:
    errors = {
        Source(term.source.minus): term.source for _, term in terms if term.source.minus is not None
    }
    return [
        (-gain, term._replace(source=errors[term.source]))
        if "rate" in term.kind and term.source in errors
        else (gain, term)
        for gain, term in terms
    ]


def _without_outputs(
    features: Features, action: int, rows: NDArray[np.bool_], fit: _ActionFit
) -> _ActionFit:
    """Leave out a column that only repeats the action, if the others explain the action too."""
    terms = [term for _, term in fit.sums[-1]]
    data = features.data
    interface = features.interface
    read = {
        k for term in terms if term.kind != "constant" for k in term.source[:2] if k is not None
    }
    others = {base.plus for base in features.bases}
    if (
        not 0 < len(read) <= 3
        or len(others) < 2
        or {term.kind for term in terms} - {"value", "constant"}
    ):
        return fit
    target = data.actions[:, action]
    twin = max(read, key=lambda k: abs(np.corrcoef(data.observations[:, k], target)[0, 1]))
    fewer = Features(interface, data, sorted(others - {twin}), features.has_memory)
    other = _fit_action(fewer, action, rows)
    if not other.is_exact or len(other.sums) <= len(fit.sums):
        return fit
    names = printable(interface.observations[twin].name), printable(interface.actions[action].name)
    notify(
        f"Note: {names[0]} follows from the other columns, as {names[1]} does, so it is taken for "
        "another output. If the controller read it, name it in --observations."
    )
    return _without_outputs(fewer, action, rows, other)


def _fit_action(features: Features, action: int, rows: NDArray[np.bool_]) -> _ActionFit:
    target = features.data.actions[:, action].astype(float)
    rows = _find_unsaturated(target, rows)
    sharp = _Fitter(features, target, rows).select(filters=features.has_memory)
    if sharp.is_exact or not any(map(find_decimal_step, features.data.observations.T)):
        return sharp
    # Rounding that the controller never saw makes the gain on a rate too low, and a filter that is
    # not there seem useful. A linear law also holds between moving averages, which are smoother.
    errors = features.on_rounding_errors()
    for filters in sorted({False, features.has_memory}):
        if (smooth := _Fitter(features, target, rows, errors).select(filters)).is_exact:
            return smooth
    return sharp


def _find_unsaturated(target: Floats, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the rows in which the action is clear of what may be its limits."""
    room = np.minimum(target - target[rows].min(), target[rows].max() - target)
    for clearance in (0.05 * np.ptp(target[rows]), 0):
        if (clear := rows & (room > clearance)).sum() > (0.6 if clearance else 0.1) * rows.sum():
            return np.asarray(clear)
    return rows


class _Fitter:
    """Finds the terms of one action. Given rounding `errors`, it fits moving averages."""

    def __init__(
        self,
        features: Features,
        target: Floats,
        rows: NDArray[np.bool_],
        errors: Features | None = None,
    ) -> None:
        self.features = features
        self.target = target
        self.rows = rows
        self.errors = errors
        self.width = _SMOOTHING if errors and rows.sum() > 8 * _SMOOTHING else 1
        self.variance = float(target[rows].var()) + 1e-300

    def select(self, filters: bool) -> _ActionFit:
        taus = self._find_taus() if filters else []
        if self._drop_outliers(taus) and filters:
            taus = self._find_taus()
        fit = self._choose(taus, False)
        if self.features.has_memory and fit.loss > _FLOOR:
            other = self._choose(taus, True)
            integrates = any(term.kind == "integral" for _, term in other.sums[-1])
            if integrates and (1 + _ALIKE) * other.loss + _FLOOR < fit.loss:
                return other
        return fit

    def _table(self, taus: Sequence[float], integrates: bool) -> Floats:
        table = np.column_stack([self.features.columns(taus, integrates), self.target])
        return self.features.without_starts(table, self.rows, taus, integrates)

    def _smooth(self, table: Floats) -> Floats:
        if self.width == 1:
            return table
        sums = table.cumsum(axis=0)
        return np.asarray((sums[self.width :] - sums[: -self.width]) / self.width)

    def _find_taus(self) -> list[float]:
        """Return up to two time constants, with which all columns together explain the most."""
        from scipy.optimize import minimize  # which is slow to load

        def loss(logs: Sequence[float]) -> float:
            table = self._smooth(self._table(np.exp(logs).tolist(), True))
            return math.log(fit_all(table.T @ table)[1] + _FLOOR / 10)

        # A filter that is slow beside the stretches could stand in for anything.
        slowest = max(self.features.ages[self.rows].max() / 10, _TAUS[1])
        grid = np.log(self.features.period * _TAUS[slowest >= _TAUS])
        logs: list[float] = []
        least = loss(logs)
        while len(logs) < 2 and least > math.log(_FLOOR):
            value, first = min((loss([*logs, log_tau]), log_tau) for log_tau in grid)
            if value > least - _ALIKE:
                break
            start = np.array([*logs, first])
            simplex = np.vstack([start, start - 0.3 * np.eye(len(start))])
            options = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-2, "maxfev": 150}
            bounds = [(grid[0] - 1, grid[-1] + 0.5)] * len(start)
            best = minimize(loss, start, method="Nelder-Mead", bounds=bounds, options=options)
            if len(logs) and np.ptp(best.x) < _APART:
                break
            logs = best.x.tolist()
            least = best.fun
        taus = _round(
            np.exp(logs), lambda candidate: loss(np.log(candidate).tolist()) < least + 0.01
        )
        return list(map(float, taus))

    def _drop_outliers(self, taus: Sequence[float]) -> bool:
        """Leave out the few rows that no plain law comes near, such as a small glitch makes."""
        table = self._table(taus, self.features.has_memory)
        kept = self.rows[self.rows]
        for _ in range(3):
            gains, loss = fit_all(table[kept].T @ table[kept])
            errors = np.abs(table @ np.append(gains, -1))
            kept = errors <= max(8 * np.median(errors), np.quantile(errors, 0.99))
        if kept.all() or fit_all(table.T @ table)[1] < max(2 * loss, _FLOOR):
            return False
        outliers = np.zeros_like(self.rows)
        outliers[self.rows] = ~kept
        self.rows = self.rows & ~outliers
        self.features = self.features.cut_at(outliers)
        return True

    def _choose(self, taus: Sequence[float], integrates: bool) -> _ActionFit:
        """Return the smallest sum whose held-out error is about the least."""
        table = self._smooth(self._table(taus, integrates))
        terms, mixes = self.features.candidates(taus, integrates)
        problem = Subsets(
            np.array([fold.T @ fold for fold in np.array_split(table, _FOLDS)]), mixes
        )
        subsets = problem.find_best(min(_MOST_TERMS, len(table) // 10 + 1))
        share = float(np.mean(table[:, -1] ** 2)) / self.variance + 1e-300
        losses = np.array([share * problem.validate(subset) for subset in subsets])
        excused = np.zeros(len(subsets))
        if self.errors:
            weights = np.array([problem.solve(subset) @ mixes[list(subset)] for subset in subsets])
            excused = self._measure_rounding(self.errors, taus, integrates, weights)
        size = int(np.argmax(losses <= (1 + _ALIKE) * losses.min() + _FLOOR + excused))
        sums: list[Sum] = []
        for subset in subsets[1 : size + 1] or [()]:
            gains = _round_gains(problem, subset, _FLOOR / share, self.width / len(table))
            pairs = zip(gains.tolist(), (terms[k] for k in subset), strict=True)
            sums.append(
                sorted(pairs, key=lambda pair: (_KINDS.index(pair[1].kind), pair[1].source.plus))
            )
        is_exact = losses[size] < min(_EXACT + 2 * excused[size], _NEARLY)
        return _ActionFit(sums, float(losses[size]), bool(is_exact))

    def _measure_rounding(
        self, errors: Features, taus: Sequence[float], integrates: bool, weights: Floats
    ) -> Floats:
        """Return the loss that rounding alone would give each row of weights on the columns."""
        columns = errors.columns(taus, integrates)
        columns[:, 0] = 0  # the constant has no error
        effects = errors.without_starts(columns @ weights.T, self.rows, taus, integrates)
        of_target = find_decimal_step(self.target) ** 2 / 12 / self.width
        return np.asarray((np.mean(self._smooth(effects) ** 2, axis=0) + of_target) / self.variance)


def _round_gains(problem: Subsets, subset: Sequence[int], floor: float, slack: float) -> Floats:
    """Round each gain by no more than about its standard error."""
    gains = problem.solve(subset)
    most = (1 + 2 * slack * len(subset)) * problem.measure(subset, gains) + floor
    return _round(gains, lambda candidate: problem.measure(subset, candidate) <= most)


def _round(values: Floats, is_as_good: Callable[[Floats], bool]) -> Floats:
    """Return each value in the fewest digits that are as good."""
    values = values.copy()
    for k, value in enumerate(values.tolist()):
        for digits in range(2, 8):
            values[k] = float(f"{value:.{digits}g}")
            if is_as_good(values):
                break
    return values
