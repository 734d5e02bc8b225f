"""The maths functions of a policy's operators, within their ulps for every float.

Most GPUs are slow in float64, so only remainders and the sines of huge angles use it.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gpcompile.runtime.kernel import elementary
from gpcompile.runtime.kernel.expr import Expr, when, where
from gpcompile.runtime.kernel.graph import FAR_ANGLE

# 2 / pi in pieces of 24 bits, so that each one's product with a float32 is exact in float64.
_BITS = "A2F9836E4E441529FC2757D1F534DDC0DB6295993C439041FE5163"
_PIECES = [int(_BITS[k : k + 6], 16) / 16 ** (k + 6) for k in range(0, len(_BITS), 6)]
# pi / 2 as a sum of three float32s.
_QUARTER_TURN = (1.5707962513, 7.5497894159e-08, 5.3903029534e-15)
_COS, _SIN = ([(-1) ** k / math.factorial(2 * k + n) for k in range(5)] for n in (0, 1))


def _wave(ahead: int, x: Expr) -> Expr:
    """Return the sine, so many quarter turns `ahead`."""
    near = _reduce_near(x)
    is_far = abs(x) >= FAR_ANGLE
    either = [where(is_far, *pair) for pair in zip(_reduce_far(x), near, strict=True)]
    quarters, rest = when(is_far, either, near)
    quadrant = elementary.low_bits(quarters, ahead)
    is_even, is_positive = (quadrant.op("and", bit).equals(0) for bit in (1, 2))
    cos, sin = (elementary.polynomial(rest * rest, series) for series in (_COS, _SIN))
    value = where(is_even, sin * rest, cos)
    return where(is_positive, value, -value)


def _reduce_near(x: Expr) -> tuple[Expr, Expr]:
    """Split an angle into quarter turns and a rest in radians, as Cody and Waite do."""
    quarters = (x * (2 / math.pi)).op("round")
    for piece in _QUARTER_TURN:
        x = quarters.op("fma", -piece, x)
    return quarters, x


def _reduce_far(x: Expr) -> tuple[Expr, Expr]:
    """Split any angle, as Payne and Hanek do. The quarter turns count only modulo 4."""
    angle = x.op("cast", kind="d")
    quarters = rest = angle * 0
    for piece in _PIECES:
        part = angle * piece
        rest += part - (part * 0.25).op("round") * 4
        carry = rest.op("round")
        quarters += carry
        rest -= carry
    return quarters.op("cast", kind="f"), (rest * (math.pi / 2)).op("cast", kind="f")


def _fmod(x: Expr, y: Expr) -> Expr:
    """Return the remainder over a finite y. Most angles are within a turn already."""
    is_far = ~(abs(x) < abs(y))
    remainder: Expr = when(is_far, [where(is_far, _divide_exactly(x, y), x)], [x])[0]
    return remainder


def _divide_exactly(x: Expr, y: Expr) -> Expr:
    """Return the remainder, from 28 bits at a time, so that every step is exact."""
    rest, divisor = x.op("cast", kind="d"), y.op("cast", kind="d")
    for shift in range(252, -1, -28):
        step = divisor * 2.0**shift
        rest -= (rest / step).op("trunc") * step
    return rest.op("cast", kind="f")


class Formula(NamedTuple):
    function: Callable[..., Expr]
    strict: bool  # whether it needs a strict graph


# By NumPy's names.
FORMULAS = {
    "sin": Formula(partial(_wave, 0), strict=True),
    "cos": Formula(partial(_wave, 1), strict=True),
    "fmod": Formula(_fmod, strict=True),
    "exp": Formula(elementary.exp, strict=False),
    "log": Formula(elementary.log, strict=False),
    "tanh": Formula(elementary.tanh, strict=False),
    "arctan2": Formula(elementary.atan2, strict=False),
}
