"""Summaries of an episode, written in the equations themselves.

Each is a running value, which is the summary of the steps so far. So every engine computes it, and
an episode may have any length. The state at time 0 is not the controller's doing, and is left out.
"""

from typing import NamedTuple


class Summary(NamedTuple):
    parameters: tuple[str, ...]  # a last one called `start` may be left out
    formula: str  # it may also read time, period, seconds and fails


# Whether the step before this one counts. Until it does, a summary starts anew at each step.
_GOES_ON = "goes_on = time > max(start, period) + 0.99 * period\n"
_SUMS = _GOES_ON + "count = 1 + where(goes_on, prev(count), 0)\n"
_PEAK = _GOES_ON + "value = where(goes_on, max(prev(value), x), x)"

INITIAL = "value = where(time > 0, prev(value), x)"
SUMMARIES = {
    "peak": Summary(("x", "start"), _PEAK),
    "mean": Summary(
        ("x", "start"), _SUMS + "sum = x + where(goes_on, prev(sum), 0); value = sum / count"
    ),
    "rms": Summary(
        ("x", "start"),
        _SUMS + "sum = x * x + where(goes_on, prev(sum), 0); value = sqrt(sum / count)",
    ),
    "total": Summary(
        ("x", "start"), _GOES_ON + "sum = x + where(goes_on, prev(sum), 0); value = sum * period"
    ),
    "final": Summary(("x",), "value = x + 0"),
    "overshoot": Summary(
        ("x", "goal"),
        _GOES_ON
        + """
        first = where(time > 0, prev(first), x)
        step = goal - first
        past = where(abs(step) <= 0, 0, (x - goal) / step)
        value = max(where(goes_on, prev(value), 0), past)
        """,
    ),
    # NaN is outside the band, and an episode that fails never settles.
    "settling_time": Summary(
        ("x", "band"),
        """
        last = where(abs(x) <= band, prev(last), time)
        value = where(fails, max(seconds, time), last)
        """,
    ),
}

# The value `x` and its `limit` at the step that has the least room. NaN stays in `room`.
WORST_STEP = (
    _GOES_ON
    + """
    room_now = sign * (limit - x)
    room = where(goes_on, min(prev(room), room_now), room_now)
    worst_limit = where(room_now <= room, limit, prev(worst_limit))
    worst = where(room_now <= room, x, prev(worst))
    """
)
# A late settling time says nothing of how far it is from being met. The error past the limit does.
GRADED_SETTLING = (
    _GOES_ON
    + """
    excess = where(goes_on, max(prev(excess), abs(x) / band), abs(x) / band)
    graded = where(margin > 0, margin, min(1 - excess, 0))
    """
)
# The return of a task without a reward: up to 1 where all is met, down to -1 where something is
# missed or NaN, and below that for a failure.
SQUEEZED_MARGIN = """
    squeezed = where(margin > 0, min(margin, 1), where(margin <= 0, 1 / (1 - margin), 0) - 1)
    score = where(fails, min(time / seconds, 1) - 2, squeezed)
"""
# Each step pays the change of the score, so the return is the score wherever the episode stops.
PAYMENT = """
    paid_before = prev(paid)
    payment = score - paid_before
    paid = where(time > 0, paid_before + payment, 0)
"""
