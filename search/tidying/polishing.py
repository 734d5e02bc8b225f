"""Edits that make a tuned first law read as a person would write it."""

from collections.abc import Callable, Iterator, Mapping

from gpcompile.compiler.law.tree import (
    Expr,
    Law,
    call,
    is_negative,
    number,
    rebuild,
    rewrite,
    rounded,
    value_of,
    walk,
)
from gpcompile.search.starts.limit import LIMIT

Effect = Callable[[Law], float]  # of an edited law on the actions, as a share of their half range

_AUTHORITY = 0.5  # of an action's half range, that an integral may take
_QUICK = 0.1  # of a period
_NUDGE = 0.01  # of an integral's limit


def without_idle_limits(law: Law, effect_of: Effect) -> Law:
    """Return the law without each band that its signal never reaches.

    No episode says where such a band belongs, so tuning has left it anywhere.
    """
    limiters = {x.name for x in law if x.parameters and x.body.text == LIMIT.body.text}
    # The band on a difference is a rate limiter, which a requirement asked for.
    bands = (x for x in _find_calls(law) if x.word in limiters and x.args[0].op == "name")
    removals = {x: x.args[0] for x in bands if not effect_of(rewrite(law, {x: x.args[0]}))}
    return rewrite(law, removals)


def with_sound_windup_limits(law: Law, effect_of: Effect) -> Law:
    """Return the law with each integral's unreached limit lowered to what its episodes need."""
    lowered = {}
    for integral in (x for x in _find_calls(law) if x.word == "integral"):
        signal = integral.args[0]
        limit = value_of(integral.args[-1]) or 0
        sound = limit
        for _ in range(2):  # the first nudge may saturate an action
            effect = effect_of(rewrite(law, {integral: integral + _NUDGE * sound}))
            sound *= _AUTHORITY * _NUDGE / effect if effect else 1
        # Half of it must be enough, since other episodes may need more than those recorded.
        while sound < limit / 2:
            if not effect_of(rewrite(law, {integral: call("integral", signal, sound / 2)})):
                lowered[integral.args[-1]] = rounded(sound, 1)
                break
            sound *= 2
    return rewrite(law, lowered)


def without_idle_filters(law: Law, period: float) -> Law:
    """Return the law without each low-pass on a rate that is far too quick to smooth it."""

    def is_idle(expr: Expr) -> bool:
        if (expr.op, expr.word) != ("call", "lowpass") or expr.args[0].word != "rate":
            return False
        return (value_of(expr.args[1]) or period) < _QUICK * period

    # A definition that would be left as a plain rate goes too.
    emptied = {line.name for line in law if line.parameters and is_idle(line.body)}

    def unfilter(expr: Expr, done: Mapping[Expr, Expr]) -> Expr | None:
        if expr.op == "call" and expr.word in emptied:
            return call("rate", done[expr.args[0]])
        return done[expr.args[0]] if is_idle(expr) else None

    return tuple(line._replace(body=rebuild(line.body, unfilter)) for line in law)


def _find_calls(law: Law) -> Iterator[Expr]:
    return (x for x in walk(*(line.body for line in law)) if x.op == "call")


def with_short_products(law: Law) -> Law:
    """Return the law with 1 * x as x, 2 * (x * y) as 2 * x * y, and plain squares."""
    return tuple(line._replace(body=rebuild(line.body, _shorten)) for line in law)


def _shorten(expr: Expr, done: Mapping[Expr, Expr]) -> Expr | None:
    if expr.op not in ("mul", "power"):
        return None
    left, right = (done[arg] for arg in expr.args)
    if expr.op == "power":
        is_signed_square = value_of(right) == 2 and is_negative(left)
        return Expr("power", (-left, right)) if is_signed_square else None
    if left.text == right.text:
        return Expr("power", (left, number(2)))
    gain = value_of(left)
    if gain in (1, -1):
        return right if gain == 1 else -right
    if gain is not None and right.op == "mul" and not is_negative(right):
        return left * right.args[0] * right.args[1]
    return None
