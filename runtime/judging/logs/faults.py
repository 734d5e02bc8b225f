"""The usual faults of firmware. One is named only if undoing it makes the log match the policy."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.judging.logs.replay import Calls, Replayer
from gpcompile.runtime.judging.verdicts import Fault

# The factors between units that get mixed up, each with the mistake.
_ANGLES = {math.degrees(1): "degrees for radians", math.tau: "radians for turns"}
_SPEEDS = {60 / math.tau: "rpm for rad/s"}
_PREFIXES = {1000.0: "a wrong prefix, such as mm for m"}
_VERBS = {"readings": "read", "actions": "returned"}
_LATE = "each logged action belongs to the readings of the row before it"
_LOG_SCALES = np.array([-9, -6.5, -4, -2, -0.7, -0.2, 0.2, 0.7, 2, 4, 6.5, 9])
_OFFSETS = np.array([-2, -0.5, -0.15, -0.03, 0.03, 0.15, 0.5, 2])  # of twice the largest value
_CONFIRMED = 6  # of the best suspects are put to the exact test
_FEW = 16  # wrong signs and swaps, of which every pair is tried
_MOST_SWAPPED = 24  # signals, of which any two may be swapped; beyond that, those in one unit


class Suspect(NamedTuple):
    faults: tuple[Fault, ...]
    undo: Callable[[Calls], Calls]  # gives the readings that the law got, and what it returned


def find_faults(
    replayer: Replayer,
    calls: Calls,
    sample: Calls,
    readings: Sequence[Signal],
    actions: Sequence[Signal],
) -> list[tuple[Fault, ...]]:
    """Return each explanation of the calls, which is one fault or two.

    Suspects are ranked on a `sample` of the calls, and the best are confirmed on all of them.
    """
    singles = [
        *_suspect_side("readings", readings),
        *_suspect_side("actions", actions),
        Suspect((Fault("delay", (), _LATE),), _undo_delay),
    ]
    ranked = _rank(replayer, sample, singles)
    if explanations := _confirm(replayer, calls, ranked):
        return explanations
    fitted = _fit_scales(replayer, sample, readings, actions)
    if explanations := _confirm(replayer, calls, _rank(replayer, sample, fitted)):
        return explanations
    wirings = [suspect for suspect in ranked if suspect.faults[0].kind in ("sign", "swap")][:_FEW]
    pairs = [*itertools.combinations(wirings, 2), *((ranked[0], suspect) for suspect in ranked[1:])]
    both = [Suspect(a.faults + b.faults, partial(_undo_both, a, b)) for a, b in pairs]
    return _confirm(replayer, calls, _rank(replayer, sample, both))[:1]


def _rank(replayer: Replayer, calls: Calls, suspects: list[Suspect]) -> list[Suspect]:
    return sorted(suspects, key=lambda suspect: replayer.measure(suspect.undo(calls)))


def _confirm(replayer: Replayer, calls: Calls, ranked: list[Suspect]) -> list[tuple[Fault, ...]]:
    explanations = []
    for suspect in ranked[:_CONFIRMED]:
        mended = suspect.undo(calls)
        replayed = replayer.replay(mended, replayer.estimate_memory(mended))
        is_telling = np.median(replayed.tolerances, axis=0) < 0.25 * np.ptp(mended.actions, axis=0)
        if replayed.matches and is_telling.any():
            explanations.append(suspect.faults)
    return explanations


def _suspect_side(side: str, signals: Sequence[Signal]) -> Iterator[Suspect]:
    for k, signal in enumerate(signals):
        fault = Fault("sign", (signal.name,), f"the sign of {signal.name} is flipped")
        yield Suspect((fault,), partial(_undo_scale, side, [k], -1.0))
    for (j, a), (k, b) in itertools.combinations(enumerate(signals), 2):
        if len(signals) <= _MOST_SWAPPED or (a.unit == b.unit and k - j < 4):
            fault = Fault("swap", (a.name, b.name), f"{a.name} and {b.name} are swapped")
            yield Suspect((fault,), partial(_undo_swap, side, j, k))
    for places, factors in group_by_unit(signals):
        names = tuple(signals[k].name for k in places)
        for factor, mistake in factors.items():
            for scale, size in ((factor, "larger"), (1 / factor, "smaller")):
                text = (
                    f"the law {_VERBS[side]} {' and '.join(names)} {factor:.4g} times {size} than "
                    f"the log has it, as with {mistake}"
                )
                undo = partial(_undo_scale, side, places, scale)
                yield Suspect((Fault("unit", names, text),), undo)


def group_by_unit(signals: Sequence[Signal]) -> Iterator[tuple[list[int], dict[float, str]]]:
    """Yield each signal, and all that share a unit, with the factors by which they may be off."""
    bases = [signal.unit.split("/")[0].strip().lower() for signal in signals]
    groups = [[k] for k in range(len(signals))]
    groups += [
        [k for k, other in enumerate(bases) if other == base]
        for base in dict.fromkeys(bases)
        if bases.count(base) > 1
    ]
    for places in groups:
        is_angle = bases[places[0]] in ("rad", "deg", "")
        is_speed = is_angle and all("/" in signals[k].unit for k in places)
        yield places, (_ANGLES if is_angle else {}) | (_SPEEDS if is_speed else {}) | _PREFIXES


def _fit_scales(
    replayer: Replayer, calls: Calls, readings: Sequence[Signal], actions: Sequence[Signal]
) -> list[Suspect]:
    """Return the few wrong factors or offsets of one signal that explain the most."""
    tried = []
    for side, signals in (("readings", readings), ("actions", actions)):
        for (k, signal), kind in itertools.product(enumerate(signals), ("scale", "zero")):
            extent = 2 * float(np.abs(getattr(calls, side)[:, k]).max()) + 1e-9
            grid = _LOG_SCALES if kind == "scale" else extent * _OFFSETS
            losses = [
                replayer.measure(_undo_amount(side, k, kind, amount, calls)) for amount in grid
            ]
            best = int(np.argmin(losses[1:-1])) + 1
            tried.append((losses[best], (side, k, signal, kind, (grid[best - 1], grid[best + 1]))))
    tried.sort(key=lambda trial: trial[0])
    return [_fit_amount(replayer, calls, *arguments) for _, arguments in tried[:_CONFIRMED]]


def _fit_amount(
    replayer: Replayer,
    calls: Calls,
    side: str,
    place: int,
    signal: Signal,
    kind: str,
    bounds: tuple[float, float],
) -> Suspect:
    from scipy.optimize import minimize_scalar  # which is slow to load

    undo = partial(_undo_amount, side, place, kind)
    amount = minimize_scalar(
        lambda candidate: replayer.measure(undo(candidate, calls)),
        bounds=bounds,
        options={"xatol": 1e-5 * (bounds[1] - bounds[0]), "maxiter": 20},
    ).x
    how = f"{math.exp(amount):.4g} times as large as the log has it, as with a wrong gain or gear"
    if kind == "zero":
        how = f"{f'{amount:+.4g} {signal.unit}'.rstrip()} off the log's value, as with a wrong zero"
    text = f"the law {_VERBS[side]} {signal.name} {how}"
    return Suspect((Fault(kind, (signal.name,), text),), partial(undo, amount))


def _undo_amount(side: str, place: int, kind: str, amount: float, calls: Calls) -> Calls:
    if kind == "scale":
        return _undo_scale(side, [place], math.exp(amount), calls)
    values: Floats = getattr(calls, side).copy()
    values[:, place] += amount
    return calls._replace(**{side: values})


def _undo_scale(side: str, places: Sequence[int], factor: float, calls: Calls) -> Calls:
    values = getattr(calls, side).copy()
    steps = getattr(calls, f"{side[:-1]}_steps").copy()
    values[:, places] *= factor
    steps[list(places)] *= abs(factor)
    return calls._replace(**{side: values, f"{side[:-1]}_steps": steps})


def _undo_swap(side: str, a: int, b: int, calls: Calls) -> Calls:
    order = np.arange(getattr(calls, side).shape[1])
    order[[a, b]] = b, a
    return calls._replace(
        **{field: getattr(calls, field)[..., order] for field in (side, f"{side[:-1]}_steps")}
    )


def _undo_delay(calls: Calls) -> Calls:
    return calls._replace(readings=calls.readings[:-1], actions=calls.actions[1:])


def _undo_both(first: Suspect, second: Suspect, calls: Calls) -> Calls:
    return second.undo(first.undo(calls))


def count_held_rows(calls: Calls) -> tuple[int, int]:
    """Return for how many rows each call's actions stand, and the first row of a call."""
    changes = np.flatnonzero(np.diff(calls.actions, axis=0).any(axis=1)) + 1
    if len(changes) < 8:
        return 1, 0
    rows = int(np.gcd.reduce(np.diff(changes)))
    return rows, int(changes[0] % rows)
