"""Writing straight onto the scalar graph. NumPy's arrays of objects make vectors and matrices."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpcompile.runtime.kernel.graph import ScalarGraph

Exprs = Any  # an array of them


@dataclass(frozen=True, slots=True)
class Expr:
    """A node with Python's operators, so that formulas read as formulas."""

    g: ScalarGraph
    node: int

    @property
    def kind(self) -> str:
        return self.g.nodes[self.node].kind

    @property
    def value(self) -> Any:
        """Return the constant's value, or None if this is no constant."""
        return self.g.values.get(self.node)

    def like(self, other: "Expr | float") -> "Expr":
        return other if isinstance(other, Expr) else Expr(self.g, self.g.const(self.kind, other))

    def op(self, op: str, *others: "Expr | float", kind: str | None = None) -> "Expr":
        args = [self.like(other).node for other in others]
        return Expr(self.g, self.g.op(op, kind or self.kind, self.node, *args))

    def __add__(self, other: "Expr | float") -> "Expr":
        return self.op("add", other)

    def __sub__(self, other: "Expr | float") -> "Expr":
        return self.op("sub", other)

    def __rsub__(self, other: float) -> "Expr":
        return self.like(other) - self

    def __mul__(self, other: "Expr | float") -> "Expr":
        return self.op("mul", other)

    def __truediv__(self, other: "Expr | float") -> "Expr":
        return self.op("div", other)

    def __rtruediv__(self, other: float) -> "Expr":
        return self.like(other) / self

    def __neg__(self) -> "Expr":
        return self.op("neg")

    def __abs__(self) -> "Expr":
        return self.op("abs")

    def __and__(self, other: "Expr") -> "Expr":
        return self.op("and", other)

    def __or__(self, other: "Expr") -> "Expr":
        return self.op("or", other)

    def __invert__(self) -> "Expr":
        return self.op("not")

    def __lt__(self, other: "Expr | float") -> "Expr":
        return self.op("lt", other, kind="b")

    def __gt__(self, other: "Expr | float") -> "Expr":
        return self.like(other) < self

    def __ge__(self, other: "Expr | float") -> "Expr":
        return self.like(other).op("le", self, kind="b")

    def equals(self, other: "Expr | float") -> "Expr":
        return self.op("eq", other, kind="b")

    def clip(self, low: "Expr | float", high: "Expr | float") -> "Expr":
        return self.op("max", low).op("min", high)

    __radd__, __rmul__ = __add__, __mul__


def where(test: Expr, yes: Expr, no: Expr | float) -> Expr:
    return test.op("select", yes, yes.like(no), kind=yes.kind)


def where_each(test: Expr, yes: Iterable[Expr], no: Iterable[Expr | float]) -> Exprs:
    return np.array([where(test, *pair) for pair in zip(yes, no, strict=True)])


def when(test: Expr, values: Iterable[Expr], otherwise: Iterable[Expr]) -> Exprs:
    """Return `values`, which equal `otherwise` where `test` is false. See `ScalarGraph.when`."""
    nodes = test.g.when(test.node, [x.node for x in values], [x.node for x in otherwise])
    return np.array([Expr(test.g, node) for node in nodes])


def lookup(column: Any, row: Expr) -> Expr:
    """Return one entry of a constant array. A `row` outside the array, or NaN, counts as 0."""
    table = row.g.leaf("table", "t", np.asarray(column, np.float32).tobytes())
    return Expr(row.g, row.g.op("lookup", "f", table, row.node))


def repeat(body: Callable[..., Iterable[Expr]], first: Iterable[Expr], most: int) -> Exprs:
    """Apply `body` while its first value is true. Where it is false, nothing may change."""
    first = list(first)
    g = first[0].g

    def on_nodes(nodes: list[int]) -> list[int]:
        return [x.node for x in body(*(Expr(g, node) for node in nodes))]

    nodes = [x.node for x in first]
    nodes = (
        on_nodes(nodes) if most == 1 else g.loop(on_nodes, nodes, most, flagged=True, all_vary=True)
    )
    return np.array([Expr(g, node) for node in nodes])
