"""Functions that processors lack, as plain arithmetic: libm would be called lane by lane."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special
from numpy.polynomial import Chebyshev, Polynomial

from gpcompile.runtime.kernel.expr import Expr, where
from gpcompile.runtime.kernel.graph import ScalarGraph


def _fit(function: Callable[[Any], Any], low: float, high: float, degree: int) -> list[float]:
    series = Chebyshev.interpolate(function, degree, domain=[low, high])
    return list(series.convert(kind=Polynomial).coef)


def _fit_odd(function: Callable[[Any], Any], high: float, degree: int) -> list[float]:
    """Fit P in function(x) = x + x^3 P(x^2), a form that keeps small values accurate."""
    return _fit(lambda s: (function(np.sqrt(s)) / np.sqrt(s) - 1) / s, 0, high**2, degree)


def _expand_tanh(depth: int) -> list[list[float]]:
    """Return P and Q with x P(x^2) / Q(x^2) = x / (1 + x^2 / (3 + x^2 / ..)), after Lambert."""
    above, below = Polynomial([1]), Polynomial([2 * depth - 1])
    for odd in range(2 * depth - 3, 0, -2):
        above, below = below, below * odd + above * Polynomial([0, 1])
    return [list(x.coef / below.coef[0]) for x in (above, below)]


def polynomial(x: Expr, coefficients: list[float]) -> Expr:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def _odd(x: Expr, coefficients: list[float]) -> Expr:
    return x * polynomial(x * x, [1, *coefficients])


_SIN = _fit_odd(np.sin, 1.6, 4)
_COS = [1, *_fit(lambda s: (np.cos(np.sqrt(s)) - 1) / s, 0, 1.6**2, 4)]
_ATAN = _fit_odd(np.arctan, 1, 8)
_TANH = _expand_tanh(13)
_TANH_END = 11.0  # where that fraction has passed 1
_ATANH = _fit_odd(np.arctanh, 0.18, 3)
_EXP = [1, *_fit(lambda r: np.expm1(r) / r, -0.35, 0.35, 5)]


def low_bits(whole: Expr, offset: int = 0) -> Expr:
    """Convert a whole float to an integer by adding 1.5 * 2**23. A cast would need a guard."""
    return (whole + (1.5 * 2**23 + offset)).op("bitcast", kind="i")


def _half_turns(x: Expr, wave: Callable[[Expr], Expr]) -> Expr:
    """Compute wave(x) up to FAR_ANGLE, for a wave that changes sign every pi."""
    turns = (x * (1 / math.pi)).op("round")
    # 3.140625 has few bits, so its product with `turns` is exact.
    rest = x - turns * 3.140625 - turns * (math.pi - 3.140625)
    sign = low_bits(turns).op("shl", 31)
    return wave(rest).op("bitcast", kind="i").op("xor", sign).op("bitcast", kind="f")


def sin(x: Expr) -> Expr:
    return x.op("far_sin", _half_turns(x, lambda rest: _odd(rest, _SIN)))


def cos(x: Expr) -> Expr:
    return x.op("far_cos", _half_turns(x, lambda rest: polynomial(rest * rest, _COS)))


def atan2(y: Expr, x: Expr) -> Expr:
    if y.g.values.get(y.node) == 0:
        return where(x < 0, x.like(math.pi), 0)  # common in planar robots
    steep = abs(x) < abs(y)
    small, large = where(steep, abs(x), abs(y)), where(steep, abs(y), abs(x))
    # Two zeros and two infinities have no ratio.
    ratio = where(small.equals(large), (large > 0).op("cast", kind="f"), small / large)
    angle = _odd(ratio, _ATAN)
    angle = where(steep, math.pi / 2 - angle, angle)
    angle = where(x < 0, math.pi - angle, angle)
    return where(y < 0, -angle, angle)


def _other_side(x: Expr) -> Expr:
    return ((1 - x) * (x + 1)).op("sqrt")


def exp(x: Expr) -> Expr:
    x = x.op("max", -104).op("min", 89)
    doublings = (x * (1 / math.log(2))).op("round")
    rest = x - doublings * 0.693359375 - doublings * (math.log(2) - 0.693359375)
    # In two factors, because 2**doublings alone may not be a normal float.
    half = (doublings * 0.5).op("floor")
    return polynomial(rest, _EXP) * _power_of_two(half) * _power_of_two(doublings - half)


def _power_of_two(whole: Expr) -> Expr:
    return low_bits(whole, 127).op("shl", 23).op("bitcast", kind="f")


def log(x: Expr) -> Expr:
    # Split x into 2**exponent * m with m in [sqrt(1/2), sqrt(2)).
    bits = x.op("bitcast", kind="i")
    exponent = (bits + (0x3F800000 - 0x3F3504F3)).op("shr", 23) - 127
    m = (bits - exponent.op("shl", 23)).op("bitcast", kind="f")
    value = exponent.op("cast", kind="f") * math.log(2) + _odd((m - 1) / (m + 1), _ATANH) * 2
    outside = where(x < 0, x.like(math.nan), where(x < 1, x.like(-math.inf), x))
    return where((x > 0).op("and", x < math.inf), value, outside)


def log1p(x: Expr) -> Expr:
    return where(abs(x) < 0.25, _odd(x / (x + 2), _ATANH) * 2, log(x + 1))


def tanh(x: Expr) -> Expr:
    """Compute tanh as a ratio of polynomials. It is exact at the infinities, and NaN for NaN."""
    x = x.clip(-_TANH_END, _TANH_END)
    above, below = (polynomial(x * x, coefficients) for coefficients in _TANH)
    return (x * above / below).clip(-1, 1)


def power(x: Expr, y: Expr) -> Expr:
    """Compute x ** y, with the special cases of C's pow."""
    y = y.op("cast", kind="f")
    exponent = y.g.values.get(y.node)
    if exponent is not None and float(exponent).is_integer():
        return whole_power(x, int(exponent))
    if exponent == 0.5:
        return where(x.equals(-math.inf), x.like(math.inf), x.op("sqrt"))
    size = where(abs(x).equals(1).op("or", y.equals(0)), x.like(1), exp(y * log(abs(x))))
    whole, even = (z.op("floor").equals(z) for z in (y, y * 0.5))
    undefined = where(x.equals(-math.inf), size, math.nan)
    return where(x < 0, where(even, size, where(whole, -size, undefined)), size)


def whole_power(x: Expr, exponent: int) -> Expr:
    if exponent < 0:
        return 1 / whole_power(x, -exponent)
    if exponent == 0:
        return x.like(1)
    root = whole_power(x, exponent // 2)
    return root * root * x if exponent % 2 else root * root


def _erf_inv_ratio(w: Any) -> Any:
    x = np.sqrt(-np.expm1(-w))
    return scipy.special.erfinv(x) / x


_ERF_INV_MIDDLE = _fit(lambda t: _erf_inv_ratio(t + 2.5), -2.5, 2.5, 10)
_ERF_INV_TAILS = _fit(lambda t: _erf_inv_ratio((t + 3) ** 2), -0.8, 1.1, 10)


def erf_inv(x: Expr) -> Expr:
    """Compute erfinv from w = -log(1 - x^2), in which erfinv(x) / x is smooth."""
    w = -log((1 - x) * (x + 1))
    tails = polynomial(w.op("sqrt") - 3, _ERF_INV_TAILS)
    return x * where(w < 5, polynomial(w - 2.5, _ERF_INV_MIDDLE), where(w < math.inf, tails, w))


def sign(x: Expr) -> Expr:
    return where(x > 0, x.like(1), where(x < 0, x.like(-1), x))


def threefry(key: tuple[Expr, Expr], counter: tuple[Expr, Expr]) -> tuple[Expr, Expr]:
    """Hash a counter as JAX does (Threefry-2x32), so that a seed means the same start."""
    words = (*key, key[0].op("xor", key[1]).op("xor", 0x1BD11BDA))
    a, b = counter[0] + key[0], counter[1] + key[1]
    for group in range(1, 6):
        for bits in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            a = a + b
            b = b.op("shl", bits).op("or", b.op("shr", 32 - bits)).op("xor", a)
        a, b = a + words[group % 3], b + words[(group + 1) % 3] + group
    return a, b


# For each JAX primitive: the formula, and the exact function for constant arguments.
FUNCTIONS: dict[str, tuple[Callable[..., Expr], Callable[..., Any]]] = {
    "sin": (sin, np.sin),
    "cos": (cos, np.cos),
    "tan": (lambda x: sin(x) / cos(x), np.tan),
    "atan2": (atan2, np.arctan2),
    "atan": (lambda x: atan2(x, x.like(1)), np.arctan),
    "asin": (lambda x: atan2(x, _other_side(x)), np.arcsin),
    "acos": (lambda x: atan2(_other_side(x), x), np.arccos),
    "exp": (exp, np.exp),
    "log": (log, np.log),
    "log1p": (log1p, np.log1p),
    "tanh": (tanh, np.tanh),
    "logistic": (lambda x: 1 / (exp(-x) + 1), scipy.special.expit),
    "pow": (power, lambda x, y: np.power(abs(x) if np.isinf(x) and y % 1 else x, y)),
    "erf_inv": (erf_inv, scipy.special.erfinv),
    "rsqrt": (lambda x: 1 / x.op("sqrt"), lambda x: 1 / np.sqrt(x)),
    "square": (lambda x: x * x, np.square),
    "ceil": (lambda x: -(-x).op("floor"), np.ceil),
    "sign": (sign, np.sign),
    "is_finite": (lambda x: abs(x) < math.inf, np.isfinite),
}


def apply_function(g: ScalarGraph, name: str, kind: str, *args: int) -> int:
    formula, exact = FUNCTIONS[name]
    if kind == "f" and all(arg in g.values for arg in args):
        with np.errstate(all="ignore"):
            return g.const(kind, exact(*(np.float64(g.values[arg]) for arg in args)))
    return formula(*(Expr(g, arg) for arg in args)).node
