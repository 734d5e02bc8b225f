"""A first law that was derived from the model, as a sketch whose terms may come and go.

The weighted terms of each line move into a hole. Mixers, definitions, names and comments lie
outside the holes, so every law that search makes from the start keeps them.
"""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import (
    DROPPED,
    Expr,
    Law,
    hole,
    name,
    number,
    pack_results,
    rebuild,
    results_of,
    sum_of,
    value_of,
    walk,
)
from gpcompile.compiler.policy.equations import EquationReader
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.laws import equations_of_law, without_unread
from gpcompile.compiler.policy.policy import Equations
from gpcompile.compiler.policy.sketches import sketch_of
from gpcompile.search.laws.frames import Fill, SketchFrame
from gpcompile.search.laws.model import Model, Samples, Term, tuned, with_terms
from gpcompile.search.laws.opening import signed_terms


class DerivedFrame(SketchFrame):
    """Only the `modes`, and the holes that the law has already, may gain terms."""

    def __init__(self, interface: Interface, law: Law, modes: Collection[str]) -> None:
        readable = list(map(name, EquationReader(interface).inputs))
        self.fills: dict[Expr, Fill] = {}
        self.closed: set[Expr] = set()
        lines = []
        local_names: list[Expr] = []
        for line in law:
            is_mode = (line.head if line.scope else line.name) in modes
            in_scope = [*map(name, line.parameters), *local_names] if line.parameters else readable
            if len(line.names) == 1:
                opened = [self._open(x, in_scope if is_mode else []) for x in results_of(line.body)]
                line = line._replace(body=pack_results(opened))
            lines.append(line)
            assigned = [] if is_mode else [name(word) for word in line.names if word != DROPPED]
            local_names = local_names + assigned if line.scope else []
            readable += [] if line.parameters else assigned
        super().__init__(interface, sketch_of(tuple(lines), interface, tunes_arguments=True))

    def _open(self, total: Expr, offered: Sequence[Expr]) -> Expr:
        """Put one hole in the place of a sum's weighted terms. It may also read `offered`."""
        fill, arguments, terms = Fill(), dict[str, Expr](), list[Expr]()
        place = None
        for sign, term in signed_terms(total):
            if weighted := _as_weighted(term):
                weight, operand = weighted
                arguments.setdefault(operand.text, operand)
                fill[operand.text] = fill.get(operand.text, 0) + sign * weight
                place = len(terms) if place is None else place
            else:
                terms.append(term if sign > 0 else -term)
        arguments |= {x.text: x for x in offered if x.text not in arguments}
        if not arguments:
            return total
        mark = hole(*arguments.values())
        self.fills[mark] = fill
        self.closed |= set() if offered else {mark}
        terms.insert(len(terms) if place is None else place, mark)
        return sum_of(terms)

    def start(self, samples: Samples, dead: Sequence[int]) -> tuple[Model, Floats]:
        """Return the law as it was derived."""
        model, weights = self.first_model(samples, dead, (), self.fills)
        assert model.outline is not None
        marks = (x.expr for x in self.sketch.holes)
        holes = {
            head: replace(x, grows=mark not in self.closed)
            for (head, x), mark in zip(model.outline.holes.items(), marks, strict=True)
        }
        terms = [term for term, weight in zip(tuned(model), weights, strict=True) if weight]
        model = replace(model, outline=replace(model.outline, holes=holes))
        return with_terms(model, terms), weights[np.flatnonzero(weights)]

    def _reach(self, model: Model, terms: dict[Term, float], head: int, samples: Samples) -> float:
        # The terms of a hole that is not empty set their own scale.
        is_filled = any(weight for term, weight in terms.items() if term.into == head)
        return 0 if is_filled else super()._reach(model, terms, head, samples)

    def source(self, model: Model, weights: Floats) -> Equations:
        law = _without_zeros(self.filled(model, weights))
        return equations_of_law(without_unread(law, self.interface))


def _as_weighted(term: Expr) -> tuple[float, Expr] | None:
    """Return the number and the operand of a term such as `2 * x * y`."""
    factors, first = list[Expr](), term
    while first.op == "mul":
        first, factor = first.args
        factors.insert(0, factor)
    weight = value_of(first)
    if weight is None or not factors or term.comment or any(x.op == "hole" for x in walk(term)):
        return None
    return weight, math.prod(factors[1:], start=factors[0])


def _without_zeros(law: Law) -> Law:
    """Take out what an empty hole has left, and the brackets around a hole's terms."""
    zeros: set[tuple[str, str]] = set()  # the names and the calls that are 0
    inner: dict[str, bool] = {}  # whether each parameter and local name in scope is 0

    def simplify(expr: Expr, done: Mapping[Expr, Expr]) -> Expr | None:
        if expr.op == "name" and expr.word in inner:
            return number(0) if inner[expr.word] else None
        has_zero = any(value_of(done[arg]) == 0 for arg in expr.args)
        if (expr.op, expr.word) in zeros or (has_zero and expr.op in ("mul", "neg")):
            return number(0)
        return None

    def flatten(total: Expr) -> Expr:
        return sum_of(
            term if outer_sign * inner_sign > 0 else -term
            for outer_sign, part in signed_terms(rebuild(total, simplify))
            for inner_sign, term in signed_terms(part)
            if value_of(term) != 0
        )

    lines = []
    for line in law:
        inner.update(dict.fromkeys(line.parameters, False))
        body = pack_results([flatten(result) for result in results_of(line.body)])
        is_zero = value_of(body) == 0
        if line.scope:
            inner.update(dict.fromkeys(line.names, is_zero))
        else:
            inner.clear()
            zeros |= {("call" if line.parameters else "name", line.name)} if is_zero else set()
        lines.append(line._replace(body=body))
    return tuple(lines)
