"""A task file's observations, reward and failure, as one graph over MuJoCo's data."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.ir.angles import turn_in
from gpcompile.compiler.ir.expansion import expanded
from gpcompile.compiler.ir.graph import Builder, Graph, Node, prune
from gpcompile.compiler.law.expressions import CONSTANTS, error_at
from gpcompile.compiler.law.parsing import parse_formula
from gpcompile.compiler.law.programs import ProgramReader
from gpcompile.compiler.law.tree import Law, Line
from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.tasks.file.quantities import Quantities, Quantity, node_of
from gpcompile.runtime.tasks.file.schema import TaskFile, Text
from gpcompile.runtime.tasks.file.units import observation_signal, term_units
from gpcompile.runtime.tasks.mujoco.names import as_word


class Equations(NamedTuple):
    graph: Graph  # expanded. It gives each observation, and then the `outputs`
    # For each input, a place in a field: one of MjData, "touches", or one of `COMPUTED`.
    readings: list[tuple[str, int]]
    observations: tuple[Signal, ...]
    outputs: tuple[str, ...]  # the names of the graph's other outputs
    passes: int  # the longest chain of observations that each read the one before


def read_equations(file: TaskFile, quantities: Quantities, actions: Sequence[Signal]) -> Equations:
    reader = _Reader(file, quantities)
    reader.define("time", reader.read("time", 0), "the time")
    for k, action in enumerate(actions):
        with file.at("actions", action.name):
            reader.define(action.name, reader.read("action", k), "an action")
        reader.units[reader.read("action", k)] = action.unit
    for k, name in enumerate(file.commands):
        with file.at("commands", name):
            reader.define(name, reader.read("command", k), "a command")
    signals, before = [], dict(reader.defined)
    for name, observation in file.observations.items():
        reader.mentioned = {}
        node = reader.single(observation.value, "observations", name)
        with file.at("observations", name):
            reader.define(name, node, "an observation")
            terms = term_units(reader.nodes, node, reader.units)
            signal = observation_signal(name, observation, terms, reader.angles.jump_of(node))
        reader.units[node] = signal.unit
        if signal.wraps and not reader.angles.jump_of(node):  # such as a hinge with an encoder
            reader.angles.turns[node] = turn_in(signal.unit)
        signals.append(replace(signal, meaning=reader.meaning(node)))
    outputs = {"reward": reader.reward(), "fails": reader.failure()}
    reader.close()
    observations = reader.read_as_measured(before)
    written = expanded(prune(reader.nodes, [*observations, *outputs.values()])[0])
    builder = Builder()
    built = builder.copy(written)
    graph = builder.finish([built[k] for k in written.outputs])
    readings = list(reader.readings)
    return Equations(graph, readings, tuple(signals), tuple(outputs), _passes(graph, readings))


def _passes(graph: Graph, readings: list[tuple[str, int]]) -> int:
    """Count the evaluations after which every node that reads a measured value is right."""
    passes: list[int] = []
    for op, args, value in graph.nodes:
        if op == "input" and readings[value][0] == "measured":
            passes.append(1 + passes[graph.outputs[readings[value][1]]])
        else:
            passes.append(max((passes[arg] for arg in args), default=1))
    return max(passes)


class _Reader(ProgramReader):
    line: Line  # the last single expression that was read

    def __init__(self, file: TaskFile, quantities: Quantities) -> None:
        super().__init__(file.settings.period)
        self.file, self.quantities = file, quantities
        self.readings: dict[tuple[str, int], int] = {}
        self.defined: dict[str, tuple[int, str]] = {}  # with what each is, for messages
        self.units: dict[int, str] = {}
        self.mentioned: dict[int, Quantity] = {}  # by node, in the observation that is being read

    def read(self, field: str, index: int) -> int:
        if (key := (field, int(index))) not in self.readings:
            self.nodes.append(Node("input", (), len(self.readings)))
            self.readings[key] = len(self.nodes) - 1
        return self.readings[key]

    def define(self, name: str, node: int, what: str) -> None:
        """An observation may have the name of the command that it passes on."""
        old, first = self.defined.setdefault(as_word(name), (node, what))
        if old != node or (first != what and first == "an action"):
            raise InputError(f"{name} is {first} already. Give {what} a name of its own.")

    def read_as_measured(self, before: dict[str, tuple[int, str]]) -> list[int]:
        """Read the observations again, now with each name standing for what its sensor measures.

        `before` has the names that precede them. Returns their nodes.
        """
        true_values, self.defined = self.defined, before
        self._recalls.clear()  # those of the reward keep their true values
        self.arguments = {}
        nodes = []
        for k, (name, observation) in enumerate(self.file.observations.items()):
            nodes.append(node := self.single(observation.value, "observations", name))
            turn = self.angles.jump_of(true_values[as_word(name)][0])
            if self.nodes[node].op != "const":  # a constant may be a filter's setting
                measured = self.read("measured", k)
                if self.is_test(node):
                    self._tests.add(measured)
                if turn > 0:
                    self.angles.turns[measured] = turn
                node = measured
            self.defined[as_word(name)] = node, "an observation"
        self.defined = true_values | self.defined
        self.close()
        return nodes

    def meaning(self, node: int) -> str:
        """Of the observation that was just read."""
        frames = {
            self.quantities.spelling(*x[:3]): self.quantities.frame(x)
            for x in self.mentioned.values()
        }
        if node in self.mentioned and len(frames) == 1:
            return ", ".join(frames.popitem())
        where = "; ".join(f"{name} is {frame}" for name, frame in frames.items())
        return f"{self.line.body.text}, where {where}" if where else ""

    def lines(self, text: Text, *keys: str) -> Law:
        found = parse_formula(self.file.placed(text, *keys), self.defined)
        if not found:
            with self.file.at(*keys):
                raise InputError(f"{keys[-1]} is empty.")
        return found

    def single(self, text: Text, *keys: str) -> int:
        self.line, *others = self.lines(text, *keys)
        if others or self.line.name:
            place = (others or [self.line])[0].place
            raise error_at(place, f"{keys[-1]} must be one expression, without =.")
        return self.expression(self.line.body)

    def reward(self) -> int:
        lines = self.lines(self.file.settings.reward, "reward")
        if len(lines) == 1 and not lines[0].name:
            return self.expression(lines[0].body)
        for line in lines:
            if (node := self.equation(line)) is None:
                continue
            try:
                if not line.name:
                    raise InputError("An equation is written: name = expression.")
                if line.name != as_word(line.name):
                    raise InputError(f"{line.name} is the model's. Give this value another name.")
                self.define(line.name, node, "a line of the reward")
            except InputError as error:
                raise error_at(line.place, error) from None
        if line.name.lower() != "reward" or node is None:
            raise error_at(line.place, f"the last line must define reward, not {line.name}.")
        return node

    def failure(self) -> int:
        texts, tests = self.file.settings.fails, []
        for text in filter(str.strip, [texts] if isinstance(texts, str) else texts):
            tests.append(node := self.single(text, "fails"))
            if not self.is_test(node):
                raise error_at(self.line.place, "fails must be true or false, as in: abs(x) > 0.8")
        return functools.reduce(functools.partial(self.apply, "max"), tests or [self.const(0)])

    def is_test(self, node: int) -> bool:
        op, _, value = self.nodes[node]
        touches = op == "input" and list(self.readings)[int(value)][0] == "touches"
        return touches or super().is_test(node)

    def value_of(self, name: str) -> int:
        if name != as_word(name):
            quantity = self.quantities.find(name)
            node = node_of(quantity, self.quantities.model, self, self.read)
            self.units[node], self.mentioned[node] = quantity.unit, quantity
            return node
        spellings = (
            [name]
            if name in self.defined
            else [x for x in self.defined if x.lower() == name.lower()]
        )
        if len(spellings) == 1:
            return self.defined[spellings[0]][0]
        if name.lower() in CONSTANTS:
            return self.const(CONSTANTS[name.lower()])
        if name in map(as_word, self.file.observations):
            raise InputError(f"{name} is used before it is defined.")
        own = self.quantities.spellings(name)
        raise unknown("name", name, own or self.defined)
