"""The operator table: the one place that says what each operator means."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.ir import intervals
from gpcompile.compiler.ir.intervals import Interval

# A float32 scalar or array.
Float32s = Any

# How tightly an operator holds its operands where it is written as a symbol.
COMPARISON, SUM, PRODUCT, SIGN, ATOM = range(5)


class Spelling(NamedTuple):
    """Format strings, with one `{}` for each operand."""

    equation: str
    jax: str
    numpy: str
    c: str


class Guard(NamedTuple):
    """The longer spelling that an operator needs only if its last operand may be `risky`."""

    spelling: Spelling
    risky: Callable[[Interval], bool]


@dataclass(frozen=True)
class Operator:
    name: str
    arity: int
    # Float32 in, float32 out. Callers silence NumPy's warnings: infinities and NaN are values.
    value: Callable[..., Float32s]
    interval: Callable[..., Interval]
    # Takes the sympy module first, since loading it here would slow every command.
    symbolic: Callable[..., Any]
    spelling: Spelling
    noun: str  # what to call its result
    binding: int = ATOM
    ulps: int = 0  # how far a maths library or a compiler's rewrite may be from the exact result
    limit: float = np.inf  # no implementation returns a larger magnitude
    # A tighter rule for when both operands are the same value.
    interval_on_itself: Callable[[Interval], Interval] | None = None
    guard: Guard | None = None
    definition: str = ""  # for readers, where the meaning is not the usual one


def _rounded_once(function: Callable[[Float32s], Float32s]) -> Callable[[Float32s], Float32s]:
    """Work in float64: float32 routines differ between machines, and folded constants may not."""
    return lambda x: np.float32(function(np.asarray(x, np.float64)))


def _divide(x: Float32s, y: Float32s) -> Float32s:
    return np.where(y == 0, np.float32(1), x / y)[()]


def _symbol(pattern: str) -> Spelling:
    return Spelling(pattern, pattern, pattern, pattern)


def _helper(pattern: str, name: str) -> Spelling:
    """A symbol in equations, and in code a function that the templates define."""
    return _symbol(name + "({}, {})")._replace(equation=pattern)


def _function(name: str, c_name: str) -> Spelling:
    return Spelling(*(call + "({})" for call in (name, f"jnp.{name}", f"np.{name}", c_name)))


def _extreme(name: str, full_name: str) -> Spelling:
    calls = (name, f"jnp.{full_name}", f"np.{full_name}", full_name)
    return Spelling(*(call + "({}, {})" for call in calls))


_ABS = _function("abs", "fabsf")


def _of_size(plain: Spelling) -> Guard:
    return Guard(Spelling(*map(str.format, plain, _ABS)), risky=lambda x: bool(x.low < 0))


_LOG, _SQRT = _function("log", "logf"), _function("sqrt", "sqrtf")

# fmt: off
_TABLE = (
    Operator(
        "add", 2, np.add, intervals.add, lambda s, x, y: x + y,
        _symbol("{} + {}"), "sum", binding=SUM,
    ),
    Operator(
        "sub", 2, np.subtract, intervals.subtract, lambda s, x, y: x - y,
        _symbol("{} - {}"), "gap", binding=SUM, interval_on_itself=intervals.subtract_itself,
    ),
    Operator(
        "mul", 2, np.multiply, intervals.multiply, lambda s, x, y: x * y,
        _symbol("{} * {}"), "product", binding=PRODUCT, ulps=1,
        interval_on_itself=intervals.square,
    ),
    Operator(
        "div", 2, _divide, intervals.divide, lambda s, x, y: x / y,
        _symbol("{} / {}"), "ratio", binding=PRODUCT, ulps=3,
        interval_on_itself=intervals.divide_itself,
        guard=Guard(_helper("{} / {}", "divide"), risky=lambda y: bool(y.holds(0))),
        definition="x / y is 1 when y is 0.",
    ),
    Operator("abs", 1, np.abs, intervals.absolute, lambda s, x: s.Abs(x), _ABS, "size"),
    Operator(
        "exp", 1, _rounded_once(np.exp), intervals.exp, lambda s, x: s.exp(x),
        _function("exp", "expf"), "exp", ulps=4,
    ),
    Operator(
        "sin", 1, _rounded_once(np.sin), intervals.wave(np.sin, np.pi / 2), lambda s, x: s.sin(x),
        _function("sin", "sinf"), "sin", ulps=4, limit=1,
    ),
    Operator(
        "cos", 1, _rounded_once(np.cos), intervals.wave(np.cos, 0), lambda s, x: s.cos(x),
        _function("cos", "cosf"), "cos", ulps=4, limit=1,
    ),
    Operator(
        "log", 1, _rounded_once(lambda x: np.log(np.abs(x))), intervals.rising_with_size(np.log),
        lambda s, x: s.log(s.Abs(x)), _LOG, "log", ulps=4, guard=_of_size(_LOG),
        definition="log(x) is the natural logarithm of abs(x), and log(0) is -inf.",
    ),
    Operator(
        "lt", 2, lambda x, y: np.float32(x < y), intervals.less,
        lambda s, x, y: s.Function("less")(x, y),
        _helper("{} < {}", "less"), "test", binding=COMPARISON,
        definition="x < y is 1 when true and otherwise 0, also when either side is NaN.",
    ),
    Operator(
        "gt", 2, lambda x, y: np.float32(x > y), intervals.greater,
        lambda s, x, y: s.Function("greater")(x, y),
        _helper("{} > {}", "greater"), "test", binding=COMPARISON,
        definition="x > y is 1 when true and otherwise 0, also when either side is NaN.",
    ),
    Operator(
        "sqrt", 1, lambda x: np.sqrt(np.abs(x)), intervals.rising_with_size(np.sqrt),
        lambda s, x: s.sqrt(s.Abs(x)), _SQRT, "root", ulps=2, guard=_of_size(_SQRT),
        definition="sqrt(x) is the square root of abs(x).",
    ),
    Operator(
        "neg", 1, np.negative, intervals.negate, lambda s, x: -x,
        _symbol("-{}"), "negative", binding=SIGN,
    ),
    Operator(
        "tanh", 1, _rounded_once(np.tanh), intervals.rising(np.tanh), lambda s, x: s.tanh(x),
        _function("tanh", "tanhf"), "tanh", ulps=8, limit=1,
    ),
    Operator(
        "min", 2, np.minimum, intervals.minimum, lambda s, x, y: s.Function("min")(x, y),
        _extreme("min", "minimum"), "min", definition="min(x, y) is NaN when x or y is NaN.",
    ),
    Operator(
        "max", 2, np.maximum, intervals.maximum, lambda s, x, y: s.Function("max")(x, y),
        _extreme("max", "maximum"), "max", definition="max(x, y) is NaN when x or y is NaN.",
    ),
)
# fmt: on

OPERATORS = {operator.name: operator for operator in _TABLE}

# The order is that of cgpax's function genes. The paper lists all but the last.
DEFAULT_OPERATORS = tuple(OPERATORS)[:12]
PAPER_OPERATORS = DEFAULT_OPERATORS[:11]
CGPAX_CONSTANTS = (0.1, 1.0)  # the inputs that follow the observations there
