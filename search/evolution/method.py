"""An ask-and-tell algorithm as a method: ask, simulate, tell."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpcompile.compiler.ir.graph import Graph, NamedGraph, count_operations, inputs_read
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy.interface import stretch_of
from gpcompile.compiler.policy.policy import named_graph_of
from gpcompile.runtime.bytecode import Programs, actor_of, encode
from gpcompile.runtime.engines.base import Engine, Rollouts
from gpcompile.runtime.engines.trials import speed_of
from gpcompile.runtime.evaluation import (
    Stream,
    constant_graph,
    draw_seeds,
    fresh_episodes,
    generator,
    idle_graph,
)
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.visits import Visits, node_values
from gpcompile.search.champion import fresh_means
from gpcompile.search.dead_sensors import dead_sensors, without_sensors
from gpcompile.search.evolution.ask_tell import Algorithm, Baseline, Problem, Trial
from gpcompile.search.evolution.settings import EvolutionSettings, keeps_structure
from gpcompile.search.history import Record
from gpcompile.search.laws.frames import Observe
from gpcompile.search.laws.to_genome import Source, equations_of, source_of, with_finite_constants
from gpcompile.search.method import FirstLaw, Method, Origin

_PROBE_EPISODES = 128
_PROBE_STEPS = 100
_WATCHED_EPISODES = 16
_PUSHES = 16  # constant actions that the probe tries, to see which sensors can move
_FLAGS = (
    "preset algorithm genome backend engine minutes generations steps max_operations memory seed"
)


def evolution_method(name: str, algorithm: Callable[[Problem], Algorithm], **fields: Any) -> Method:
    choices = {
        "preset": ("default", "paper"),
        "genome": ("cgp", "lgp"),
        "operators": tuple(OPERATORS),
        **fields.pop("choices", {}),
    }
    start = partial(Evolution, algorithm)
    return Method(
        name,
        "evolve",
        start=start,
        choices=choices,
        flags=tuple(_FLAGS.split()),
        **fields,
    )


class Evolution:
    def __init__(
        self,
        algorithm: Callable[[Problem], Algorithm],
        task: Task,
        engine: Engine,
        settings: EvolutionSettings,
        start: Origin | None,
    ) -> None:
        self.task = task
        self.engine = engine
        self.settings = settings
        self.start = start and with_finite_constants(start.graph)
        self.equations = start and start.equations
        self.algorithm = algorithm(self.probe())

    @property
    def state(self) -> Any:
        return self.algorithm.state

    @state.setter
    def state(self, state: Any) -> None:
        self.algorithm.state = state

    def probe(self) -> Problem:
        """Play the zero action and some constant ones, to learn the survival bonus and scales."""
        interface = self.task.interface
        rng = generator(self.settings.seed, 0)
        graphs = [idle_graph(interface), *([self.start] if self.start else [])]
        seeds = draw_seeds(rng, _PROBE_EPISODES)
        size = len(interface.observations)
        is_summed = self.task.objective == "reward"  # a score needs the whole episode
        steps = min(_PROBE_STEPS, self.task.episode_steps) if is_summed else self.task.episode_steps
        idle = self.engine.run(encode(graphs, size), seeds, steps)
        samples = np.nan_to_num(idle.samples[-1], posinf=0, neginf=0)
        gains, offsets = np.transpose([stretch_of(action) for action in interface.actions])
        pushes = offsets + gains * rng.uniform(-1, 1, (_PUSHES, len(gains)))
        programs = encode(list(map(constant_graph, pushes)), size)
        began = self.engine.kernel_seconds
        pushed = self.engine.run(programs, seeds.reshape(_PUSHES, -1), steps)
        speed = pushed.lengths.sum() / max(self.engine.kernel_seconds - began, 1e-9)
        width = self.engine.width
        baseline = _measure_baseline(idle, pushed, None if is_summed else steps)
        speed = speed_of(self.engine, width) if width > _PROBE_EPISODES else speed
        dead = tuple(sorted(dead_sensors(idle).keys() & dead_sensors(pushed)))

        def play(programs: Programs, steps: int) -> Rollouts:
            starts = draw_seeds(generator(self.settings.seed, 0), len(programs.entries))
            return self.engine.run(programs, starts[:, None], steps)

        # Sensors that read the same under any action. Half of the episodes last that long.
        shared_steps = int(min(np.median(idle.lengths[0]), np.median(pushed.lengths)))
        at_rest = self.engine.run(encode(graphs[:1], size), seeds, shared_steps)
        moved = self.engine.run(programs, seeds.reshape(_PUSHES, -1), shared_steps)
        return Problem(
            interface=interface,
            settings=self.settings,
            start=self.start,
            idle_reward=max(0.0, baseline.least),
            samples=samples,
            episode_steps=self.task.episode_steps,
            dead=dead,
            commands=_unaffected_sensors(at_rest, moved),
            play=play,
            watch=self.watch,
            equations=self.equations,
            speed=float(speed),
            width=width,
            baseline=baseline,
            task=self.task,
        )

    def watch(self, graph: Graph) -> Observe:
        seeds = draw_seeds(generator(self.settings.seed, 0), _WATCHED_EPISODES)
        act = actor_of(graph, len(self.task.interface.observations))
        return partial(node_values, visits=Visits.of(self.engine.record(act, seeds)).sample())

    def step(self, rng: np.random.Generator, progress: float, last: Record) -> Record:
        trial = self.algorithm.ask(rng, progress)
        rollouts = self.engine.run(
            trial.programs, trial.seeds, trial.steps, self.settings.early_termination
        )
        # A few starts may all be bad ones, so the task is given up only if many are.
        if last.generation == 0 and rollouts.diverged.all():
            fresh_means(
                self.task,
                self.engine,
                [idle_graph(self.task.interface)],
                self.settings,
            )
        self.algorithm.tell(rng, rollouts)
        steps = last.steps + int(rollouts.lengths.sum())
        best, median, operations = _summary(trial, rollouts)
        return Record(
            best=best, median=median, operations=operations, episode_steps=trial.steps, steps=steps
        )

    def contenders(self) -> list[Source]:
        """Add the start and the zero-action baseline to the algorithm's, so no result is worse."""
        interface = self.task.interface
        settings = self.settings
        sources = self.algorithm.contenders()
        if self.start:
            sources.append(self.equations or source_of(self.start, settings.genome, interface))
        if not (keeps_structure(settings) or self.algorithm.keeps_sketch):
            sources.append(source_of(idle_graph(interface), settings.genome, interface))
        limit = np.inf if settings.max_operations is None else settings.max_operations
        graphs = {source: named_graph_of(source, interface).graph for source in sources}
        graphs = {
            source: graph for source, graph in graphs.items() if count_operations(graph) <= limit
        }
        first = self.first_law()
        is_written = self.algorithm.keeps_sketch or (first and first.won)
        return list(graphs) if is_written else self.without_dead_sensors(graphs)

    def first_law(self) -> FirstLaw | None:
        return self.algorithm.first_law()

    def without_dead_sensors(self, graphs: dict[Source, Graph]) -> list[Source]:
        """Replace each contender by its twin that reads no dead sensor, unless clearly worse."""
        settings = self.settings
        read_by_start = inputs_read(self.start) if self.start else []

        def play(players: list[Graph]) -> Rollouts:
            return fresh_episodes(
                self.engine, players, settings.fresh_episodes, settings.seed, Stream.SEARCH
            )

        # A few episodes show most sensors to be alive, and then nothing more need be played.
        sources = list(graphs)
        listed = list(graphs.values())
        few = fresh_episodes(self.engine, listed, 4, settings.seed, Stream.SEARCH)
        suspects = dead_sensors(few).keys() - read_by_start
        affected = [k for k, graph in enumerate(listed) if suspects & {*inputs_read(graph)}]
        if not affected:
            return sources
        before = play([listed[k] for k in affected])
        dead = {k: value for k, value in dead_sensors(before).items() if k in suspects}
        twins = [with_finite_constants(without_sensors(listed[k], dead)) for k in affected]
        changes = play(twins).returns - before.returns
        doubts = 3 * changes.std(axis=1) / np.sqrt(changes.shape[1]) + 1e-4 * np.abs(
            before.returns
        ).mean(axis=1)
        for k, twin, change, doubt in zip(
            affected, twins, changes.mean(axis=1), doubts, strict=True
        ):
            if change >= -doubt and dead.keys() & {*inputs_read(listed[k])}:
                sources[k] = equations_of(NamedGraph(twin, {}), self.task.interface)
        return sources


def _measure_baseline(idle: Rollouts, pushed: Rollouts, scored_steps: int | None) -> Baseline:
    """Sum up the probe. A score counts as spread over its `scored_steps`, however long it took."""
    rates, pushed_rates = (
        probe.returns / (scored_steps or probe.lengths) for probe in (idle, pushed)
    )
    least = 0 if scored_steps else rates[0].min()
    may_end = bool(idle.ended.any() or pushed.ended.any())
    length = idle.lengths[0].mean() if idle.ended[0].mean() > 0.5 and not scored_steps else np.inf
    mean = float(rates[0].mean())
    spread = float(pushed_rates.std())
    return Baseline(float(least), mean, spread, float(length), may_end)


def _unaffected_sensors(first: Rollouts, second: Rollouts) -> tuple[int, ...]:
    """Return the observations that ended alike under two sets of actions, from the same starts."""
    comparable = first.lengths.ravel() == second.lengths.ravel()
    size = first.finals.shape[-1]
    alike = (first.finals.reshape(-1, size) == second.finals.reshape(-1, size))[comparable]
    return tuple(np.flatnonzero(alike.all(axis=0) & comparable.any()).tolist())


def _summary(trial: Trial, rollouts: Rollouts) -> tuple[float | None, float | None, int]:
    returns = rollouts.returns
    medians = returns[:, 0] if returns.shape[1] == 1 else np.median(returns, axis=1)
    scores = np.where(rollouts.diverged.any(axis=1), -np.inf, medians)
    members = scores if trial.members is None else scores[trial.members]
    best, median = (
        round(float(score), 3) if score > -np.inf else None
        for score in (scores.max(), np.median(members))
    )
    return best, median, trial.size_of(int(scores.argmax()))
