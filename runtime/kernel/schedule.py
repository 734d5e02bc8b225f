"""Which scalars are needed, and in what order and under which branches to compute them."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

from gpcompile.runtime.kernel.graph import TOP, ScalarGraph
from gpcompile.runtime.kernel.guards import (
    ALWAYS,
    Guard,
    find_guards,
    find_implied_tests,
    group_whens,
)
from gpcompile.runtime.kernel.pressure import order_statements

_LARGEST_STATEMENT = 24  # operations
_ON_DEMAND = ("const", "table", "argument", "slot", "fixed", "action")


def needed(g: ScalarGraph, outputs: Iterable[int]) -> set[int]:
    """Return the nodes that the outputs depend on."""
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
    """Steps that are skipped together. A `when` among them is then its `otherwise`."""

    guard: Guard
    steps: list["Step"]

    def nodes(self) -> Iterator[int]:
        for step in self.steps:
            yield from step.nodes() if isinstance(step, Block) else [step]

    def find_fallbacks(self, g: ScalarGraph) -> dict[int, int | None]:
        """Return the node that stands in for each one if the block is skipped, or None."""
        fallbacks: dict[int, int | None] = {}
        for node in self.nodes():
            op, _, args, _ = g.nodes[node]
            fallbacks[node] = fallbacks.get(args[2], args[2]) if op == "when" else None
        return fallbacks


Step = int | Block  # a node's number, minus a loop's number, or a block


class Schedule:
    """For each scope, its steps in order.

    A node that is in no step is computed where it is read: it is an input, a constant, or a part
    of the one statement that reads it.
    """

    def __init__(self, g: ScalarGraph, outputs: list[int]) -> None:
        self.g = g
        nodes = sorted(needed(g, outputs))
        self.guards = find_guards(g, nodes, outputs)
        self.groups = group_whens(g, nodes)
        self.carried: dict[int, list[int]] = defaultdict(list)  # loop -> positions
        self.uses = Counter(outputs)
        self.uses.update(arg for node in nodes for arg in g.nodes[node].args)
        self.uses.update({test for guard in self.guards.values() for test in guard})
        roots: dict[int, list[int]] = defaultdict(list)
        for node in nodes:
            op, _, _, tag = g.nodes[node]
            if op == "carry":
                self.carried[tag[0]].append(tag[1])
                self.uses.update([g.loops[tag[0]].inits[tag[1]], g.loops[tag[0]].nexts[tag[1]]])
            elif op == "when" or (op not in _ON_DEMAND and not self.guards[node]):
                roots[g.scopes[node]].append(node)
        self.steps: dict[int, list[Step]] = {}
        self.inlined: set[int] = set()
        self._reads: dict[int, list[int]] = {}  # loop -> what it needs from outside
        for scope in sorted(self.carried, reverse=True):  # inner loops first
            loop, positions = g.loops[scope], self.carried[scope]
            outside = self._order(scope, roots[scope] + [loop.nexts[k] for k in positions])
            self._reads[scope] = sorted(outside + [loop.inits[k] for k in positions])
        self._order(TOP, roots[TOP] + outputs)

    def read_outside(self, block: Block) -> list[int]:
        """Return the nodes of a block that something after the block reads."""
        nodes = list(block.nodes())
        inside = Counter(arg for node in nodes for arg in self._leaves(node))
        return [node for node in nodes if self.uses[node] > inside[node]]

    def _leaves(self, node: int) -> list[int]:
        """Return what a statement reads, with repeats."""
        op, _, args, _ = self.g.nodes[node]
        args = args[1:] if op == "when" else args  # its test is read by the branch
        return [x for arg in args for x in (self._leaves(arg) if arg in self.inlined else [arg])]

    def _together(self, step: int) -> list[int]:
        is_when = step >= 0 and self.g.nodes[step].op == "when"
        return self.groups[self.g.nodes[step].tag] if is_when else [step]

    def _operands(self, step: int) -> list[int]:
        if step < 0:
            return self._reads[-step]
        op, _, _, tag = self.g.nodes[step]
        if op == "result":
            return [-tag[0]]
        args = (arg for node in self._together(step) for arg in self.g.nodes[node].args)
        return [*sorted(self.guards.get(step, ())), *args]

    def _order(self, scope: int, roots: list[int]) -> list[int]:
        """Schedule one scope, depth first from each root, and return what it reads from outside."""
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
            elif step < 0 or self.g.nodes[step].op not in (*_ON_DEMAND, "carry", "last"):
                stack.append((step, iter(self._operands(step))))
        self.steps[scope] = self._nest(self._gather_blocks(steps), ALWAYS)
        return outside

    def _gather_blocks(self, steps: list[int]) -> list[Block]:
        """Let a guarded node wait until another step reads it, so that blocks are long."""
        done: list[Block] = []
        waiting: dict[Guard, dict[int, None]] = defaultdict(dict)

        def close(guard: Guard) -> None:
            done.append(Block(guard, list(waiting.pop(guard))))

        for step in steps:
            guard, nodes = self.guards.get(step, ALWAYS), self._together(step)
            is_when = step >= 0 and self.g.nodes[step].op == "when"
            for operand in self._operands(step):
                other = self.guards.get(operand, ALWAYS)
                if other != guard and operand in waiting.get(other, ()):
                    close(other)
            if not guard:
                done.append(Block(ALWAYS, [step]))
                continue
            waiting[guard] |= dict.fromkeys(nodes)
            if is_when:
                close(guard)
        for guard in list(waiting):
            close(guard)
        return done

    def _nest(self, blocks: list[Block], known: Guard) -> list[Step]:
        """Put neighbouring blocks that share a test under one branch. The `known` tests hold."""
        steps: list[Step] = []
        first = 0
        while first < len(blocks):
            tests, end = blocks[first].guard - known, first + 1
            while tests and end < len(blocks) and tests & blocks[end].guard:
                tests &= blocks[end].guard
                end += 1
            if tests:
                broader = {x for test in tests for x in find_implied_tests(self.g, test) - {test}}
                steps.append(Block(tests - broader, self._nest(blocks[first:end], known | tests)))
            else:
                steps += blocks[first].steps
            first = end
        arranged: list[Step] = []
        for is_plain, run in itertools.groupby(steps, self._is_plain):
            stretch = list(run)
            arranged += self._arrange(cast(list[int], stretch)) if is_plain else stretch
        return arranged

    def _is_plain(self, step: Step) -> bool:
        return not isinstance(step, Block) and step >= 0

    def _arrange(self, run: Iterable[int]) -> list[int]:
        """Join straight-line nodes into statements, and order those to spare registers."""
        sizes: dict[int, int] = {}
        for node in run:
            op, _, args, _ = self.g.nodes[node]
            sizes[node] = 1
            for arg in args[1:2] if op == "when" else args:
                fits = sizes[node] + sizes.get(arg, _LARGEST_STATEMENT) <= _LARGEST_STATEMENT
                if fits and self.uses[arg] == 1 and self.g.nodes[arg].op not in ("when", "result"):
                    sizes[node] += sizes.pop(arg)
                    self.inlined.add(arg)
        leaves = {node: self._leaves(node) for node in sizes}
        inside = Counter(itertools.chain(*leaves.values()))
        lasting = {node for node in sizes if self.uses[node] > inside[node]}
        reads = {node: list(dict.fromkeys(read)) for node, read in leaves.items()}
        return order_statements(reads, lasting)
