"""What lies around a model: nothing, or a person's sketch.

In a sketch the model's inputs are what the holes may read, and its heads are the holes and then
the constants. So tuning, growth and pruning know nothing of definitions, or of where a law is used.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gpcompile.compiler.codegen.expressions import print_expression
from gpcompile.compiler.ir.graph import Graph, NamedGraph, Node, prune
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Interface, Signal, guard, stretch_of
from gpcompile.compiler.policy.sketches import Sketch, filled, sketch_size
from gpcompile.runtime.bytecode import actor_of
from gpcompile.search.laws.initial import idle_model
from gpcompile.search.laws.model import ONE, Gap, Model, Term, graph_with, template
from gpcompile.search.laws.to_genome import Source, equations_of, source_of, with_positive_sizes

_NUDGES = 2.0 ** np.arange(-14, 11)
_NOTICED = 0.25  # of an action's reach


class Frame:
    def __init__(self, interface: Interface, genome: str) -> None:
        self.interface, self.genome = interface, genome
        self.signals: Sequence[Signal] = interface.observations  # the model's inputs
        self.operators: dict[str, int] = {}  # a person's own, with their numbers of arguments
        self.first_cell = 0  # of those that keep the model's units with memory

    def whole(self, model: Model) -> Graph:
        return template(model)

    def graph(self, inner: Graph) -> Graph:
        """The policy, from a model's graph with its weights."""
        return inner

    def source(self, inner: NamedGraph) -> Source:
        return (
            source_of(inner.graph, self.genome, self.interface)
            if not inner.names
            else equations_of(inner, self.interface)
        )

    def seen(self, samples: Any, memories: Any, model: Model) -> NDArray[np.float32]:
        """For each episode, a sample of the model's inputs and then of its units with memory."""
        return np.hstack([samples, memories[:, : len(model.memory)]])


class SketchFrame(Frame):
    def __init__(self, interface: Interface, sketch: Sketch) -> None:
        super().__init__(interface, "")
        self.sketch, nodes = sketch, sketch.written.graph.nodes
        self.uses = [
            [k for k, x in enumerate(nodes) if (x.op, x.value) == ("hole", number)]
            for number in range(len(sketch.holes))
        ]
        # A hole's inputs are sampled at its first use.
        self.watched = [arg for uses in self.uses for arg in nodes[uses[0]].args]
        self.first_cell = len(self.watched)
        self.texts = [text for hole in sketch.holes for text in hole.arguments]
        self.firsts = np.cumsum([0, *(len(x.arguments) for x in sketch.holes)]).tolist()
        self.signals = [
            interface.observations[nodes[k].value] if nodes[k].op == "input" else Signal(text)
            for k, text in zip(self.watched, self.texts, strict=True)
        ]
        self.spare = {f"{x.name}()": x for x in sketch.spare}
        self.operators = {op: len(x.parameters) for op, x in self.spare.items()}

    def first_model(
        self, samples: NDArray[np.float32], dead: Sequence[int], commands: Sequence[int] = ()
    ) -> tuple[Model, Floats]:
        """With every hole at 0. `samples` and `dead` are of the observations."""
        holes, constants = len(self.uses), self.sketch.constants
        model, _ = idle_model(len(self.signals), holes + len(constants))
        nodes, weights = (
            self.sketch.written.graph.nodes,
            np.array([0.0] * holes + [x.value for x in constants]),
        )
        inputs = {k: nodes[x].value for k, x in enumerate(self.watched) if nodes[x].op == "input"}
        model = replace(
            model,
            terms=tuple(Term(head, ONE) for head in model.heads),
            squashed=(False,) * len(weights),
            dead=tuple(k for k, observation in inputs.items() if observation in dead),
            commands=tuple(k for k, observation in inputs.items() if observation in commands),
            gaps={
                model.heads[k]: Gap(tuple(range(*self.firsts[k : k + 2])), len(uses))
                for k, uses in enumerate(self.uses)
            },
            given=sketch_size(self.sketch),
            costs={op: x.operations for op, x in self.spare.items()},
        )
        reaches = tuple(self._reach(model, weights, k, samples) for k in range(len(weights)))
        return replace(model, reaches=reaches), weights

    def _reach(self, model: Model, weights: Floats, k: int, samples: NDArray[np.float32]) -> float:
        """A constant moves by a share of itself. A 0 moves by what the actions would notice."""
        if weights[k]:
            return float(weights[k])
        actions, size = self.interface.actions, samples.shape[1]
        gains = np.array([stretch_of(action)[0] or 1 for action in actions])

        def acts(nudge: float) -> Any:
            graph = self.graph(graph_with(model, weights + nudge * (np.arange(len(weights)) == k)))
            with np.errstate(all="ignore"):
                return guard(np, actor_of(graph, size)(samples), actions) / gains

        moves = (np.abs(acts(x) - acts(-x)).mean(axis=0).max() / 2 for x in _NUDGES)
        noticed = (x for x, move in zip(_NUDGES, moves, strict=True) if move >= _NOTICED)
        return float(next(noticed, _NOTICED)) / _NOTICED

    def whole(self, model: Model) -> Graph:
        return self._composed(template(model), len(model.memory))

    def graph(self, inner: Graph) -> Graph:
        return prune(*self._composed(inner, 0))[0]

    def _composed(self, inner: Graph, watches: int) -> Graph:
        """Its first cells keep the model's inputs, and then what its own first `watches` keep."""
        written, cells = self.sketch.written.graph, len(self.watched) + watches
        nodes, where, copies = (
            [Node("prev", (), k) for k in range(cells)],
            list[int](),
            dict[int, int](),
        )

        def new(node: Node) -> int:
            nodes.append(node)
            return len(nodes) - 1

        def copy(head: int, inputs: Sequence[int] = (), first: int = 0) -> int:
            own: dict[int, int] = {}
            for k in prune(inner.nodes, [inner.outputs[head]])[1]:
                op, args, value = self._with_definition(inner.nodes[k])
                node = Node(op, tuple(own[arg] for arg in args), value)
                own[k] = inputs[value - first] if op == "input" else new(node)
                copies.setdefault(k, own[k])
            return own[inner.outputs[head]]

        for k, (op, args, value) in enumerate(written.nodes):
            operands = tuple(where[arg] for arg in args)
            if op == "hole":
                where.append(copy(value, operands, self.firsts[value]))
            elif k in self.sketch.places:
                number, negative = self.sketch.places[k]
                own = copy(len(self.uses) + number)
                own = new(Node("abs", (own,))) if self.sketch.constants[number].positive else own
                where.append(new(Node("neg", (own,))) if negative else own)
            else:
                where.append(new(Node(op, operands, value)))
        for k, node in enumerate(written.nodes):
            if node.op == "prev":
                nodes[where[k]] = Node("prev", (), where[node.value])
        kept = [where[k] for k in self.watched] + [
            copies.get(x.value) for x in inner.nodes[:watches]
        ]
        for cell, source in enumerate(kept):
            nodes[cell] = Node("prev", (), cell if source is None else source)
        return Graph(tuple(nodes), tuple(where[k] for k in written.outputs))

    def _with_definition(self, node: Node) -> Node:
        return Node("call", node.args, self.spare[node.op]) if node.op in self.spare else node

    def source(self, inner: NamedGraph) -> Source:
        nodes, holes = list(map(self._with_definition, inner.graph.nodes)), len(self.uses)
        words = {op: x.name for op, x in self.spare.items()}
        cones = (NamedGraph(prune(nodes, [k])[0], {}) for k in inner.graph.outputs[:holes])
        laws = [
            print_expression(with_positive_sizes(x).graph, self.texts, words).text for x in cones
        ]
        return filled(self.sketch, laws, [nodes[k].value for k in inner.graph.outputs[holes:]])

    def seen(self, samples: Any, memories: Any, model: Model) -> NDArray[np.float32]:
        return np.asarray(memories[:, : len(self.watched) + len(model.memory)])
