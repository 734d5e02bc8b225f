"""A report's figures as SVG, with one panel for each task and one colour for each method."""

import io
import itertools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gpcompile.analysis.report.results import Groups, RunResult
from gpcompile.compiler.text import printable
from gpcompile.search.history import Iteration
from gpcompile.search.pareto import front_of

# Draws one method's runs in this colour, at this place among the task's methods.
Painter = Callable[[Axes, Sequence[RunResult], str, int], None]
Reading = Callable[[Iteration], float | None]

# Okabe and Ito's, which stay apart for colour-blind readers, and then Tableau's.
_COLOURS = (
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c564b",
    "#9467bd", "#7f7f7f", "#bcbd22",
)  # fmt: skip
STYLE: Any = {
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "gpcompile",  # the same data gives the same bytes
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_IDLE: Any = {"color": "#6b7280", "linestyle": ":", "linewidth": 1.2}
_POINTS = 150  # of a curve
_MOST_DOTS = 200  # beside a box
_COLUMNS = 3


def colours_for(groups: Groups) -> dict[str, str]:
    methods = dict.fromkeys(method for group in groups.values() for method in group)
    return dict(zip(methods, itertools.cycle(_COLOURS)))


def draw_figure(
    groups: Groups, colours: dict[str, str], paint: Painter, x_label: str | None, y_label: str
) -> str:
    """Draw a panel for each task. Without an `x_label`, the methods stand along that axis."""
    columns = min(_COLUMNS, len(groups))
    rows = math.ceil(len(groups) / columns)
    shows_idle = False
    # A name may hold letters that the font lacks. The browser finds its own for them.
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):
        whole = Figure((max(5.5, 3.7 * columns), 2.9 * rows + 0.4), layout="constrained")
        for number, (task, methods) in enumerate(groups.items(), 1):
            axes = whole.add_subplot(
                rows, columns, number, title=_label(task), ylabel=y_label, xlabel=x_label
            )
            axes.grid(axis="y", color="#e5e7eb")
            axes.set_axisbelow(True)
            for place, (method, runs) in enumerate(methods.items()):
                paint(axes, runs, colours[method], place)
            idle = [
                run.idle_mean
                for runs in methods.values()
                for run in runs
                if run.idle_mean is not None
            ]
            if idle and y_label.endswith("return"):
                axes.axhline(float(np.mean(idle)), **_IDLE)
                shows_idle = True
            if x_label is None:
                labels = list(map(_label, methods))
                slant: dict[str, Any] = {"rotation": 35, "ha": "right"}
                crowded = len(labels) * max(map(len, labels)) > 40
                axes.set_xticks(range(len(labels)), labels, **(slant if crowded else {}))
                axes.set_xlim(-0.6, len(labels) - 0.4)
        named = {
            method: colours[method]
            for group in groups.values()
            for method in group
            if x_label is not None
        }
        if named or shows_idle:
            _add_legend(whole, named, shows_idle)
        text = io.StringIO()
        whole.savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return text.getvalue()[text.getvalue().index("<svg") :]


def _add_legend(whole: Figure, colours: dict[str, str], shows_idle: bool) -> None:
    keys = [Line2D([], [], color=colour, linewidth=3) for colour in colours.values()]
    labels = list(map(_label, colours))
    if shows_idle:
        keys.append(Line2D([], [], **_IDLE))
        labels.append("zero-action baseline")
    whole.legend(keys, labels, loc="outside lower center", ncols=min(6, len(keys)), frameon=False)


def _label(name: str) -> str:
    return printable(name if len(name) <= 40 else f"{name[:18]}..{name[-20:]}")


def paint_boxes(axes: Axes, runs: Sequence[RunResult], colour: str, place: int) -> None:
    values = [run.value for run in runs]
    line = {"color": colour}
    axes.boxplot(
        values,
        positions=[place],
        widths=0.6,
        manage_ticks=False,
        showfliers=len(values) > _MOST_DOTS,
        boxprops=line,
        whiskerprops=line,
        capprops=line,
        medianprops=line | {"linewidth": 2},
    )
    if len(values) <= _MOST_DOTS:
        offsets = np.linspace(-0.2, 0.2, len(values) + 2)[1:-1]
        axes.plot(place + offsets, values, "o", color=colour, markersize=3.5, alpha=0.6)


def curve_painter(along: str, read: Reading) -> Painter:
    """Return a painter of the median and quartiles over runs, against a field of the history."""

    def paint(axes: Axes, runs: Sequence[RunResult], colour: str, place: int) -> None:
        grid, values = resample([run.history for run in runs], along, read)
        low, median, high = np.nanpercentile(values, (25, 50, 75), axis=0)
        axes.fill_between(grid, low, high, color=colour, alpha=0.2, linewidth=0)
        axes.plot(grid, median, color=colour, marker="o" if len(grid) == 1 else None)

    return paint


def paint_against_time(axes: Axes, runs: Sequence[RunResult], colour: str, place: int) -> None:
    """Paint the median and quartiles of the runs' returns over time, and a dot for each result."""
    ends = np.array([(run.history[-1].seconds, run.value) for run in runs])
    tracks = [
        np.array(
            [*((point.seconds, point.mean) for point in run.curve if point.seconds < end[0]), end]
        ).T
        for run, end in zip(runs, ends, strict=True)
    ]
    grid = np.unique(np.concatenate([track[0] for track in tracks]))
    grid = grid[grid >= max(track[0, 0] for track in tracks)]  # once every run has a value
    low, median, high = np.percentile(
        [np.interp(grid, *track) for track in tracks], (25, 50, 75), axis=0
    )
    axes.fill_between(grid, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.plot(grid, median, color=colour)
    axes.plot(*ends.T, "o", color=colour, markersize=4)
    sizes = [size for run in runs if (size := run.operations or (run.front and run.front[-1][0]))]
    if sizes:  # a legend of its own in each panel, since sizes differ by task
        axes.plot([], [], color=colour, label=f"{np.median(sizes):,.0f}")
        axes.legend(title="operations", fontsize=7, title_fontsize=7, loc="best", framealpha=0.7)


def resample(
    histories: Sequence[Sequence[Iteration]], along: str, read: Reading
) -> tuple[Any, Any]:
    """Return a common grid, and each run's median over each stretch of it.

    A run that has ended keeps its last value.
    """
    tracks = [
        np.array([(getattr(line, along), read(line)) for line in history], float).T
        for history in histories
    ]
    first, last = min(track[0].min() for track in tracks), max(track[0].max() for track in tracks)
    grid = np.linspace(first, last, min(_POINTS, max(map(len, histories))))
    values = np.full((len(tracks), len(grid)), np.nan)
    for row, (places, readings) in zip(values, tracks, strict=True):
        stretches = np.split(readings, np.searchsorted(places, grid, "right"))
        latest = np.nan
        for k, stretch in enumerate(stretches[:-1]):
            known = stretch[np.isfinite(stretch)]
            row[k] = latest = np.median(known) if len(known) else latest
    return grid, values


def paint_fronts(axes: Axes, runs: Sequence[RunResult], colour: str, place: int) -> None:
    """Paint every run's smaller policies, its champion, and the Pareto front of them all."""
    sizes, returns = np.array([point for run in runs for point in run.front]).T
    best = front_of(returns, sizes.astype(int).tolist())
    axes.plot(sizes, returns, ".", color=colour, alpha=0.35, markersize=4)
    axes.step(sizes[best], returns[best], where="post", color=colour, linewidth=1.2)
    axes.plot(*np.array([run.front[-1] for run in runs]).T, "o", color=colour, markersize=5)
