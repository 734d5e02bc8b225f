"""First laws that add a robot's mechanics to its linear designs."""

from collections.abc import Sequence

from gpcompile.search.starts.design import Design
from gpcompile.search.starts.mechanics.arms import find_arm, gravity_starts, jacobian_starts
from gpcompile.search.starts.mechanics.coordinates import Coordinates
from gpcompile.search.starts.mechanics.dynamics import Robot
from gpcompile.search.starts.mechanics.swing_up import swing_up_starts
from gpcompile.search.starts.start import Start

_MOST_JOINTS = 10  # the candidates for a closed form grow with the fourth power of their number


def with_mechanics(designs: Sequence[Design]) -> list[Start]:
    """Return swing-ups, Jacobian laws and the designs with gravity terms, wherever they apply."""
    if not designs:
        return []
    # An integrator would wind up during a swing.
    plain = [x for x in designs if not x.integrates] or designs[:1]
    design = plain[0]
    model = design.plant.model
    if not model.njnt == model.nv <= _MOST_JOINTS:  # so it has only hinges and slides
        return []
    robot = Robot(design.plant, design.point.state, design.point.trim)
    coordinates = Coordinates(robot, design, designs)
    # The coordinates read the first design's named errors and rates.
    named = {line.head for line in design.lines if not line.parameters}
    alike = [x for x in plain if named <= {line.head for line in x.lines}]
    starts = swing_up_starts(coordinates, alike) if design.is_far else []
    if arm := find_arm(coordinates, design):
        starts += jacobian_starts(arm, design, any(x.integrates for x in designs))
        starts += gravity_starts(arm, designs)
    return starts
