"""What every target's named functions and envelope must do."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.wrapping import find_angles

Rows = NDArray[np.float32]

MISWIRED = "its named functions do not pass each signal on as they should."
_ORDINARY = 64
_MOST_ENDS = 256


@np.errstate(all="ignore")
def cases_for(listing: Listing, ordinary: Rows) -> Rows:
    """Return ordinary observations, and those on either side of each end of the envelope."""
    rows = [ordinary[:_ORDINARY], np.zeros_like(ordinary[:1])]
    used = listing.used
    rows.append(np.nan * rows[-1])
    if listing.envelope:
        low, high = (np.array(x, float) for x in listing.envelope[:2])
        shares = np.random.default_rng(0).uniform(0.01, 0.99, (_ORDINARY, len(used)))
        ends = np.tile(shares[:1], (4, min(len(used), _MOST_ENDS), 1))
        for end, share in zip(ends, (-1e-3, 1e-3, 1 - 1e-3, 1 + 1e-3), strict=True):
            np.fill_diagonal(end, share)
        rows.append(np.zeros((len(shares := np.vstack([shares, *ends])), rows[0].shape[1]), "f"))
        rows[-1][:, used] = low + (high - low) * shares
        for place in listing.holds:  # a reading within the envelope, but for one that is missing
            rows.append(np.where(np.arange(rows[0].shape[1]) == place, np.nan, rows[3][:1]))
    return np.vstack(rows)


@np.errstate(all="ignore")
def readings_for(listing: Listing, rows: Rows) -> tuple[Rows, Rows, Rows]:
    """Return what a robot would read there, and the observations that those readings make.

    Those are the observations for the envelope, and then for a call with 1 in every cell.
    """
    ports = listing.ports.observations
    places = [x.place for x in ports]
    gains, zeros = np.array([(x.gain, x.zero) for x in ports], np.float32).T
    readings = rows[:, places] / gains + zeros
    seen = np.zeros_like(rows)
    seen[:, places] = gains * (readings - zeros)
    called = seen.copy()
    for angle in find_angles(listing):
        if angle.centre is not None:
            seen[:, angle.place] = angle.unwrap(seen[:, angle.place], angle.centre)
        followed = angle.unwrap(called[:, angle.place], 1)
        called[:, angle.place] = followed if angle.last else seen[:, angle.place]
    return readings, seen, called


@np.errstate(all="ignore")
def first_fault(
    listing: Listing, seen: Rows, actions: Rows, commands: Any, inside: Any, inside_named: Any
) -> str | None:
    """Return the first fault in the named functions' results, if they have one.

    A policy without an envelope may have been read back from the file, so any envelope will do.
    """
    gains, zeros = np.array([(x.gain, x.zero) for x in listing.ports.actions], np.float32).T
    wanted = gains * actions + zeros
    room = 4e-7 * (np.abs(gains * actions) + np.abs(zeros)) + 1e-37
    is_right = (commands == wanted) | (np.abs(commands - wanted) <= room)
    if not (is_right.all() and np.array_equal(inside, inside_named)):
        return MISWIRED
    envelope = listing.envelope
    has_hold = np.isin(listing.used, list(listing.holds))
    if envelope and not np.array_equal(inside, envelope.holds(seen[:, listing.used], has_hold)):
        return "its in_envelope is not that of the policy's evidence. Export it again."
    return None
