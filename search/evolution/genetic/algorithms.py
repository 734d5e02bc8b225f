"""The algorithms that breed genomes: the paper's GA, NSGA-II and MAP-Elites."""

import msgspec
import numpy as np

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.exercise import find_unexercised
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.equations import write_out
from gpcompile.compiler.policy.laws import law_of
from gpcompile.compiler.policy.reduction import reduce_genome
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.runtime.evaluation import draw_seeds
from gpcompile.search.evolution.ask_tell import Problem, Trial, shape_scores
from gpcompile.search.evolution.genetic import genes, selection
from gpcompile.search.evolution.genetic.bytecode import assemble
from gpcompile.search.evolution.genetic.genes import Genes
from gpcompile.search.evolution.method import evolution_method
from gpcompile.search.evolution.settings import GeneticSettings, check_genetic, genetic_defaults
from gpcompile.search.laws.to_genome import Source, genome_of, stretch_for, without_stretch
from gpcompile.search.method import Method
from gpcompile.search.pareto import Indices, best_first, front_of, pareto_order

_CELLS = 256  # about as many as MAP-Elites keeps, however many feet share them
_FINALISTS = 10


class Scored(msgspec.Struct, frozen=True):
    """Genomes, one in each row of each array."""

    genes: np.ndarray
    fitness: np.ndarray  # -inf if an episode diverged, or if it is over the size limit
    sizes: np.ndarray  # active nodes or lines, as in the paper
    contact: np.ndarray  # for each foot, the share of steps that it spent on the ground

    def take(self, rows: Indices) -> "Scored":
        return Scored(*(column[rows] for column in msgspec.structs.astuple(self)))

    def join(self, other: "Scored | None") -> "Scored":
        both = [msgspec.structs.astuple(part) for part in (self, other) if part is not None]
        return Scored(*map(np.concatenate, zip(*both, strict=True)))


class GeneticState(msgspec.Struct):
    population: Scored | None = None
    front: Scored | None = None  # the best seen so far of each size


def _refuse_guards(problem: Problem) -> None:
    """Refuse a person's term that no episode exercises, since mutation would delete it freely."""
    if problem.equations is None or problem.start is None:
        return
    graph = write_out(law_of(problem.equations, problem.interface), problem.interface).graph
    if find_unexercised(graph, problem.watch(problem.start)(graph)).nodes:
        raise InputError(
            "the policy has a term or a limit that no episode exercises, which a genetic algorithm "
            "would not keep. Use the default algorithm, or remove that part first."
        )


class Genetic:
    """The paper's GA. The other two change only who is tried next and who stays."""

    keeps_sketch = False

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.settings = problem.settings
        self.count = problem.settings.population or 0
        self.shape = (len(problem.interface.observations), len(problem.interface.actions))
        _refuse_guards(problem)
        stretch = stretch_for(problem.interface)
        start = problem.start and without_stretch(problem.start, stretch)
        self.start = start and genome_of(start, self.settings.genome, self.shape[0])
        space = genes.make_space(self.settings, *self.shape, self.start)
        self.space = space._replace(stretch=stretch)
        self.state = GeneticState()

    def next_genes(self, rng: np.random.Generator, old: Scored) -> Genes:
        elites = old.genes[best_first(old.fitness)[: self.settings.elites]]
        # Elites go first, since they tend to last longest, and long episodes should start early.
        return np.concatenate([elites, self.breed(rng, old, old.fitness, self.count - len(elites))])

    def survivors(self, old: Scored | None, new: Scored) -> Scored:
        return new

    def breed(self, rng: np.random.Generator, old: Scored, merit: Floats, count: int) -> Genes:
        parents = selection.tournaments(rng, merit, count, self.settings.tournament)
        return genes.offspring(self.space, rng, old.genes[parents])

    def first_genes(self, rng: np.random.Generator) -> Genes:
        if self.start is None:
            return genes.random_genes(self.space, rng, self.count)
        row = genes.embed(self.space, rng, self.start)
        return np.vstack([row, genes.mutate(self.space, rng, np.tile(row, (self.count - 1, 1)))])

    def ask(self, rng: np.random.Generator, progress: float) -> Trial:
        old = self.state.population
        self._genes = self.first_genes(rng) if old is None else self.next_genes(rng, old)
        programs, self._which, self._active = assemble(self.space, self._genes, self.shape[1])
        seeds = draw_seeds(rng, self.settings.episodes)
        steps = self.settings.episode_steps or self.problem.episode_steps

        def size_of(program: int) -> int:
            return self.operations(self._genes[np.argmax(self._which == program)])

        return Trial(programs, size_of, seeds, steps, self._which)

    def operations(self, row: Genes) -> int:
        return count_operations(reduce_genome(genes.decode(self.space, row), *self.shape))

    def tell(self, rng: np.random.Generator, rollouts: Rollouts) -> None:
        scores = shape_scores(rollouts, self.problem.idle_reward, self.settings.survival_bonus or 0)
        medians = np.where(rollouts.diverged.any(axis=1), -np.inf, np.median(scores, axis=1))
        contact = rollouts.touches.sum(axis=1) / rollouts.lengths.sum(axis=1)[:, None]
        fitness = medians[self._which]
        limit = self.settings.max_operations
        # Reduction can only shrink a genome, so few need it.
        most = self._active + 3 * len(self.space.stretch) + self.space.cells
        for k in np.flatnonzero(most > (np.inf if limit is None else limit)):
            fitness[k] = fitness[k] if self.operations(self._genes[k]) <= limit else -np.inf
        new = Scored(self._genes, fitness, self._active, contact[self._which])
        seen = new.join(self.state.front)
        front = seen.take(front_of(seen.fitness, seen.sizes))
        self.state = GeneticState(self.survivors(self.state.population, new), front)

    def first_law(self) -> None:
        return None

    def contenders(self) -> list[Source]:
        last = self.state.population
        if last is None:
            return []
        # The front's scores are the luckiest of a whole run, so the last generation's own joins it.
        best = best_first(last.fitness)[:_FINALISTS]
        rows = np.concatenate([best, front_of(last.fitness, last.sizes)])
        return [
            genes.decode(self.space, row) for row in last.take(rows).join(self.state.front).genes
        ]


class Nsga2(Genetic):
    """On return and size. Like the GA's elites, the parents are scored again."""

    def next_genes(self, rng: np.random.Generator, old: Scored) -> Genes:
        merit = -np.arange(len(old.genes), dtype=float)  # `survivors` left them in order
        return np.concatenate([old.genes, self.breed(rng, old, merit, self.count)])

    def survivors(self, old: Scored | None, new: Scored) -> Scored:
        return new.take(pareto_order(new.fitness, new.sizes)[: self.count])


class MapElites(Genetic):
    """Keeps the best genome of each gait, told apart by foot contact, or else of each size."""

    def next_genes(self, rng: np.random.Generator, old: Scored) -> Genes:
        parents = rng.integers(len(old.genes), size=self.count)
        return genes.offspring(self.space, rng, old.genes[parents])

    def survivors(self, old: Scored | None, new: Scored) -> Scored:
        both = new.join(old)
        both = both.take(best_first(both.fitness))
        return both.take(np.unique(self.cells(both), axis=0, return_index=True)[1])

    def cells(self, scored: Scored) -> Genes:
        if self.settings.descriptors == "size":
            return scored.sizes[:, None]
        bins = max(2, round(_CELLS ** (1 / max(2, scored.contact.shape[1]))))
        return np.asarray(np.minimum(scored.contact * bins, bins - 1), np.int64)


GA: Method
NSGA2: Method
MAP_ELITES: Method
GA, NSGA2, MAP_ELITES = (
    evolution_method(
        name,
        algorithm,
        settings=GeneticSettings,
        defaults=genetic_defaults,
        check=check_genetic,
        choices={"descriptors": ("feet", "size")},
        width=lambda settings: settings.population * settings.episodes,
    )
    for name, algorithm in (("ga", Genetic), ("nsga2", Nsga2), ("map-elites", MapElites))
)
