"""A policy graph in the form that suits tuning: operators between weighted sums.

A model holds the structure. Its weights are a separate vector, one for each term that is not fixed.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from gpcompile.compiler.ir.evaluation import FLOAT64
from gpcompile.compiler.ir.graph import RECALLS, WEIGHT, Graph, NamedGraph, Node, prune
from gpcompile.compiler.ir.intervals import Floats

ONE = -1  # the source of a sum's offset
_LARGEST = 1e30
_DIGITS = 4  # of each constant in a result

Samples = NDArray[np.float32]  # [row, column]: a model's inputs, and then its units with memory


class Unit(Struct, frozen=True, array_like=True):
    """An "input" (the observation of its own number), a "sum", or an operator on other units."""

    op: str
    args: tuple[int, ...] = ()


class Term(Struct, frozen=True, array_like=True):
    """A weight times `source`, added into the unit `into`."""

    into: int
    source: int
    fixed: int = 0  # 1 or -1 for a weight that is not tuned, which saves the multiplication


class Hole(Struct, frozen=True, array_like=True):
    """A hole of a sketch: the inputs that its head may read, and how often it is used."""

    inputs: tuple[int, ...]
    uses: int = 1
    grows: bool = True  # or it may only lose terms


class Outline(Struct, frozen=True):
    """What growth and pruning must know of the sketch around a model."""

    holes: dict[int, Hole]  # by head. Each other head is one of the sketch's constants
    operations: int  # of the sketch itself
    costs: dict[str, int]  # the operations of its definitions, by their units' op


class Model(Struct, frozen=True):
    units: dict[int, Unit]
    terms: tuple[Term, ...]
    heads: tuple[int, ...]  # for each action, its sum
    squashed: tuple[bool, ...]  # whether tanh follows; a person's equations may have none
    reaches: tuple[float, ...] = ()  # how far each sum must go to span its action, if not 1
    dead: tuple[int, ...] = ()  # inputs that never move, so nothing says what they should weigh
    commands: tuple[int, ...] = ()  # inputs that no action affects, such as a set point
    # For each unit with memory that the search began with, its node's value: for a prev, the unit
    # that it recalls. Episodes report what these units were, after the observations.
    memory: dict[int, Any] = {}
    spans: dict[int, float] = {}  # the reach of a hidden sum, where it may be 0 at first
    names: dict[int, str] = {}  # that a person gave to units
    outline: Outline | None = None


def open_heads(model: Model) -> list[int]:
    """Return the heads that may gain and lose terms."""
    return list(model.heads if model.outline is None else model.outline.holes)


def may_read(model: Model, head: int, units: Iterable[int]) -> list[int]:
    if model.outline is None:
        return list(units)
    allowed = set(model.outline.holes[head].inputs)
    read = {k: {x for x in in_order(model, [k]) if model.units[x].op == "input"} for k in units}
    return [k for k, inputs in read.items() if inputs and inputs <= allowed]


def tuned(model: Model) -> list[Term]:
    """Return the terms behind the weights, in order."""
    return [term for term in model.terms if not term.fixed]


def live_inputs(model: Model) -> list[int]:
    return [k for k, unit in model.units.items() if unit.op == "input" and k not in model.dead]


def find_feedback(model: Model) -> set[int]:
    """Return the units that depend on something that the actions affect."""
    terms, found = terms_by_sum(model.terms), set[int]()
    for k in in_order(model, model.units):
        unit = model.units[k]
        is_sensor = unit.op == "input" and k not in model.commands
        operands = unit.args or [term.source for term in terms[k]]
        if is_sensor or unit.op in RECALLS or not found.isdisjoint(operands):
            found.add(k)
    return found


def find_integrals(model: Model) -> list[int]:
    return [k for k, unit in model.units.items() if unit.op == "integral"]


def terms_by_sum(terms: Iterable[Term]) -> dict[int, list[Term]]:
    grouped = defaultdict(list)
    for term in terms:
        grouped[term.into].append(term)
    return grouped


def in_order(model: Model, roots: Iterable[int]) -> list[int]:
    """Return the units that the roots need, each after those that it reads."""
    terms = terms_by_sum(model.terms)
    done = {ONE: None}
    stack = list(roots)
    while stack:
        unit = stack[-1]
        reads = [] if unit in done else model.units[unit].args or [x.source for x in terms[unit]]
        if waiting := [x for x in reads if x not in done]:
            stack += waiting
        else:
            done[stack.pop()] = None
    return list(done)[1:]


def active_units(model: Model) -> list[int]:
    """Return, in order, the units that the actions need, now or through a prev."""
    roots = list(model.heads)
    while True:
        order = in_order(model, roots)
        if not (more := {model.memory[k] for k in order if model.units[k].op == "prev"} - {*order}):
            return order
        roots += sorted(more)


def with_terms(model: Model, terms: Iterable[Term]) -> Model:
    """Return the model with these terms, less all that no action needs any more."""
    draft = replace(model, terms=tuple(terms))
    needed = set(active_units(draft))
    units = {k: unit for k, unit in model.units.items() if k in needed or unit.op == "input"}
    kept = tuple(term for term in draft.terms if term.into in needed)
    return replace(model, units=units, terms=kept)


def template(model: Model) -> Graph:
    """Return the model's graph, with a "weight" that has its number in place of each constant.

    Its first cells keep the values of the units with memory, so that episodes report those.
    """
    return _lay_out(model)[0]


def _lay_out(model: Model) -> tuple[Graph, dict[int, int]]:
    """Return the model's template, and the node of each active unit."""
    nodes = [Node("prev")] * len(model.memory)

    def new(op: str, *args: int, value: Any = 0) -> int:
        nodes.append(Node(op, args, value))
        return len(nodes) - 1

    numbers = {term: k for k, term in enumerate(tuned(model))}
    terms = terms_by_sum(model.terms)
    where: dict[int, int] = {}

    def add_up(parts: list[Term]) -> int:
        total = None
        for term in parts:
            value = where[term.source] if term.fixed else new(WEIGHT, value=numbers[term])
            if not term.fixed and term.source != ONE:
                value = new("mul", value, where[term.source])
            if total is not None:
                total = new("sub" if term.fixed < 0 else "add", total, value)
            else:
                total = new("neg", value) if term.fixed < 0 else value
        return new("const") if total is None else total

    for k in active_units(model):
        op, args = model.units[k].op, model.units[k].args
        if op == "sum":
            where[k] = add_up(terms[k])
        elif op == "prev":
            where[k] = list(model.memory).index(k)
        else:
            value = k if op == "input" else model.memory.get(k, 0)
            value = tuple(value) if isinstance(value, list) else value  # as a checkpoint has it
            where[k] = new(op, *(where[arg] for arg in args), value=value)
    for cell, (k, value) in enumerate(model.memory.items()):
        is_prev = k in where and model.units[k].op == "prev"
        nodes[cell] = Node("prev", (), where[value] if is_prev else where.get(k, cell))
    ends = zip(model.heads, model.squashed, strict=True)
    outputs = tuple(new("tanh", where[k]) if tanh else where[k] for k, tanh in ends)
    return Graph(tuple(nodes), outputs), where


def size_of(model: Model) -> int:
    """Count the operations of the model's graph. The reduction may save a few more."""
    terms = terms_by_sum(model.terms)
    costs = model.outline.costs if model.outline else {}

    def size(units: Iterable[int]) -> int:
        ops = {k: model.units[k].op for k in units}
        operators = sum(costs.get(op, 1) for op in ops.values() if op not in ("input", "sum"))
        return operators + sum(operations_in_sum(terms[k]) for k in ops if k in terms)

    if model.outline is None:
        return size(model.units)
    return model.outline.operations + sum(
        x.uses * size(in_order(model, [k])) for k, x in model.outline.holes.items()
    )


def count_cells(model: Model) -> int:
    """Return the number of units with memory, with those of a hole counted at each use."""
    if model.outline is None:
        return len(model.memory.keys() & model.units)
    return sum(
        x.uses * len(model.memory.keys() & in_order(model, [k]))
        for k, x in model.outline.holes.items()
    )


def operations_in_sum(terms: list[Term]) -> int:
    products = sum(term.source != ONE and not term.fixed for term in terms)
    return products + len(terms) - 1 + (terms[0].fixed < 0)


def graph_with(model: Model, weights: Floats) -> Graph:
    return named_graph_with(model, weights).graph


def named_graph_with(model: Model, weights: Floats) -> NamedGraph:
    graph, where = _lay_out(model)
    pruned, numbers = prune(_with_weights(graph, weights), graph.outputs)
    names = {numbers[where[k]]: x for k, x in model.names.items() if where.get(k) in numbers}
    return NamedGraph(pruned, names)


def _with_weights(graph: Graph, weights: Floats) -> list[Node]:
    values = weights.tolist()
    return [Node("const", (), values[x.value]) if x.op == WEIGHT else x for x in graph.nodes]


def rounded_graph(model: Model, weights: Floats) -> NamedGraph:
    """Return the graph with short constants, so that what is scored is what a person will read."""
    return named_graph_with(model, round_weights(weights))


def round_weights(weights: Floats) -> Floats:
    return np.array([float(f"{weight:.{_DIGITS}g}") for weight in bounded(weights)])


def unit_values(model: Model, weights: Floats, samples: Samples) -> dict[int, Floats]:
    """Return what each unit computes on the samples. What is not finite counts as 0."""
    sampled = [*range(samples.shape[1] - len(model.memory)), *model.memory]
    columns = dict(zip(sampled, samples.T.astype(float), strict=True))
    values = {k: x for k, x in columns.items() if k in model.units} | {ONE: np.ones(len(samples))}
    remaining = iter(weights.tolist())
    sums = defaultdict[int, dict[int, float]](dict)
    for term in model.terms:
        factors = sums[term.into]
        factors[term.source] = factors.get(term.source, 0) + (term.fixed or next(remaining))
    with np.errstate(all="ignore"):
        for k in (k for k in active_units(model) if k not in values):
            unit = model.units[k]
            if unit.op == "sum":
                operands = np.reshape([values[x] for x in sums[k]], (-1, len(samples)))
                value = np.array(list(sums[k].values())) @ operands
            else:
                value = FLOAT64.operators[unit.op](*(values[x] for x in unit.args))
            values[k] = np.where(np.abs(value) < _LARGEST, value, 0.0)
    return values


def bounded(weights: Floats) -> Floats:
    """Clip weights to float32. Steps inside an operator grow with its operand, and can run away."""
    return weights.clip(-_LARGEST, _LARGEST)


def fresh_unit(model: Model) -> int:
    """Return a unit number to which nothing in the model refers."""
    return max([*model.units, *model.memory, *model.spans, *model.names]) + 1
