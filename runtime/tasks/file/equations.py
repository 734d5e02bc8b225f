"""A task file's observations, reward and failure, as one graph over MuJoCo's data."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from lark import Token
from msgspec.structs import replace

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.ir.angles import Angles
from gpcompile.compiler.ir.expansion import expanded
from gpcompile.compiler.ir.graph import Builder, Graph, Node, prune
from gpcompile.compiler.policy.equation_text import DEFINES, EquationText, split_equations
from gpcompile.compiler.policy.expressions import CONSTANTS
from gpcompile.compiler.policy.interface import Signal
from gpcompile.compiler.policy.programs import ProgramReader
from gpcompile.runtime.tasks.file.quantities import Quantities, Quantity, node_of
from gpcompile.runtime.tasks.file.schema import TaskFile, Text
from gpcompile.runtime.tasks.file.units import observation_signal, term_units
from gpcompile.runtime.tasks.mujoco.names import as_word


class Equations(NamedTuple):
    graph: (
        Graph  # expanded. Its outputs: each observation, the reward, and whether the episode fails
    )
    # For each input, a place in a field: one of MjData, "touches", "action", "command" or "time".
    readings: list[tuple[str, int]]
    observations: tuple[Signal, ...]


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
    outputs, signals = [], []
    angles = Angles(reader.nodes, reader.add)
    for name, observation in file.observations.items():
        reader.mentioned = {}
        outputs.append(node := reader.single(observation.value, "observations", name))
        with file.at("observations", name):
            reader.define(name, node, "an observation")
            terms = term_units(reader.nodes, node, reader.units)
            signal = observation_signal(name, observation, terms, angles.jump_of(node))
        reader.units[node] = signal.unit
        reader.angles |= {node} if observation.wraps else set()
        signals.append(replace(signal, meaning=reader.meaning(node)))
    outputs += [reader.reward(), reader.failure()]
    reader.close()
    builder = Builder()
    built = builder.copy(written := expanded(prune(reader.nodes, outputs)[0]))
    graph = builder.finish([built[k] for k in written.outputs])
    return Equations(graph, list(reader.readings), tuple(signals))


class _Reader(ProgramReader):
    names = r"[^\W\d]\w*(\.\w+)*(\[[0-9]+\])?"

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

    def meaning(self, node: int) -> str:
        """Of the observation that was just read."""
        frames = {
            self.quantities.spelling(*x[:3]): self.quantities.frame(x)
            for x in self.mentioned.values()
        }
        if node in self.mentioned and len(frames) == 1:
            return ", ".join(frames.popitem())
        where = "; ".join(f"{name} is {frame}" for name, frame in frames.items())
        return f"{' '.join(self.statement.text.split())}, where {where}" if where else ""

    def statements(self, text: Text, *keys: str) -> list[EquationText]:
        found = split_equations(self.file.placed(text, *keys), self.defined, titled=False)
        if not found:
            with self.file.at(*keys):
                raise InputError(f"{keys[-1]} is empty.")
        return found

    def single(self, text: Text, *keys: str) -> int:
        first, *others = self.statements(text, *keys)
        if others or DEFINES.search(first.text):
            raise (others or [first])[0].error(0, f"{keys[-1]} must be one expression, without =.")
        return self.expression(first)

    def reward(self) -> int:
        statements = self.statements(self.file.settings.reward, "reward")
        if len(statements) == 1 and not DEFINES.search(statements[0].text):
            return self.expression(statements[0])
        for statement in statements:
            name, node = self.equation(statement)
            if node is None:
                continue
            try:
                if name != as_word(name):
                    raise InputError(f"{name} is the model's. Give this value another name.")
                self.define(name, node, "a line of the reward")
            except InputError as error:
                raise self.error(name, error) from None
        if name.lower() != "reward" or node is None:
            raise self.error(name, f"the last line must define reward, not {name}.")
        return node

    def failure(self) -> int:
        texts, tests = self.file.settings.fails, []
        for text in filter(str.strip, [texts] if isinstance(texts, str) else texts):
            tests.append(node := self.single(text, "fails"))
            if not self.is_test(node):
                raise self.statement.error(0, "fails must be true or false, as in: abs(x) > 0.8")
        return functools.reduce(functools.partial(self.apply, "max"), tests or [self.const(0)])

    def is_test(self, node: int) -> bool:
        op, _, value = self.nodes[node]
        touches = op == "input" and list(self.readings)[int(value)][0] == "touches"
        return touches or super().is_test(node)

    def value_of(self, name: Token) -> int:
        try:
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
            raise unknown("name", str(name), own or self.defined)
        except InputError as error:
            raise self.error(name, error) from None
