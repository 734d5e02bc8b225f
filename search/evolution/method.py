"""The loop of a search: ask, simulate, tell, until the budget is spent."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from gpcompile.compiler.ir.graph import Graph
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.base import Engine, Rollouts
from gpcompile.runtime.evaluation import Stream, draw_seeds, idle_graph
from gpcompile.search.champion import diverged_error
from gpcompile.search.evolution.ask_tell import Algorithm, Problem, Trial
from gpcompile.search.evolution.genetic.algorithms import Genetic, MapElites, Nsga2
from gpcompile.search.evolution.grow_prune.search import DefaultSearch
from gpcompile.search.evolution.settings import Settings
from gpcompile.search.runs.history import Record, progress_of

ALGORITHMS: dict[str, Callable[[Problem], Algorithm]] = {
    "default": DefaultSearch,
    "linear": DefaultSearch,
    "ga": Genetic,
    "nsga2": Nsga2,
    "map-elites": MapElites,
}
_PROBE_EPISODES, _PROBE_STEPS = 128, 100


def make_algorithm(engine: Engine, settings: Settings, start: Graph | None) -> Algorithm:
    """First watches the robot do nothing, to learn its survival bonus and its scales."""
    interface = engine.interface
    graphs = [idle_graph(len(interface.actions)), *([start] if start else [])]
    seeds = draw_seeds(_rng(settings, 0), _PROBE_EPISODES)
    steps = min(_PROBE_STEPS, engine.episode_steps)
    probe = engine.run(encode(graphs, len(interface.observations)), seeds, steps)
    idle_reward = max(0.0, float(np.median(probe.returns[0] / probe.lengths[0])))
    samples = np.nan_to_num(probe.samples[-1], posinf=0, neginf=0)
    problem = Problem(interface, settings, start, idle_reward, samples, engine.episode_steps)
    return ALGORITHMS[settings.algorithm](problem)


def generations(
    engine: Engine, algorithm: Algorithm, settings: Settings, record: Record
) -> Iterator[Record]:
    """Go on from `record`. The clock keeps running while the caller handles each result."""
    clock_zero = time.perf_counter() - record.seconds
    kernel_zero = engine.kernel_seconds - record.kernel_seconds
    while (progress := progress_of(record, settings)) < 1:
        rng = _rng(settings, record.generation + 1)
        trial = algorithm.ask(rng, progress)
        rollouts = engine.run(trial.programs, trial.seeds, trial.steps, settings.early_termination)
        if record.generation == 0 and rollouts.diverged.all():
            raise diverged_error(settings.task)
        algorithm.tell(rng, rollouts)
        record = Record(
            record.generation + 1,
            *_summary(trial, rollouts),
            trial.steps,
            record.steps + int(rollouts.lengths.sum()),
            round(time.perf_counter() - clock_zero, 4),
            round(engine.kernel_seconds - kernel_zero, 4),
        )
        yield record


def _rng(settings: Settings, generation: int) -> np.random.Generator:
    """One for each generation, so that a checkpoint needs no generator's state."""
    return np.random.default_rng([Stream.SEARCH, generation, settings.seed])


def _summary(trial: Trial, rollouts: Rollouts) -> tuple[float | None, float | None, int]:
    scores = np.where(rollouts.diverged.any(axis=1), -np.inf, np.median(rollouts.returns, axis=1))
    members = scores if trial.members is None else scores[trial.members]
    best, median = (
        round(float(x), 3) if x > -np.inf else None for x in (scores.max(), np.median(members))
    )
    return best, median, trial.size_of(int(scores.argmax()))
