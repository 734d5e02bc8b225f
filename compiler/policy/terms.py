"""The sums of a law and their terms, as parts of its tree and as nodes of its graph."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from gpcompile.compiler.ir.graph import Graph, has_memory, inputs_read, prune
from gpcompile.compiler.law.tree import (
    SUMS,
    Expr,
    Law,
    Line,
    links_of,
    rebuild,
    sum_of,
    value_of,
    walk,
    with_args,
    with_comment,
)
from gpcompile.compiler.policy.equations import WrittenOut, write_out
from gpcompile.compiler.policy.interface import Interface

WHOLE = -1  # stands for the sum of a term that is a whole action by itself

Edge = tuple[int, int]  # a node, and one of its operands


class Term(NamedTuple):
    equation: str
    expr: Expr  # without the sign before it
    negative: bool
    edges: tuple[Edge, ...]  # one for each use of its line, so several only in a definition

    @property
    def signed(self) -> Expr:
        return -self.expr if self.negative else self.expr

    @property
    def text(self) -> str:
        return self.signed.text

    @property
    def is_number(self) -> bool:
        return value_of(self.expr) is not None


class Written(NamedTuple):
    law: Law
    graph: Graph  # with nothing folded, and each use of a definition written out
    nodes: dict[Expr, list[int]]
    sums: dict[Expr, tuple[Term, ...]]  # in the order of the text

    @property
    def terms(self) -> list[Term]:
        return [term for terms in self.sums.values() for term in terms]


def read_terms(law: Law, interface: Interface, roots: Collection[Expr] = ()) -> Written:
    """Find the sums that an action needs. A value less its set point is not one.

    Each of `roots` is a sum by itself, even if it is the start of a longer one.
    """
    written = write_out(law, interface)
    sums = {}
    for line in law:
        stack = [(line.body, Expr("line"))]
        lone = _lone_term(line, written)
        while stack:
            expr, parent = stack.pop()
            stack += [(arg, expr) for arg in reversed(expr.args)]
            continues = parent.op in SUMS and parent.args[0] is expr and expr not in roots
            if expr.op in SUMS and not continues and written.nodes[expr]:
                if not (parent.op == "mul" and parent.args[1] is expr and _has_set_point(expr)):
                    sums[expr] = _terms(line, expr, written)
            elif expr is lone:
                sums[expr] = (Term(line.head, expr, False, ((WHOLE, written.nodes[expr][0]),)),)
    return Written(law, written.graph, written.nodes, sums)


def _terms(line: Line, total: Expr, written: WrittenOut) -> tuple[Term, ...]:
    def term(link: Expr, side: int) -> Term:
        edges = tuple((k, written.graph.nodes[k].args[side]) for k in written.nodes[link])
        return Term(line.head, link.args[side], side == 1 and link.op == "sub", edges)

    links = links_of(total)
    return term(links[0], 0), *(term(link, 1) for link in links)


def _lone_term(line: Line, written: WrittenOut) -> Expr | None:
    """Return an action's expression under its tanh, unless it is a sum or a constant."""
    if line.head not in written.actions:
        return None
    expr = line.body.args[0] if (line.body.op, line.body.word) == ("call", "tanh") else line.body
    cone = prune(written.graph.nodes, written.nodes[expr])[0]
    return expr if expr.op not in SUMS and (inputs_read(cone) or has_memory(cone)) else None


def _has_set_point(total: Expr) -> bool:
    value, point = total.args
    is_plain = value.op not in SUMS and all(expr.op != "mul" for expr in walk(value))
    return is_plain and value_of(point) is not None


def rewrite_sums(
    written: Written, edit: Callable[[tuple[Term, ...], list[Expr]], list[Expr]]
) -> Law:
    """Return the law with each sum edited, inner sums first.

    `edit` takes the terms of a sum and what each has become, with its sign, and gives new terms.
    """

    def edit_sum(expr: Expr, done: Mapping[Expr, Expr]) -> Expr | None:
        if (terms := written.sums.get(expr)) is None:
            return None
        if terms[0].expr is expr:
            parts = [with_args(expr, tuple(done[arg] for arg in expr.args))]
        else:
            parts = [-done[term.expr] if term.negative else done[term.expr] for term in terms]
        edited = edit(terms, parts)
        return None if edited == parts else sum_of(edited)

    return tuple(line._replace(body=rebuild(line.body, edit_sum)) for line in written.law)


def with_terms(written: Written, replacements: Mapping[Term, Expr | None]) -> Law:
    """Return the law with these terms replaced. None removes a term and its comment."""

    def edit(terms: tuple[Term, ...], parts: list[Expr]) -> list[Expr]:
        pairs = zip(map(replacements.get, terms, parts), parts, strict=True)
        return [with_comment(new, old.comment) for new, old in pairs if new is not None]

    return rewrite_sums(written, edit)
