"""A person's law as a sketch, so that a search from it keeps its definitions and its guards.

Each action gets a hole inside its limits and cut-offs, so no new term can go around one. The
plain terms of that sum move into the hole, where they may be pruned. All else is only tuned.
"""

from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.exercise import find_unexercised
from gpcompile.compiler.ir.graph import prune
from gpcompile.compiler.law.tree import (
    Expr,
    Law,
    hole,
    links_of,
    name,
    rewrite,
    sum_of,
    value_of,
    walk,
)
from gpcompile.compiler.policy.equations import EquationReader, write_out
from gpcompile.compiler.policy.interface import Interface
from gpcompile.search.laws.frames import Fill, Observe

_SWITCHES = {"min", "max", "where", "lt", "gt", "le", "ge"}
_MARKED = {"fixed", "integral"}  # words for a number that may be a limit


class Opened(NamedTuple):
    law: Law
    fills: dict[Expr, Fill]  # by hole: the terms that moved into it
    has_guards: bool  # a switch, a limit, or anything else that episodes leave untested
    is_plain: bool  # a model can hold it all, with nothing lost


def open_law(law: Law, interface: Interface, observe: Observe) -> Opened:
    parts = _Parts(law, interface, observe)
    observations = list(map(name, EquationReader(interface).inputs))
    fills, edits = {}, {}
    # An action that is one of a definition's several results gets no hole, so its twins stay alike.
    bodies = [parts.bodies[x] for x in parts.written.actions if x in parts.bodies]
    for site in dict.fromkeys(map(parts.find_site, bodies)):
        if site is None:
            continue
        fill, kept = Fill(), []
        arguments = {x.text: x for x in observations}
        for sign, term in signed_terms(site):
            if weighted := parts.as_weighted(term):
                weight, operand = weighted
                key = arguments.setdefault(operand.text, operand).text if operand else None
                fill[key] = fill.get(key, 0) + sign * weight
            else:
                kept.append(term if sign > 0 else -term)
        mark = hole(*arguments.values())
        fills[mark] = fill
        edits[site] = sum_of([mark, *kept])
    nodes = parts.written.graph.nodes
    has_guards = any(
        node.op in _SWITCHES or (k in parts.unexercised.nodes and node.op != "const")
        for k, node in enumerate(nodes)
    )
    is_marked = any(x.word.lower() in _MARKED for x in walk(*(line.body for line in law)))
    is_plain = not (has_guards or is_marked or any(line.parameters for line in law))
    return Opened(rewrite(law, edits), fills, has_guards, is_plain)


def signed_terms(expr: Expr) -> list[tuple[int, Expr]]:
    links = links_of(expr)
    first = links[0].args[0] if links else expr
    return [(1, first), *((1 if x.op == "add" else -1, x.args[1]) for x in links)]


class _Parts:
    """What each expression of a law does in the law's own episodes."""

    def __init__(self, law: Law, interface: Interface, observe: Observe) -> None:
        self.written = write_out(law, interface)
        self.values = observe(self.written.graph)
        self.unexercised = find_unexercised(self.written.graph, self.values)
        self.bodies = {line.name: line.body for line in law if not line.parameters}

    def find_site(self, expr: Expr) -> Expr | None:
        """Return the innermost sum that all of an action's feedback passes through.

        There is none if feedback goes both through a switch and around it.
        """
        while True:
            if expr.op == "name" and expr.word in self.bodies:
                expr = self.bodies[expr.word]
                continue
            terms = [term for _, term in signed_terms(expr)]
            varying = list(filter(self.varies, terms))
            if len(varying) != 1 or not self.uses(varying[0], {*_SWITCHES, "tanh"}):
                is_guard = not varying and self.is_guard(expr)
                return None if is_guard or any(self.uses(x, _SWITCHES) for x in varying) else expr
            operands = varying if len(terms) > 1 else list(filter(self.varies, expr.args))
            if len(operands) != 1:
                return None if self.uses(expr, _SWITCHES) else expr
            expr = operands[0]

    def as_weighted(self, term: Expr) -> tuple[float, Expr | None] | None:
        """Return a plain term's weight and what that multiplies, or None for any other term."""
        if term.comment or self.is_guard(term) or self.uses(term, _SWITCHES):
            return None
        if (offset := value_of(term)) is not None:
            return offset, None
        weight = value_of(term.args[0]) if term.op == "mul" else None
        operand = term if weight is None else term.args[1]
        if not self.varies(operand) or any(x.op == "number" for x in walk(operand)):
            return None
        return 1 if weight is None else weight, operand

    def varies(self, expr: Expr) -> bool:
        """Return whether it carries a signal, unlike a constant, a test or an idle guard."""
        return any(
            np.ptp(self.values[:, k]) > 0
            and not np.isin(self.values[:, k], (0, 1)).all()
            and k not in self.unexercised.nodes
            for k in self.written.nodes.get(expr, ())
        )

    def is_guard(self, expr: Expr) -> bool:
        return not self.unexercised.guards.isdisjoint(self.written.nodes.get(expr, ()))

    def uses(self, expr: Expr, operators: set[str]) -> bool:
        cone, _ = prune(self.written.graph.nodes, self.written.nodes.get(expr, []))
        return any(node.op in operators for node in cone.nodes)
