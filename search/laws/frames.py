"""What lies around a model: nothing, or a person's sketch.

In a sketch the model's inputs are what the holes may read, and its heads are the holes and then
the constants. A constant whose head has no term is held at the value that the person wrote.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.codegen.expressions import expression_of
from gpcompile.compiler.ir.exercise import find_unexercised
from gpcompile.compiler.ir.graph import HOLE, Graph, NamedGraph, Node, prune
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import Expr, Law
from gpcompile.compiler.policy.interface import Interface, Signal, guard, stretch_of
from gpcompile.compiler.policy.laws import equations_of_law, without_unread
from gpcompile.compiler.policy.policy import Equations
from gpcompile.compiler.policy.sketches import Sketch, fill_law, sketch_size
from gpcompile.runtime.bytecode import actor_of
from gpcompile.search.laws.initial import idle_model
from gpcompile.search.laws.model import (
    ONE,
    Hole,
    Model,
    Outline,
    Samples,
    Term,
    graph_with,
    rounded_graph,
    template,
    tuned,
    with_terms,
)
from gpcompile.search.laws.to_genome import equations_of, with_positive_sizes

_NUDGES = 2.0 ** np.arange(-14, 11)
_NOTICED = 0.25  # of an action's reach
_RARE = 0.005  # a share of the calls that is too small to tune a constant on

Observe = Callable[[Graph], Floats]  # gives [call, node] for a graph, on some fixed episodes
Fill = dict[str | None, float]  # a hole's first weights, by their arguments' text. None: the offset


class Frame:
    def __init__(self, interface: Interface) -> None:
        self.interface = interface
        self.signals: Sequence[Signal] = interface.observations  # the model's inputs
        self.operators: dict[str, int] = {}  # a person's own, with their numbers of arguments
        self.first_cell = 0  # of those that keep the model's units with memory

    def whole(self, model: Model) -> Graph:
        """Return the policy with its weights left open, as in `template`."""
        return template(model)

    def graph(self, model: Model, weights: Floats) -> Graph:
        """Return the policy with its weights rounded as they will be printed."""
        return rounded_graph(model, weights).graph

    def source(self, model: Model, weights: Floats) -> Equations:
        return equations_of(rounded_graph(model, weights), self.interface)

    def seen(self, samples: Any, memories: Any, model: Model) -> Samples:
        """Return a sample of the model's inputs and units with memory for each episode."""
        return np.hstack([samples, memories[:, : len(model.memory)]])


class SketchFrame(Frame):
    def __init__(self, interface: Interface, sketch: Sketch, origin: Law = ()) -> None:
        """`origin` is the law that the sketch was made from, if it was."""
        super().__init__(interface)
        self.sketch = sketch
        self.origin = origin
        nodes = sketch.written.graph.nodes
        self.uses = [
            [k for k, x in enumerate(nodes) if (x.op, x.value) == (HOLE, number)]
            for number in range(len(sketch.holes))
        ]
        # A hole's inputs are sampled at its first use.
        self.watched = [arg for uses in self.uses for arg in nodes[uses[0]].args]
        # Episodes report the observations anyway. Each other input needs a cell.
        self.kept = list(dict.fromkeys(k for k in self.watched if nodes[k].op != "input"))
        self.first_cell = len(self.kept)
        cells = {k: cell for cell, k in enumerate(self.kept, len(interface.observations))}
        self.columns = [cells.get(k, nodes[k].value) for k in self.watched]
        self.arguments = [argument for hole in sketch.holes for argument in hole.arguments]
        self.firsts = np.cumsum([0, *(len(x.arguments) for x in sketch.holes)]).tolist()
        self.signals = [
            interface.observations[nodes[k].value] if nodes[k].op == "input" else Signal(x.text)
            for k, x in zip(self.watched, self.arguments, strict=True)
        ]
        self.spare = {f"{x.name}()": x for x in sketch.spare}
        self.operators = {op: len(x.parameters) for op, x in self.spare.items()}
        first = len(self.signals) + len(self.uses)
        self.written = {head: x.value for head, x in enumerate(sketch.constants, first)}

    def first_model(
        self,
        samples: Samples,
        dead: Sequence[int],
        commands: Sequence[int] = (),
        fills: Mapping[Expr, Fill] = {},
    ) -> tuple[Model, Floats]:
        """Return the sketch as it is written. A hole without a fill is 0."""
        model, _ = idle_model(len(self.signals), len(self.uses) + len(self.written))
        nodes = self.sketch.written.graph.nodes
        inputs = {k: nodes[x].value for k, x in enumerate(self.watched) if nodes[x].op == "input"}
        holes = {
            model.heads[k]: Hole(tuple(range(*self.firsts[k : k + 2])), len(uses))
            for k, uses in enumerate(self.uses)
        }
        costs = {op: x.operations for op, x in self.spare.items()}
        terms: dict[Term, float] = {}
        for (head, hole), (mark, _) in zip(holes.items(), self.sketch.holes, strict=True):
            sources = {self.arguments[k].text: k for k in hole.inputs}
            for text, weight in (fills.get(mark) or {None: 0.0}).items():
                terms[Term(head, ONE if text is None else sources[text])] = weight
        terms |= {Term(head, ONE): value for head, value in self.written.items()}
        model = replace(
            model,
            terms=tuple(terms),
            squashed=(False,) * len(model.heads),
            dead=tuple(k for k, observation in inputs.items() if observation in dead),
            commands=tuple(k for k, observation in inputs.items() if observation in commands),
            outline=Outline(holes, sketch_size(self.sketch), costs),
        )
        # A constant moves by a share of itself.
        reaches = [
            self.written.get(k) or self._reach(model, terms, k, samples) for k in model.heads
        ]
        return replace(model, reaches=tuple(reaches)), np.array(list(terms.values()))

    def _reach(self, model: Model, terms: dict[Term, float], head: int, samples: Samples) -> float:
        """Return how far a head must move to span an action."""
        actions = self.interface.actions
        gains = np.array([stretch_of(action)[0] or 1 for action in actions])

        def acts(nudge: float) -> Any:
            nudged = terms | {Term(head, ONE): terms.get(Term(head, ONE), 0) + nudge}
            inner = graph_with(replace(model, terms=tuple(nudged)), np.array([*nudged.values()]))
            act = actor_of(prune(*self._compose(model, inner)[0])[0], samples.shape[1])
            with np.errstate(all="ignore"):
                return guard(np, act(samples), actions) / gains

        moves = (np.abs(acts(x) - acts(-x)).mean(axis=0).max() / 2 for x in _NUDGES)
        noticed = (x for x, move in zip(_NUDGES, moves, strict=True) if move >= _NOTICED)
        return float(next(noticed, _NOTICED)) / _NOTICED

    def whole(self, model: Model) -> Graph:
        return self._compose(model, template(model), len(model.memory))[0]

    def graph(self, model: Model, weights: Floats) -> Graph:
        return prune(*self._compose(model, super().graph(model, weights))[0])[0]

    def held(self, model: Model) -> set[int]:
        """Return the heads of the constants that stay as they are written."""
        return self.written.keys() - {term.into for term in model.terms}

    def find_untested(self, model: Model, weights: Floats, observe: Observe) -> set[int]:
        """Return the constants that the calls do not exercise, and the inputs that are idle guards.

        Tuning can drag a guard into the calls, so the constants are also tried as written.
        """
        inner = graph_with(model, weights)
        as_written = replace(model, terms=())
        untested = set[int]()
        for variant in (model, as_written):
            graph, where = self._compose(variant, inner)
            values = observe(graph)
            idle = find_unexercised(graph, values, _RARE).nodes
            tested = {
                number for k, (number, _) in self.sketch.places.items() if where[k] not in idle
            }
            untested |= {head for number, head in enumerate(self.written) if number not in tested}
            is_zero = (values != 0).mean(axis=0) <= _RARE
            untested |= {
                k
                for k, node in enumerate(self.watched)
                if is_zero[where[node]] and graph.nodes[where[node]].op != "input"
            }
        return untested

    def _compose(self, model: Model, inner: Graph, watches: int = 0) -> tuple[Graph, list[int]]:
        """Return the sketch with the model's graph in it, and where each written node went.

        The first cells keep the model's inputs, and then what the inner first `watches` keep.
        """
        written = self.sketch.written.graph
        held = self.held(model)
        nodes = [Node("prev", (), k) for k in range(len(self.kept) + watches)]
        where: list[int] = []
        copies: dict[int, int] = {}

        def new(node: Node) -> int:
            nodes.append(node)
            return len(nodes) - 1

        def copy(head: int, inputs: Sequence[int] = (), first: int = 0) -> int:
            numbers: dict[int, int] = {}
            for k in prune(inner.nodes, [inner.outputs[head]])[1]:
                op, args, value = self._with_definition(inner.nodes[k])
                node = Node(op, tuple(numbers[arg] for arg in args), value)
                numbers[k] = inputs[value - first] if op == "input" else new(node)
                copies.setdefault(k, numbers[k])
            return numbers[inner.outputs[head]]

        for k, (op, args, value) in enumerate(written.nodes):
            operands = tuple(where[arg] for arg in args)
            number, is_negative = self.sketch.places.get(k, (None, False))
            if op == HOLE:
                where.append(copy(value, operands, self.firsts[value]))
            elif number is None or model.heads[len(self.uses) + number] in held:
                where.append(new(Node(op, operands, value)))
            else:
                constant = copy(len(self.uses) + number)
                if self.sketch.constants[number].positive:
                    constant = new(Node("abs", (constant,)))
                where.append(new(Node("neg", (constant,))) if is_negative else constant)
        for k, node in enumerate(written.nodes):
            if node.op == "prev":
                nodes[where[k]] = Node("prev", (), where[node.value])
        kept: list[int | None] = [where[k] for k in self.kept]
        kept += [copies.get(x.value) for x in inner.nodes[:watches]]
        for cell, source in enumerate(kept):
            nodes[cell] = Node("prev", (), cell if source is None else source)
        return Graph(tuple(nodes), tuple(where[k] for k in written.outputs)), where

    def _with_definition(self, node: Node) -> Node:
        return Node("call", node.args, self.spare[node.op]) if node.op in self.spare else node

    def source(self, model: Model, weights: Floats) -> Equations:
        law = self.filled(model, weights)
        if self.origin:
            law = without_unread(law, self.interface, self.origin)
        return equations_of_law(law)

    def filled(self, model: Model, weights: Floats) -> Law:
        """Return the sketch's own tree with the holes and the constants filled in."""
        inner = super().graph(model, weights)
        nodes = list(map(self._with_definition, inner.nodes))
        words = {op: x.name for op, x in self.spare.items()}
        holes = len(self.uses)
        cones = (NamedGraph(prune(nodes, [k])[0], {}) for k in inner.outputs[:holes])
        laws = [expression_of(with_positive_sizes(x).graph, self.arguments, words) for x in cones]
        held = self.held(model)
        outputs = dict(zip(model.heads, inner.outputs, strict=True))
        constants = zip(self.written, self.sketch.constants, strict=True)
        changed = {x: nodes[outputs[head]].value for head, x in constants if head not in held}
        sketch = self.sketch._replace(constants=list(changed))
        return fill_law(sketch, laws, list(changed.values()))

    def seen(self, samples: Any, memories: Any, model: Model) -> Samples:
        inputs = np.hstack([samples, memories])[:, self.columns]
        return np.hstack([inputs, memories[:, self.first_cell :][:, : len(model.memory)]])


def hold(model: Model, weights: Floats, untested: Collection[int]) -> tuple[Model, Floats]:
    """Return the model with these constants as written, and with no term on these inputs."""

    def is_untested(term: Term) -> bool:
        operands = () if term.source == ONE else model.units[term.source].args
        return any(k in untested for k in (term.into, term.source, *operands))

    known = dict(zip(tuned(model), weights.tolist(), strict=True))
    model = with_terms(model, [term for term in model.terms if not is_untested(term)])
    return model, np.array([known[term] for term in tuned(model)])


def release(
    frame: SketchFrame, model: Model, untested: Collection[int]
) -> tuple[Model, list[float]]:
    """Return the model with each other held constant tuned again, and the weights that are new."""
    heads = sorted(frame.held(model).difference(untested))
    terms = (*model.terms, *(Term(head, ONE) for head in heads))
    return replace(model, terms=terms), [frame.written[head] for head in heads]
