"""A policy's law as a graph: what its names mean on an interface."""

import re
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.ir.angles import turn_in
from gpcompile.compiler.ir.graph import Graph, NamedGraph, Node, prune
from gpcompile.compiler.ir.identifiers import signal_identifiers
from gpcompile.compiler.ir.operators import CGPAX_CONSTANTS
from gpcompile.compiler.law.expressions import CONSTANTS, FUNCTIONS, HINTS, error_at
from gpcompile.compiler.law.parsing import parse_law
from gpcompile.compiler.law.programs import ProgramReader, used_too_early
from gpcompile.compiler.law.tree import DROPPED, Expr, Law
from gpcompile.compiler.limits import MAX_ACTIONS
from gpcompile.compiler.policy.interface import Interface, bounds_of, names_of


def parse_for(text: str, interface: Interface) -> Law:
    return parse_law(text, names_of((*interface.observations, *interface.actions)))


def parse_equations(text: str, interface: Interface, cgpax: bool = False) -> NamedGraph:
    """Return the graph that the text spells.

    Without any actions, they are o0 up to the highest defined. `cgpax` adds what that tool leaves
    out: two constant inputs, and a tanh on each action.
    """
    return EquationReader(interface, cgpax).read(parse_for(text, interface))


class WrittenOut(NamedTuple):
    """A law, and its graph with nothing folded and each use of a definition written out."""

    law: Law
    graph: Graph
    nodes: dict[Expr, list[int]]  # one for each use of its line that an action needs
    actions: dict[str, int]  # by the name of its line


def write_out(law: Law, interface: Interface) -> WrittenOut:
    reader = EquationReader(interface)
    reader.writes_out = True
    return WrittenOut(law, reader.read(law).graph, reader.nodes_by_expr(), reader.action_lines)


class EquationReader(ProgramReader):
    """Turns lines into nodes, one after the other."""

    def __init__(self, interface: Interface, cgpax: bool = False) -> None:
        super().__init__(interface.period)
        observations, actions = names_of(interface.observations), names_of(interface.actions)
        self.cgpax = cgpax
        self.actions = interface.actions
        self.size = len(observations)
        signals = enumerate(interface.observations)
        self.angles.turns |= {k: turn_in(signal.unit) for k, signal in signals if signal.wraps}
        self.inputs, self.outputs = signal_identifiers(observations, actions)
        self.nodes += [Node("input", (), index) for index in range(self.size)]
        if cgpax:
            for value in CGPAX_CONSTANTS:
                self.const(value)
        # Each way to write a signal. Where they clash, its identifier wins over a position.
        self.signals = {f"i{k}": ("i", k) for k in range(len(self.nodes))}
        for kind, names in (("o", actions), ("i", observations)):
            self.signals |= {name: (kind, k) for k, name in enumerate(names)}
        for kind, words in (("o", self.outputs), ("i", self.inputs)):
            self.signals |= {word: (kind, k) for k, word in enumerate(words)}
        self.any_case = {name.lower(): signal for name, signal in self.signals.items()}
        self.defined: dict[str, int] = {}
        self.results: dict[int, int] = {}
        self.action_lines: dict[str, int] = {}
        self.numbers: dict[int, int] = {}  # of the nodes that are in the graph
        self.law: Law = ()

    def read(self, law: Law) -> NamedGraph:
        if not law:
            raise InputError("there are no equations. Write one a line, such as: o0 = i0 - 2 * i1")
        self.law = law
        for line in law:
            for name, value in self.equation(line):
                try:
                    self._assign(name, value)
                except InputError as error:
                    raise error_at(line.place, error) from None
        return self._finish()

    def nodes_by_expr(self) -> dict[Expr, list[int]]:
        """Return the nodes of the finished graph that each expression made."""
        numbers = self.numbers
        return {
            expr: [numbers[k] for k in made if k in numbers] for expr, made in self.made.items()
        }

    def _assign(self, name: str, value: int) -> None:
        kind, index = self.signal(name)
        if kind == "i":
            raise InputError(f"{name} is an observation. Give this value another name.")
        if name in self.defined or (kind == "o" and index in self.results):
            raise InputError(f"{name} is defined twice. Give each value its own name.")
        if kind == "o":
            self.results[index] = value
            self.action_lines[name] = index
        else:
            _check_plain(name)
            self.defined[name] = value

    def _finish(self) -> NamedGraph:
        count = len(self.outputs) or max(self.results, default=0) + 1
        for index in range(count):
            if index not in self.results:
                name = f"{self.outputs[index]} (o{index})" if self.outputs else f"o{index}"
                raise error_at(self.law[-1].end, f"there is no equation for the action {name}.")
        results = [self.results[index] for index in range(count)]
        self.close()
        if self.cgpax:
            results = [self.apply("tanh", result) for result in results]
        graph, self.numbers = prune(self.nodes, results)
        labels = self.labels | {k: name for name, k in reversed(self.defined.items())}
        names = {
            self.numbers[k]: name
            for k, name in labels.items()
            if k in self.numbers and self.nodes[k].op != "input"
        }
        return NamedGraph(graph, names)

    def last_action(self, name: str) -> Node | None:
        kind, index = ("", 0) if name in self.defined else self.signal(name, any_case=True)
        if kind != "o" or index not in self.results:
            return None
        bounds = bounds_of(self.actions[index]) if self.actions else (0, 0)
        return Node("prev_action", (), (index, *(float(np.float32(bound)) for bound in bounds)))

    def value_of(self, name: str) -> int:
        if name in self.defined:
            return self.defined[name]
        kind, index = self.signal(name, any_case=True)
        if kind == "i":
            return index
        if kind == "o" and index in self.results:
            return self.results[index]
        if name.lower() in CONSTANTS:
            return self.const(CONSTANTS[name.lower()])
        later = (word for line in self.law if not line.parameters for word in line.names)
        if kind == "o" or (name != DROPPED and name in later):
            raise used_too_early(name)
        if scope := next(
            (line.scope for line in self.law if line.scope and name in line.names), None
        ):
            raise InputError(f"{name} exists only inside {scope}. Return it, to use it here.")
        if name in (*FUNCTIONS, *self.other_functions()):
            raise InputError(f"{name} needs brackets around its argument.")
        _check_plain(name)
        error = unknown("name", name, [*self.inputs, *self.defined])
        raise InputError(f"{error} Define a name before using it.")

    def signal(self, name: str, any_case: bool = False) -> tuple[str, int]:
        """Return ("i", k) for an observation, ("o", k) for an action, or ("", 0) for neither."""
        signal = self.signals.get(name)
        alike = self.any_case.get(name.lower())
        if signal is None and alike and (any_case or alike[0] == "o"):
            signal = alike
        if signal:
            return signal
        position = re.fullmatch(r"([io])([0-9]{1,9})", name.lower())
        if not position:
            return "", 0
        kind = position[1]
        index = int(position[2])
        count = self.size if kind == "i" else len(self.outputs) or MAX_ACTIONS
        if index >= count:
            noun = "observations" if kind == "i" else "actions"
            problem = (
                f"{name} does not exist: there are {count} {noun}, {kind}0 to {kind}{count - 1}."
            )
            if kind == "i" and index < count + len(CGPAX_CONSTANTS):
                problem += " If cgpax wrote this file, pass --cgpax."
            raise InputError(problem)
        return kind, index


def _check_plain(name: str) -> None:
    """Refuse names such as pole.qpos and sensor[0], which only a task file may use."""
    for mark in "[.":
        if mark in name:
            raise InputError(f"unexpected {mark!r} in {name}. {HINTS[mark]}")
