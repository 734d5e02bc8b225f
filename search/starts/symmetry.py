"""Symmetries: signed permutations of the actions and the signals that leave the responses alike."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.starts.linear_law import LinearLaw, Term
from gpcompile.search.starts.modes import ALIKE, direction_of, responses_of

_LIKE_GAINS = 1.4  # the ratio within which two modes' gains may become one
_LIKE_INTEGRALS = 2.5  # the same for an integral, on whose gain the cost hardly depends


class Mirror(NamedTuple):
    sensors: Floats  # weights on the readings, with a sum and a difference for each mirrored pair
    modes: Floats  # [action, mode]: the sums and the differences of the mirrored actions


def find_mirror(sensors: Floats, C: Floats, response: Any) -> Mirror | None:
    """Find a swap of actions under which two coupled sensors swap, and the others keep or flip.

    The wheels of a vehicle are such a pair: each motor turns both of them.
    """
    rows = sensors @ C
    responses = responses_of(rows, response)
    coupled = [k for k, x in enumerate(responses) if direction_of(x) is None]
    for one, other in itertools.combinations(coupled, 2):
        swap = match_rows(responses[other].T, responses[one].T)
        if swap is None or not _is_swap(swap):
            continue
        partners = match_rows(responses @ swap, responses)
        if partners is not None and _is_swap(partners):
            scales = np.abs(rows).max(axis=1)
            # Each pair is written in the units of its first sensor.
            pairs = _pair_up(partners).T
            units = scales[np.argmax(pairs != 0, axis=1), None] / scales
            units = np.where(np.abs(units - 1) < ALIKE, 1, units)
            return Mirror(pairs * units @ sensors, _pair_up(swap))
    return None


def match_rows(these: Any, those: Any) -> Floats | None:
    """Return a signed permutation P for which these = P @ those, if there is one."""
    permutation = np.zeros((len(these), len(those)))
    for k, row in enumerate(these):
        places = [k, *range(len(those))]  # where it can, a row stays in its place
        for place, sign in itertools.product(places, (1, -1)):
            if not permutation[:, place].any() and _are_alike(row, sign * those[place]):
                permutation[k, place] = sign
                break
        else:
            return None
    return permutation


def _are_alike(one: Any, other: Any) -> bool:
    return bool(np.linalg.norm(one - other) <= ALIKE * np.linalg.norm(one))


def _is_swap(permutation: Floats) -> bool:
    """Tell whether a permutation undoes itself, and does more than change signs."""
    return np.array_equal(permutation, permutation.T) and not np.diag(permutation).all()


def _pair_up(swap: Floats) -> Floats:
    """Return the combinations that the swap keeps or flips, as columns."""
    unit = np.eye(len(swap))
    columns = []
    for k, partner in enumerate(np.abs(swap).argmax(axis=1)):
        if partner == k:
            columns.append(unit[k])
        elif partner > k:
            columns += [unit[k] + unit[partner], unit[k] - unit[partner]]
    return np.array(columns).T


class Twins(NamedTuple):
    """Modes that obey one law, each on signals of its own."""

    terms: list[Term]  # in the first mode's signals
    # For each mode and each of those signals: the one that takes its place, and a factor on it.
    arguments: dict[int, dict[int, tuple[int, float]]]


def find_twins(law: LinearLaw, response: Any) -> list[Twins]:
    """Group the modes whose signals respond alike and got like gains, and average those gains."""
    found = []
    left = [k for k, terms in enumerate(law.modes) if len(terms) > 1]
    while left:
        first = left.pop(0)
        matches = {k: x for k in left if (x := _match_modes(law, response, first, k))}
        if matches:
            left = [k for k in left if k not in matches]
            terms = law.modes[first]
            numbers = [[x[1:] for x in terms], *(x[1] for x in matches.values())]
            means = np.array(numbers).mean(axis=0)
            arguments = {first: {x.signal: (x.signal, 1.0) for x in terms}}
            arguments |= {k: x[0] for k, x in matches.items()}
            averaged = [Term(x.signal, *mean) for x, mean in zip(terms, means, strict=True)]
            found.append(Twins(averaged, arguments))
    return found


def _match_modes(
    law: LinearLaw, response: Any, first: int, second: int
) -> tuple[dict[int, tuple[int, float]], list[tuple[float, float, float]]] | None:
    """Return the second mode's arguments for the first one's law, and its numbers in that law."""
    ours, theirs = (list(dict.fromkeys(x.signal for x in law.modes[k])) for k in (first, second))

    def responses(signals: list[int], mode: int) -> Any:
        rows = np.array([law.signals[k].row for k in signals])
        return responses_of(rows, response) @ law.mixer.matrix[:, mode]

    permutation = match_rows(responses(ours, first), responses(theirs, second))
    if permutation is None or len(law.modes[first]) != len(law.modes[second]):
        return None
    arguments = {}
    for k, row in zip(ours, permutation, strict=True):
        other = theirs[np.abs(row).argmax()]
        units = law.signals[k].scale / law.signals[other].scale
        arguments[k] = other, row.sum() * (1 if abs(units - 1) < ALIKE else units)
    partners = {(x.signal, x.limit > 0): x for x in law.modes[second]}
    numbers = []
    for term in law.modes[first]:
        other, factor = arguments[term.signal]
        partner = partners.get((other, term.limit > 0))
        ratio = _LIKE_INTEGRALS if term.limit else _LIKE_GAINS
        if partner is None or not 1 / ratio < partner.gain / factor / term.gain < ratio:
            return None
        band = partner.band * abs(factor) if partner.band < np.inf else term.band
        numbers.append((partner.gain / factor, band, partner.limit * abs(factor)))
    return arguments, numbers
