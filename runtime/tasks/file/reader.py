"""The names and the functions of a task file's equations, as nodes over MuJoCo's data."""

import contextlib
import functools
from collections.abc import Iterator
from typing import NamedTuple

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.ir.graph import FILTERS, Node
from gpcompile.compiler.law.expressions import CONSTANTS, check_arguments, error_at
from gpcompile.compiler.law.parsing import parse_formula
from gpcompile.compiler.law.programs import ProgramReader
from gpcompile.compiler.law.tree import Expr, Law, Line
from gpcompile.compiler.policy.requirements import LOOP_MEASURES
from gpcompile.compiler.text import shortest
from gpcompile.runtime.tasks.file.quantities import Quantities, Quantity, node_of
from gpcompile.runtime.tasks.file.schema import TaskFile, Text
from gpcompile.runtime.tasks.file.summaries import INITIAL, SUMMARIES
from gpcompile.runtime.tasks.mujoco.names import as_word

_parse_own_formula = functools.cache(parse_formula)


class SummaryCall(NamedTuple):
    name: str
    arguments: dict[str, int]  # by the names of the summary's parameters
    signal: str  # the text of the first
    start: float


class TaskReader(ProgramReader):
    line: Line  # the last one that was read

    def __init__(self, file: TaskFile, quantities: Quantities) -> None:
        super().__init__(file.settings.period)
        self.file = file
        self.quantities = quantities
        self.readings: dict[tuple[str, int], int] = {}
        self.defined: dict[str, tuple[int, str]] = {}  # with what each is, for messages
        self.units: dict[int, str] = {}
        self.mentioned: dict[int, Quantity] = {}  # by node, in the observation that is being read
        self.seconds = file.steps * file.settings.period  # of an episode
        self.summaries: dict[int, SummaryCall] = {}  # by node
        self._initials: set[int] = set()
        self._allows_summaries = False
        self._fails = 0  # the node that summaries take for a failure

    def read(self, field: str, index: int) -> int:
        if (key := (field, int(index))) not in self.readings:
            self.nodes.append(Node("input", (), len(self.readings)))
            self.readings[key] = len(self.nodes) - 1
        return self.readings[key]

    def define(self, name: str, node: int, what: str) -> None:
        """Give a node a name, unless that is taken.

        An observation may have the name of the command that it passes on.
        """
        old, first = self.defined.setdefault(as_word(name), (node, what))
        if old != node or (first != what and first == "an action"):
            raise InputError(f"{name} is {first} already. Give {what} a name of its own.")

    def read_as_measured(self, before: dict[str, tuple[int, str]]) -> list[int]:
        """Read the observations again, now with each name standing for what its sensor measures.

        `before` has the names that precede them. Return their nodes.
        """
        true_values = self.defined
        self.defined = before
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
        """Describe the observation that was just read."""
        frames = {
            self.quantities.spelling(*quantity[:3]): self.quantities.frame(quantity)
            for quantity in self.mentioned.values()
        }
        if node in self.mentioned and len(frames) == 1:
            return ", ".join(frames.popitem())
        where = "; ".join(f"{name} is {frame}" for name, frame in frames.items())
        return f"{self.line.body.text}, where {where}" if where else ""

    def lines(self, text: Text, *keys: str) -> Law:
        lines = parse_formula(self.file.pad_to_position(text, *keys), self.defined)
        if not lines:
            with self.file.at(*keys):
                raise InputError(f"{keys[-1]} is empty.")
        return lines

    def single_line(self, text: Text, *keys: str) -> Line:
        self.line, *others = self.lines(text, *keys)
        if others or self.line.name:
            place = (others or [self.line])[0].place
            raise error_at(place, f"{keys[-1]} must be one expression, without =.")
        return self.line

    def single(self, text: Text, *keys: str) -> int:
        return self.expression(self.single_line(text, *keys).body)

    def program(self, text: Text, key: str) -> int:
        """Read one expression, or lines of which the last defines the key."""
        lines = self.lines(text, key)
        self.line = lines[-1]
        if len(lines) == 1 and not lines[0].name:
            return self.expression(lines[0].body)
        for line in lines:
            for name, node in self.equation(line):
                try:
                    if not name:
                        raise InputError("An equation is written: name = expression.")
                    if name != as_word(name):
                        raise InputError(f"{name} is the model's. Give this value another name.")
                    self.define(name, node, f"a line of the {key}")
                except InputError as error:
                    raise error_at(line.place, error) from None
        if line.name.lower() != key or line.parameters:
            raise error_at(line.place, f"the last line must define {key}, not {line.name}.")
        return node

    def read_failures(self) -> dict[str, int]:
        """Return the node of each entry of `fails`, by its text."""
        texts = self.file.settings.fails
        tests = {}
        for text in filter(str.strip, [texts] if isinstance(texts, str) else texts):
            node = self.single(text, "fails")
            if not self.is_test(node):
                raise error_at(self.line.place, "fails must be true or false, as in: abs(x) > 0.8")
            tests[self.line.body.text] = node
        return tests

    def formula(self, text: str, **nodes: int) -> dict[str, int]:
        """Add lines of our own, in which no name is the user's. Return each line's node."""
        outer = self.arguments
        place = self.place
        self.arguments = scope = nodes | {
            "time": self.read("time", 0),
            "period": self.const(self.file.settings.period),
            "seconds": self.const(self.seconds),
        }
        try:
            for line in _parse_own_formula(text):
                scope[line.name] = self.evaluate(line.body)
        finally:
            self.arguments = outer
            self.place = place
        return scope

    @contextlib.contextmanager
    def summaries_allowed(self, fails: int) -> Iterator[None]:
        """Allow summaries in what is read inside the block.

        Definitions are written out meanwhile, so that no call hides a summary.
        """
        self._fails = fails
        self._allows_summaries = self.writes_out = True
        yield
        self._allows_summaries = self.writes_out = False

    def _combine(self, expr: Expr, args: list[int]) -> int:
        name = expr.word.lower() if expr.op == "call" else ""
        if expr.word in self.definitions or name not in ("initial", *SUMMARIES):
            return super()._combine(expr, args)
        if name != "initial" and not self._allows_summaries:
            raise InputError(
                f"{name} sums up a whole episode, so it may stand only in a requirement or in "
                "score, and not inside prev."
            )
        if self.summaries and (inner := self.summaries_in(*args)):
            raise InputError(
                f"a summary cannot stand inside another, as {inner[0].name} in {name}."
            )
        if name != "initial":
            return self._summary(name, args, expr.args[0].text)
        check_arguments(name, len(args), 1)
        self._initials.add(node := self.formula(INITIAL, x=args[0])["value"])
        return node

    def other_functions(self) -> list[str]:
        return [
            *super().other_functions(),
            "initial",
            *(SUMMARIES if self._allows_summaries else ()),
        ]

    def _summary(self, name: str, args: list[int], signal: str) -> int:
        parameters, formula = SUMMARIES[name]
        if parameters[-1] != "start":
            check_arguments(name, len(args), len(parameters))
        elif len(args) > 2:
            raise InputError(f"{name} takes a value, and may take the time from which it counts.")
        arguments = {"start": self.const(0)} | dict(zip(parameters, args, strict=False))
        start = self.number(arguments["start"])
        if start is None or not start >= 0:
            raise InputError(f"the second argument of {name} is a time: give a number of seconds.")
        if start > self.seconds * (1 + 1e-6):
            raise InputError(
                f"{name} counts from {start:g} s, but an episode ends at {self.seconds:g} s."
            )
        band = self.number(arguments["band"]) if "band" in arguments else None
        if band is not None and not band > 0:
            raise InputError(f"the band of {name} must be positive, not {band:g}.")
        node = self.formula(formula, fails=self._fails, **arguments)["value"]
        self.summaries[node] = SummaryCall(name, arguments, signal, start)
        return node

    def number(self, node: int) -> float | None:
        """Return a constant in the fewest digits that give its float32."""
        value = self.constant(node)
        return None if value is None else float(shortest(value))

    def summaries_in(self, *nodes: int) -> list[SummaryCall]:
        """Return those that the nodes read, in the order in which they were written."""
        return [self.summaries[k] for k in sorted(self._cone(*nodes) & self.summaries.keys())]

    def is_setting(self, node: int) -> bool:
        """Tell whether only numbers and commands decide a node."""
        return not self.moves(node) and not any(map(self._is_whole, self._cone(node)))

    def moves(self, node: int) -> bool:
        """Tell whether a node reads the robot, the time or a filter outside all summaries."""
        commands = {k for (field, _), k in self.readings.items() if field == "command"}
        return any(
            self.nodes[k].op in ("input", "prev", *FILTERS) and not self._is_whole(k)
            for k in self._cone(node) - commands
        )

    def _is_whole(self, node: int) -> bool:
        """Tell whether a node has one value for a whole episode."""
        return node in self.summaries or node in self._initials

    def _cone(self, *nodes: int) -> set[int]:
        """Return the nodes and all that they read, without looking into summaries."""
        cone = set()
        stack = list(nodes)
        while stack:
            if (k := stack.pop()) not in cone:
                cone.add(k)
                stack += () if self._is_whole(k) else self.nodes[k].args
        return cone

    def is_test(self, node: int) -> bool:
        op, _, value = self.nodes[node]
        touches = op == "input" and list(self.readings)[int(value)][0] == "touches"
        return touches or super().is_test(node)

    def value_of(self, name: str) -> int:
        if name != as_word(name):
            quantity = self.quantities.find(name)
            node = node_of(quantity, self.quantities.model, self, self.read)
            self.units[node] = quantity.unit
            self.mentioned[node] = quantity
            return node
        spellings = (
            [name]
            if name in self.defined
            else [word for word in self.defined if word.lower() == name.lower()]
        )
        if len(spellings) == 1:
            return self.defined[spellings[0]][0]
        if name.lower() in CONSTANTS:
            return self.const(CONSTANTS[name.lower()])
        if name in map(as_word, self.file.observations):
            raise InputError(f"{name} is used before it is defined.")
        if name.lower() in LOOP_MEASURES:
            raise InputError(f"{name} stands alone in a requirement, as in: {name} > 6")
        of_model = self.quantities.spellings(name)
        margins = LOOP_MEASURES if self._allows_summaries else ()
        raise unknown("name", name, of_model or [*self.defined, *margins])
