"""The functions of libm that a kernel calls. A GPU has none, and a driver brings none.

Those whose result can cancel to almost nothing are worked out in float64, and rounded once.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from llvmlite import ir

from gpcompile.runtime.engines.native.emit import FLOAT, INT, Value, Vectors, emit
from gpcompile.runtime.kernel import elementary
from gpcompile.runtime.kernel.expr import Expr
from gpcompile.runtime.kernel.graph import ScalarGraph

DOUBLE = ir.DoubleType()
# 2 / pi in pieces of 24 bits, so that each one's product with a float32 is exact.
_BITS = "A2F9836E4E441529FC2757D1F534DDC0DB6295993C439041FE5163"
_PIECES = [int(_BITS[k : k + 6], 16) / 16 ** (k + 6) for k in range(0, len(_BITS), 6)]
_NEAR, _NEAR_PIECES = 2.0**14, 4  # an angle below the first needs only so many


@dataclass(frozen=True)
class _Double:
    out: Vectors
    value: Value

    def _with(self, instruction: str, other: "_Double | float") -> "_Double":
        operand = other.value if isinstance(other, _Double) else DOUBLE(other)
        return _Double(self.out, getattr(self.out.builder, instruction)(self.value, operand))

    def __add__(self, other: "_Double | float") -> "_Double":
        return self._with("fadd", other)

    def __sub__(self, other: "_Double | float") -> "_Double":
        return self._with("fsub", other)

    def __mul__(self, other: "_Double | float") -> "_Double":
        return self._with("fmul", other)

    def __truediv__(self, other: "_Double | float") -> "_Double":
        return self._with("fdiv", other)

    def op(self, intrinsic: str) -> "_Double":
        return _Double(self.out, self.out.call(f"llvm.{intrinsic}.f64", self.value))


def _widened(out: Vectors, x: Value) -> _Double:
    return _Double(out, out.builder.fpext(x, DOUBLE))


def _wave(ahead: int, out: Vectors, x: Value) -> Value:
    """The sine, so many quarter turns `ahead`, with Payne and Hanek's reduction."""
    b, angle, ends = out.builder, _widened(out, x), []
    near = b.fcmp_ordered("<", angle.op("fabs").value, DOUBLE(_NEAR))
    with b.if_else(near, likely=True) as branches:
        for branch, pieces in zip(branches, (_PIECES[:_NEAR_PIECES], _PIECES), strict=True):
            with branch:
                ends.append((_quarter_turns(angle, pieces), b.block))
    whole, rest = b.phi(DOUBLE), b.phi(DOUBLE)
    for (own_whole, own_rest), block in ends:
        whole.add_incoming(own_whole.value, block)
        rest.add_incoming(own_rest.value, block)
    quadrant = b.add(out.call("llvm.fptosi.sat.i32.f64", whole, result=INT), INT(ahead))
    odd, turned = (b.icmp_signed("!=", b.and_(quadrant, INT(bit)), INT(0)) for bit in (1, 2))
    r = _Double(out, rest) * (math.pi / 2)
    cos, sin = (
        _series(r * r, [(-1) ** k / math.factorial(2 * k + n) for k in range(6)]) for n in (0, 1)
    )
    value = b.select(odd, cos.value, (sin * r).value)
    return b.fptrunc(b.select(turned, b.fneg(value), value), FLOAT)


def _quarter_turns(angle: _Double, pieces: list[float]) -> tuple[_Double, _Double]:
    """A small whole number, which counts modulo 4, and a rest from -1/2 to 1/2."""
    whole = rest = _Double(angle.out, DOUBLE(0))
    for piece in pieces:
        part = angle * piece
        rest += part - (part * 0.25).op("roundeven") * 4
        carry = rest.op("roundeven")
        whole, rest = whole + carry, rest - carry
    return whole, rest


def _series(x: _Double, coefficients: list[float]) -> _Double:
    total = x * coefficients[-1]
    for coefficient in reversed(coefficients[1:-1]):
        total = (total + coefficient) * x
    return total + coefficients[0]


def _fmod(out: Vectors, x: Value, y: Value) -> Value:
    """Long division for a finite y, 28 bits at a time, in which every step is exact."""
    rest, divisor = _widened(out, x), _widened(out, y)
    for shift in range(252, -1, -28):
        step = divisor * 2.0**shift
        rest -= (rest / step).op("trunc") * step
    return out.builder.fptrunc(rest.value, FLOAT)


def _as_in_physics(formula: Callable[..., Expr], out: Vectors, *args: Value) -> Value:
    g, b = ScalarGraph(), out.builder
    leaves = {g.leaf("argument", "f", k): b.bitcast(x, out.floats) for k, x in enumerate(args)}
    result = formula(*(Expr(g, leaf) for leaf in leaves))
    return b.bitcast(emit(out, g, [result.node], leaves.__getitem__)[0], FLOAT)


# Each takes a builder of one lane, and floats.
LIBM: dict[str, Callable[..., Value]] = {
    "sinf": partial(_wave, 0),
    "cosf": partial(_wave, 1),
    "fmodf": _fmod,
    "expf": partial(_as_in_physics, elementary.exp),
    "logf": partial(_as_in_physics, elementary.log),
    "atan2f": partial(_as_in_physics, elementary.atan2),
}
