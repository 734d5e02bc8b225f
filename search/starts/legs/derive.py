"""First laws for a legged robot: the gaits that its symmetry allows."""

from gpcompile.runtime.tasks.task import Task
from gpcompile.search.starts.legs.biped import biped_starts
from gpcompile.search.starts.legs.gait import Gait, write_gait
from gpcompile.search.starts.legs.walker import find_walker
from gpcompile.search.starts.start import Start

# By the number of legs. Each is its own mirror image, either at once or half a cycle later.
GAITS = {
    4: (
        Gait("trot", lambda leg: 0.5 * (leg.side == leg.end)),
        Gait("walk", lambda leg: 0.5 * (leg.side > 0) + 0.25 * (leg.end < 0), duty=0.75),
        Gait("pace", lambda leg: 0.5 * (leg.side > 0)),
        Gait("bound", lambda leg: 0.5 * (leg.end < 0)),
    ),
    6: (Gait("tripod gait", lambda leg: 0.5 * ((leg.side > 0) == bool(leg.end))),),
}
_CADENCES = (0.5, 0.4, 0.3)  # cycles in the time unit, which is sqrt(height / gravity)


def derive_gaits(task: Task) -> list[Start]:
    """Return each gait at several cadences, or none unless each leg has a corner of its own."""
    if (walker := find_walker(task)) is None:
        return []
    legs = walker.body.legs
    if len({(leg.side, leg.end) for leg in legs}) < len(legs):
        return []
    if len(legs) == 2:
        return biped_starts(walker)
    return [
        write_gait(walker, x, cadence) for x in GAITS.get(len(legs), ()) for cadence in _CADENCES
    ]
