"""Edits that change a sum only by rounding: merged, centred on its set point, and ordered."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import Expr, Law, is_negative, links_of, rounded, value_of
from gpcompile.compiler.policy.terms import Term, Written, rewrite_sums
from gpcompile.runtime.importance import values_of
from gpcompile.runtime.visits import mean_deviations


class _Part(NamedTuple):
    """A term as a weight and what then multiplies or divides it. An offset has no factors."""

    weight: float | None  # None for a term that stays whole, as its one factor
    factors: tuple[tuple[str, Expr], ...]
    values: Floats

    def expr(self) -> Expr:
        if self.weight is None:
            return self.factors[0][1]
        product = rounded(self.weight, 5)
        for op, factor in self.factors:
            product = Expr(op, (product, factor))
        return product


def unbracketed(written: Written) -> Law:
    """Return the law with a + (b - c) as a + b - c."""

    def open_sums(terms: tuple[Term, ...], exprs: list[Expr]) -> list[Expr]:
        opened = []
        for term, expr in zip(terms, exprs, strict=True):
            links = links_of(expr) if term.expr in written.sums and not expr.comment else []
            opened += [links[0].args[0] if links else expr]
            opened += [-link.args[1] if link.op == "sub" else link.args[1] for link in links]
        return opened

    return rewrite_sums(written, open_sums)


def arranged(written: Written, values: Floats, kept: Container[Expr] = ()) -> Law:
    """Return the law with each sum merged, centred and ordered.

    `values` are of every node, on recorded calls. What is `kept` may only move in its sum.
    """

    def arrange(terms: tuple[Term, ...], exprs: list[Expr]) -> list[Expr]:
        parts = [
            _split_weight(
                expr, values_of(term, values), kept, term.expr in kept or bool(expr.comment)
            )
            for term, expr in zip(terms, exprs, strict=True)
        ]
        parts = _centre(_merge(parts))
        parts.sort(key=lambda part: (not part.factors, -float(mean_deviations(part.values))))
        # A minus before a name would be one operation more.
        first = next((x for x in parts if x.weight or not is_negative(x.expr())), None)
        return [part.expr() for part in sorted(parts, key=lambda part: part is not first)]

    return rewrite_sums(written, arrange)


def merged(written: Written, values: Floats) -> Law:
    """Return the law with the like terms of each sum added up, and all else in its place."""

    def merge(terms: tuple[Term, ...], exprs: list[Expr]) -> list[Expr]:
        parts = _merge(
            [
                _split_weight(expr, values_of(term, values), (), bool(expr.comment))
                for term, expr in zip(terms, exprs, strict=True)
            ]
        )
        return [part.expr() for part in parts] if len(parts) < len(exprs) else exprs

    return rewrite_sums(written, merge)


def _split_weight(term: Expr, values: Floats, kept: Container[Expr], stays_whole: bool) -> _Part:
    first = term
    factors = list[tuple[str, Expr]]()
    while first.op in ("mul", "div"):
        factors.insert(0, (first.op, first.args[1]))
        first = first.args[0]
    weight = value_of(first)
    if weight is None or stays_whole or (factors and factors[0][0] == "div"):
        return _Part(None, (("mul", term),), values)
    inner = factors[0][1] if len(factors) == 1 else term
    is_nested = inner is not term and inner.op == "mul" and inner.args[1].op == "name"
    if is_nested and inner not in kept and (gain := value_of(inner.args[0])) is not None:
        return _Part(weight * gain, (("mul", inner.args[1]),), values)  # 2 * (3 * x) is 6 * x
    return _Part(weight, tuple(factors), values)


def _merge(parts: list[_Part]) -> list[_Part]:
    merged: dict[object, _Part] = {}
    for k, part in enumerate(parts):
        key = k if part.weight is None else tuple((op, x.text) for op, x in part.factors)
        if old := merged.get(key):
            weight = (old.weight or 0) + (part.weight or 0)
            part = _Part(weight, part.factors, old.values + part.values)
        merged[key] = part
    return [part for part in merged.values() if part.weight != 0]


def _centre(parts: list[_Part]) -> list[_Part]:
    """Move the offset into the term whose usual value it cancels, if there is one."""
    if (offset := next((x.weight for x in parts if not x.factors), None)) is None:
        return parts
    fitting = [
        x
        for x in parts
        if x.weight and len(x.factors) == 1 and _is_simple(x.factors[0][1])
        if x.values.min() <= -offset <= x.values.max()
        if abs(np.median(x.values) + offset) < 0.5 * abs(offset)
        if abs(np.median(x.values)) > 0.5 * mean_deviations(x.values)
    ]
    if not fitting:
        return parts
    best = min(fitting, key=lambda x: abs(np.median(x.values) + offset))
    error = best.factors[0][1] + rounded(offset / (best.weight or 1), 4)
    return [x._replace(factors=(("mul", error),)) if x is best else x for x in parts if x.factors]


def _is_simple(expr: Expr) -> bool:
    return expr.op == "name" or (expr.op == "call" and all(x.op != "call" for x in expr.args))
