"""The readings that count as near to those that a policy was tested on."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.limits import NO_BOUND
from gpcompile.compiler.policy.policy import Policy, Visited

_MARGIN = 0.2  # of the range that was visited, on either side
_MIN_CLEARANCE = 0.2  # a clearance under this may be chance


class Envelope(NamedTuple):
    """For the used observations: each lies within its range, and one is as large as its floor."""

    low: list[float]
    high: list[float]
    floor: list[float]  # empty where the ranges say enough

    def holds(self, used: Any, has_hold: Any = False) -> Any:
        """Return whether each row of readings lies inside the envelope.

        A NaN passes where the observation `has_hold`, since the controller deals with that.
        """
        low, high, floor = (np.array(field, np.float32) for field in self)
        missing = np.isnan(used) & has_hold
        inside = (missing | ((low <= used) & (used <= high))).all(axis=-1)
        return inside & (missing | (np.abs(used) >= floor)).any(axis=-1) if self.floor else inside


def visited_in(rows: Any, used: Sequence[int]) -> Visited:
    """Return the ranges that finite `rows` of shape [call, observation] cover."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    sizes = np.abs(rows[:, used]) / np.maximum(-low, high)[used].clip(1e-30)
    clearance = round(float(sizes.max(axis=1, initial=0).min()), 2)
    least, most = _round_outwards(low, high)
    return Visited(tuple(least), tuple(most), clearance)


def visited_by(policy: Policy) -> Visited | None:
    """Return the policy's visited ranges, or None if it has none for its present observations."""
    record = policy.evidence or policy.fit
    size = len(policy.interface.observations)
    visited = record.visited if record else None
    return visited if visited and len(visited.low) == len(visited.high) == size else None


def envelope_of(policy: Policy, used: Sequence[int]) -> Envelope | None:
    if (visited := visited_by(policy)) is None:
        return None
    least, most = (np.clip(ends, -NO_BOUND, NO_BOUND)[used] for ends in (visited.low, visited.high))
    margin = _MARGIN * (most - least) + 1e-3 * np.maximum(-least, most) + 1e-6
    # A dead sensor reads 0, so a range that kept clear of 0 still does.
    low = np.where(least > margin / 4, np.maximum(least - margin, least / 2), least - margin)
    high = np.where(-most > margin / 4, np.minimum(most + margin, most / 2), most + margin)
    floor = min(visited.clearance, 1) / 2 * np.maximum(-least, most) + 1e-6
    is_hollow = visited.clearance >= _MIN_CLEARANCE and (low <= 0).all() and (high >= 0).all()
    floors = _round_outwards(floor, floor)[0] if is_hollow else []
    return Envelope(*_round_outwards(low, high), floors)


def _round_outwards(low: Any, high: Any) -> tuple[list[float], list[float]]:
    """Round to the fewest digits that widen no range by more than a few hundredths."""
    sizes = np.maximum(np.abs(low), np.abs(high)).astype(float) + 1e-30
    digits = 3 + np.log10(sizes / np.maximum(np.subtract(high, low, dtype=float), sizes / 1e3))

    def round_all(values: Any, rounding: str) -> list[float]:
        pairs = zip(np.asarray(values, float).tolist(), digits.clip(3).tolist(), strict=True)
        exact = (
            Context(int(count), rounding).create_decimal(f"{value:.7g}") for value, count in pairs
        )
        return [min(max(float(value), -NO_BOUND), NO_BOUND) + 0 for value in exact]

    return round_all(low, ROUND_FLOOR), round_all(high, ROUND_CEILING)
