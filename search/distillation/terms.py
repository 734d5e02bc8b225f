"""Which terms to add: forward selection among features of the observations."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.ir.angles import turn_in
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.distillation.least_squares import Fitted, Regression
from gpcompile.search.laws import growth
from gpcompile.search.laws.blocks import Shaper
from gpcompile.search.laws.model import (
    ONE,
    Model,
    Term,
    Unit,
    count_cells,
    in_order,
    live_inputs,
    may_read,
    open_heads,
    terms_by_sum,
    tuned,
    with_terms,
)
from gpcompile.search.laws.scaling import correlation
from gpcompile.search.levenberg_marquardt import RIDGE

# Terms that are tried at once.
_OFFERED = 240  # of features
_GROWN = 48  # at random
_FEW = 6  # observations, of which differences are worth trying
_SMOOTHING = 4  # periods, at first
_WORTH = 0.002  # of the loss, for one more term
_MOST_SOURCES = 12  # of a hidden unit
_PLAIN = ("input", "rate", "angle_rate", "lowpass", "sin", "cos")


class Room(NamedTuple):
    operators: Sequence[str]
    cells: int
    integrals: bool
    errors_only: bool = False  # whether filters take only differences, as in a textbook


def add_terms(
    regression: Regression, old: Fitted, room: Room, count: int, rng: np.random.Generator
) -> tuple[Model, Floats]:
    """Add up to `count` terms at 0, each the one that explains the most of what is left."""
    wide, weights, offered = _offers(regression, old, room, rng)
    gram, slope, loss = regression.linearise_at(wide, weights)
    numbers = {term: k for k, term in enumerate(tuned(wide))}
    chosen = list[Term]()
    gram[np.diag_indices_from(gram)] += RIDGE
    first = gram.diagonal().copy()

    def eliminate(k: int) -> None:
        """Leave to the other weights what this one cannot explain: a Schur complement."""
        nonlocal gram, slope
        if gram[k, k] > 1e-9 * first[k]:
            shares = gram[k] / gram[k, k]
            gram = gram - np.outer(shares, gram[k])
            slope = slope - shares * slope[k]

    def keep_only(terms: list[Term]) -> Model:
        left_out = set(offered) - set(terms)
        return with_terms(wide, [term for term in wide.terms if term not in left_out])

    for term in tuned(old.model):
        eliminate(numbers[term])
    places = np.array([numbers[term] for term in offered], int)
    costs = np.array(
        [2.0 + len({*in_order(wide, [term.source])} - old.model.units.keys()) for term in offered]
    )
    while len(chosen) < count and np.isfinite(costs).any():
        gains = slope[places] ** 2 / np.maximum(gram.diagonal()[places], 1e-6 * first[places])
        best = int(np.where(np.isfinite(costs), gains / np.sqrt(costs), -1).argmax())
        if gains[best] < _WORTH * loss + 1e-10:
            break
        costs[best] = np.inf
        if count_cells(keep_only([*chosen, offered[best]])) <= max(
            room.cells, count_cells(old.model)
        ):
            chosen.append(offered[best])
            eliminate(places[best])
    model = drop_unused_cells(keep_only(chosen))
    return model, weights[[numbers[term] for term in tuned(model)]]


def drop_unused_cells(model: Model) -> Model:
    """Drop the state variables of filters that have gone."""
    return replace(model, memory={k: cell for k, cell in model.memory.items() if k in model.units})


def _offers(
    regression: Regression, old: Fitted, room: Room, rng: np.random.Generator
) -> tuple[Model, Floats, list[Term]]:
    values = regression.values(old.model, old.distribution.mean)
    heads = open_heads(old.model)
    grown, more = growth.grow(old.model, values, rng, _GROWN, room.operators)
    builder = Shaper(grown, np.append(old.distribution.mean, more))
    features = _features(builder, regression, values, room)
    inputs = live_inputs(old.model)
    for sources in (inputs, features):
        pairs = [(head, k) for head in heads for k in may_read(builder.model(), head, sources)]
        for k in rng.permutation(len(pairs))[:_OFFERED]:
            builder.add_term(*pairs[k])
    model, weights = builder.result()
    known = dict(zip(tuned(model), weights, strict=True))
    model = drop_unused_cells(with_terms(model, model.terms))
    had = set(old.model.terms)
    offered = [term for term in model.terms if term.into in heads and term not in had]
    return model, np.array([known[term] for term in tuned(model)]), offered


def _features(
    builder: Shaper, regression: Regression, values: dict[int, Floats], room: Room
) -> list[int]:
    frame = regression.frame
    inputs = live_inputs(builder.old)
    period = frame.interface.period or 0
    signals = {k: values[k] for k in inputs}
    features = list[int]()
    for k in inputs:
        if frame.signals[k].unit == "rad" and np.ptp(values[k]) > 1:
            operators = [op for op in ("sin", "cos") if op in room.operators]
            features += [builder.add_unit(Unit(op, (k,))) for op in operators]
    if len(inputs) <= _FEW:  # differences, such as of a set point and its measurement
        for a, b in itertools.combinations(inputs, 2):
            is_alike = frame.signals[a].unit == frame.signals[b].unit
            if is_alike and correlation(values[a], values[b]) > 0.3:
                features.append(error := _difference(builder, a, b))
                signals[error] = values[a] - values[b]
    if not (room.cells and period):
        return features
    signals = {k: signal for k, signal in signals.items() if not (room.errors_only and k in inputs)}
    for k, signal in signals.items():
        wraps = k in inputs and frame.signals[k].wraps
        if wraps and turn_in(frame.signals[k].unit) != math.tau:  # the filters wrap in radians
            continue
        features.append(rate := builder.add_filter("angle_rate" if wraps else "rate", (k,), period))
        for source in [rate] if wraps else [k, rate]:
            tau = builder.offset(_SMOOTHING * period)
            features.append(builder.add_filter("lowpass", (source, tau), period))
        if room.integrals and not wraps:
            # Out of reach for now. `fit_integral_limits` brings it in.
            never = float(np.abs(signal).max() * period * len(regression.kept) + 1)
            if not any(
                unit.op == "integral" and unit.args[0] == k for unit in builder.units.values()
            ):
                features.append(builder.add_filter("integral", (k, builder.offset(never)), period))
    return features


def _difference(builder: Shaper, a: int, b: int) -> int:
    for k, terms in terms_by_sum(builder.terms).items():
        if terms == [Term(k, a, 1), Term(k, b, -1)]:
            return k
    number = builder.add_unit(Unit("sum"))
    builder.add_term(number, a, fixed=1)
    builder.add_term(number, b, fixed=-1)
    return number


def fit_integral_limits(regression: Regression, model: Model, weights: Floats) -> Floats:
    """Let an integrator that the data never show saturated go half as far again as it went."""
    values = regression.values(model, weights)
    numbers = {term: k for k, term in enumerate(tuned(model))}
    weights = weights.copy()
    for k, unit in model.units.items():
        if unit.op == "integral" and (place := numbers.get(Term(unit.args[1], ONE))) is not None:
            reached = float(f"{1.5 * np.abs(values[k]).max():.2g}")
            weights[place] = min(abs(weights[place]), reached or np.inf)
    return weights


def add_blocks(
    regression: Regression, old: Fitted, blocks: Sequence[str], rng: np.random.Generator
) -> tuple[Model, Floats]:
    """Add hidden units in random directions, which change no action yet."""
    model = old.model
    builder = Shaper(old.model, old.distribution.mean)
    heads = open_heads(model)
    strength = dict.fromkeys(live_inputs(model), 0.0)
    values = regression.values(model, old.distribution.mean)
    for term, weight in zip(tuned(model), old.distribution.mean, strict=True):
        if term.into in heads and term.source != ONE and model.units[term.source].op in _PLAIN:
            strength[term.source] = (
                strength.get(term.source, 0) + abs(weight) * values[term.source].std()
            )
    ranked = sorted(strength, key=lambda k: -strength[k])
    for group in [heads] if model.outline is None else [[head] for head in heads]:
        if sources := may_read(model, group[0], ranked)[:_MOST_SOURCES]:
            for block in blocks:
                getattr(builder, block)(group, [*sources, ONE])
    return builder.randomize_hidden(regression.values, rng)
