"""A policy linearised where its robot spends its time."""

import numpy as np
from msgspec import Struct

from gpcompile.compiler.codegen.expressions import recalled_name
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.ir.evaluation import FLOAT64, evaluate
from gpcompile.compiler.ir.expansion import ensure_expanded
from gpcompile.compiler.ir.graph import FILTERS, RECALLS, Graph, Node, prune
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import is_saturated
from gpcompile.runtime.visits import Visits, node_values

_NEAREST = 0.1  # the share of the calls whose mean is the operating point
_NUDGE = 1e-6


class Gains(Struct, frozen=True):
    """`matrix[i][j]` is the slope of `rows[i]` against `columns[j]` at `point`, before any clip.

    The columns are the used observations, and then the values of memory, such as a rate. The rows
    are the actions, and then what goes into each filter, unless that is an observation.
    """

    rows: list[str]
    columns: list[str]
    point: list[float]
    outputs: list[float]  # each row's value there
    matrix: list[list[float]]
    saturated: list[str]  # the actions that are saturated there


def gains_of(listing: Listing, visits: Visits) -> Gains:
    """Linearise a policy at its usual operating point in the later half of the episodes.

    By then the robot has settled, if it ever does.
    """
    plan = listing.plan
    nodes = listing.graph.nodes
    inputs = sorted(
        (k for k, node in enumerate(nodes) if node.op == "input"), key=lambda k: nodes[k].value
    )
    memory = [k for k, node in enumerate(nodes) if node.op in FILTERS or node.op in RECALLS]
    names = {k: plan.names.get(k) or f"prev({recalled_name(plan, k)})" for k in memory}
    fed = {
        k: source
        for k in memory
        for source in ([nodes[k].value] if nodes[k].op == "prev" else nodes[k].args[:1])
    }
    fed = {k: source for k, source in fed.items() if nodes[source].op not in ("input", "const")}
    late = visits.live & (2 * visits.live.cumsum(axis=0) > visits.live.sum(axis=0))
    values = node_values(listing.graph, visits._replace(live=late).sample(), inputs + memory)
    cut = list(nodes)
    for place, k in enumerate(inputs + memory):
        cut[k] = Node("input", (), place)
    graph = ensure_expanded(prune(cut, [*listing.graph.outputs, *fed.values()])[0])
    point = _mode(values)
    steps = np.diag(_NUDGE * (values.std(axis=0) + np.abs(point) + 1e-3))
    outputs = _in_float64(graph, np.vstack([point, point + steps, point - steps]))
    slopes = np.subtract(*np.split(outputs[1:], 2)).T / (2 * steps.diagonal())
    limited = is_saturated(outputs[0, : len(plan.actions)], listing.interface.actions)
    return Gains(
        [*plan.actions, *(f"into {names[k]}" for k in fed)],
        [*(plan.observations[k] for k in listing.used), *names.values()],
        _round_all(point),
        _round_all(outputs[0]),
        list(map(_round_all, slopes)),
        [name for name, is_limited in zip(plan.actions, limited, strict=True) if is_limited],
    )


def _mode(values: Floats) -> Floats:
    """Return the mean of the rows that lie nearest to the most central one.

    A plain mean may be where the robot never is, as between an angle of -pi and one of pi.
    """
    scaled = values / (values.std(axis=0) + 1e-30)
    middle = scaled[np.abs(scaled - np.median(scaled, axis=0)).sum(axis=1).argmin()]
    nearest = np.argsort(np.square(scaled - middle).sum(axis=1))[: int(_NEAREST * len(values)) + 1]
    return np.asarray(values[nearest].mean(axis=0))


@np.errstate(all="ignore")
def _in_float64(graph: Graph, rows: Floats) -> Floats:
    values = evaluate(graph, rows.T, arithmetic=FLOAT64)
    columns = [np.broadcast_to(values[k], len(rows)) for k in graph.outputs]
    return np.asarray(np.nan_to_num(np.column_stack(columns), posinf=0, neginf=0), float)


def _round_all(values: Floats) -> list[float]:
    return [float(f"{value:.4g}") + 0 for value in values.tolist()]
