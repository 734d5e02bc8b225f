"""A sketch: equations with holes, and with constants that a search may tune.

The result is the person's own text with those filled in, so all else survives as they wrote it.
"""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from lark import Token

from gpcompile.compiler.ir.graph import (
    FILTERS,
    Definition,
    Graph,
    NamedGraph,
    Node,
    count_operations,
    prune,
)
from gpcompile.compiler.policy.equation_text import EquationText, split_equations
from gpcompile.compiler.policy.equations import EquationReader
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.policy import Equations
from gpcompile.compiler.policy.reduction import reduce_equations
from gpcompile.compiler.text import shortest


class Span(NamedTuple):
    statement: EquationText
    start: int
    end: int


class Constant(NamedTuple):
    span: Span
    value: float
    positive: bool  # it is part of a time constant or a limit


class Hole(NamedTuple):
    span: Span
    arguments: tuple[str, ...]  # what it may read, as text


class Sketch(NamedTuple):
    """In `written`, each use of a definition is written out, and a hole's number is its value."""

    statements: list[EquationText]
    written: NamedGraph
    holes: list[Hole]
    constants: list[Constant]
    places: dict[int, tuple[int, bool]]  # by node: which constant it is, and whether its negative
    spare: list[Definition]  # those that nothing uses
    idle: list[Span]  # the holes that no action needs


def parse_sketch(text: str, interface: Interface) -> Sketch:
    """One that has only definitions leaves every action open."""
    reader = _SketchReader(interface)
    lefts = [x.text.partition("=")[0] for x in split_equations(text, reader.signal_names)]
    if lefts and all("(" in left for left in lefts):
        text += "".join(f"\n{action} = ?" for action in reader.outputs)
    graph, names = reader.read_all(text)
    marks = {x.value: reader.holes[x.value] for x in graph.nodes if x.op == "hole"}
    nodes = [
        x._replace(value=list(marks).index(x.value)) if x.op == "hole" else x for x in graph.nodes
    ]
    return Sketch(
        reader.statements,
        NamedGraph(Graph(tuple(nodes), graph.outputs), names),
        list(marks.values()),
        *_tunable(reader, NamedGraph(graph, names)),
        [x.pure for name, x in reader.definitions.items() if x.pure and name not in reader.used],
        [hole.span for span, hole in reader.holes.items() if span not in marks],
    )


def filled(sketch: Sketch, laws: Sequence[str], values: Sequence[float]) -> Equations:
    """With an expression for each hole, and a value for each constant."""
    edits = dict.fromkeys(sketch.idle, "0")
    for constant, value in zip(sketch.constants, values, strict=True):
        text = shortest(max(abs(value), 1e-30) if constant.positive else value)
        edits[constant.span] = f"({text})" if text.startswith("-") else text
    for (span, _), law in zip(sketch.holes, laws, strict=True):
        before, after = span.statement.text[: span.start], span.statement.text[span.end :]
        edits[span] = law if re.search(r"[^<>]=\s*$", before) and not after else f"({law})"
    texts = {statement: statement.text for statement in sketch.statements}
    for (statement, start, end), text in sorted(edits.items(), reverse=True):
        texts[statement] = texts[statement][:start] + text + texts[statement][end:]
    return Equations(tuple(" ".join(x.replace("\\\n", " ").split()) for x in texts.values()))


class _SketchReader(EquationReader):
    writes_out = True

    def __init__(self, interface: Interface) -> None:
        self.literals: dict[int, tuple[Span, bool]] = {}  # by node, and whether it is the negative
        self.holes: dict[Span, Hole] = {}
        super().__init__(interface)

    def number(self, token: Token) -> int:
        node = super().number(token)
        self.literals[node] = self._span(token), False
        return node

    def negative(self, number: int) -> int:
        node = super().negative(number)
        self.literals[node] = self.literals[number][0], True
        return node

    def hole(self, mark: Token, args: list[int] | None = None) -> int:
        span = self._span(mark)
        if span not in self.holes:
            self.holes[span] = self._in_scope(span) if args is None else _with_arguments(span)
        if args is None:
            names = self.holes[span].arguments
            args = [self.lookup(Token.new_borrow_pos("NAME", name, mark)) for name in names]
        elif "?" in "".join(self.holes[span].arguments):
            raise self.error(mark, "a hole cannot stand in another's brackets. Give it a line.")
        return self.add(Node("hole", tuple(args), span))

    def _span(self, token: Token) -> Span:
        return Span(self.statement, token.start_pos or 0, token.end_pos or 0)

    def _in_scope(self, span: Span) -> Hole:
        above = {**self.defined, **{self.outputs[k]: x for k, x in self.results.items()}}
        varying = [name for name, node in above.items() if self._constant(node) is None]
        return Hole(span, tuple(self.arguments or [*self.inputs, *varying]))


def _with_arguments(mark: Span) -> Hole:
    """The parser keeps no places of brackets, so they are counted here."""
    text, depth, cuts = mark.statement.text, 0, []
    for found in re.finditer(r"[(),]", text[mark.end :]):
        depth += {"(": 1, ")": -1}.get(found[0], 0)
        if (found[0], depth) in (("(", 1), (",", 1), (")", 0)):
            cuts.append(mark.end + found.start())
        if not depth:
            break
    parts = (text[start + 1 : end].strip() for start, end in itertools.pairwise(cuts))
    arguments = tuple(part if re.fullmatch(r"\w+", part) else f"({part})" for part in parts)
    return Hole(mark._replace(end=cuts[-1] + 1), arguments)


def _tunable(
    reader: _SketchReader, written: NamedGraph
) -> tuple[list[Constant], dict[int, tuple[int, bool]]]:
    nodes = reader.nodes
    filters = (nodes[k] for k in reader.numbers if FILTERS.get(nodes[k].op) == 2)
    positive = prune(nodes, [node.args[1] for node in filters])[1]
    left = {*prune(nodes, reader.fixed)[1], *_plain_ones(reader, written)}
    barred = {reader.literals[k][0] for k in left if k in reader.literals}
    constants, places = dict[Span, Constant](), {}
    for k in (k for k in reader.numbers if k in reader.literals):
        span, negative = reader.literals[k]
        inside = (x.span for x in reader.holes.values() if x.span.statement == span.statement)
        if span not in barred and not any(x.start < span.start < x.end for x in inside):
            constants.setdefault(span, Constant(span, abs(nodes[k].value), k in positive))
            places[reader.numbers[k]] = list(constants).index(span), negative
    return list(constants.values()), places


def _plain_ones(reader: _SketchReader, written: NamedGraph) -> list[int]:
    """A 1 without a name is no gain where it is a factor, or where a test is taken from it."""
    return [
        arg
        for op, args, _ in (reader.nodes[k] for k in reader.numbers)
        for arg in args
        if op in ("mul", "div") or (op == "sub" and reader.is_test(args[1]))
        if reader.nodes[arg] == Node("const", (), 1.0) and reader.numbers[arg] not in written.names
    ]


def sketch_size(sketch: Sketch) -> int:
    """Its own operations, whatever its constants and its holes come to be."""
    graph = sketch.written.graph
    nodes = [Node("input", (), -1 - k) if x.op == "hole" else x for k, x in enumerate(graph.nodes)]
    for k, (number, negative) in sketch.places.items():
        nodes[k] = Node("const", (), (-1) ** negative * (1.5 + number / 1024))
    # What only a hole reads may come to count as well.
    read = [arg for node in graph.nodes if node.op == "hole" for arg in node.args]
    whole = Graph(tuple(nodes), (*graph.outputs, *read))
    return count_operations(reduce_equations(NamedGraph(whole, sketch.written.names)).graph)
