"""First models: the zero action or a person's policy, with room for every observation."""

import itertools
from collections import Counter
from collections.abc import Container, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.ir.graph import FILTERS, RECALLS, Graph, Node, final_tanhs
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Signal, stretch_of
from gpcompile.search.laws.model import (
    ONE,
    Model,
    Term,
    Unit,
    fresh_unit,
    may_read,
    open_heads,
    terms_by_sum,
    tuned,
    with_terms,
)

_MOST_WEIGHTS = 256


def idle_model(observations: int, actions: int) -> tuple[Model, Floats]:
    heads = tuple(range(observations, observations + actions))
    units = dict.fromkeys(range(observations), Unit("input")) | dict.fromkeys(heads, Unit("sum"))
    return Model(units, (), heads, (True,) * actions), np.zeros(0)


def centred_model(observations: int, actions: Sequence[Signal]) -> tuple[Model, Floats]:
    """Return a constant law without tanh, for actions that only their bounds limit.

    An action starts at its rest value. If that is at a bound, where half of all changes would do
    nothing, it starts halfway.
    """
    model, _ = idle_model(observations, len(actions))
    offsets = tuple(Term(head, ONE) for head in model.heads)
    model = replace(model, terms=offsets, squashed=(False,) * len(actions))
    return model, np.array(
        [x.rest if x.rest not in (None, x.low, x.high) else stretch_of(x)[1] for x in actions]
    )


def model_of(
    graph: Graph, observations: int, names: Mapping[int, str] = {}
) -> tuple[Model, Floats]:
    """Return a model with the graph's own structure, and its constants as the weights.

    A node with a name stays a unit of its own, so a named constant is one weight.
    """
    nodes = graph.nodes
    stored = [node.value for node in nodes if node.op == "prev"]
    readers = Counter([*graph.outputs, *stored, *(arg for node in nodes for arg in node.args)])
    units = dict.fromkeys(range(observations), Unit("input"))
    weights: dict[Term, float] = {}
    sums: dict[int, list[tuple[int, float | None, int]]] = {}  # node -> (source, constant, sign)

    def unit(k: int) -> int:
        return int(nodes[k].value) if nodes[k].op == "input" else observations + k

    def parts(k: int, first: bool, sign: int = 1) -> list[tuple[int, float | None, int]]:
        """Open up a sum only where that neither regroups nor repeats any arithmetic."""
        summands = sums.get(k, [])
        opens = nodes[k].op == "const" or (
            summands and readers[k] == 1 and (first or len(summands) == 1)
        )
        if opens and k not in names:
            return [(source, constant, sign * old) for source, constant, old in summands]
        return [(unit(k), None, sign)]

    def add_sum(number: int, found: list[tuple[int, float | None, int]]) -> None:
        units[number] = Unit("sum")
        for source, constant, sign in found:
            term = Term(number, source, sign if constant is None else 0)
            while term in weights:  # a source that appears twice needs a unit of its own
                alias = -2 - len(units)
                add_sum(alias, [(term.source, 1.0 if term.source == ONE else None, 1)])
                term = Term(number, alias, term.fixed)
            weights[term] = sign * (1 if constant is None else constant)

    for k, node in enumerate(nodes):
        if node.op == "const":
            sums[k] = [(ONE, node.value, 1)]
        elif node.op in ("add", "sub"):
            sign = 1 if node.op == "add" else -1
            sums[k] = parts(node.args[0], True) + parts(node.args[1], False, sign)
        elif (scaled := _scaling(nodes, node, names)) is not None:
            sums[k] = [(unit(scaled[0]), scaled[1], 1)]
        elif node.op != "input":
            units[unit(k)] = Unit(node.op, tuple(map(unit, node.args)))
    for k, found in sums.items():
        add_sum(unit(k), found)
    final = final_tanhs(graph)
    squashed = tuple(k in final and readers[k] == 1 for k in graph.outputs)
    heads = tuple(observations + len(nodes) + action for action in range(len(squashed)))
    for head, k, tanh in zip(heads, graph.outputs, squashed, strict=True):
        add_sum(head, parts(nodes[k].args[0] if tanh else k, True))
    memory = {
        unit(k): unit(value) if op == "prev" else value
        for k, (op, _, value) in enumerate(nodes)
        if op in FILTERS or op in RECALLS
    }
    unit_names = {unit(k): name for k, name in names.items()}
    model = with_terms(Model(units, (), heads, squashed, memory=memory, names=unit_names), weights)
    return model, np.array([weights[term] for term in tuned(model)])


def _scaling(
    nodes: tuple[Node, ...], node: Node, names: Container[int]
) -> tuple[int, float] | None:
    """Return the operand and the factor, if the node multiplies by a constant."""
    for factor, other in (node.args, node.args[::-1]) if node.op == "mul" else ():
        if nodes[factor].op == "const" and factor not in names:
            return other, nodes[factor].value
    return None


def with_inputs(model: Model, weights: Floats, inputs: list[list[int]]) -> tuple[Model, Floats]:
    """Give each action these observations and an offset, with weights that change nothing yet."""
    known = dict(zip(tuned(model), weights, strict=True))
    existing = terms_by_sum(model.terms)
    heads = open_heads(model)
    terms = [term for term in model.terms if term.into not in heads]
    for head, sources in zip(heads, inputs, strict=True):
        gains = dict.fromkeys([*(term.source for term in existing[head]), *sources, ONE], 0.0)
        for term in existing[head]:
            gains[term.source] += term.fixed or known[term]
        known |= {Term(head, source): weight for source, weight in gains.items()}
        terms += [Term(head, source) for source in gains]
    wider = with_terms(model, terms)
    return wider, np.array([known[term] for term in tuned(wider)])


def widen(
    model: Model, weights: Floats, sources: Sequence[int], rng: np.random.Generator, products: bool
) -> tuple[Model, Floats]:
    """Widen by as many of these units as tuning can bear, and then perhaps by their products.

    What does not fit can still be found later, by growth.
    """
    heads = open_heads(model)
    room = _MOST_WEIGHTS // len(heads)
    known = dict[Unit, int]()
    chosen = []
    first = fresh_unit(model)
    for readable in (may_read(model, head, sources) for head in heads):
        pairs = itertools.combinations_with_replacement(readable[:room], 2) if products else ()
        extra = [known.setdefault(Unit("mul", pair), first + len(known)) for pair in pairs]
        chosen.append(
            sorted(map(int, [*rng.permutation(readable), *rng.permutation(extra)][:room]))
        )
    model = replace(model, units=model.units | {k: unit for unit, k in known.items()})
    return with_inputs(model, weights, chosen)
