"""Which scalars may be skipped: those that are read only where some test holds in a lane."""

from collections.abc import Collection, Iterable

from gpcompile.runtime.kernel.graph import ScalarGraph

Guard = frozenset[int]  # tests, each of which must be true in at least one lane
ALWAYS: Guard = frozenset()


def find_guards(g: ScalarGraph, nodes: Collection[int], outputs: Iterable[int]) -> dict[int, Guard]:
    """Return, for each of the needed `nodes`, the tests that all of its readers are under."""
    guards: dict[int, Guard] = dict.fromkeys(outputs, ALWAYS)

    def read(node: int, guard: Guard) -> None:
        if guard:  # a test that varies in a loop says nothing to what is computed before it
            guard = frozenset(test for test in guard if g.scopes[test] <= g.scopes[node])
        guards[node] = guards[node] & guard if node in guards else guard

    operands = {arg for node in nodes for arg in g.nodes[node].args}
    carries = [g.nodes[node].tag for node in nodes if g.nodes[node].op == "carry"]
    for scope, k in carries:
        operands |= {g.loops[scope].inits[k], g.loops[scope].nexts[k]}
    for scope, k in carries:
        loop = g.loops[scope]
        # What no pass reads, such as a sensor in a loop of substeps, counts only in the last.
        only_result = loop.last is not None and loop.carries[k] not in operands
        read(loop.inits[k], ALWAYS)
        read(loop.nexts[k], frozenset([loop.last or 0]) if only_result else ALWAYS)
    groups = group_whens(g, nodes)
    for node in sorted(nodes, reverse=True):
        op, _, args, tag = g.nodes[node]
        if op == "when":
            if node == groups[tag][-1]:  # they are computed together
                shared = frozenset.intersection(*(guards[x] for x in groups[tag]))
                guards |= dict.fromkeys(groups[tag], shared)
            test, value, otherwise = args
            read(test, ALWAYS)
            read(otherwise, guards[node])
            guards[node] |= find_implied_tests(g, test)
            read(value, guards[node])
        elif not args:
            guards[node] = ALWAYS
        for arg in args if op != "when" else ():
            read(arg, guards[node])
    return guards


def group_whens(g: ScalarGraph, nodes: Iterable[int]) -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {}
    for node in sorted(x for x in nodes if g.nodes[x].op == "when"):
        groups.setdefault(g.nodes[node].tag, []).append(node)
    return groups


def find_implied_tests(g: ScalarGraph, test: int) -> Guard:
    """Return a test, with each broad phase without which that test is false."""
    op, _, args, _ = g.nodes[test]
    narrows = op == "when" and args[2] in g.values and not g.values[args[2]]
    if not narrows:
        return frozenset([test])
    inner = find_implied_tests(g, args[1]) - {args[1]}
    return find_implied_tests(g, args[0]) | inner | {test}
