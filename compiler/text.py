"""Users' text and float32 numbers, as they are printed."""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.limits import UNBOUNDED

HOLDING = "The last good reading replaces a bad one for up to so many calls in a row:"
WRAPPING = "rate and lowpass take the short way round for the angles"
WIDTH = 84  # of text in a comment, which leaves room for the comment's margin


def printable(text: str) -> str:
    """Put a user's text on one line, with control and direction characters spelt out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def wrap(text: str, margin: int = 0, hanging: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        WIDTH - margin,
        subsequent_indent=hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )


def align_columns(columns: Mapping[str, Sequence[str]]) -> list[str]:
    """Align columns of text under their headings, and leave out those that are empty."""
    kept = [[heading, *cells] for heading, cells in columns.items() if any(cells)]
    widths = [min(max(map(len, column)), WIDTH) for column in kept]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*kept, strict=True)]


def span(low: float | None, high: float | None) -> str:
    low, high = (end if end is not None and abs(end) < UNBOUNDED else None for end in (low, high))
    if low is None:
        return "any" if high is None else f"up to {shortest(high)}"
    return f"from {shortest(low)}" if high is None else f"{shortest(low)} to {shortest(high)}"


def shortest(value: float) -> str:
    """Return the fewest digits that give this float32 back, when read as float32 or float64."""
    single = np.float32(value)
    if not math.isfinite(value):
        return str(value)
    text = np.format_float_scientific(single, unique=True, trim="-")
    if np.float32(float(text)) != single:
        text = f"{value:.8e}"  # the short form falls on a tie when it is rounded twice
    mantissa, _, exponent = text.partition("e")
    if -4 <= int(exponent) <= 5:
        return repr(float(text)).removesuffix(".0")
    return min(repr(float(text)).removesuffix(".0"), f"{mantissa}e{int(exponent)}", key=len)


def short_floats(values: NDArray[np.float32]) -> list[float]:
    """Return float32 values as the shortest Python floats that round to them."""
    return [float(shortest(value)) for value in values.tolist()]


def task_label(task: str) -> str:
    """Return a task's name without the folders of its path, for a file that will be shared."""
    return printable(re.split(r"[/\\]", task)[-1] if is_task_path(task) else task)


def is_task_path(task: str | None) -> bool:
    """Tell whether a task is a task file, or a class in a user's file."""
    return is_task_file(task) or bool(re.search(r"(?i)\.py:\w+$", task or ""))


def is_task_file(task: str | None) -> bool:
    return (task or "").lower().endswith(".toml")
