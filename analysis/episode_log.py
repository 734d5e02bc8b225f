"""Simulated episodes in the format of a robot's log."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpcompile.analysis.tables import Table, as_csv
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.generated_files import check_replaceable, write_generated
from gpcompile.compiler.limits import MAX_LOG_CELLS, MAX_LOG_COLUMNS
from gpcompile.compiler.policy.interface import Interface, guard, names_of
from gpcompile.runtime.trajectories import Trajectory


def check_log(path: Path, interface: Interface, episodes: int, steps: int) -> None:
    """Refuse a log that could not be written or read back. Call this before any slow work."""
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the name of a file of trajectories ends in .csv.")
    titles = [title.lower() for title in _titles(interface)]
    if twice := next((title for title in titles if titles.count(title) > 1), None):
        raise InputError(f"{path} would have two columns named {twice}. Rename that signal.")
    if len(titles) > MAX_LOG_COLUMNS:
        raise InputError(f"a log has {MAX_LOG_COLUMNS} columns at most, not {len(titles):,}.")
    if episodes > (most := MAX_LOG_CELLS // (steps * len(titles))):
        advice = f"Give --episodes {most} or fewer." if most else "Give fewer --seconds."
        raise InputError(f"a file of trajectories has {MAX_LOG_CELLS:,} cells at most. {advice}")
    check_replaceable(path)


def write_log(path: Path, interface: Interface, episodes: Sequence[Trajectory]) -> None:
    """Write a row for each call: what the controller read, and what it sent after its clip."""
    lines = [as_csv(Table(_titles(interface), []))]
    for number, episode in enumerate(episodes):
        sent = guard(np, episode.actions, interface.actions)
        rows = np.hstack([episode.readings[:-1], sent]).astype(np.float32).astype(str)
        for step, row in enumerate(rows.tolist()):
            time = f"{step * interface.period:.12g}," if interface.period else ""
            lines.append(f"{time}{number},{','.join(row)}\r\n")
    write_generated({path: "".join(lines)})


def _titles(interface: Interface) -> list[str]:
    clock = ["time"] if interface.period else []
    return [*clock, "episode", *names_of(interface.observations), *names_of(interface.actions)]
