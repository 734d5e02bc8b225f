"""A sketch: a law with holes, and with constants that a search may tune.

The result is the user's tree with those filled in, so all else survives as it was written.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.graph import (
    FILTERS,
    HOLE,
    Definition,
    Graph,
    NamedGraph,
    Node,
    count_operations,
    prune,
)
from gpcompile.compiler.law.tree import Expr, Law, Line, call, hole, name, number, rewrite, walk
from gpcompile.compiler.policy.equations import EquationReader, parse_for
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.laws import equations_of_law, graph_of_law
from gpcompile.compiler.policy.policy import Equations
from gpcompile.compiler.policy.reduction import reduce_equations


class Constant(NamedTuple):
    expr: Expr
    value: float
    positive: bool  # it is part of a time constant or a limit


class Hole(NamedTuple):
    expr: Expr
    arguments: tuple[Expr, ...]  # what it may read


class Sketch(NamedTuple):
    """A parsed sketch.

    In `written`, each use of a definition is written out, and a hole's number is its value.
    """

    law: Law
    written: NamedGraph
    holes: list[Hole]
    constants: list[Constant]
    places: dict[int, tuple[int, bool]]  # by node: which constant it is, and whether its negative
    spare: list[Definition]  # those that nothing uses
    idle: list[Expr]  # the holes that no action needs
    interface: Interface


def parse_sketch(text: str, interface: Interface) -> Sketch:
    return sketch_of(parse_for(text, interface), interface)


def sketch_of(law: Law, interface: Interface, tunes_arguments: bool = False) -> Sketch:
    """Find a law's holes and constants. A law of only definitions leaves every action open.

    A number in a hole's brackets is a constant only if the sketch `tunes_arguments`.
    """
    reader = _SketchReader(interface)
    if law and all(line.parameters for line in law):
        law += tuple(Line(action, hole()) for action in reader.outputs)
    graph, names = reader.read(law)
    marks = list(dict.fromkeys(node.value for node in graph.nodes if node.op == HOLE))
    nodes = [
        node._replace(value=marks.index(node.value)) if node.op == HOLE else node
        for node in graph.nodes
    ]
    unused = (defined for word, defined in reader.definitions.items() if word not in reader.used)
    constants, places = _find_tunable(reader, names, tunes_arguments)
    return Sketch(
        law=law,
        written=NamedGraph(Graph(tuple(nodes), graph.outputs), names),
        holes=[Hole(mark, reader.holes[mark]) for mark in marks],
        constants=constants,
        places=places,
        spare=[defined.function for defined in unused if defined.function and defined.is_pure],
        idle=[mark for mark in reader.holes if mark not in marks],
        interface=interface,
    )


def fill_equations(sketch: Sketch, laws: Sequence[Expr], values: Sequence[float]) -> Equations:
    """Return the equations with an expression for each hole, and a value for each constant."""
    return equations_of_law(fill_law(sketch, laws, values))


def fill_law(sketch: Sketch, laws: Sequence[Expr], values: Sequence[float]) -> Law:
    edits = dict.fromkeys(sketch.idle, number(0))
    edits |= {mark: law for (mark, _), law in zip(sketch.holes, laws, strict=True)}
    numbers = {
        constant.expr: number(max(abs(value), 1e-30) if constant.positive else value)
        for constant, value in zip(sketch.constants, values, strict=True)
    }
    # The holes come first, since what fills one may hold constants from its brackets.
    return rewrite(rewrite(sketch.law, edits), numbers)


def fills_of(sketch: Sketch, law: Law) -> dict[Expr, Hole]:
    """Return what stands for each hole in a law that was made from the sketch.

    Only signs may differ elsewhere, since a constant or a fill that is negative moves them.
    """
    holes = {entry.expr: entry for entry in sketch.holes}
    fills = {}
    bodies = {line.head: line.body for line in law}
    pairs = [(line.body, bodies[line.head]) for line in sketch.law if line.head in bodies]
    for sketched, actual in pairs:  # which grows
        if sketched in holes:
            fills[actual] = holes[sketched]
        elif sketched.op == "neg":
            pairs.append((sketched.args[0], actual.args[0] if actual.op == "neg" else actual))
        elif actual.op == "neg":
            pairs.append((sketched, actual.args[0]))
        elif sketched.word == actual.word and len(sketched.args) == len(actual.args):
            pairs += zip(sketched.args, actual.args, strict=True)
    return fills


class _SketchReader(EquationReader):
    writes_out = True

    def __init__(self, interface: Interface) -> None:
        super().__init__(interface)
        self.holes: dict[Expr, tuple[Expr, ...]] = {}

    def hole(self, mark: Expr, args: list[int]) -> int:
        if mark not in self.holes:
            if any(expr.op == "hole" for expr in walk(*mark.args)):
                raise InputError("a hole cannot stand in another's brackets. Give it a line.")
            self.holes[mark] = mark.args or tuple(map(name, self._in_scope()))
        args = args or [self.lookup(argument.word) for argument in self.holes[mark]]
        return self.add(Node(HOLE, tuple(args), mark))

    def _in_scope(self) -> list[str]:
        if self.arguments:
            return [word for word, k in self.arguments.items() if self.constant(k) is None]
        above = self.defined | {self.outputs[k]: node for k, node in self.results.items()}
        return [*self.inputs, *(word for word, k in above.items() if self.constant(k) is None)]


def _find_tunable(
    reader: _SketchReader, named: Collection[int], tunes_arguments: bool
) -> tuple[list[Constant], dict[int, tuple[int, bool]]]:
    """Return the constants that a search may tune, and the nodes that hold them.

    Only a number that the user wrote is tuned: the 1 of a `not` is in no tree.
    """
    nodes = reader.nodes
    literals = dict[int, tuple[Expr, bool]]()
    for expr, made in reader.made.items():
        digits = expr.args[0] if expr.op == "neg" else expr
        if digits.op == "number":
            literals |= dict.fromkeys(made, (digits, expr.op == "neg"))
    filters = (nodes[k] for k in reader.numbers if FILTERS.get(nodes[k].op) == 2)
    positive = {*prune(nodes, [node.args[1] for node in filters])[1], *_find_bands(nodes)}
    fixed = {*prune(nodes, reader.fixed)[1], *_find_plain_ones(reader, named)}
    barred = {literals[k][0] for k in fixed if k in literals}
    if not tunes_arguments:
        barred.update(walk(*(arg for mark in reader.holes for arg in mark.args)))
    constants = list[Constant]()
    numbers = dict[Expr, int]()
    places = {}
    for k in reader.numbers:
        if k in literals and (expr := literals[k][0]) not in barred:
            if expr not in numbers:
                numbers[expr] = len(constants)
                constants.append(Constant(expr, abs(nodes[k].value), k in positive))
            places[reader.numbers[k]] = numbers[expr], literals[k][1]
    return constants, places


def _find_bands(nodes: Sequence[Node]) -> list[int]:
    """Return the b of each clip(x, -b, b). With a negative b, that would be a constant."""
    return [
        band
        for op, args, _ in nodes
        if op == "min"
        for inner, band in (args, args[::-1])
        if nodes[inner].op == "max"
        if any(nodes[k] == Node("neg", (band,)) for k in nodes[inner].args)
    ]


def _find_plain_ones(reader: _SketchReader, named: Collection[int]) -> list[int]:
    """Find the ones that are no gains: a 1 without a name as a factor, or a test taken from it.

    A -1 that is passed to a definition is a sign too, as in leg(clock, -1).
    """

    def is_unit(k: int) -> bool:
        op, _, value = reader.nodes[k]
        return op == "const" and (value == 1 or (value == -1 and k in reader.passed))

    return [
        arg
        for op, args, _ in (reader.nodes[k] for k in reader.numbers)
        for arg in args
        if op in ("mul", "div") or (op == "sub" and reader.is_test(args[1]))
        if is_unit(arg) and reader.numbers[arg] not in named
    ]


def sketch_size(sketch: Sketch) -> int:
    """Count the sketch's operations, whatever its constants and its holes come to be."""
    if any(line.scope or line.body.op == "results" for line in sketch.law):
        return _count_with_calls(sketch)
    graph = sketch.written.graph
    nodes = [
        Node("input", (), -1 - k) if node.op == HOLE else node for k, node in enumerate(graph.nodes)
    ]
    for k in sketch.places:  # each its own value, since a definition counts whole at each use
        nodes[k] = Node("const", (), 1.5 + k / 1024)
    # What only a hole reads may come to count as well.
    read = [arg for node in graph.nodes if node.op == HOLE for arg in node.args]
    whole = Graph(tuple(nodes), (*graph.outputs, *read))
    return count_operations(reduce_equations(NamedGraph(whole, sketch.written.names)).graph)


def _count_with_calls(sketch: Sketch) -> int:
    """Count a definition whole at each use, though the uses have much in common written out.

    Each hole stands in as one max for each value that it reads, and those are taken off again.
    """
    stand_ins = [
        call("max", 2.5 + k / 1024, *entry.arguments) if entry.arguments else number(2.5 + k / 1024)
        for k, entry in enumerate(sketch.holes)
    ]
    law = fill_law(sketch, stand_ins, [1.5 + k / 1024 for k in range(len(sketch.constants))])
    maxima = sum(len(node.args) for node in sketch.written.graph.nodes if node.op == HOLE)
    return max(count_operations(graph_of_law(law, sketch.interface)) - maxima, 0)
