"""First models: doing nothing or a person's policy, with room for every observation."""

import itertools
from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.ir.graph import FILTERS, RECALLS, Graph, Node, final_tanhs
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Signal, stretch_of
from gpcompile.search.evolution.grow_prune.model import (
    ONE,
    Model,
    Term,
    Unit,
    live_inputs,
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
    """For bounds other than tanh's, the clip alone limits an action. It starts at its rest, or
    halfway if that is at a bound, where half of all changes would do nothing."""
    model, _ = idle_model(observations, len(actions))
    offsets = tuple(Term(head, ONE) for head in model.heads)
    model = replace(model, terms=offsets, squashed=(False,) * len(actions))
    return model, np.array(
        [x.rest if x.rest not in (None, x.low, x.high) else stretch_of(x)[1] for x in actions]
    )


def model_of(graph: Graph, observations: int) -> tuple[Model, Floats]:
    """A model with the graph's own structure, and its constants as the weights."""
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
        own = sums.get(k, [])
        if nodes[k].op == "const" or (own and readers[k] == 1 and (first or len(own) == 1)):
            return [(source, constant, sign * old) for source, constant, old in own]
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
        elif (scaled := _scaling(nodes, node)) is not None:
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
    model = with_terms(Model(units, (), heads, squashed, memory=memory), weights)
    return model, np.array([weights[term] for term in tuned(model)])


def _scaling(nodes: tuple[Node, ...], node: Node) -> tuple[int, float] | None:
    """The operand and the factor, if the node multiplies by a constant."""
    for factor, other in (node.args, node.args[::-1]) if node.op == "mul" else ():
        if nodes[factor].op == "const":
            return other, nodes[factor].value
    return None


def with_inputs(model: Model, weights: Floats, inputs: list[list[int]]) -> tuple[Model, Floats]:
    """Give each action these observations and an offset, with weights that change nothing yet."""
    known, existing = dict(zip(tuned(model), weights, strict=True)), terms_by_sum(model.terms)
    terms = [term for term in model.terms if term.into not in model.heads]
    for head, sources in zip(model.heads, inputs, strict=True):
        own = dict.fromkeys([*(term.source for term in existing[head]), *sources, ONE], 0.0)
        for term in existing[head]:
            own[term.source] += term.fixed or known[term]
        known |= {Term(head, source): weight for source, weight in own.items()}
        terms += [Term(head, source) for source in own]
    wider = with_terms(model, terms)
    return wider, np.array([known[term] for term in tuned(wider)])


def widen(
    model: Model, weights: Floats, rng: np.random.Generator, products: bool
) -> tuple[Model, Floats]:
    """Widen by as many observations as tuning can bear, and then perhaps by their products.

    What does not fit can still be found later, by growth.
    """
    inputs = live_inputs(model)
    room = _MOST_WEIGHTS // len(model.heads)
    pairs = list(itertools.combinations_with_replacement(inputs[:room], 2)) if products else []
    extra = {
        k: Unit("mul", pair) for k, pair in enumerate(pairs, max([*model.units, *model.memory]) + 1)
    }
    choices = [[*rng.permutation(inputs), *rng.permutation(list(extra))] for _ in model.heads]
    model = replace(model, units=model.units | extra)
    return with_inputs(model, weights, [sorted(map(int, own[:room])) for own in choices])
