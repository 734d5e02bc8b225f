"""What is fixed for an episode, such as all that follows from a random mass, is computed once."""

from collections.abc import Collection, Mapping

from gpcompile.runtime.kernel.graph import Scalar, ScalarGraph
from gpcompile.runtime.kernel.schedule import needed


def hoist(g: ScalarGraph, results: Collection[int], fixed: Mapping[int, int]) -> dict[int, int]:
    """Move work from each step to the reset. `fixed` has the first value of each unchanging leaf.

    What the results read, of all that follows from those alone, becomes a leaf in place. Returns
    the first value of each of these.
    """
    nodes, firsts = sorted(needed(g, results)), dict(fixed)
    read = set(results)
    for node in nodes:
        op, kind, args, tag = g.nodes[node]
        if args and op != "when" and all(arg in firsts or arg in g.values for arg in args):
            firsts[node] = g.op(op, kind, *(firsts.get(arg, arg) for arg in args))
        elif op == "carry":
            read |= {g.loops[tag[0]].inits[tag[1]], g.loops[tag[0]].nexts[tag[1]]}
        else:
            read.update(args)
    for node in reversed(nodes):  # a sign costs nothing where it is used, so it gets no slot
        if node in read and g.nodes[node].op == "neg":
            read.update(g.nodes[node].args)
    hoisted = {
        node: firsts[node]
        for node in sorted(read & firsts.keys() - fixed.keys())
        if g.nodes[node].op != "neg"
    }
    for node in hoisted:
        g.nodes[node] = Scalar("fixed", g.nodes[node].kind)
    return hoisted
