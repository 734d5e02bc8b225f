"""Edits that change a sum only by rounding: merged, centred on its set point, and ordered."""

import re
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.terms import NUMBER, Sum, Term, Written, rewritten
from gpcompile.compiler.text import shortest
from gpcompile.runtime.visits import spreads_of
from gpcompile.search.tidying.importance import values_of

_WEIGHTED = re.compile(rf"(-?{NUMBER})(?: ?\* ?([^*].*))?")
_NESTED = re.compile(rf"\((-?{NUMBER}) \* (\w+)\)")
_SIMPLE = re.compile(r"\w+(\([^()]*\))?")


class _Part(NamedTuple):
    weight: float | None  # None for a term that begins with no number
    body: str  # empty for an offset
    values: Floats

    def __str__(self) -> str:
        if self.weight is None:
            return self.body
        return " * ".join(filter(None, (_digits(self.weight), self.body)))


def unbracketed(written: Written) -> list[str]:
    """a + (b - c) becomes a + b - c."""
    inner = {(x.span.statement, x.span.start, x.span.end) for x in written.sums}

    def opened(term: Term, text: str) -> str:
        statement, start, end = term.span
        places = statement.text.find("(", start) + 1, statement.text.rfind(")", 0, end)
        is_sum = text.startswith("(") and text.endswith(")") and (statement, *places) in inner
        return text[1:-1].strip() if is_sum else text

    return rewritten(written, lambda own, texts: list(map(opened, own.terms, texts)))


def arranged(written: Written, values: Floats) -> list[str]:
    """`values` are of every node, on recorded calls."""

    def edit(own: Sum, texts: list[str]) -> list[str]:
        pairs = zip(own.terms, texts, strict=True)
        parts = _centred(_merged([_part(text, values_of(term, values)) for term, text in pairs]))
        parts.sort(key=lambda x: (not x.body, -float(spreads_of(x.values))))
        # A minus before a name would be one operation more.
        first = next((x for x in parts if x.weight or not x.body.startswith("-")), None)
        return [str(x) for x in sorted(parts, key=lambda x: x is not first)]

    return rewritten(written, edit)


def _part(text: str, values: Floats) -> _Part:
    if not (found := _WEIGHTED.fullmatch(text)):
        return _Part(None, text, values)
    weight, body = float(found[1]), found[2] or ""
    if nested := _NESTED.fullmatch(body):
        weight, body = weight * float(nested[1]), nested[2]
    return _Part(weight, body, values)


def _merged(parts: list[_Part]) -> list[_Part]:
    merged: dict[object, _Part] = {}
    for k, part in enumerate(parts):
        if old := merged.get(key := k if part.weight is None else part.body):
            weight = (old.weight or 0) + (part.weight or 0)
            part = _Part(weight, part.body, old.values + part.values)
        merged[key] = part
    return [x for x in merged.values() if x.weight != 0]


def _centred(parts: list[_Part]) -> list[_Part]:
    """The offset goes into the term whose usual value it cancels, if there is one."""
    if (offset := next((x.weight for x in parts if not x.body), None)) is None:
        return parts
    fitting = [
        x
        for x in parts
        if x.weight and _SIMPLE.fullmatch(x.body)
        if x.values.min() <= -offset <= x.values.max()
        if abs(np.median(x.values) + offset) < 0.5 * abs(offset)
        if abs(np.median(x.values)) > 0.5 * spreads_of(x.values)
    ]
    if not fitting:
        return parts
    best = min(fitting, key=lambda x: abs(np.median(x.values) + offset))
    point = -offset / (best.weight or 1)
    body = f"({best.body} {'-' if point > 0 else '+'} {_digits(abs(point), 4)})"
    return [x._replace(body=body) if x is best else x for x in parts if x.body]


def _digits(value: float, count: int = 5) -> str:
    return shortest(float(np.float32(f"{value:.{count}g}")))
