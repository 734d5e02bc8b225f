"""Which scalars are needed, and in what order to compute them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpcompile.runtime.kernel.graph import TOP, ScalarGraph
from gpcompile.runtime.kernel.guards import ALWAYS, Guard, guards_of, when_groups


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


class Block(NamedTuple):
    """Nodes that are skipped together. A `when` among them is then its `otherwise`."""

    guard: Guard
    nodes: list[int]


class Schedule:
    """For each scope, its steps in order: a node's number, minus a loop's, or a block."""

    def __init__(self, g: ScalarGraph, outputs: list[int]) -> None:
        self.g, nodes = g, needed(g, outputs)
        self.guards, self.groups = guards_of(g, nodes, outputs), when_groups(g, nodes)
        self.tests = {test for guard in self.guards.values() for test in guard}
        self.carried: dict[int, list[int]] = defaultdict(list)  # loop -> positions
        for node in sorted(nodes):
            if g.nodes[node].op == "carry":
                self.carried[g.nodes[node].tag[0]].append(g.nodes[node].tag[1])
        self.steps: dict[int, list[int | Block]] = {}
        self.shared = set(outputs)  # nodes that are read outside their own block
        self._reads: dict[int, list[int]] = {}  # loop -> what it needs from outside
        for scope in sorted(self.carried, reverse=True):  # inner loops first
            loop, positions = g.loops[scope], self.carried[scope]
            self.shared.update(nexts := [loop.nexts[k] for k in positions])
            self._reads[scope] = self._order(scope, nexts) + [loop.inits[k] for k in positions]
        self._order(TOP, outputs)

    def _together(self, step: int) -> list[int]:
        is_when = step >= 0 and self.g.nodes[step].op == "when"
        return self.groups[self.g.nodes[step].tag] if is_when else [step]

    def _operands(self, step: int) -> list[int]:
        if step < 0:
            return self._reads[-step]
        op, _, _, tag = self.g.nodes[step]
        if op == "result":
            return [-tag[0]]
        args = [self.g.nodes[node].args for node in self._together(step)]
        return [*sorted(self.guards.get(step, ())), *(arg for own in args for arg in own)]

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
            seen.update(self._together(step))
            if step >= 0 and self.g.scopes[step] != scope:
                outside += self._together(step)
            else:
                stack.append((step, iter(self._operands(step))))
        self.steps[scope] = self._in_blocks(steps)
        return outside

    def _in_blocks(self, steps: list[int]) -> list[int | Block]:
        """A guarded node waits until something else reads it, so that blocks are few and long."""
        done: list[int | Block] = []
        waiting: dict[Guard, dict[int, None]] = defaultdict(dict)

        def close(guard: Guard) -> None:
            done.append(Block(guard, list(waiting.pop(guard))))

        for step in steps:
            guard, nodes = self.guards.get(step, ALWAYS), self._together(step)
            is_when = step >= 0 and self.g.nodes[step].op == "when"
            fallbacks = {self.g.nodes[node].args[2] for node in nodes if is_when}
            for operand in self._operands(step):
                own = self.guards.get(operand, ALWAYS)
                if operand in waiting.get(own, ()) and (own != guard or operand in fallbacks):
                    close(own)
            self.shared.update(x for x in self._operands(step) if x not in waiting.get(guard, ()))
            if not guard:
                done.append(step)
                continue
            waiting[guard] |= dict.fromkeys(nodes)
            if is_when:
                self.shared.update(nodes)
                close(guard)
        for guard in list(waiting):
            close(guard)
        return done
