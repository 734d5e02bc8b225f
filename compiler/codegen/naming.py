"""Names for the values that a law leaves unnamed, made from what each value is computed from."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gpcompile.compiler.ir.filters import SPELLINGS
from gpcompile.compiler.ir.graph import RECALLS, RESULT, Graph, Node
from gpcompile.compiler.ir.operators import OPERATORS, SUM, Operator, Spelling

_MOST_SOURCES = 4


def row_of(node: Node) -> Operator:
    """Return a node's row of the operator table, or a like row for a call or a filter."""
    if node.op in OPERATORS:
        return OPERATORS[node.op]
    if node.op == RESULT:
        word = RESULT
    else:
        word = node.value.name if node.op == "call" else SPELLINGS[node.op].word
    pattern = f"{word}({', '.join(['{}'] * len(node.args))})"
    spelling = Spelling(pattern, pattern, pattern)
    return replace(OPERATORS["abs"], name=word, arity=len(node.args), spelling=spelling, noun=word)


def is_sum(node: Node) -> bool:
    return bool(node.args) and row_of(node).binding == SUM


def find_sources(graph: Graph, names: Mapping[int, str]) -> list[tuple[str, ...]]:
    """Return for each node the first few named values that it is computed from.

    The source of a node that has a name is that name alone. A constant has none.
    """
    sources: list[tuple[str, ...]] = []
    for k, node in enumerate(graph.nodes):
        found = tuple(dict.fromkeys(word for arg in node.args for word in sources[arg]))
        is_named = k in names and node.op != "const"
        sources.append((names[k],) if is_named else found[:_MOST_SOURCES])
    return sources


class Describer:
    """Proposes names for the nodes of one graph. `names` has its inputs and its named values."""

    def __init__(self, graph: Graph, names: Mapping[int, str]) -> None:
        self.nodes = graph.nodes
        self.names = dict(names)
        self.sources = find_sources(graph, names)

    def propose(self, k: int, users: Sequence[str]) -> Iterator[str]:
        """Yield names such as `hip_angle_sin` or `knee_sum`, the best first.

        `users` are the actions that need the value. Weights and offsets do not change what a
        value is, so the name looks through them.
        """
        core, adjustment = self._look_through(k)
        node = self.nodes[core]
        if node.op == "const":
            yield "constant"
            return
        is_leaf = core != k and core in self.names
        noun = adjustment if is_leaf else self._find_noun(node)
        operands = {self._look_through(arg)[0] for arg in self._varying(node)}
        subjects = {core} if is_leaf else operands
        if len(subjects) == 1 and (subject := self.names.get(subjects.pop())):
            yield f"{subject}_{noun}"
            yield from [f"{subject}_raw_rate"] if noun == "rate" else []
            yield from (f"{user}_{subject}_{noun}" for user in users)
            return
        if len(users) <= 2:
            yield "_".join([*users, noun])
        sources = [word for arg in node.args for word in self.sources[arg]]
        sources = list(dict.fromkeys(sources))
        if node.op == "mul" and len(sources) == 2:
            yield "_times_".join(sources)
        if len(sources) > 1:
            yield from [f"common_{noun}"] if len(users) > 2 else []
            noun = "mix" if is_sum(node) else f"mix_{noun}"
        yield from (f"{source}_{noun}" for source in sources)
        yield from (f"{user}_{noun}" for user in users)
        yield from (f"{user}_{x}_{noun}" for user, x in itertools.product(users[:2], sources))

    def _find_noun(self, node: Node) -> str:
        if node.op in RECALLS:
            return "earlier"
        if node.op == "mul" and node.args[0] == node.args[1]:
            return "squared"
        # Only the sign of its last weight would tell a weighted sum from a difference.
        has_weights = any(self.nodes[arg].op in ("add", "sub", "mul") for arg in node.args)
        return "sum" if is_sum(node) and has_weights else row_of(node).noun

    def _varying(self, node: Node) -> list[int]:
        return [arg for arg in node.args if self.nodes[arg].op != "const"]

    def _look_through(self, k: int) -> tuple[int, str]:
        """Return the node under an offset and a weight, and a word for what they do to it."""
        adjustment = ""
        for _ in range(2):
            node = self.nodes[k]
            varying = self._varying(node)
            if k not in self.names and node.op in ("add", "sub", "mul") and len(varying) == 1:
                k = varying[0]
                adjustment = adjustment or ("scaled" if node.op == "mul" else "shifted")
        return k, adjustment
