"""Lines that have memory and definitions, as nodes of a graph."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.angles import Angles
from gpcompile.compiler.ir.graph import (
    FILTERS,
    HOLE,
    RESULT,
    Builder,
    Definition,
    Graph,
    Node,
    prune,
)
from gpcompile.compiler.law.expressions import (
    PROGRAM_WORDS,
    ExpressionReader,
    check_arguments,
    error_at,
    is_function,
)
from gpcompile.compiler.law.tree import DROPPED, Expr, Law, Line, results_of, stem_of
from gpcompile.compiler.limits import MAX_CELLS, MAX_DEFINITION_DEPTH

_POSITIVE = {"lowpass": "time constant", "integral": "limit", "slew": "rate"}


class _Defined(NamedTuple):
    """A definition, and the function that code has for it, if there is anything to compute.

    A function has no memory and reads only its arguments. So it takes the `parameters` that the
    body reads, then the nodes from `outside` that it reads, and then the values of its `memory`.
    """

    line: Line
    local_lines: Law
    depth: int = 0  # of the definitions inside it
    function: Definition | None = None
    parameters: tuple[int, ...] = ()
    outside: tuple[int, ...] = ()
    memory: tuple[int, ...] = ()  # counted among the uses of memory that its body makes

    @property
    def results(self) -> tuple[Expr, ...]:
        return results_of(self.line.body)

    @property
    def is_block(self) -> bool:
        """Whether it is written with a heading and a return."""
        return bool(self.local_lines) or len(self.results) > 1

    @property
    def is_pure(self) -> bool:
        """Whether the function takes just what the line says, and gives one value."""
        reads_all = len(self.parameters) == len(self.line.parameters)
        return reads_all and not self.outside and not self.memory and len(self.results) == 1


def used_too_early(name: str) -> InputError:
    advice = f"For its value at the last call, write prev({name})."
    return InputError(f"{name} is used before it is defined. {advice}")


class ProgramReader(ExpressionReader):
    """A subclass gives `value_of` in place of `lookup`, and calls `close` after the last line."""

    def __init__(self, period: float | None) -> None:
        super().__init__()
        self.period = period
        self.angles = Angles(self.nodes, self.add)
        self.labels: dict[int, str] = {}  # names for the nodes that a definition's uses make
        self.used: set[str] = set()
        self.definitions: dict[str, _Defined] = {}
        self.arguments: dict[str, int] = {}  # the parameters and the local names that are in scope
        self.passed: set[int] = set()  # the nodes that are arguments of a definition
        self._defining = ""
        self._local_lines: list[Line] = []  # of the definition that comes next
        self._later_locals: set[str] = set()
        self._use_name = ""  # what the values of the definition that is being used are named after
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

    def equation(self, line: Line) -> list[tuple[str, int]]:
        """Read a line, and return each name that it assigns with its node.

        The lines of a definition assign nothing.
        """
        if line.scope:
            self._local_lines.append(line)
        elif line.parameters:
            self._define(line)
        else:
            self._use_name = stem_of(line.names)
            try:
                return self._read_assignment(line)
            except InputError as error:
                raise error_at(self.place, error) from None
        return []

    def _read_assignment(self, line: Line) -> list[tuple[str, int]]:
        use = line.body
        names = line.names
        if len(names) == 1:
            return [(line.name, self.evaluate(use))]
        self.place = line.place
        if not (defined := use.op == "call" and self._find_definition(use.word)):
            raise InputError(
                f"{len(names)} names need a definition that returns {len(names)} results, alone on "
                "the right of the =. Otherwise write one equation for each name."
            )
        if (count := len(defined.results)) != len(names):
            raise InputError(
                f"{use.word} gives {count} result{'s' * (count > 1)}, but the line has "
                f"{len(names)} names. Write {DROPPED} for a result that you do not need."
            )
        args = [self.evaluate(arg) for arg in use.args]
        self.place = use.place
        results = self._use(defined, args)
        self.made[use] += results
        return [pair for pair in zip(names, results, strict=True) if pair[0] != DROPPED]

    def _find_definition(self, name: str) -> _Defined | None:
        if name == self._defining:
            raise InputError(f"{name} uses itself. For its last value, write prev(..).")
        return self.definitions.get(name)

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
        if name in self._later_locals:
            raise used_too_early(name)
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
        if defined := self._find_definition(name):
            if (count := len(defined.results)) > 1:
                raise InputError(
                    f"{name} gives {count} results. Name them on a line of their own, as in: "
                    f"a, b{', ...' * (count > 2)} = {defined.line.head}"
                )
            return self._use(defined, args)[0]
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
        builder = Builder(keeps_reads=True)
        cone = prune(self.nodes, [node])[0]
        result = builder.copy(cone)[cone.outputs[0]]
        op, _, value = builder.nodes[result]
        return float(value) if op == "const" else None

    def _remember(self, node: Node) -> int:
        if len(self._memory) == MAX_CELLS:
            raise InputError(f"past the limit of {MAX_CELLS:,} uses of memory.")
        self._memory.append(self.angles.add_filter(node))
        return self._memory[-1]

    def _define(self, line: Line) -> None:
        defined = _Defined(line, tuple(self._local_lines))
        self._local_lines = []
        self._check_names(defined)
        # One trial shows what it reads. Its parameters are inputs that no observation has.
        first = len(self.nodes)
        cells = len(self._memory)
        self.nodes += [Node("input", (), -1 - k) for k in range(len(line.parameters))]
        self._defining = line.name
        self._depth = 0
        try:
            results, local_values = self._write_out(defined, range(first, len(self.nodes)))
        except InputError as error:
            raise error_at(self.place, error) from None
        self._defining = ""
        if self._depth >= MAX_DEFINITION_DEPTH:
            raise error_at(line.place, f"definitions may nest {MAX_DEFINITION_DEPTH} deep at most.")
        self.definitions[line.name] = self._with_function(
            defined._replace(depth=self._depth + 1),
            first,
            results,
            local_values,
            self._memory[cells:],
        )

    def _check_names(self, defined: _Defined) -> None:
        line = defined.line
        name = line.name
        parameters = line.parameters
        is_taken = name.lower() in PROGRAM_WORDS or (name.lower() == "slew" and self._has_slewed)
        if is_function(name) or is_taken or name in self.definitions:
            raise error_at(line.place, f"there is a function {name} already. Use another name.")
        if any(mark in line.head for mark in ".["):
            raise error_at(line.place, "a definition and its parameters need plain names.")
        if len(set(parameters)) < len(parameters):
            raise error_at(line.place, f"each parameter of {name} needs a name of its own.")
        taken = set(parameters)
        for local in defined.local_lines:
            for word in local.names:
                if any(mark in word for mark in ".["):
                    raise error_at(local.place, f"the values inside {name} need plain names.")
                if word in taken and (word != DROPPED or len(local.names) == 1):
                    problem = f"{name} has a value {word} already. Give each value its own name."
                    raise error_at(local.place, problem)
                taken.add(word)

    def _with_function(
        self,
        defined: _Defined,
        first: int,
        results: list[int],
        local_values: Mapping[str, int],
        memory: list[int],
    ) -> _Defined:
        """Make the function from the trial, whose nodes start at `first`."""
        line = defined.line
        needed = set(results)
        inner = []
        for k in range(max(results), first - 1, -1):
            if k in needed and k not in memory and self.nodes[k].op != "input":
                inner.append(k)
                needed.update(self.nodes[k].args)
        inputs = {k: word for k, word in enumerate(line.parameters, first) if k in needed}
        cells = [k for k in memory if k in needed]
        outside = sorted(needed - {*inner, *inputs, *cells})
        reads = defined._replace(
            parameters=tuple(k - first for k in inputs),
            outside=tuple(outside),
            memory=tuple(map(memory.index, cells)),
        )
        local_names = {k: word for word, k in reversed(list(local_values.items()))}
        inputs |= {k: self._spellings.get(k, "reading") for k in outside}
        inputs |= {k: local_names.get(k) or self._name_memory(defined, k) for k in cells}
        is_trivial = not inputs or not (inner or reads.is_pure)
        if is_trivial or any(self.nodes[k].op == HOLE for k in inner):
            return defined
        body, names = self._cut_out(list(inputs), inner[::-1], results, local_names)
        return reads._replace(function=Definition(line.name, tuple(inputs.values()), body, names))

    def _cut_out(
        self, inputs: list[int], inner: list[int], results: list[int], names: Mapping[int, str]
    ) -> tuple[Graph, dict[int, str]]:
        """Return the `inner` nodes as a simplified graph, and the names that its nodes keep."""
        places = {k: place for place, k in enumerate([*inputs, *inner])}
        nodes = [Node("input", (), place) for place in range(len(inputs))]
        for op, args, value in (self.nodes[k] for k in inner):
            nodes.append(Node(op, tuple(places[arg] for arg in args), value))
        named = {places[k]: names[k] for k in inner if k in names}
        builder = Builder(keeps_reads=True)
        built = builder.copy(Graph(tuple(nodes), ()), named=named)
        body, numbers = prune(builder.nodes, [built[places[k]] for k in results])
        kept = {numbers[built[k]]: word for k, word in named.items() if built[k] in numbers}
        return body, {k: word for k, word in kept.items() if body.nodes[k].op != "input"}

    def _name_memory(self, defined: _Defined, node: int) -> str:
        """Name the parameter through which a function gets the value of one of its filters."""
        op = self.nodes[node].op.removeprefix("angle_")
        return f"{defined.line.name}_{op if op in (*PROGRAM_WORDS, 'slew') else 'filter'}"

    def _use(self, defined: _Defined, args: list[int]) -> list[int]:
        """Add the nodes of one use of a definition, and return its results."""
        line = defined.line
        function = defined.function
        cells = len(self._memory)
        check_arguments(line.name, len(args), len(line.parameters))
        self._depth = max(self._depth, defined.depth)
        self.used.add(line.name)
        self.passed.update(args)
        is_written_out = function is None or self.writes_out
        if is_written_out or defined.memory:  # each use has cells of its own
            self.add(Node("const"))  # so that even definitions that only pass a value on count
            results, local_values = self._write_out(defined, args)
            labels = {k: f"{self._use_name}_{word}" for word, k in local_values.items()}
            self.labels |= {k: label for k, label in labels.items() if k not in args}
        if function is None or is_written_out:
            if not defined.is_block and (self.writes_out or self.nodes[results[0]].op == "const"):
                self.labels[results[0]] = line.name
            return results
        memory = [self._memory[cells + k] for k in defined.memory]
        operands = (*(args[k] for k in defined.parameters), *defined.outside, *memory)
        use = self.add(Node("call", operands, function), 1 if memory else function.operations or 1)
        if not function.has_several_results:
            return [use]
        return [self.add(Node(RESULT, (use,), k)) for k in range(len(defined.results))]

    def _write_out(
        self, defined: _Defined, args: Sequence[int]
    ) -> tuple[list[int], dict[str, int]]:
        """Add the nodes of a definition's body. Return its results, and its local values."""
        outer_scope = self.arguments, self._later_locals
        self.arguments = dict(zip(defined.line.parameters, args, strict=True))
        self._later_locals = {word for line in defined.local_lines for word in line.names}
        local_values: dict[str, int] = {}
        for line in defined.local_lines:
            assigned = self._read_assignment(line)
            local_values.update(assigned)
            self.arguments.update(assigned)  # in place, since an earlier prev may recall it
        results = [self.evaluate(result) for result in defined.results]
        self.arguments, self._later_locals = outer_scope
        return results, local_values
