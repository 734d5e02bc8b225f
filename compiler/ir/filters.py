"""How the filters read in code, and what a reader is told. `expansion.py` has their meaning."""

from typing import NamedTuple


class Filter(NamedTuple):
    word: str  # in equations
    parameters: str  # after its arguments come its cell and perhaps `since`
    array: str  # an expression for JAX
    c: str
    definition: str
    helpers: tuple[str, ...] = ()  # the operators whose helpers it calls


def _rate(change: str, helpers: tuple[str, ...] = ()) -> Filter:
    quotient = f"{change} / (since * PERIOD)"
    return Filter(
        "rate",
        "x last since",
        f"jnp.where(since >= 1, {quotient}, jnp.float32(0))",
        f"since >= 1.0f ? {quotient} : 0.0f",
        "rate(x) is the change of x since the last good call, per second; 0 at the first.",
        helpers,
    )


def _lowpass(moved: str, helpers: tuple[str, ...] = ()) -> Filter:
    return Filter(
        "lowpass",
        "x tau last since",
        f"jnp.where(since >= 1, {moved}, x)",
        f"since >= 1.0f ? {moved.replace('abs(', 'fabsf(')} : x",
        "lowpass(x, tau) starts at x. Each call takes it period / (tau + period) of the way to x.",
        helpers,
    )


_GAIN = "PERIOD / (abs(tau) + PERIOD)"

SPELLINGS = {
    "rate": _rate("(x - last)"),
    "angle_rate": _rate("wrap_angle(x - last)", ("wrap",)),
    "lowpass": _lowpass(f"last + {_GAIN} * (x - last)"),
    "angle_lowpass": _lowpass(f"wrap_angle(last + {_GAIN} * wrap_angle(x - last))", ("wrap",)),
    "integral": Filter(
        "integral",
        "x limit last",
        "jnp.minimum(jnp.maximum(last + PERIOD * x, -abs(limit)), abs(limit))",
        "minimum(maximum(last + PERIOD * x, -fabsf(limit)), fabsf(limit))",
        "integral(x, limit) adds up period * x, this call's too, within -limit to limit.",
        ("min", "max"),
    ),
    "phase": Filter(
        "phase",
        "hertz angle",
        "wrap_angle(angle + 6.2831855 * PERIOD * hertz)",
        "wrap_angle(angle + 6.2831855f * PERIOD * hertz)",
        "phase(hertz) starts at 0, grows by 2 * pi * hertz * period after each call, and wraps.",
        ("wrap",),
    ),
}
PREV = (
    "prev(x) is x at the last good call, and 0 at the first. Of an action, it is the clipped one."
)
