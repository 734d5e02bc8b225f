"""Requirements: what a task asks for, and how far a policy complies."""

import operator
from typing import Any, Literal

from msgspec import Struct

DEFAULT_PASS_RATE = 0.95
LOOP_MEASURES = ("phase_margin", "gain_margin")
_TESTS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

# What an episode's return is: the sum of its rewards, its score, or its smallest margin.
Objective = Literal["reward", "score", "margin"]


class Requirement(Struct, frozen=True, kw_only=True):
    """One comparison of a measured value with its limit."""

    name: str
    text: str
    symbol: str
    limit: float | None  # None for an expression, which may differ between episodes
    measure: str = "step"  # or "summary", or one of LOOP_MEASURES
    implied: bool = False  # a limit of the model, which the user did not write
    # The signal that is watched at each step, which is the argument of the first summary, if any.
    signal: str = ""
    summary: str = ""  # its name, if the measured value is that summary alone
    start: float = 0  # the time from which its summaries all count

    @property
    def sign(self) -> int:
        """Return 1 for an upper limit, and -1 for a lower one."""
        return 1 if self.symbol.startswith("<") else -1

    def is_shown_by(self, seconds: float) -> bool:
        """Return whether an episode or a log of this length can show that it is met."""
        seconds = float(f"{seconds:.6g}")
        if self.summary == "settling_time" and self.limit is not None and self.sign > 0:
            return not self.holds(seconds)  # the value of an error that never settles
        return seconds >= self.start

    def holds(self, value: Any, limit: Any = None) -> Any:
        """Return whether values meet the limit. NaN never does."""
        if limit is None:
            limit = self.limit
        return _TESTS[self.symbol](value, limit)

    def margin(self, value: float) -> float:
        """Return the room that a value leaves, as a share of a constant limit."""
        assert self.limit is not None
        return self.sign * (self.limit - value) / (abs(self.limit) or 1)


class Compliance(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How a policy did on one requirement. A value is None if no episode gave a finite one."""

    name: str
    text: str
    limit: float | None  # of the worst episode, if the limit differs between episodes
    median: float | None
    worst: float | None
    pass_rate: float
    passed: bool
    # Episodes that gave NaN, or failed before a summary was complete. They count as missed.
    unmeasured: int = 0
    implied: bool = False
