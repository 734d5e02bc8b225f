"""The units of a law's constants, where they follow from the units of its signals."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from gpcompile.compiler.ir.graph import WHERE, Definition, Graph, Node, prune, without_calls
from gpcompile.compiler.ir.operators import COMPARISON, OPERATORS
from gpcompile.compiler.policy.interface import Interface

Unit = tuple[tuple[str, int], ...]  # each symbol with its power

_PLAIN: Unit = ()
_SECOND: Unit = (("s", 1),)
_RADIAN: Unit = (("rad", 1),)
_UNSTATED = "?"  # the symbol of an action that has no unit
_UNSTATED_UNIT: Unit = ((_UNSTATED, 1),)
_FACTOR = re.compile(r"([^\W\d_]+|[°%])(?:\^(-?\d))?")
_ARGUMENT_UNITS = {"sin": _RADIAN, "cos": _RADIAN, "phase": (("Hz", 1),)}
_ARGUMENT_UNITS |= dict.fromkeys(("tanh", "exp", "log"), _PLAIN)
_RESULT_UNITS = dict.fromkeys(("sin", "cos", "tanh", "exp", "log", "lt", "gt", "le", "ge"), _PLAIN)
_RESULT_UNITS |= dict.fromkeys(("phase", "atan2"), _RADIAN)


class Site(NamedTuple):
    """One use of a constant in code. With no `operand`, the node is a constant that has a name."""

    function: str  # a definition's name, or "" for the law itself
    node: int
    operand: int | None = None


def find_units(graph: Graph, named: set[int], interface: Interface) -> dict[Site, str]:
    """Return the unit of each constant that has one, such as "N m per rad/s".

    A gain towards an action without a unit gets the part that is known, such as "per m/s". A
    constant in a definition has a unit only if every use of the definition gives it the same.
    """
    flat = without_calls(_mark_sites("", graph, named, {}))
    units = _Solver(flat, interface).solve()
    reads = Counter(arg for node in flat.nodes for arg in node.args)
    gains = {}
    for k, (op, args, _) in enumerate(flat.nodes):
        for gain, signal in (args, args[::-1]) if op == "mul" else ():
            if reads[gain] == 1 and units[gain] is not None and units[signal]:
                gains[gain] = _spell_ratio(units[k], units[signal])
    found: dict[Site, set[str]] = defaultdict(set)
    for k, node in enumerate(flat.nodes):
        if node.op == "const" and isinstance(node.value, _Marked):
            found[node.value.site].add(gains.get(k) or _spell(units[k]))
    return {site: texts.pop() for site, texts in found.items() if len(texts) == 1 and all(texts)}


class _Marked(NamedTuple):
    site: Site
    is_sign: bool  # a 1 or a -1 that is passed to a definition


def _mark_sites(function: str, graph: Graph, named: set[int], done: dict[str, Definition]) -> Graph:
    """Return the graph with a node of its own for each site, whose value is a _Marked."""
    nodes = list(graph.nodes)
    for k, (op, args, value) in enumerate(graph.nodes):
        if op == "const" and k in named:
            nodes[k] = Node(op, (), _Marked(Site(function, k), False))
            continue
        if op == "call" and value != WHERE:
            if value.name not in done:
                body = _mark_sites(value.name, value.body, set(value.names), done)
                done[value.name] = replace(value, body=body)
            value = done[value.name]
        operands = list(args)
        for place, arg in enumerate(args):
            if graph.nodes[arg].op == "const" and arg not in named:
                is_sign = op == "call" and abs(graph.nodes[arg].value) == 1
                operands[place] = len(nodes)
                nodes.append(Node("const", (), _Marked(Site(function, k, place), is_sign)))
        nodes[k] = Node(op, tuple(operands), value)
    return prune(nodes, graph.outputs)[0]


class _Solver:
    """Dimensional analysis of a graph without calls. None stands for a unit that is not known.

    A value's unit is the one that its operands prove, or else the one that its readers need, or
    else that of its terms that have no gain.
    """

    def __init__(self, graph: Graph, interface: Interface) -> None:
        self.graph = graph
        self.readings = [_parse(signal.unit) for signal in interface.observations]
        self.actions = [
            _parse(signal.unit) if signal.unit else _UNSTATED_UNIT for signal in interface.actions
        ]
        self.units: list[Unit | None] = [None] * len(graph.nodes)
        self.is_constant: list[bool] = []
        for op, args, _ in graph.nodes:
            is_folded = op in OPERATORS and all(self.is_constant[arg] for arg in args)
            self.is_constant.append(op == "const" or is_folded)

    def solve(self) -> list[Unit | None]:
        self._pass_forwards(needs_all_terms=True)
        contested = self._pass_backwards(solves_gains=False)
        self._pass_forwards(needs_all_terms=False, skipped=contested)
        self._pass_backwards(solves_gains=True)
        return self.units

    def _pass_forwards(self, needs_all_terms: bool, skipped: frozenset[int] = frozenset()) -> None:
        for k, node in enumerate(self.graph.nodes):
            if self.units[k] is None and k not in skipped:
                self.units[k] = self._derive(node, needs_all_terms)

    def _derive(self, node: Node, needs_all_terms: bool) -> Unit | None:
        op, args, value = node
        if op == "input":
            return self.readings[int(value)]
        if op == "prev_action":
            return self.actions[int(value[0])]
        if op == "prev":
            return self.units[int(value)]
        if op == "const":
            return _PLAIN if isinstance(value, _Marked) and value.is_sign else None
        if op in ("mul", "div"):
            return _multiply(self.units[args[0]], self.units[args[1]], 1 if op == "mul" else -1)
        if op in _RESULT_UNITS:
            return _RESULT_UNITS[op]
        terms = [(arg, ratio) for arg, ratio in _find_links(node) if not self.is_constant[arg]]
        units = {_multiply(self.units[arg], ratio, -1) for arg, ratio in terms}
        return _only(units if needs_all_terms else units - {None})

    def _pass_backwards(self, solves_gains: bool) -> frozenset[int]:
        """Give each value the unit that its readers need. Return those on which they disagree."""
        needs: dict[int, set[Unit | None]] = defaultdict(set)
        for output, unit in zip(self.graph.outputs, self.actions, strict=True):
            needs[output].add(unit)
        for k in reversed(range(len(self.units))):
            if self.units[k] is None and (solves_gains or not self.is_constant[k]):
                self.units[k] = _only(needs[k])
            is_open = self.units[k] is None and not needs[k] and not solves_gains
            for arg, unit in self._find_needs(k, solves_gains):
                if unit is not None or not is_open:
                    needs[arg].add(unit)
        return frozenset(k for k, units in needs.items() if units and self.units[k] is None)

    def _find_needs(self, k: int, solves_gains: bool) -> Iterator[tuple[int, Unit | None]]:
        """Yield operands of a node, each with the unit that the node needs it to have."""
        op, args, _ = node = self.graph.nodes[k]
        unit = self.units[k]
        yield from ((arg, _multiply(unit, ratio)) for arg, ratio in _find_links(node))
        if op in _ARGUMENT_UNITS:
            yield args[0], _ARGUMENT_UNITS[op]
        elif op.endswith("lowpass"):
            yield args[1], _SECOND
        elif solves_gains and op in OPERATORS and len(args) == 2:
            first, second = (self.units[arg] for arg in args)
            if OPERATORS[op].binding == COMPARISON:
                yield from zip(args, (second, first), strict=True)
            elif op == "mul":
                yield args[0], _multiply(unit, second, -1)
                yield args[1], _multiply(unit, first, -1)
            elif op == "div":
                yield args[0], _multiply(unit, second)
                yield args[1], _multiply(first, unit, -1)


def _find_links(node: Node) -> list[tuple[int, Unit]]:
    """Return the operands whose unit is the node's own times a fixed unit, with that factor."""
    op = node.op.removeprefix("angle_")
    args = node.args
    per_second = (("s", -1),)
    if op in ("add", "sub", "neg", "abs", "min", "max", "wrap"):
        return [(arg, _PLAIN) for arg in args]
    ratios: dict[str, list[Unit | None]] = {
        "where": [None, _PLAIN],
        "lowpass": [_PLAIN],
        "rate": [_SECOND],
        "integral": [per_second, _PLAIN],
        "slew": [_PLAIN, per_second],
    }
    pairs = zip(args, ratios.get(op, ()), strict=False)
    return [(arg, ratio) for arg, ratio in pairs if ratio is not None]


def _only(units: set[Unit | None]) -> Unit | None:
    return next(iter(units)) if len(units) == 1 else None


def _multiply(first: Unit | None, second: Unit | None, power: int = 1) -> Unit | None:
    if first is None or second is None:
        return None
    powers = Counter(dict(first))
    powers.update({symbol: power * exponent for symbol, exponent in second})
    return tuple(sorted(pair for pair in powers.items() if pair[1]))


def _parse(text: str) -> Unit | None:
    """Read a unit such as "N m" or "m/s^2". Anything less plain is not known."""
    unit: Unit | None = _PLAIN if text and text.count("/") <= 1 else None
    for power, part in zip((1, -1), text.removeprefix("1/").split("/"), strict=False):
        words = part.replace("*", " ").split()
        for word in words:
            factor = _FACTOR.fullmatch(word)
            if not factor or (power < 0 and len(words) > 1):  # J/kg K could be read in two ways
                return None
            sign = -1 if text.startswith("1/") else power
            unit = _multiply(unit, ((factor[1], int(factor[2] or 1)),), sign)
    return unit


def _spell_ratio(result: Unit | None, signal: Unit | None) -> str:
    """Spell a gain's unit without cancelling anything: "N m per m" says more than "N"."""
    if result is None or signal is None or _UNSTATED in dict(signal):
        return ""
    if result in (_PLAIN, _UNSTATED_UNIT):
        return f"per {_spell(signal)}"
    return "" if _UNSTATED in dict(result) else f"{_spell(result)} per {_spell(signal)}"


def _spell(unit: Unit | None) -> str:
    powers = dict(unit or ())
    if _UNSTATED in powers:
        if powers.pop(_UNSTATED) != 1 or not powers:
            return ""
        return "per " + _spell(tuple((symbol, -power) for symbol, power in powers.items()))

    def join(sign: int) -> list[str]:
        side = {symbol: sign * power for symbol, power in powers.items() if sign * power > 0}
        return [symbol if power == 1 else f"{symbol}^{power}" for symbol, power in side.items()]

    above = " ".join(join(1))
    below = join(-1)
    if not below:
        return above
    return f"{above or 1}/{below[0] if len(below) == 1 else '(' + ' '.join(below) + ')'}"
