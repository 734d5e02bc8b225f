"""DAgger (Ross et al., 2011): the student drives, and the teacher says what it would have done."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from gpcompile.compiler.policy.interface import guard, stretch_of
from gpcompile.compiler.policy.policy import named_graph_of
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import Stream, comparable_returns, draw_seeds, fresh_episodes
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Actor, Trajectory, as_table, replay_actor
from gpcompile.search.champion import diverged_error
from gpcompile.search.distillation.least_squares import Demonstrations, Regression
from gpcompile.search.distillation.structure import Student
from gpcompile.search.laws.model import size_of
from gpcompile.search.laws.space import LawSettings
from gpcompile.search.laws.to_genome import Source

_ROUNDS = 6
_STEPS = 12_000  # that each round adds, as whole episodes would give them
_NOISE = 0.1  # on the teacher's own actions, so that it shows how it recovers
_JUDGED = 32  # episodes


def imitate(
    task: Task,
    engine: Engine,
    teacher: Actor,
    remembers: bool,
    settings: LawSettings,
    seconds: float,
    show: Callable[[str], object],
) -> Source:
    """Return the student that earns the most. Nothing new begins after so many `seconds`."""
    interface = task.interface
    deadline = time.perf_counter() + seconds
    rng = np.random.default_rng([settings.seed, 3])
    count = max(8, _STEPS // task.episode_steps)
    # Without memory only some of the rows are ever run, so more of them cost little.
    count *= 1 if remembers or settings.sketch else 3
    noise = _NOISE * np.array([stretch_of(action)[0] for action in interface.actions])
    parts = [_label(task, teacher, engine.record(teacher, draw_seeds(rng, count), noise))]
    student = Student(interface, settings, parts[0], settings.memory if remembers else 0)
    last = student.first
    best = None
    for turn in range(_ROUNDS):
        data = Demonstrations(
            observations=np.concatenate([part.observations for part in parts]),
            actions=np.concatenate([part.actions for part in parts]),
            firsts=np.concatenate([part.firsts for part in parts]),
        )
        regression = Regression(student.frame, data, np.ones(len(data.firsts), bool))
        plain = student.grow(regression, student.first)
        wide = [plain[-1], *([student.grow(regression, last)[-1]] if turn else [])]
        if student.recipes and time.perf_counter() < deadline:
            half = student.halfway(plain)
            wide.append(
                student.add_hidden_units(
                    regression, half, student.recipes[turn % len(student.recipes)]
                )
            )
        fits = [
            fit for widest in wide for fit in student.prune(regression, widest, student.limit // 2)
        ]
        sources = [student.source(regression, fit) for fit in fits]
        graphs = [named_graph_of(source, interface).graph for source in sources]
        played = fresh_episodes(engine, graphs, _JUDGED, settings.seed, Stream.SEARCH)
        means = comparable_returns(played).mean(axis=1)
        k = int(means.argmax())
        last = fits[k].model, fits[k].distribution.mean
        best = (means[k], sources[k]) if best is None or means[k] > best[0] else best
        show(f"Imitating, round {turn + 1}: return {means[k]:,.0f}, size {size_of(fits[k].model)}")
        if turn == _ROUNDS - 1 or time.perf_counter() > deadline:
            break
        driver = actor_of(graphs[k], len(interface.observations))
        parts.append(_label(task, teacher, engine.record(driver, draw_seeds(rng, count))))
    assert best is not None
    return best[1]


def _label(task: Task, teacher: Actor, episodes: Sequence[Trajectory]) -> Demonstrations:
    seen = as_table(episodes)
    actions = task.interface.actions
    labels = guard(np, replay_actor(teacher, seen), actions)
    lengths = np.array([0 if episode.diverged else len(episode.rewards) for episode in episodes])
    if not lengths.any():
        raise diverged_error(task)
    steps = np.broadcast_to(np.arange(len(seen)), (len(episodes), len(seen)))
    live = steps < lengths[:, None]
    return Demonstrations(seen.swapaxes(0, 1)[live], labels.swapaxes(0, 1)[live], steps[live] == 0)
