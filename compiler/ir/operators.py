"""The operator table. A row is all that any engine, target, proof or search knows of one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir import intervals
from gpcompile.compiler.ir.intervals import TURN, Interval

# A float32 scalar or array.
Float32s = Any

# How tightly an operator holds its operands where it is written as a symbol.
COMPARISON, SUM, PRODUCT, SIGN, ATOM = range(5)

# XLA and many processors flush what is smaller to 0. Where that could turn a whole action, as in
# a guard or a comparison, the operator does so itself, and every target then agrees.
TINY = 2.0**-126


class Spelling(NamedTuple):
    """How an operator is written: in equations, in JAX (from which NumPy's follows) and in C."""

    equation: str
    array: str
    c: str


class Guard(NamedTuple):
    """The longer spelling that an operator needs only if its last operand may be `risky`."""

    spelling: Spelling
    risky: Callable[[Interval], bool]


@dataclass(frozen=True)
class Operator:
    name: str
    arity: int
    # Its meaning. The first argument is NumPy, jax.numpy, or an engine's stand-in for them.
    formula: Callable[..., Any]
    interval: Callable[..., Interval]
    # Takes the sympy module first, since loading it here would slow every command. Or LaTeX.
    symbolic: Callable[..., Any] | str
    spelling: Spelling  # format strings, with one `{}` for each operand
    noun: str  # what to call its result
    binding: int = ATOM
    ulps: int = 0  # how far a maths library or a compiler's rewrite may be from the exact result
    limit: float = np.inf  # no implementation returns a larger magnitude
    # A tighter rule for when both operands are the same value.
    interval_on_itself: Callable[[Interval], Interval] | None = None
    guard: Guard | None = None
    helper: Spelling | None = None  # the source of a function that its spelling calls
    definition: str = ""  # for readers, where the meaning is not the usual one
    flushes: bool = False  # whether an operand under TINY counts as 0
    # How often the default search tries it. 0 if it can reach infinity, which no weight hides.
    growth_odds: float = 0

    def value(self, *operands: Float32s) -> Float32s:
        """Evaluate in NumPy. Callers silence its warnings, since infinities and NaN are values."""
        if self.ulps < _LIBRARY_ULPS:
            return self.formula(np, *operands)[()]
        # In float64: float32 routines differ between machines, and folded constants may not.
        return np.float32(
            self.formula(np, *(np.asarray(operand, np.float64) for operand in operands))
        )

    def spelling_for(self, guarded: bool) -> Spelling:
        return (self.guard if self.guard and guarded else self).spelling

    def function_names(self) -> set[str]:
        """Return the names by which equations and controllers call the operator."""
        patterns = (*self.spelling, *self.spelling_for(True))
        return {
            match[1] for pattern in patterns if (match := re.match(r"(?:jnp\.)?(\w+)\(", pattern))
        }


_LIBRARY_ULPS = 4
_OR_NAN = " value, or NaN if either is NaN"


def _symbol(pattern: str) -> Spelling:
    return Spelling(pattern, pattern, pattern)


def _call(pattern: str, name: str) -> Spelling:
    """Return a spelling that is `pattern` in equations, and a call of `name` in code."""
    call = f"{name}({', '.join(['{}'] * pattern.count('{}'))})"
    return Spelling(pattern, call, call)


def _function(name: str, c_name: str) -> Spelling:
    return Spelling(*(call + "({})" for call in (name, f"jnp.{name}", c_name)))


def _helper(name: str, parameters: str, array: str, c: str, purpose: str) -> Spelling:
    """Return the source of a one-line function. `purpose` completes "Return ..."."""
    typed = ", ".join(f"float {parameter}" for parameter in parameters)
    heading = f'def {name}({", ".join(parameters)}):\n    """Return {purpose}."""'
    return Spelling(
        "",
        f"{heading}\n    return {array}" if array else "",
        f"/* Returns {purpose}. */\nstatic float {name}({typed})\n{{\n    return {c};\n}}",
    )


def _less(xp: Any, x: Any, y: Any) -> Any:
    normal = xp.maximum(xp.abs(x), xp.abs(y)) >= TINY
    return xp.where((x < y) & normal, xp.float32(1), xp.float32(0))


def _at_most(xp: Any, x: Any, y: Any) -> Any:
    return xp.where(_flush_to_zero(xp, y) >= _flush_to_zero(xp, x), xp.float32(1), xp.float32(0))


def _flush_to_zero(xp: Any, x: Any) -> Any:
    """Replace subnormal numbers and -0 by 0."""
    return xp.where(xp.abs(x) < TINY, xp.float32(0), x)


def _wrap(xp: Any, x: Any) -> Any:
    """Take whole turns off x, with no rounding error."""
    rest = xp.fmod(x, xp.float32(TURN))
    return xp.where(rest < -TURN / 2, rest + TURN, xp.where(-rest < -TURN / 2, rest - TURN, rest))


def _inclusive(name: str, symbol: str) -> Spelling:
    tiny = "(jnp.maximum(abs(x), abs(y)) < 2**-126)"
    return _helper(
        name,
        "xy",
        f"jnp.where((x {symbol} y) | {tiny}, jnp.float32(1), jnp.float32(0))",
        f"x {symbol} y || (fabsf(x) < FLT_MIN && fabsf(y) < FLT_MIN) ? 1.0f : 0.0f",
        f"1 if x {symbol} y, and otherwise 0. Subnormal numbers count as 0",
    )


_WRAP = Spelling(
    "",
    '''def wrap_angle(x):
    """Return x less whole turns, from -pi to pi."""
    turn = jnp.float32(6.2831855)
    rest = jnp.fmod(x, turn)
    return jnp.where(abs(rest) > turn / 2, rest - jnp.sign(rest) * turn, rest)''',
    """/* Returns x less whole turns, from -pi to pi. */
static float wrap_angle(float x)
{
    const float turn = 6.2831855f;
    const float rest = fmodf(x, turn);
    return fabsf(rest) > turn / 2.0f ? rest - copysignf(turn, rest) : rest;
}""",
)


def _comparison(name: str, symbol: str) -> Spelling:
    """Return the helper for a strict comparison.

    It avoids `astype`: XLA would turn a product with that into a choice, and NaN * 0 into 0.
    """
    normal = "(jnp.maximum(abs(x), abs(y)) >= 2**-126)"
    return _helper(
        name,
        "xy",
        f"jnp.where((x {symbol} y) & {normal}, jnp.float32(1), jnp.float32(0))",
        f"x {symbol} y && (fabsf(x) >= FLT_MIN || fabsf(y) >= FLT_MIN) ? 1.0f : 0.0f",
        f"1 if x {symbol} y, and otherwise 0. Subnormal numbers count as 0",
    )


# fmt: off
_TABLE = (
    Operator(
        "add", 2, lambda xp, x, y: x + y, intervals.add, lambda s, x, y: x + y,
        _symbol("{} + {}"), "sum", binding=SUM,
    ),
    Operator(
        "sub", 2, lambda xp, x, y: x - y, intervals.subtract, lambda s, x, y: x - y,
        _symbol("{} - {}"), "gap", binding=SUM, interval_on_itself=intervals.subtract_itself,
    ),
    Operator(
        "mul", 2, lambda xp, x, y: x * y, intervals.multiply, lambda s, x, y: x * y,
        _symbol("{} * {}"), "product", binding=PRODUCT, ulps=1,
        interval_on_itself=intervals.square, growth_odds=8,
    ),
    Operator(
        "div", 2, lambda xp, x, y: xp.where(xp.abs(y) < TINY, xp.float32(1), x / y),
        intervals.divide, r"\frac{%s}{%s}", _symbol("{} / {}"), "ratio", binding=PRODUCT, ulps=3,
        interval_on_itself=intervals.divide_itself,
        guard=Guard(_call("{} / {}", "divide"), risky=lambda y: bool(y.holds(0))),
        helper=_helper(
            "divide", "xy", "jnp.where(abs(y) < 2**-126, jnp.float32(1), x / y)",
            "fabsf(y) < FLT_MIN ? 1.0f : x / y", "x / y, or 1 if y is 0 or subnormal",
        ),
        definition="x / y is 1 when y is 0.", flushes=True,
    ),
    Operator(
        "abs", 1, lambda xp, x: xp.abs(x), intervals.absolute, lambda s, x: s.Abs(x),
        _function("abs", "fabsf"), "size", growth_odds=2,
    ),
    Operator(
        "exp", 1, lambda xp, x: xp.exp(x), intervals.exp, lambda s, x: s.exp(x),
        _function("exp", "expf"), "exp", ulps=4,
    ),
    Operator(
        "sin", 1, lambda xp, x: xp.sin(x), intervals.wave(np.sin, np.pi / 2),
        lambda s, x: s.sin(x), _function("sin", "sinf"), "sin", ulps=4, limit=1, growth_odds=1,
    ),
    Operator(
        "cos", 1, lambda xp, x: xp.cos(x), intervals.wave(np.cos, 0), lambda s, x: s.cos(x),
        _function("cos", "cosf"), "cos", ulps=4, limit=1, growth_odds=0.2,
    ),
    Operator(
        "log", 1, lambda xp, x: xp.log(xp.where(xp.abs(x) < TINY, xp.float32(0), xp.abs(x))),
        intervals.rising_with_size(np.log), lambda s, x: s.log(s.Abs(x)),
        _function("log", "logf"), "log", ulps=4,
        guard=Guard(_call("log({})", "log_abs"), risky=lambda x: bool(x.low <= 0)),
        helper=_helper(
            "log_abs", "x", "jnp.log(jnp.where(abs(x) < 2**-126, jnp.float32(0), abs(x)))",
            "logf(fabsf(x) < FLT_MIN ? 0.0f : fabsf(x))", "the natural logarithm of abs(x)",
        ),
        definition="log(x) is the natural logarithm of abs(x), and log(0) is -inf.", flushes=True,
    ),
    Operator(
        "lt", 2, _less, intervals.less, r"\left[%s < %s\right]", _call("{} < {}", "less"), "test",
        binding=COMPARISON, helper=_comparison("less", "<"), flushes=True, growth_odds=1,
        definition="x < y is 1 when true and otherwise 0, also when either side is NaN.",
    ),
    Operator(
        "gt", 2, lambda xp, x, y: _less(xp, y, x), intervals.greater, r"\left[%s > %s\right]",
        _call("{} > {}", "greater"), "test", binding=COMPARISON,
        helper=_comparison("greater", ">"), flushes=True, growth_odds=0.2,
        definition="x > y is 1 when true and otherwise 0, also when either side is NaN.",
    ),
    Operator(
        "sqrt", 1, lambda xp, x: xp.sqrt(xp.abs(x)), intervals.rising_with_size(np.sqrt),
        lambda s, x: s.sqrt(s.Abs(x)), _function("sqrt", "sqrtf"), "root", ulps=2,
        guard=Guard(
            Spelling("sqrt({})", "jnp.sqrt(jnp.abs({}))", "sqrtf(fabsf({}))"),
            risky=lambda x: bool(x.low < 0),
        ),
        definition="sqrt(x) is the square root of abs(x).", growth_odds=0.2,
    ),
    Operator(
        "neg", 1, lambda xp, x: -x, intervals.negate, lambda s, x: -x,
        _symbol("-{}"), "negative", binding=SIGN,
    ),
    Operator(
        "tanh", 1, lambda xp, x: xp.tanh(x), intervals.rising(np.tanh), lambda s, x: s.tanh(x),
        _function("tanh", "tanhf"), "tanh", ulps=8, limit=1, growth_odds=1,
    ),
    Operator(
        "min", 2, lambda xp, x, y: xp.minimum(x, y), intervals.minimum,
        r"\min\left(%s, %s\right)",
        Spelling("min({}, {})", "jnp.minimum({}, {})", "minimum({}, {})"), "min",
        helper=_helper("minimum", "xy", "", "x < y || isnan(x) ? x : y", f"the smaller{_OR_NAN}"),
        definition="min(x, y) is NaN when x or y is NaN.", growth_odds=1,
    ),
    Operator(
        "max", 2, lambda xp, x, y: xp.maximum(x, y), intervals.maximum,
        r"\max\left(%s, %s\right)",
        Spelling("max({}, {})", "jnp.maximum({}, {})", "maximum({}, {})"), "max",
        helper=_helper("maximum", "xy", "", "x > y || isnan(x) ? x : y", f"the larger{_OR_NAN}"),
        definition="max(x, y) is NaN when x or y is NaN.", growth_odds=1,
    ),
    Operator(
        "le", 2, _at_most, intervals.at_most, r"\left[%s \le %s\right]",
        _call("{} <= {}", "at_most"), "test", binding=COMPARISON,
        helper=_inclusive("at_most", "<="), flushes=True,
        definition="x <= y is 1 when true and otherwise 0, also when either side is NaN.",
    ),
    Operator(
        "ge", 2, lambda xp, x, y: _at_most(xp, y, x), lambda x, y: intervals.at_most(y, x),
        r"\left[%s \ge %s\right]", _call("{} >= {}", "at_least"), "test", binding=COMPARISON,
        helper=_inclusive("at_least", ">="), flushes=True,
        definition="x >= y is 1 when true and otherwise 0, also when either side is NaN.",
    ),
    Operator(
        "where", 2, lambda xp, x, y: xp.where(xp.abs(x) >= TINY, y, xp.float32(0)), intervals.gate,
        r"\mathrm{where}\left(%s, %s, 0\right)", _symbol("where({}, {}, 0)"), "choice",
        helper=_helper(
            "where", "xyz", "jnp.where(abs(x) >= 2**-126, y, z).astype(jnp.float32)",
            "fabsf(x) >= FLT_MIN ? y : z", "y if x is true, and z if x is 0, subnormal or NaN",
        ),
        definition="where(x, y, z) is z when x is 0 or NaN, and otherwise y.", flushes=True,
    ),
    Operator(
        "atan2", 2, lambda xp, y, x: xp.arctan2(_flush_to_zero(xp, y), _flush_to_zero(xp, x)),
        intervals.angle,
        r"\mathrm{atan2}\left(%s, %s\right)", _call("atan2({}, {})", "angle_of"), "angle",
        ulps=4, limit=TURN / 2, flushes=True,
        helper=_helper(
            "angle_of", "yx",
            "jnp.arctan2(*(jnp.where(abs(z) < 2**-126, jnp.float32(0), z) for z in (y, x)))",
            "atan2f(fabsf(y) < FLT_MIN ? 0.0f : y, fabsf(x) < FLT_MIN ? 0.0f : x)",
            "atan2(y, x). Subnormal numbers count as 0",
        ),
        definition="atan2(y, x) is the angle of the point (x, y), and atan2(0, 0) is 0.",
    ),
    Operator(
        "wrap", 1, _wrap, intervals.wrap, r"\mathrm{wrap}\left(%s\right)",
        _call("wrap({})", "wrap_angle"), "wrapped", helper=_WRAP,
        definition="wrap(x) takes whole turns off x, to leave an angle from -pi to pi.",
    ),
)
# fmt: on

OPERATORS = {operator.name: operator for operator in _TABLE}

# The order is that of cgpax's function genes. The paper lists all but the last.
PAPER_OPERATORS = ("add", "sub", "mul", "div", "abs", "exp", "sin", "cos", "log", "lt", "gt")
DEFAULT_OPERATORS = (*PAPER_OPERATORS, "sqrt")
CGPAX_CONSTANTS = (0.1, 1.0)  # the inputs that follow the observations there
