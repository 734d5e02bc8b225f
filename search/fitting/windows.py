"""Logs cut into short windows, of which some are held out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.shooting.rig import Singles

HELD_OUT_EVERY = 5
# More would narrow no interval that matters.
_MOST_ROWS = 60_000
_MOST_WINDOWS = 400


class Stretch(NamedTuple):
    """Evenly spaced rows of one log, in the task's units."""

    log: int
    first_row: int  # in that log
    observations: Any  # [row, observation], with NaN for a missing reading
    actions: Any  # [row, action]


class Windows(NamedTuple):
    """Each window has a state at the row `origin`, and predicts the `rows` that follow."""

    observations: Singles  # [window, row, observation]
    actions: Singles  # [window, row, action]
    stretches: NDArray[np.intp]  # the one that each window is from
    starts: NDArray[np.intp]  # the row of that stretch that is the origin
    headings: Floats  # [window, hidden heading]: how far each has turned since its stretch began
    origin: int
    rows: int

    @property
    def size(self) -> int:
        return len(self.stretches)

    @property
    def targets(self) -> Singles:
        return self.observations[:, self.origin + 1 : self.origin + 1 + self.rows]

    def take(self, which: Any) -> "Windows":
        return self._replace(
            observations=self.observations[which],
            actions=self.actions[which],
            stretches=self.stretches[which],
            starts=self.starts[which],
            headings=self.headings[which],
        )


def cut_windows(stretches: Sequence[Stretch], places: list[int], lead: int, rows: int) -> Windows:
    """Cut the stretches into windows, after `lead` rows that a delayed action may come from.

    Of long logs, it keeps the windows in which the observations at `places` move most.
    """
    origins = [
        (k, start)
        for k, stretch in enumerate(stretches)
        for start in range(lead, len(stretch.actions) - rows, rows)
    ]
    if len(origins) > (most := int(np.clip(_MOST_ROWS // rows, 4 * HELD_OUT_EVERY, _MOST_WINDOWS))):
        with np.errstate(all="ignore"):
            motion = np.array(
                [
                    np.nanstd(stretches[k].observations[row : row + rows, places], 0)
                    for k, row in origins
                ]
            )
        ranks = np.nan_to_num(motion).argsort(axis=0).argsort(axis=0).sum(axis=1)
        livelier = np.sort(np.argsort(ranks)[-max(most, len(origins) // 2) :])
        origins = [origins[k] for k in livelier[np.linspace(0, len(livelier) - 1, most, dtype=int)]]
    # The search for a first state starts at the stretch's first row, and repeats the action there.
    span = np.arange(-2 * lead, rows + 1)
    observations, actions = (
        np.array(
            [getattr(stretches[k], name)[(row + span).clip(0)] for k, row in origins], np.float32
        )
        for name in ("observations", "actions")
    )
    numbers, starts = np.array(origins, np.intp).reshape(-1, 2).T
    return Windows(
        observations, actions, numbers, starts, np.zeros((len(origins), 0)), 2 * lead, rows
    )


def find_held_out(windows: Windows) -> NDArray[np.bool_]:
    """Hold out one window of every five, at a random place among them."""
    groups = -(-windows.size // HELD_OUT_EVERY)
    sizes = (windows.size - HELD_OUT_EVERY * np.arange(groups)).clip(max=HELD_OUT_EVERY)
    chosen = HELD_OUT_EVERY * np.arange(groups) + np.random.default_rng(0).integers(sizes)
    return np.isin(np.arange(windows.size), chosen[sizes > HELD_OUT_EVERY // 2])
