"""What keeps growing in a long run, and its name. A window is one episode length."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph, has_memory, inputs_read, prune
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Interface, names_of, rests_of
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Trajectory

# Growth counts if it shows over so many windows, in so many episodes.
_SHOWS_GROWTH = 4
_LEAST_GROWING = 3
_UNSLOWED = 0.87  # of the pace in the window before: it takes five windows to halve
_NOTICEABLE = 0.1  # of a signal's standard deviation in the first window
_ROUNDING = 1e-4  # of its size


def keeps_growing(series: Sequence[Floats], least: Floats | float = 0) -> NDArray[np.bool_]:
    """Return whether each column rises in every window, in half of the longer episodes.

    Each episode is [window, column]. A column must rise by more than `least` in all, and one that
    slows down faster than `_UNSLOWED` is settling.
    """
    growing = []
    for values in series:
        if len(values) < _SHOWS_GROWTH:
            continue
        first, last = np.array_split(rises := np.diff(values, axis=0), 2)
        unslowed = last.mean(axis=0) >= _UNSLOWED ** len(first) * first.mean(axis=0)
        growing.append((rises > 0).all(axis=0) & unslowed & (rises.sum(axis=0) > least))
    counts = np.sum(growing or [np.zeros(series[0].shape[1])], axis=0)
    return np.asarray(counts >= max(_LEAST_GROWING, len(growing) / 2))


def outwards(values: Floats) -> Floats:
    """Return how far each column has moved from its first window, in the way that it ends."""
    return np.asarray((values - values[:1]) * np.sign(values[-1:] - values[:1]))


def growing_signals(task: Task, episodes: Sequence[Trajectory], pays: bool) -> Iterator[str]:
    """Name each action and observation whose mean runs away, or whose swings widen.

    Growth that `pays`, by a rising return, is no error.
    """
    interface, steps = task.interface, task.episode_steps
    tables = [
        np.nan_to_num(np.hstack([episode.actions, episode.observations[:-1]]))
        for episode in episodes
    ]
    first = np.concatenate([table[:steps] for table in tables], dtype=float)
    least = _NOTICEABLE * first.std(axis=0) + _ROUNDING * np.abs(first).max(axis=0)
    windows = [
        table[: len(table) // steps * steps].reshape(-1, steps, table.shape[1])[1:].astype(float)
        for table in tables
    ]
    runs = keeps_growing([outwards(window.mean(axis=1)) for window in windows], least) & (not pays)
    widens = keeps_growing([window.std(axis=1) for window in windows], least) & (not pays)
    count = len(interface.actions)
    if (runs | widens)[count:].any():
        runs[count:] &= (counts := ~_may_grow(task))
        widens[count:] &= counts
    names = [f"the action {action.name}" for action in interface.actions]
    names += [f"the observation {observation.name}" for observation in interface.observations]
    for k in np.flatnonzero(runs | widens):
        yield f"{names[k]} keeps growing" if runs[k] else f"{names[k]} swings ever wider"


def follows_time(task: Task) -> bool:
    """Tell whether the task may itself ask for more and more, as with a goal that moves."""
    if not task.timed or (scenario := task.scenario) is None:
        return task.timed
    graph, readings = scenario.equations.graph, scenario.equations.readings
    return any(readings[k][0] == "time" for k in inputs_read(graph))


def is_constant_integral(graph: Graph, node: int) -> bool:
    op, args, _ = graph.nodes[node]
    integrand = prune(graph.nodes, args[:1])[0]
    return op == "integral" and not (inputs_read(integrand) or has_memory(integrand))


def state_name(graph: Graph, node: int, interface: Interface) -> str:
    """Describe a state of the law by its filter, and by the observations that feed it."""
    if is_constant_integral(graph, node):
        return "the law's integral of a constant"
    op = graph.nodes[node].op
    names = names_of(interface.observations)
    kind = "prev" if op.startswith("prev") else op.removeprefix("angle_")
    read = ", ".join(names[k] for k in inputs_read(prune(graph.nodes, [node])[0]))
    return f"the law's {kind}(..)" + (f" that reads {read}" if read else "")


def _may_grow(task: Task) -> NDArray[np.bool_]:
    """Return whether each observation reads a coordinate that the dynamics and the task ignore."""
    from gpcompile.runtime.linear.task_file import plant_of

    if (plant := plant_of(task)) is None:
        return np.ones(len(task.interface.observations), bool)
    action = np.array(rests_of(task.interface.actions))
    reads = plant.linearise(plant.start, action).C[:, plant.ignored(plant.start)]
    return np.asarray((np.abs(reads) > _ROUNDING).any(axis=1))
