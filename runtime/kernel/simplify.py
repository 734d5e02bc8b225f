"""Rewrites for physics. Each rule returns a simpler node, or None to decline.

They assume finite values, as in 0 * x = 0, and allow a change in rounding. That would be wrong
for a policy. An episode whose state stops being finite is ended by a check of its own.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpcompile.runtime.kernel.graph import ScalarGraph


def simplify(g: "ScalarGraph", op: str, kind: str, args: tuple[int, ...]) -> int | None:
    rule = _RULES.get(op)
    return None if rule is None else rule(g, kind, *args)


def _inside(g: "ScalarGraph", op: str, node: int) -> int | None:
    """Return the operand of `node`, if `node` is the unary `op`."""
    return g.nodes[node].args[0] if g.nodes[node].op == op else None


def _is_indicator(g: "ScalarGraph", node: int) -> bool:
    """Test whether `node` is a choice between two constants, as a bool made a number is."""
    op, _, args, _ = g.nodes[node]
    return op == "select" and args[1] in g.values and args[2] in g.values


def _into_indicator(g: "ScalarGraph", op: str, kind: str, *args: int) -> int | None:
    """Rewrite f(c ? 1 : 0, 3) as c ? f(1, 3) : f(0, 3), whose branches fold."""
    varying = [arg for arg in args if arg not in g.values]
    if len(varying) != 1 or not _is_indicator(g, varying[0]):
        return None
    test, *choices = g.nodes[varying[0]].args
    yes, no = (g.op(op, kind, *(x if x in g.values else c for x in args)) for c in choices)
    return g.op("select", kind, test, yes, no)


# Signs move outwards, where sums absorb them, so that a * b and -a * b share their product.


def _add(g: "ScalarGraph", kind: str, a: int, b: int) -> int | None:
    if g.values.get(b) == 0:
        return a
    if b in g.values and math.isinf(g.values[b]):
        return b  # a joint without limits has infinite ones
    if (positive := _inside(g, "neg", b)) is not None:
        return g.op("sub", kind, a, positive)
    if (positive := _inside(g, "neg", a)) is not None:
        return g.op("sub", kind, b, positive)
    return _into_indicator(g, "add", kind, a, b)


def _sub(g: "ScalarGraph", kind: str, a: int, b: int) -> int | None:
    if a == b:
        return g.const(kind, 0)
    if b in g.values or g.nodes[b].op == "neg":
        return g.op("add", kind, a, g.op("neg", kind, b))
    if g.values.get(a) == 0:
        return g.op("neg", kind, b)
    if a in g.values and math.isinf(g.values[a]):
        return a
    if (positive := _inside(g, "neg", a)) is not None:
        return g.op("neg", kind, g.op("add", kind, positive, b))
    if a not in g.values and a > b:
        return g.op("neg", kind, g.op("sub", kind, b, a))
    return _into_indicator(g, "sub", kind, a, b)


def _mul(g: "ScalarGraph", kind: str, a: int, b: int) -> int | None:
    factor = g.values.get(b)
    if factor == 0:
        return b
    if factor == 1:
        return a
    if (folded := _into_indicator(g, "mul", kind, a, b)) is not None:
        return folded
    if factor is not None and factor < 0 and kind == "f":
        return g.op("neg", kind, g.op("mul", kind, a, g.const(kind, -factor)))
    for x, y in ((a, b), (b, a)):
        op, _, args, _ = g.nodes[x]
        if op == "neg":
            return g.op("neg", kind, g.op("mul", kind, args[0], y))
        if op == "mul" and y in g.values and args[1] in g.values:
            return g.op("mul", kind, args[0], g.op("mul", kind, args[1], y))
        if _is_indicator(g, x) and {g.values[args[1]], g.values[args[2]]} == {0, 1}:
            yes, no = (g.op("mul", kind, y, choice) for choice in args[1:])
            return g.op("select", kind, args[0], yes, no)  # a mask costs less than a product
    return None


def _div(g: "ScalarGraph", kind: str, a: int, b: int) -> int | None:
    if (g.values.get(a) == 0 and kind == "f") or g.values.get(b) == 1:
        return a
    if kind != "f":
        return None
    if b in g.values:
        return g.op("mul", kind, a, g.op("div", kind, g.const(kind, 1), b))
    if (positive := _inside(g, "neg", a)) is not None:
        return g.op("neg", kind, g.op("div", kind, positive, b))
    return _into_indicator(g, "div", kind, a, b)


def _neg(g: "ScalarGraph", kind: str, a: int) -> int | None:
    positive = _inside(g, "neg", a)
    return _into_indicator(g, "neg", kind, a) if positive is None else positive


def _abs(g: "ScalarGraph", kind: str, a: int) -> int | None:
    op, _, args, _ = g.nodes[a]
    if kind == "u" or op in ("abs", "sqrt"):
        return a
    return g.op("abs", kind, args[0]) if op == "neg" else _into_indicator(g, "abs", kind, a)


def _min(g: "ScalarGraph", kind: str, a: int, b: int) -> int | None:
    if a in g.values:
        return g.op("min", kind, b, a)
    if a == b or g.values.get(b) == math.inf:
        return a
    op, _, args, _ = g.nodes[a]
    if op == "max" and b in g.values and g.values.get(args[1], -math.inf) >= g.values[b]:
        return b  # clipped to a single point
    return None


def _max(g: "ScalarGraph", kind: str, a: int, b: int) -> int | None:
    if a in g.values:
        return g.op("max", kind, b, a)
    return a if a == b or g.values.get(b) == -math.inf else None


def _select(g: "ScalarGraph", kind: str, test: int, yes: int, no: int) -> int | None:
    if test in g.values:
        return yes if g.values[test] else no
    if yes == no:
        return yes
    if (opposite := _inside(g, "not", test)) is not None:
        return g.op("select", kind, opposite, no, yes)
    if g.nodes[yes].op == "select" and g.nodes[yes].args[0] == test:
        return g.op("select", kind, test, g.nodes[yes].args[1], no)
    if g.nodes[no].op == "select" and g.nodes[no].args[0] == test:
        return g.op("select", kind, test, yes, g.nodes[no].args[2])
    if g.nodes[yes].op == "select" and g.nodes[yes].args[2] == no and g.nodes[no].op == "carry":
        inner, value, _ = g.nodes[yes].args
        return g.op("select", kind, g.op("and", "b", test, inner), value, no)
    if kind == "b" and no in g.values:
        if g.values[no]:
            return g.op("or", kind, g.op("not", kind, test), yes)
        return g.op("and", kind, test, yes)
    if kind == "b" and no == test:
        return g.op("and", kind, test, yes)
    if g.nodes[yes].op == "neg" and (g.nodes[no].op == "neg" or g.values.get(no) == 0):
        flipped = (g.op("neg", kind, yes), g.op("neg", kind, no))
        return g.op("neg", kind, g.op("select", kind, test, *flipped))
    return None


def _and(g: "ScalarGraph", kind: str, a: int, b: int) -> int | None:
    if kind == "b" and b in g.values:
        return a if g.values[b] else b
    return a if a == b else None


def _or(g: "ScalarGraph", kind: str, a: int, b: int) -> int | None:
    if kind == "b" and b in g.values:
        return b if g.values[b] else a
    return a if a == b else None


def _eq(g: "ScalarGraph", kind: str, a: int, b: int) -> int | None:
    if a == b and g.nodes[a].kind != "f":
        return g.const(kind, True)
    return _into_indicator(g, "eq", kind, a, b)


def _cast(g: "ScalarGraph", kind: str, a: int) -> int | None:
    source = g.nodes[a].kind
    if source == kind:
        return a
    if source == "b":
        return g.op("select", kind, a, g.const(kind, 1), g.const(kind, 0))
    if kind == "b":
        return g.op("not", kind, g.op("eq", kind, a, g.const(source, 0)))
    return _into_indicator(g, "cast", kind, a)


_RULES: dict[str, Callable[..., int | None]] = {
    "add": _add,
    "sub": _sub,
    "mul": _mul,
    "div": _div,
    "neg": _neg,
    "abs": _abs,
    "min": _min,
    "max": _max,
    "select": _select,
    "and": _and,
    "or": _or,
    "cast": _cast,
    "not": lambda g, kind, a: _inside(g, "not", a),
    "lt": lambda g, kind, a, b: _into_indicator(g, "lt", kind, a, b),
    "le": lambda g, kind, a, b: _into_indicator(g, "le", kind, a, b),
    "eq": _eq,
}
