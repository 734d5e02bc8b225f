"""Lines of equations that have memory and definitions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from lark import Token

from gpcompile.compiler.ir.graph import FILTERS, Builder, Definition, Graph, Node, has_memory, prune
from gpcompile.compiler.limits import MAX_CELLS, MAX_DEFINITION_DEPTH
from gpcompile.compiler.policy.equation_text import EquationText
from gpcompile.compiler.policy.expressions import ExpressionReader, is_function

_WORDS = ("prev", "rate", "lowpass", "integral", "phase", "fixed")
_POSITIVE = {"lowpass": "time constant", "integral": "limit"}


class _Defined(NamedTuple):
    statement: EquationText
    parameters: list[str]
    body: Any
    depth: int  # of the definitions inside it
    # None if it has memory, or reads more than its parameters. Each use is then written out.
    pure: Definition | None


class ProgramReader(ExpressionReader):
    """A subclass gives `value_of` in place of `lookup`, and calls `close` after the last line."""

    writes_out = False  # every definition at each use, even those that could be functions

    def __init__(self, period: float | None) -> None:
        super().__init__()
        self.period, self.angles = period, set[int]()  # the nodes that wrap
        self.uses: dict[int, str] = {}  # of the definitions that were written out
        self.used: set[str] = set()
        self.fixed: list[int] = []  # the nodes that no search may tune
        self.definitions: dict[str, _Defined] = {}
        self.arguments: dict[str, int] = {}
        self._defining, self._depth, self._cells = "", 0, 0
        self._recalls: list[tuple[int, Any, EquationText, dict[str, int]]] = []

    def value_of(self, name: Token) -> int:
        raise NotImplementedError

    def last_action(self, name: Token) -> Node | None:
        """The "prev_action" for this name, if it is an action that these equations define."""
        return None

    def equation(self, statement: EquationText) -> tuple[Token, int | None]:
        """The name on the left, and the node on the right. A definition has none."""
        name, *parameters, body = self.parse(statement, "equation")
        if parameters:
            self._define(name, parameters, body)
        return name, None if parameters else self.evaluate(body)

    def close(self) -> None:
        """What a prev recalls may be defined after it."""
        for node, tree, statement, arguments in self._recalls:  # which may grow
            self.statement, self.arguments = statement, arguments
            is_name = isinstance(tree, Token) and tree.type == "NAME" and tree not in self.arguments
            own = self.last_action(tree) if is_name else None
            self.nodes[node] = own or Node("prev", (), self.evaluate(tree))

    def lookup(self, name: Token) -> int:
        return self.arguments[name] if name in self.arguments else self.value_of(name)

    def other_functions(self) -> list[str]:
        return [*_WORDS, *self.definitions]

    def special(self, call: Any) -> int | None:
        name, *arguments = call.children
        if name.lower() != "prev":
            return None
        self.check_count(name, "prev", len(arguments), 1)
        node = self._remember(name, Node("prev", (), len(self.nodes)))
        self._recalls.append((node, arguments[0], self.statement, self.arguments))
        return node

    def call(self, name: Token, args: list[int]) -> int:
        if name == self._defining:
            raise self.error(name, f"{name} uses itself. For its last value, write prev(..).")
        if name in self.definitions:
            return self._use(name, self.definitions[name], args)
        if (op := name.lower()) not in _WORDS:
            return super().call(name, args)
        self.check_count(name, op, len(args), FILTERS.get(op, 1))
        if op == "fixed":
            self.fixed += args
            return args[0]
        if self.period is None:
            raise self.error(name, f"{op} needs the period. Give --period SECONDS, or --task.")
        if op in _POSITIVE and (value := self._constant(args[1])) is not None and not value > 0:
            raise self.error(name, f"the {_POSITIVE[op]} of {op} must be positive, not {value:g}.")
        op = f"angle_{op}" if args[0] in self.angles and f"angle_{op}" in FILTERS else op
        return self._remember(name, Node(op, tuple(args), self.period))

    def _remember(self, name: Token, node: Node) -> int:
        self._cells += 1
        if self._cells > MAX_CELLS:
            raise self.error(name, f"past the limit of {MAX_CELLS:,} uses of memory.")
        return self.add(node)

    def _constant(self, node: int) -> float | None:
        last = _reduced(self.nodes, node).nodes[-1]
        return float(last.value) if last.op == "const" else None

    def _define(self, name: Token, parameters: list[Token], body: Any) -> None:
        if is_function(name) or name.lower() in _WORDS or name in self.definitions:
            raise self.error(name, f"there is a function {name} already. Use another name.")
        names = list(map(str, parameters))
        if len(set(names)) < len(names):
            raise self.error(name, f"each parameter of {name} needs a name of its own.")
        # One trial shows what it reads. Its parameters are inputs that no observation has.
        first, self._defining, self._depth = len(self.nodes), str(name), 0
        self.nodes += [Node("input", (), -1 - k) for k in range(len(names))]
        result = self._inside(self.statement, body, {x: first + k for k, x in enumerate(names)})
        if self._depth >= MAX_DEFINITION_DEPTH:
            raise self.error(name, f"definitions may nest {MAX_DEFINITION_DEPTH} deep at most.")
        graph, self._defining = _reduced(self.nodes, result), ""
        read = {node.value for node in graph.nodes if node.op == "input"}
        pure = None
        is_whole = all(node.op != "hole" for node in graph.nodes)
        if is_whole and read == set(range(-len(names), 0)) and not has_memory(graph):
            nodes = (x._replace(value=-1 - x.value) if x.op == "input" else x for x in graph.nodes)
            pure = Definition(str(name), tuple(names), Graph(tuple(nodes), graph.outputs))
        self.definitions[name] = _Defined(self.statement, names, body, self._depth + 1, pure)

    def _use(self, name: Token, defined: _Defined, args: list[int]) -> int:
        self.check_count(name, str(name), len(args), len(defined.parameters))
        self._depth = max(self._depth, defined.depth)
        self.used.add(str(name))
        if defined.pure and not self.writes_out:
            return self.add(
                Node("call", tuple(args), defined.pure), max(defined.pure.operations, 1)
            )
        self.add(Node("const"))  # so that even definitions that only pass a value on count
        arguments = dict(zip(defined.parameters, args, strict=True))
        result = self._inside(defined.statement, defined.body, arguments)
        self.uses[result] = str(name)
        return result

    def _inside(self, statement: EquationText, body: Any, arguments: dict[str, int]) -> int:
        outer, self.statement, self.arguments = (
            (self.statement, self.arguments),
            statement,
            arguments,
        )
        result = self.evaluate(body)
        self.statement, self.arguments = outer
        return result


def _reduced(nodes: Sequence[Node], result: int) -> Graph:
    builder, written = Builder(keeps_reads=True), prune(nodes, [result])[0]
    return builder.finish([builder.copy(written)[written.outputs[0]]])
