"""A policy's equations as text to a graph."""

import re

import numpy as np
from lark import Token

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.ir.graph import NamedGraph, Node, prune
from gpcompile.compiler.ir.identifiers import identifiers
from gpcompile.compiler.ir.operators import CGPAX_CONSTANTS
from gpcompile.compiler.limits import MAX_ACTIONS
from gpcompile.compiler.policy.equation_text import EquationText, split_equations
from gpcompile.compiler.policy.expressions import CONSTANTS, FUNCTIONS
from gpcompile.compiler.policy.interface import Interface, bounds_of, names_of
from gpcompile.compiler.policy.programs import ProgramReader


def parse_equations(text: str, interface: Interface, cgpax: bool = False) -> NamedGraph:
    """The graph that the text spells. Without any actions, they are o0 up to the highest defined.

    `cgpax` adds what that tool leaves out: two constant inputs, and a tanh on each action.
    """
    return EquationReader(interface, cgpax).read_all(text)


class EquationReader(ProgramReader):
    """Turns statements into nodes, one after the other."""

    def __init__(self, interface: Interface, cgpax: bool = False) -> None:
        super().__init__(interface.period)
        observations, actions = names_of(interface.observations), names_of(interface.actions)
        self.cgpax, self.actions, self.size = cgpax, interface.actions, len(observations)
        self.signal_names = *observations, *actions
        self.angles = {k for k, signal in enumerate(interface.observations) if signal.wraps}
        self.inputs, self.outputs = identifiers(observations, actions)
        self.nodes = [Node("input", (), index) for index in range(self.size)]
        for value in CGPAX_CONSTANTS if cgpax else ():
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

    def read_all(self, text: str) -> NamedGraph:
        self.statements = split_equations(text, self.signal_names)
        if not self.statements:
            raise InputError("there are no equations. Write one a line, such as: o0 = i0 - 2 * i1")
        for statement in self.statements:
            self.read(statement)
        return self.finish()

    def read(self, statement: EquationText) -> None:
        name, value = self.equation(statement)
        if value is None:
            return
        kind, index = self._signal(name)
        if kind == "i":
            raise self.error(name, f"{name} is an observation. Give this value another name.")
        if name in self.defined or (kind == "o" and index in self.results):
            raise self.error(name, f"{name} is defined twice. Give each value its own name.")
        if kind == "o":
            self.results[index] = value
        else:
            self.defined[str(name)] = value

    def finish(self) -> NamedGraph:
        count = len(self.outputs) or max(self.results, default=0) + 1
        for index in range(count):
            if index not in self.results:
                name = f"{self.outputs[index]} (o{index})" if self.outputs else f"o{index}"
                raise self.statement.error(None, f"there is no equation for the action {name}.")
        results = [self.results[index] for index in range(count)]
        self.close()
        if self.cgpax:
            results = [self.apply("tanh", result) for result in results]
        graph, numbers = prune(self.nodes, results)
        self.numbers = numbers  # of the nodes that are in the graph
        names = {
            numbers[k]: name
            for name, k in [
                *((x, k) for k, x in self.uses.items()),
                *reversed(self.defined.items()),
            ]
            if k in numbers and self.nodes[k].op != "input"
        }
        return NamedGraph(graph, names)

    def last_action(self, name: Token) -> Node | None:
        kind, index = ("", 0) if name in self.defined else self._signal(name, any_case=True)
        if kind != "o" or index not in self.results:
            return None
        bounds = bounds_of(self.actions[index]) if self.actions else (0, 0)
        return Node("prev_action", (), (index, *(float(np.float32(x)) for x in bounds)))

    def value_of(self, name: Token) -> int:
        if name in self.defined:
            return self.defined[name]
        kind, index = self._signal(name, any_case=True)
        if kind == "i":
            return index
        if kind == "o" and index in self.results:
            return self.results[index]
        if name.lower() in CONSTANTS:
            return self.const(CONSTANTS[name.lower()])
        if kind == "o" or any(name == x.text.partition("=")[0].strip() for x in self.statements):
            advice = f"For its value at the last call, write prev({name})."
            raise self.error(name, f"{name} is used before it is defined. {advice}")
        if name in (*FUNCTIONS, *self.other_functions()):
            raise self.error(name, f"{name} needs brackets around its argument.")
        error = unknown("name", str(name), [*self.inputs, *self.defined])
        raise self.error(name, f"{error} Define a name before using it.")

    def _signal(self, name: Token, any_case: bool = False) -> tuple[str, int]:
        """("i", k) for an observation, ("o", k) for an action, or ("", 0) for neither."""
        signal = self.signals.get(name)
        alike = self.any_case.get(name.lower())
        if signal is None and alike and (any_case or alike[0] == "o"):
            signal = alike
        if signal:
            return signal
        position = re.fullmatch(r"([io])([0-9]{1,9})", name.lower())
        if not position:
            return "", 0
        kind, index = position[1], int(position[2])
        count = self.size if kind == "i" else len(self.outputs) or MAX_ACTIONS
        if index >= count:
            noun = "observations" if kind == "i" else "actions"
            problem = (
                f"{name} does not exist: there are {count} {noun}, {kind}0 to {kind}{count - 1}."
            )
            if kind == "i" and index < count + len(CGPAX_CONSTANTS):
                problem += " If cgpax wrote this file, pass --cgpax."
            raise self.error(name, problem)
        return kind, index
