"""What is known of each filter. `expansion.py` has their meaning, and the templates their code."""

from typing import NamedTuple

from gpcompile.compiler.ir.graph import RECALLS, Graph, prune, recalled_node

# A controller with memory takes a larger reading for a sensor's fault, such as the largest int32.
# A filter would need thousands of calls to forget one.
MAX_READING = 1e9


class Filter(NamedTuple):
    word: str  # in equations
    definition: str
    helpers: tuple[str, ...] = ()  # the operators whose helpers its code calls
    reads_since: bool = True
    accumulates: bool = True  # it adds small steps, and keeps the remainder that rounding loses


_RATE = "rate(x) is the change of x since the last good call, per second; 0 at the first."
_LOWPASS = (
    "lowpass(x, tau) starts at x. Each call takes it period / (tau + period) of the way to x."
)
_INTEGRAL = "integral(x, limit) adds up period * x, this call's too, within -limit to limit."
_PHASE = "phase(hertz) starts at 0, grows by 2 * pi * hertz * period after each call, and wraps."
_SLEW = (
    "slew(x, per_second) starts at x. Each call takes it up to per_second * period towards x, "
    "and the short way round if x itself is an angle that wraps."
)

SPELLINGS = {
    "rate": Filter("rate", _RATE, accumulates=False),
    "angle_rate": Filter("rate", _RATE, ("wrap",), accumulates=False),
    "lowpass": Filter("lowpass", _LOWPASS),
    "angle_lowpass": Filter("lowpass", _LOWPASS, ("wrap",)),
    "integral": Filter("integral", _INTEGRAL, ("min", "max"), reads_since=False),
    "phase": Filter("phase", _PHASE, ("wrap",), reads_since=False),
    "slew": Filter("slew", _SLEW, ("min", "max")),
    "angle_slew": Filter("slew", _SLEW, ("min", "max", "wrap")),
}
PREV = (
    "prev(x) is x at the last good call, and 0 at the first. Of an action, it is the clipped one."
)


def count_warm_up_calls(graph: Graph) -> dict[int, int]:
    """Return, for each filter that starts late, how many calls it treats as its first.

    A rate or a prev gives 0 until it has a real value, and the rate of the jump from that 0 would
    be a kick. So such a rate starts late, and so does a lowpass on the way to it.
    """
    nodes = graph.nodes
    inputs = {k: node.args[0] for k, node in enumerate(nodes) if node.op.endswith("rate")}
    if all(nodes[source].op == "input" for source in inputs.values()):
        return {}
    live = prune(nodes, graph.outputs)[1]
    before_a_rate = prune(nodes, [source for k, source in inputs.items() if k in live])[1]
    inputs |= {k: nodes[k].args[0] for k in before_a_rate if nodes[k].op.endswith("lowpass")}
    lags = _count_lags(graph)
    return {k: lags[source] + 1 for k, source in inputs.items() if lags[source]}


def _count_lags(graph: Graph) -> list[int]:
    """Return, for each node, the number of calls before its value is valid.

    A prev in a feedback loop is a state that starts at 0, as an integral is, and has no lag.
    """
    sources = {
        k: recalled_node(graph, node) for k, node in enumerate(graph.nodes) if node.op in RECALLS
    }
    known: dict[int, int] = {}
    while True:
        lags: list[int] = []
        waiting = sources.keys() - known.keys()
        for k, (op, args, _) in enumerate(graph.nodes):
            lag = max((lags[arg] for arg in args), default=known.get(k, 0))
            lag += 1 if op.endswith("rate") else 0
            lags.append(0 if op in ("integral", "phase") else lag)
            if not waiting.isdisjoint(args):
                waiting.add(k)
        updated = {k: lags[source] + 1 for k, source in sources.items() if source not in waiting}
        if updated == known:
            return lags
        known = updated
