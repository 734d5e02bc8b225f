"""The review's plots. Each is an SVG of its own, so that the page can stack them on a phone."""

import contextlib
import io
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gpcompile.analysis.html import as_link
from gpcompile.analysis.report.figures import STYLE
from gpcompile.compiler.limits import UNBOUNDED
from gpcompile.compiler.policy.interface import Signal
from gpcompile.compiler.policy.requirements import Requirement
from gpcompile.runtime.linear.loop import Loop
from gpcompile.runtime.recording.responses import Responses

_USUAL: Any = {"color": "#0072b2", "alpha": 0.45, "linewidth": 0.8}
_WORST: Any = {"color": "#d55e00", "linewidth": 1.4, "zorder": 3}
_FORBIDDEN: Any = {"color": "#fbd5d5", "linewidth": 0, "zorder": 0}
_GUIDE: Any = {"color": "#4b5563", "linestyle": ":", "linewidth": 1}
_ZOOM = 4  # times a limit that applies only once the response has settled
_LOWEST = 1e-4  # of the Nyquist frequency, in a Bode plot
_MOST_POINTS = 600  # of a curve


class Panel(NamedTuple):
    title: str
    caption: str
    link: str  # holds the picture


def requirement_panel(
    requirement: Requirement, responses: Responses, k: int, period: float
) -> Panel:
    """Plot what a requirement watches, and shade where it must not go. The worst case is last."""
    values = responses.signal[..., k]
    limit = requirement.limit
    kind = requirement.summary
    label = requirement.signal
    end = period * (values.shape[1] - 1)
    bounds = (-math.inf, math.inf)
    start = requirement.start
    is_zoomed = False
    if kind == "overshoot":
        with np.errstate(all="ignore"):
            values = (values - values[:, :1]) / (responses.goal[..., k] - values[:, :1])
        label = f"{label}, as a share of the step"
    if limit is not None and kind == "settling_time" and requirement.sign > 0:
        band = float(np.nanmax(responses.band[..., k]))
        bounds = (-band, band)
        start = limit
        is_zoomed = band > 0
    elif limit is not None and (kind in ("peak", "overshoot") or requirement.measure == "step"):
        edge = limit + (kind == "overshoot")
        bounds = (-math.inf, edge) if requirement.sign > 0 else (edge, math.inf)
        is_zoomed = start > 0 and requirement.sign > 0 and limit > 0
    with _plot("time (s)") as (axes, links):
        _curves(axes, period * np.arange(values.shape[1]), values)
        if limit is not None and kind in ("mean", "rms", "final"):
            axes.axhline(limit, **_GUIDE)
        _shade(axes, bounds, start, max(end, start))
        if is_zoomed:
            late = np.abs(values[:, round(start / period) :])
            half_range = max(_ZOOM * bounds[1], 1.1 * np.nanmax(late, initial=0))
            axes.set_ylim(max(axes.get_ylim()[0], -half_range), min(axes.get_ylim()[1], half_range))
    plotted = f". Plotted: {label}" if requirement.measure != "step" else ""
    return Panel(requirement.name, requirement.text + plotted, *links)


def signal_panel(signal: Signal, episodes: Sequence[Any], period: float | None) -> Panel:
    """Plot an observation or an action over each episode. The worst case is last."""
    steps = max(map(len, episodes))
    values = np.array(
        [np.pad(episode, (0, steps - len(episode)), constant_values=np.nan) for episode in episodes]
    )
    times = np.arange(steps) * (period or 1)
    with _plot("time (s)" if period else "step") as (axes, links):
        _curves(axes, times, values)
        low, high = axes.get_ylim()
        for limit in (signal.low, signal.high):
            if limit is not None and low < limit < high:
                axes.axhline(limit, **_GUIDE)
    return Panel(signal.name, signal.unit, *links)


def overlay_panel(
    signal: Signal, expected: Sequence[tuple[Any, Any]], logged: tuple[Any, Any], timed: bool
) -> Panel:
    """Plot a logged signal over what was expected of it. Each curve is its times and values."""
    wide = {"linewidth": 3.5} if len(expected) == 1 else {}
    with _plot("time (s)" if timed else "call") as (axes, links):
        for times, values in expected:
            axes.plot(*_thin_out(times, values[None]), **_USUAL | wide)
        axes.plot(*_thin_out(logged[0], logged[1][None]), **_WORST | {"linewidth": 1})
        low, high = axes.get_ylim()
        if high - low < 0.01 * abs(high):  # a constant, whose rounding would fill the plot
            axes.set_ylim(low - 0.1 * abs(high), high + 0.1 * abs(high))
    return Panel(signal.name, signal.unit, *links)


def bode_panel(loop: Loop, k: int, name: str, caption: str) -> Panel:
    """Plot the loop that is opened at one actuator, while the others stay closed."""
    hertz = loop.frequencies / math.tau
    response = loop.responses[:, k]
    shown = hertz > _LOWEST * hertz[-1]
    hertz = hertz[shown]
    response = response[shown]
    crossover = (loop.margins[name].crossover or 0) / math.tau
    phase = np.degrees(np.unwrap(np.angle(response)))
    # Whole turns are free, so the phase is put near -180 degrees where the margin is read.
    at = np.abs(hertz - crossover).argmin() if crossover else len(hertz) // 2
    phase -= 360 * np.round((phase[at] + 180) / 360)
    with _plot("frequency (Hz)", rows=2) as (lower, links):
        upper = lower.figure.axes[0]
        upper.semilogx(hertz, 20 * np.log10(np.abs(response) + 1e-12), color=_USUAL["color"])
        lower.semilogx(hertz, phase, color=_USUAL["color"])
        lower.xaxis.set_major_formatter("{x:g}")
        for axes, level, label in ((upper, 0, "gain (dB)"), (lower, -180, "phase (degrees)")):
            axes.axhline(level, **_GUIDE)
            axes.set_ylabel(label)
            if crossover:
                axes.axvline(crossover, **_WORST | {"linewidth": 0.8})
    return Panel(name, caption, *links)


@contextlib.contextmanager
def _plot(x_label: str, rows: int = 1) -> Iterator[tuple[Axes, list[str]]]:
    """Give the lowest axes to draw on, and a list that holds the picture's link afterwards."""
    links: list[str] = []
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):
        figure = Figure((4.2, height := 0.9 + 1.4 * rows))
        figure.subplots_adjust(0.17, 0.45 / height, 0.97, 1 - 0.2 / height, hspace=0.12)
        axes = figure.subplots(rows, sharex=True, squeeze=False)[-1, 0]
        axes.set_xlabel(x_label)
        axes.margins(x=0)
        yield axes, links
        figure.savefig(text := io.StringIO(), format="svg", metadata={"Date": None})
    links.append(as_link(text.getvalue(), "image/svg+xml"))


def _curves(axes: Axes, times: Any, values: Any) -> None:
    """Draw a row for each episode. The worst case is last."""
    times, columns = _thin_out(times, values)
    axes.plot(times, columns[:, :-1], **_USUAL)
    axes.plot(times, columns[:, -1], **_WORST)


def _thin_out(times: Any, values: Any) -> tuple[Any, Any]:
    """Return a column for each row of values. A long one keeps the extremes of each stretch."""
    values = np.where(np.abs(values) < UNBOUNDED, values, np.nan)
    if (stretch := 2 * len(times) // _MOST_POINTS) > 2:
        starts = np.arange(0, len(times), stretch)
        extremes = [extreme.reduceat(values, starts, axis=1) for extreme in (np.fmin, np.fmax)]
        times = np.repeat(times[starts], 2)
        values = np.dstack(extremes).reshape(len(values), -1)
    return times, values.T


def _shade(axes: Axes, bounds: tuple[float, float], start: float, end: float) -> None:
    """Shade what lies outside the bounds from `start` on, and bring the bounds into view."""
    edges = [bound for bound in bounds if math.isfinite(bound)]
    low, high = min([axes.get_ylim()[0], *edges]), max([axes.get_ylim()[1], *edges])
    room = 0.08 * (high - low)
    low -= room if bounds[0] in edges else 0
    high += room if bounds[1] in edges else 0
    for edge, outside in zip(bounds, (low, high), strict=True):
        if edge in edges:
            axes.fill_between([start, end], edge, outside, **_FORBIDDEN)
    axes.set_ylim(low, high)
