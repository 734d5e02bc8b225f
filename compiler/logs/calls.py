"""A log as the calls of an exported controller."""

from pathlib import Path

import numpy as np

from gpcompile.compiler.codegen.ports import read_mapping
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.codegen.wrapping import find_angles
from gpcompile.compiler.logs.reading import Log, read_log
from gpcompile.compiler.policy.policy import Policy


def read_calls(path: Path, policy: Policy, mapping: Path | None, period: float | None) -> Log:
    """Read a policy's signals, with each angle in the turn that its named functions give it."""
    listing = listing_of(policy)
    interface = policy.interface
    log = read_log(
        path, interface, mapping=mapping, needed=listing.used, period=period, unwrap=False
    )
    if mapping is None:
        return log
    listing.ports = read_mapping(mapping, interface, listing.used)
    for angle in find_angles(listing):
        for stretch in log.stretches:
            column = log.observations[stretch, angle.place]
            values = column[known := np.isfinite(column)]
            unwrapped = values if angle.centre is None else angle.unwrap(values, angle.centre)
            if angle.last:  # each reading is taken to be near the last one
                unwrapped = np.unwrap(values, period=angle.turn) + (unwrapped - values)[:1]
            column[known] = np.where(np.abs(values) <= angle.reach, unwrapped, values)
    return log
