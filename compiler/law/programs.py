"""Lines that have memory and definitions, as nodes of a graph."""

from typing import NamedTuple

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.angles import Angles
from gpcompile.compiler.ir.graph import FILTERS, HOLE, Builder, Definition, Node, prune
from gpcompile.compiler.law.expressions import (
    PROGRAM_WORDS,
    ExpressionReader,
    check_arguments,
    error_at,
    is_function,
)
from gpcompile.compiler.law.tree import Expr, Line
from gpcompile.compiler.limits import MAX_CELLS, MAX_DEFINITION_DEPTH

_POSITIVE = {"lowpass": "time constant", "integral": "limit", "slew": "rate"}


class _Defined(NamedTuple):
    """A definition, and the function that code has for it, if there is anything to compute.

    A function has no memory and reads only its arguments. So it takes the `parameters` that the
    body reads, then the nodes from `outside` that it reads, and then the values of its `memory`.
    """

    line: Line
    depth: int  # of the definitions inside it
    function: Definition | None = None
    parameters: tuple[int, ...] = ()
    outside: tuple[int, ...] = ()
    memory: tuple[int, ...] = ()  # counted among the uses of memory that its body makes

    @property
    def is_pure(self) -> bool:
        """Whether the function takes just what the line says."""
        reads_all = len(self.parameters) == len(self.line.parameters)
        return reads_all and not self.outside and not self.memory


class ProgramReader(ExpressionReader):
    """A subclass gives `value_of` in place of `lookup`, and calls `close` after the last line."""

    def __init__(self, period: float | None) -> None:
        super().__init__()
        self.period = period
        self.angles = Angles(self.nodes, self.add)
        self.labels: dict[int, str] = {}  # names for the nodes that a definition's uses make
        self.used: set[str] = set()
        self.definitions: dict[str, _Defined] = {}
        self.arguments: dict[str, int] = {}
        self._defining = ""
        self._has_slewed = False
        self._depth = 0
        self._memory: list[int] = []
        self._spellings: dict[int, str] = {}
        self._recalls: list[tuple[int, Expr, dict[str, int]]] = []

    def value_of(self, name: str) -> int:
        raise NotImplementedError

    def last_action(self, name: str) -> Node | None:
        """Return the "prev_action" for this name, if it is an action that the lines define."""
        return None

    def equation(self, line: Line) -> int | None:
        """Return the node on the right. A definition has none."""
        if not line.parameters:
            return self.expression(line.body)
        self._define(line)
        return None

    def close(self) -> None:
        """Read what each prev recalls, which may be defined after it."""
        for node, expr, arguments in self._recalls:  # which may grow
            self.arguments = arguments
            value = self.expression(expr)
            is_name = expr.op == "name" and expr.word not in self.arguments
            action = self.last_action(expr.word) if is_name else None
            self.nodes[node] = action or Node("prev", (), value)

    def lookup(self, name: str) -> int:
        if name in self.arguments:
            return self.arguments[name]
        node = self.value_of(name)
        self._spellings[node] = name
        return node

    def other_functions(self) -> list[str]:
        return [*PROGRAM_WORDS, "slew", *self.definitions]

    def special(self, call: Expr) -> int | None:
        if call.word != "prev":
            return None
        check_arguments("prev", len(call.args), 1)
        node = self._remember(Node("prev", (), len(self.nodes)))
        self._recalls.append((node, call.args[0], self.arguments))
        return node

    def call(self, name: str, args: list[int]) -> int:
        if name == self._defining:
            raise InputError(f"{name} uses itself. For its last value, write prev(..).")
        if name in self.definitions:
            return self._use(self.definitions[name], args)
        if name.lower() == "slew":  # no reserved word, so a definition may take that name
            name = "slew"
            self._has_slewed = True
        elif name not in PROGRAM_WORDS:
            return super().call(name, args)
        check_arguments(name, len(args), FILTERS.get(name, 1))
        if name == "fixed":
            self.fixed += args
            return args[0]
        if self.period is None:
            raise InputError(f"{name} needs the period. Give --period SECONDS, or --task.")
        if name in _POSITIVE and (value := self.constant(args[1])) is not None and not value > 0:
            raise InputError(f"the {_POSITIVE[name]} of {name} must be positive, not {value:g}.")
        return self._remember(Node(name, tuple(args), self.period))

    def constant(self, node: int) -> float | None:
        """Return the node's value, if it depends on no reading."""
        builder, cone = Builder(keeps_reads=True), prune(self.nodes, [node])[0]
        result = builder.copy(cone)[cone.outputs[0]]
        op, _, value = builder.nodes[result]
        return float(value) if op == "const" else None

    def _remember(self, node: Node) -> int:
        if len(self._memory) == MAX_CELLS:
            raise InputError(f"past the limit of {MAX_CELLS:,} uses of memory.")
        self._memory.append(self.angles.add_filter(node))
        return self._memory[-1]

    def _define(self, line: Line) -> None:
        name, parameters = line.name, line.parameters
        is_taken = name.lower() in PROGRAM_WORDS or (name.lower() == "slew" and self._has_slewed)
        if is_function(name) or is_taken or name in self.definitions:
            raise error_at(line.place, f"there is a function {name} already. Use another name.")
        if any(mark in line.head for mark in ".["):
            raise error_at(line.place, "a definition and its parameters need plain names.")
        if len(set(parameters)) < len(parameters):
            raise error_at(line.place, f"each parameter of {name} needs a name of its own.")
        # One trial shows what it reads. Its parameters are inputs that no observation has.
        first, cells = len(self.nodes), len(self._memory)
        self.nodes += [Node("input", (), -1 - k) for k in range(len(parameters))]
        self.arguments = {word: first + k for k, word in enumerate(parameters)}
        self._defining, self._depth = name, 0
        result = self.expression(line.body)
        self._defining, self.arguments = "", {}
        if self._depth >= MAX_DEFINITION_DEPTH:
            raise error_at(line.place, f"definitions may nest {MAX_DEFINITION_DEPTH} deep at most.")
        defined = _Defined(line, self._depth + 1)
        self.definitions[name] = self._with_function(defined, first, result, self._memory[cells:])

    def _with_function(
        self, defined: _Defined, first: int, result: int, memory: list[int]
    ) -> _Defined:
        """Make the function from the trial, whose nodes run from `first` to `result`."""
        line, needed, inner = defined.line, {result}, []
        for k in range(result, first - 1, -1):
            if k in needed and k not in memory and self.nodes[k].op != "input":
                inner.append(k)
                needed.update(self.nodes[k].args)
        names = {k: word for k, word in enumerate(line.parameters, first) if k in needed}
        cells = [k for k in memory if k in needed]
        outside = sorted(needed - {*inner, *names, *cells})
        reads = defined._replace(
            parameters=tuple(k - first for k in names),
            outside=tuple(outside),
            memory=tuple(map(memory.index, cells)),
        )
        names |= {k: self._spellings.get(k, "reading") for k in outside}
        names |= {k: self._memory_name(line, k) for k in cells}
        is_trivial = not names or not (inner or reads.is_pure)
        if is_trivial or any(self.nodes[k].op == HOLE for k in inner):
            return defined
        builder = Builder(keeps_reads=True)
        built = {k: builder.input(position) for position, k in enumerate(names)}
        for k in reversed(inner):
            op, args, value = self.nodes[k]
            built[k] = builder.add(Node(op, tuple(built[arg] for arg in args), value))
        body = builder.finish([built[result]])
        return reads._replace(function=Definition(line.name, tuple(names.values()), body))

    def _memory_name(self, line: Line, node: int) -> str:
        op = self.nodes[node].op.removeprefix("angle_")
        return self.labels.setdefault(
            node, f"{line.name}_{op if op in (*PROGRAM_WORDS, 'slew') else 'filter'}"
        )

    def _use(self, defined: _Defined, args: list[int]) -> int:
        line, function, cells = defined.line, defined.function, len(self._memory)
        check_arguments(line.name, len(args), len(line.parameters))
        self._depth = max(self._depth, defined.depth)
        self.used.add(line.name)
        if function is None or self.writes_out:
            result = self._write_out(line, args)
            self.labels[result] = line.name
            return result
        if defined.memory:
            self._write_out(line, args)  # for the cells of this use
        memory = [self._memory[cells + k] for k in defined.memory]
        for node in memory:
            self._memory_name(line, node)
        operands = (*(args[k] for k in defined.parameters), *defined.outside, *memory)
        return self.add(Node("call", operands, function), 1 if memory else function.operations or 1)

    def _write_out(self, line: Line, args: list[int]) -> int:
        self.add(Node("const"))  # so that even definitions that only pass a value on count
        outer, self.arguments = self.arguments, dict(zip(line.parameters, args, strict=True))
        result = self.evaluate(line.body)
        self.arguments = outer
        return result
