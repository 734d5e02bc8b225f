"""Angles that a robot's sensor may wrap, so that its reading jumps by a whole turn."""

from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.angles import TURNS, turn_in
from gpcompile.compiler.ir.graph import RECALLS, Graph, Node, recalled_node
from gpcompile.compiler.policy.envelope import visited_by


class Angle(NamedTuple):
    """The named functions add whole turns to it, until it is nearest to a reference."""

    place: int
    turn: float
    reach: float  # a larger angle cannot come from a sensor that wraps, and stays as it is
    last: str | None  # the cell that holds its last value, which is the reference if there is one
    centre: float | None  # the reference otherwise

    def unwrap(self, angle: Any, reference: float) -> Any:
        """Do what the templates' code does, in float32."""
        turn = np.float32(self.turn)
        turns = np.floor((angle - np.float32(reference)) / turn + np.float32(0.5))
        return np.where(np.abs(angle) <= np.float32(self.reach), angle - turns * turn, angle)


def find_angles(listing: Listing) -> list[Angle]:
    """Return the observations that a mapping unwraps."""
    ports = listing.ports
    nodes = listing.graph.nodes
    angles = []
    cells = {cell.owner: name for cell, name in listing.plan.cells.items() if cell.owner >= 0}
    lasts = {nodes[nodes[k].args[0]]: x for k, x in cells.items() if nodes[k].op == "rate"}
    for port in ports.observations if ports.mapping else ():
        signal = listing.interface.observations[port.place]
        wraps = ports.wraps.get(port.place)
        is_angle = signal.wraps or signal.unit.lower() in TURNS
        if port.place not in listing.used or wraps is False or not is_angle:
            continue
        turn = turn_in(signal.unit)
        centre = _find_centre(listing, port.place, turn) if wraps or signal.wraps else None
        if wraps and centre is None:
            raise InputError(
                f"{port.name} wraps, but the law needs to know which turn {signal.name} is in, "
                "and it is not known to stay within one turn. Record its range with explain "
                "--save, or count the turns in your driver and give wraps = false."
            )
        last = lasts.get(Node("input", (), port.place))
        if last or centre is not None:
            reach = float(f"{1.01 * (turn + abs(port.gain * port.zero)):.3g}")
            angles.append(Angle(port.place, turn, reach, last, centre))
    return angles


def _find_centre(listing: Listing, place: int, turn: float) -> float | None:
    """Return the middle of the turn that the policy expects, or None if that is ambiguous."""
    signal = listing.interface.observations[place]
    visited = visited_by(listing.policy)
    low, high = (visited.low[place], visited.high[place]) if visited else (signal.low, signal.high)
    if low is None or high is None:
        return 0.0 if _is_periodic(listing.graph, place) else None
    if signal.wraps:
        return turn / 2 if low > -turn / 20 and high > 0.55 * turn else 0.0
    if high - low < turn or _is_periodic(listing.graph, place):
        return float(f"{(low + high) / 2:.6g}")
    return None


def _is_periodic(graph: Graph, place: int) -> bool:
    """Return whether the law does the same with this observation in any turn."""
    shifted = {graph.nodes.index(Node("input", (), place))}  # the nodes that a turn would change
    for k, (op, args, _) in enumerate(graph.nodes):
        is_followed = op == "rate" and graph.nodes[args[0]].op == "input"
        if shifted.isdisjoint(args) or is_followed or op in ("sin", "cos", "wrap", "angle_rate"):
            continue
        if op not in ("add", "sub", "neg"):
            return False
        shifted.add(k)
    stored = [recalled_node(graph, node) for node in graph.nodes if node.op in RECALLS]
    return shifted.isdisjoint([*graph.outputs, *stored])
