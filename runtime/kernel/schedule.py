"""Which scalars are needed, and in what order to compute them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from gpcompile.runtime.kernel.graph import TOP, ScalarGraph


def needed(g: ScalarGraph, outputs: Iterable[int]) -> set[int]:
    found: set[int] = set()
    stack = list(outputs)
    while stack:
        node = stack.pop()
        if node in found:
            continue
        found.add(node)
        op, _, args, tag = g.nodes[node]
        stack += args
        if op in ("carry", "result"):
            loop, k = g.loops[tag[0]], tag[1]
            stack += [loop.inits[k], loop.carries[k], loop.nexts[k]]
            if loop.flag is not None:
                stack.append(loop.carries[loop.flag])
    return found


class Schedule:
    """For each scope, its steps in order: a node's number, or minus a loop's."""

    def __init__(self, g: ScalarGraph, outputs: list[int]) -> None:
        self.g = g
        self.carried: dict[int, list[int]] = defaultdict(list)  # loop -> positions
        for node in sorted(needed(g, outputs)):
            if g.nodes[node].op == "carry":
                self.carried[g.nodes[node].tag[0]].append(g.nodes[node].tag[1])
        self.steps: dict[int, list[int]] = {}
        self._reads: dict[int, list[int]] = {}  # loop -> what it needs from outside
        for scope in sorted(self.carried, reverse=True):  # inner loops first
            loop, positions = g.loops[scope], self.carried[scope]
            outside = self._order(scope, [loop.nexts[k] for k in positions])
            self._reads[scope] = outside + [loop.inits[k] for k in positions]
        self._order(TOP, outputs)

    def _operands(self, step: int) -> Iterator[int]:
        if step < 0:
            return iter(self._reads[-step])
        op, _, args, tag = self.g.nodes[step]
        return iter([-tag[0]] if op == "result" else args)

    def _order(self, scope: int, roots: list[int]) -> list[int]:
        """Depth first, so that a value is used soon after it is made and needs no spill."""
        steps: list[int] = []
        outside: list[int] = []
        seen: set[int] = set()
        stack: list[tuple[int | None, Iterator[int]]] = [(None, iter(roots))]
        while stack:
            step = next((x for x in stack[-1][1] if x not in seen), None)
            if step is None:
                if (finished := stack.pop()[0]) is not None:
                    steps.append(finished)
                continue
            seen.add(step)
            if step >= 0 and self.g.scopes[step] != scope:
                outside.append(step)
            else:
                stack.append((step, self._operands(step)))
        self.steps[scope] = steps
        return outside
