"""The review of a log as one offline page, which lays the log over the simulation."""

from collections.abc import Sequence

import numpy as np

from gpcompile.analysis.review import figures
from gpcompile.analysis.review.log_table import sheet_of
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import guard
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import printable
from gpcompile.runtime.evaluation import Player, as_actor
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.judging.logs.review import ReviewedLog
from gpcompile.runtime.judging.ranges import Ranges
from gpcompile.runtime.trajectories import Trajectory

_STARTS = 100  # that are drawn
_EPISODES = 6  # the nearest of those starts, which are played
_MOST_PANELS = 12
_SHOWN_CALLS = 300


def log_page(
    reviewed: ReviewedLog, simulation: tuple[Judge, Player] | None, equations: list[str]
) -> str:
    check, log, comparison, used = reviewed
    interface = log.interface
    sheet = sheet_of(check)
    piece = max(
        comparison.pieces,
        key=lambda piece: (piece.replayed.differs.sum(), len(piece.calls.actions)),
    )
    first = max(int(piece.replayed.differs.any(axis=1).argmax()) - _SHOWN_CALLS // 10, 0)
    shown = slice(first, first + _SHOWN_CALLS)
    times = np.arange(len(log.actions))[piece.rows][shown] * (log.period or 1)
    compared = [
        figures.overlay_panel(
            signal,
            [(times, piece.replayed.computed[shown, k])],
            (times, piece.calls.actions[shown, k]),
            bool(log.period),
        )
        for k, signal in enumerate(interface.actions[:_MOST_PANELS])
    ]
    rows = max(log.stretches, key=lambda stretch: stretch.stop - stretch.start)
    episodes = _play_nearest(*simulation, log.observations[rows.start]) if simulation else []
    period = interface.period or 1
    if simulation:  # a long log would squeeze the episodes into a corner
        most = round(2 * simulation[0].task.episode_steps * period / (log.period or 1))
        rows = slice(rows.start, min(rows.stop, rows.start + most))
    logged = np.hstack([log.observations[rows], log.actions[rows]])
    simulated = [
        np.hstack([episode.readings[:-1], guard(np, episode.actions, interface.actions)])
        for episode in episodes
    ]
    signals = (*interface.observations, *interface.actions)
    count = len(interface.observations)
    places = [*used[:_MOST_PANELS], *range(count, len(signals))[:_MOST_PANELS]]
    overlaid = [
        figures.overlay_panel(
            signals[k],
            [(period * np.arange(len(table)), table[:, k]) for table in simulated],
            ((log.period or 1) * np.arange(len(logged)), logged[:, k]),
            bool(log.period),
        )
        for k in places
    ]
    return fill(
        "pages/log_review.html.jinja",
        title=f"Log review: {printable(check.log)}",
        check=check,
        **sheet._asdict(),
        equations=equations,
        compared=compared,
        overlaid=overlaid,
        shown=len(episodes),
    )


def _play_nearest(judge: Judge, player: Player, start: Floats) -> Sequence[Trajectory]:
    """Play episodes whose first readings are as near to the log's as the task allows."""
    task = judge.task
    seeds = judge.seeds(_STARTS)
    ranges = Ranges(judge.task)
    starts = judge.engine.stepper(_STARTS).reset(seeds, task.episode_steps)
    wanted = start.clip(np.fmin.reduce(starts), np.fmax.reduce(starts))
    gaps = np.nan_to_num((wanted - starts) / (np.nanstd(starts, axis=0) + 1e-9))
    nearest = np.argsort(np.square(gaps).sum(axis=1))[:_EPISODES]
    # What an episode draws is regressed on its first readings, to close the gap that is left.
    drawn = ranges.drawn(seeds)
    slopes = np.linalg.lstsq(gaps - gaps.mean(axis=0), drawn - drawn.mean(axis=0), 1e-3)[0]
    values = (drawn - gaps @ slopes)[nearest].clip(ranges.low, ranges.high)
    values[:, [axis.group == "conditions" for axis in ranges.axes]] = np.nan
    return judge.engine.record(as_actor(player, task), ranges.cases(seeds[nearest], values))
