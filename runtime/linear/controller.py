"""A law with all its filters as a function in float64, and its linearisation."""

import copy

import numpy as np

from gpcompile.compiler.ir.evaluation import Arithmetic, evaluate
from gpcompile.compiler.ir.expansion import cells_of, expand
from gpcompile.compiler.ir.filters import SPELLINGS
from gpcompile.compiler.ir.graph import Graph, Node, find_action_inputs
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Interface, bounds_of, rests_of
from gpcompile.runtime.linear.differences import (
    EXACT,
    LOCAL,
    PRIMING_CALLS,
    cell_drivers,
    probes,
    slopes,
    stack_columns,
)
from gpcompile.runtime.linear.systems import Linear


class Controller:
    def __init__(self, graph: Graph, interface: Interface) -> None:
        self.interface = interface
        expansion = expand(graph, compensates=False)
        self.graph = expansion.graph
        self._filters = [graph.nodes[x.owner].op if x.owner >= 0 else "" for x in expansion.cells]
        self._updates = [self.graph.nodes[k].value for k in cells_of(self.graph)]
        self.cells = len(self._updates)
        self.rates = [k for k, op in enumerate(self._filters) if op.endswith("rate")]  # cells
        self._followers = [op.endswith(("rate", "lowpass", "slew")) for op in self._filters]
        self._low, self._high = np.array([bounds_of(x) for x in interface.actions]).T
        self._rests = np.array(rests_of(interface.actions))

    def call(
        self, observations: Floats, memory: Floats, arithmetic: Arithmetic = EXACT
    ) -> tuple[Floats, Floats]:
        """Return the clipped action and the next memory, for one call or for each row."""
        with np.errstate(all="ignore"):
            values = evaluate(self.graph, observations.T, memory.T, arithmetic)
        shape = observations.shape[:-1]
        raw = stack_columns([values[k] for k in self.graph.outputs], shape)
        action = np.where(np.isnan(raw), self._rests, raw).clip(self._low, self._high)
        return action, stack_columns([values[k] for k in self._updates], shape)

    def unsaturated(self) -> "Controller":
        """Return a copy in which no clip, tanh or bound of an action limits a signal."""
        graph = self.graph
        other = copy.copy(self)
        is_signal = list(
            map(bool, find_action_inputs(graph._replace(outputs=tuple(range(len(graph.nodes))))))
        )
        nodes = list(graph.nodes)
        for k, (op, args, _) in enumerate(nodes):
            signals = [arg for arg in args if is_signal[arg]]
            if op in ("min", "max", "tanh") and len(signals) == 1:
                nodes[k] = Node("max", (signals[0], signals[0]))
        other.graph = graph._replace(nodes=tuple(nodes))
        other._low = -np.inf
        other._high = np.inf
        return other

    def primed(self, observations: Floats, earlier: Floats | None = None) -> Floats:
        """Return the memory after a few calls with the same observations.

        Integrals and `prev` keep their `earlier` values, if those are of a similar law.
        """
        memory = np.zeros(self.cells)
        for _ in range(PRIMING_CALLS if self.cells else 0):
            memory = self.call(observations, memory)[1]
        is_similar = earlier is not None and len(earlier) == self.cells
        return np.where(self._followers, memory, earlier) if is_similar else memory

    def linearise(self, observations: Floats, memory: Floats) -> Linear:
        """Return the system from observations to actions, whose state is the memory."""
        size = self.cells
        rows = np.concatenate([memory, observations]) + probes(size + len(observations))
        action, update = map(slopes, self.call(rows[:, size:], rows[:, :size], LOCAL))
        return Linear(update[:, :size], update[:, size:], action[:, :size], action[:, size:])

    def linearise_each(self, observations: Floats, memory: Floats, parameters: Floats) -> Floats:
        """Return the matrix [[A, B], [C, D]] for each row of parameters.

        The graph reads the parameters as further inputs, after the observations.
        """
        size = self.cells
        probed = np.concatenate([memory, observations]) + probes(size + len(observations))
        rows = np.hstack(
            [probed.repeat(len(parameters), axis=0), np.tile(parameters, (len(probed), 1))]
        )
        action, update = self.call(rows[:, size:], rows[:, :size], LOCAL)
        results = np.hstack([update, action]).reshape(len(probed), -1)
        return slopes(results).reshape(len(parameters), -1, probed.shape[1])

    def names(self) -> list[str]:
        """Describe each state variable, as in "the law's integral of x"."""
        names = []
        for op, read in zip(self._filters, cell_drivers(self.graph), strict=True):
            word = SPELLINGS[op].word if op in SPELLINGS else "memory"
            signals = ", ".join(self.interface.observations[k].name for k in read)
            names.append(f"the law's {word}" + f" of {signals}" * bool(read))
        return names
