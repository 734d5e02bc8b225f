"""The terms of a textbook controller: errors, and their rates, filtered rates and integrals."""

import copy
import itertools
import math
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.angles import turn_in
from gpcompile.compiler.ir.identifiers import Namer, signal_identifiers
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import Expr, Law, Line, call, name, number, sum_of
from gpcompile.compiler.logs.rounding import draw_rounding_errors, find_decimal_step
from gpcompile.compiler.policy.interface import Interface, names_of
from gpcompile.search.distillation.least_squares import Demonstrations

_MOST_PAIRS = 100
_GOAL = re.compile(r"(?i)target|goal|set_?point|ref|des|cmd|command|(^|_)sp($|_)")


class Source(NamedTuple):
    """An observation, or its difference from another. If `wrapped`, that is within -pi to pi."""

    plus: int
    minus: int | None = None
    wrapped: bool = False


class Term(NamedTuple):
    kind: str  # constant, value, rate, integral, lowpass or smooth_rate
    source: Source = Source(0)
    tau: float = 0.0


class Features:
    """The candidates on a log. Most are sums of a few columns, which are all that is computed.

    A filter runs on from one stretch into the next. What it holds there is not known anyway, so
    `without_starts` takes out whatever any start could explain.
    """

    def __init__(
        self, interface: Interface, data: Demonstrations, places: Collection[int], has_memory: bool
    ) -> None:
        self.interface = interface
        self.data = data
        self.has_memory = has_memory
        self.period = interface.period or 1.0
        signals = interface.observations
        moving = [k for k in places if np.ptp(data.observations[:, k])]
        pairs = _find_pairs(interface, data.observations, moving)
        centred = [Source(k, None, True) for k in moving if signals[k].wraps]
        self.sources = [*pairs, *centred, *map(Source, moving)]
        self.bases = [source for source in self.sources if source.wrapped or source.minus is None]
        self.stretches = np.cumsum(data.firsts) - 1
        self.ages = np.arange(len(data.firsts)) - np.flatnonzero(data.firsts)[self.stretches]
        self._measure()

    def on_rounding_errors(self) -> "Features":
        """Return the same features of the errors that the log's few decimals may hide."""
        rng = np.random.default_rng(0)
        twin = copy.copy(self)
        columns = self.data.observations.T.astype(float)
        errors = [
            draw_rounding_errors(column, find_decimal_step(column), rng) for column in columns
        ]
        twin.data = self.data._replace(observations=np.column_stack(errors))
        twin._measure()
        return twin

    def cut_at(self, rows: NDArray[np.bool_]) -> "Features":
        """Return the features with a new stretch at these rows, which may have upset a filter."""
        twin = copy.copy(self)
        twin.stretches = self.stretches + rows.cumsum()
        return twin

    def _measure(self) -> None:
        signals = self.interface.observations
        self.values = np.column_stack([self.value_of(base) for base in self.bases])
        steps = np.diff(self.values, axis=0, prepend=self.values[:1])
        for k, base in enumerate(self.bases):
            if base.wrapped or signals[base.plus].wraps:
                turn = math.tau if base.wrapped else turn_in(signals[base.plus].unit)
                steps[:, k] -= turn * np.round(steps[:, k] / turn)
        self.rates = np.where(self.data.firsts[:, None], 0, steps / self.period)

    def value_of(self, source: Source) -> Floats:
        values = self.data.observations[:, source.plus].astype(float)
        if source.minus is not None:
            values = values - self.data.observations[:, source.minus]
        if source.wrapped:
            values = (values * _radians(self.interface, source) + math.pi) % math.tau - math.pi
        return values

    def columns(self, taus: Sequence[float], integrates: bool) -> Floats:
        """Return [row, column]: 1, and for the bases their values, rates, filters and integrals."""
        from scipy.signal import lfilter  # which is slow to load

        parts = [np.ones((len(self.values), 1)), self.values]
        parts += [self.rates] if self.has_memory else []
        for tau in taus:
            share = self.period / (tau + self.period)
            parts.append(lfilter([share], [1, share - 1], self.rates, axis=0))
        parts += [self.period * self.values.cumsum(axis=0)] if integrates else []
        return np.hstack(parts)

    def candidates(self, taus: Sequence[float], integrates: bool) -> tuple[list[Term], Floats]:
        """Return the terms, the likeliest first, and each as a combination of the `columns`."""
        count = len(self.bases)
        blocks = 1 + self.has_memory + len(taus) + integrates
        kinds = [("value", 0.0, {0: 1.0})]
        kinds += [("integral", 0.0, {blocks - 1: 1.0})] if integrates else []
        kinds += [("rate", 0.0, {1: 1.0})] if self.has_memory else []
        for block, tau in enumerate(taus, 2):  # lowpass(x) is x - tau * lowpass(rate(x))
            kinds += [("smooth_rate", tau, {block: 1.0}), ("lowpass", tau, {0: 1.0, block: -tau})]
        terms = [Term("constant")]
        mixes = [np.eye(1, 1 + blocks * count)[0]]
        for kind, tau, weights in kinds:
            # Where a goal never moves, the rate of the measurement is the plainer term.
            for source in self.sources[:: -1 if "rate" in kind else 1]:
                wraps = source.wrapped or self.interface.observations[source.plus].wraps
                if wraps and kind == "lowpass":
                    continue
                mixes.append(np.zeros(1 + blocks * count))
                terms.append(Term(kind, source, tau))
                for (base, sign), block in itertools.product(self._parts(source), weights):
                    mixes[-1][1 + block * count + base] = sign * weights[block]
        return terms, np.array(mixes)

    def _parts(self, source: Source) -> list[tuple[int, int]]:
        if source.wrapped or source.minus is None:
            return [(self.bases.index(source), 1)]
        parts = (source.plus, 1), (source.minus, -1)
        return [(self.bases.index(Source(k)), sign) for k, sign in parts]

    def without_starts(
        self, table: Floats, rows: NDArray[np.bool_], taus: Sequence[float], integrates: bool
    ) -> Floats:
        """Return these rows, less the decay of each filter and the offset of an integral."""
        table = table[rows]
        _, starts, lengths = np.unique(self.stretches[rows], return_index=True, return_counts=True)
        ages = self.ages[rows] - np.repeat(self.ages[rows][starts], lengths)
        shapes = [np.ones(len(ages))] if integrates else []
        shapes += [
            (tau / (tau + self.period)) ** ages.clip(max=700 * tau / self.period) for tau in taus
        ]
        table = np.column_stack([*shapes, table])
        before = np.square(table).sum(axis=0)
        for _ in shapes:  # Gram and Schmidt's method, in every stretch at once
            shape, table = table[:, :1], table[:, 1:]
            sizes = np.add.reduceat(shape**2, starts).clip(1e-12)
            table -= shape * np.repeat(np.add.reduceat(shape * table, starts) / sizes, lengths, 0)
        table[:, np.square(table).sum(axis=0) < 1e-20 * before[len(shapes) :]] = 0
        return table

    def write_law(self, sums: Sequence[Sequence[tuple[float, Term]]]) -> Law:
        """Return the law that has these gains and terms for each action."""
        interface = self.interface
        inputs, outputs = signal_identifiers(
            names_of(interface.observations), names_of(interface.actions)
        )
        namer = Namer([*inputs, *outputs])
        errors: dict[Source, Line] = {}

        def read(source: Source) -> Expr:
            if source == Source(source.plus):
                return name(inputs[source.plus])
            if source not in errors:
                value = name(inputs[source.plus])
                if source.minus is not None:
                    value = value - name(inputs[source.minus])
                if source.wrapped:
                    factor = _radians(interface, source)
                    value = call("wrap", value if factor == 1 else factor * value)
                word = f"{inputs[source.plus]}_wrapped"
                if source.minus is not None:
                    word = f"{inputs[source.minus]}_error"
                errors[source] = Line(namer.claim(word), value)
            return name(errors[source].name)

        def write(gain: float, term: Term, action: int) -> Expr:
            if term.kind == "constant":
                return number(gain)
            value = read(term.source)
            if "rate" in term.kind:
                value = call("rate", value)
            if term.tau:
                value = call("lowpass", value, term.tau)
            if term.kind == "integral":
                value = call("integral", value, self._find_limit(gain, term.source, action))
            return value if gain == 1 else -value if gain == -1 else gain * value

        actions = [
            Line(word, sum_of(write(gain, term, k) for gain, term in terms))
            for k, (word, terms) in enumerate(zip(outputs, sums, strict=True))
        ]
        return (*errors.values(), *actions)

    def _find_limit(self, gain: float, source: Source, action: int) -> float:
        """Let an integral go half as far again as it went, and far enough to carry the action."""
        sums = self.period * np.append(0, self.value_of(source).cumsum())
        reached = np.abs(sums[1:] - sums[np.arange(len(self.ages)) - self.ages]).max()
        largest = np.abs(self.data.actions[:, action]).max()
        return float(f"{max(1.5 * reached, largest / abs(gain)):.2g}")


def _radians(interface: Interface, source: Source) -> float:
    signals = (interface.observations[k] for k in source[:2] if k is not None)
    return math.tau / turn_in(next(signal.unit for signal in signals if signal.wraps))


def _find_pairs(
    interface: Interface, values: NDArray[np.float32], places: list[int]
) -> list[Source]:
    """Return the differences of observations in one unit, each as a goal less its measurement."""
    signals = interface.observations
    pairs = []
    for a, b in itertools.combinations(places, 2):
        wraps = signals[a].wraps or signals[b].wraps
        units = {signals[a].unit, signals[b].unit}
        if len(units) == 1 or (wraps and "" in units):
            is_goal = _GOAL.search(signals[b].name) and not _GOAL.search(signals[a].name)
            pairs.append(Source(b, a, wraps) if is_goal else Source(a, b, wraps))
    if len(pairs) > _MOST_PAIRS:
        alike = dict(zip(places, np.atleast_2d(np.corrcoef(values[:, places].T)), strict=True))
        pairs.sort(key=lambda pair: -alike[pair.plus][places.index(pair.minus or 0)])
    return pairs[:_MOST_PAIRS]
