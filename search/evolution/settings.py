"""Everything that decides what an evolution does."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.ir.operators import DEFAULT_OPERATORS, OPERATORS, PAPER_OPERATORS
from gpcompile.compiler.limits import MAX_OPERATIONS
from gpcompile.runtime import tasks
from gpcompile.runtime.engines.base import ENGINES, check_engine
from gpcompile.search.runs import config as configs
from gpcompile.search.runs.config import Count, Generations, Minutes, Seed, Share

GENETIC = ("ga", "nsga2", "map-elites")
CHOICES = {
    "preset": ("default", "paper"),
    "algorithm": ("default", *GENETIC, "linear"),
    "genome": ("cgp", "lgp"),
    "engine": ENGINES,
    "structure": ("grow", "prune", "keep"),
    "descriptors": ("feet", "size"),
}
MAX_BATCH = 1_000_000  # episodes in a generation
MAX_DENSE = 1000  # weights of a dense linear policy, whose tuning costs their cube
MAX_GENES = 20_000_000  # in a population
_DEFAULT_GENERATIONS = 2000
_FLAGS = (
    "preset",
    "algorithm",
    "genome",
    "backend",
    "engine",
    "minutes",
    "generations",
    "max_operations",
    "seed",
)


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys of a config file; docs/reference.md explains each. None leaves it to the search."""

    task: str
    backend: str | None = None
    preset: str = "default"
    algorithm: str = "default"
    genome: str = "cgp"
    engine: str = "auto"
    seed: Seed = 0
    generations: Generations | None = None
    minutes: Minutes | None = None
    max_operations: Annotated[int, Meta(ge=0, le=MAX_OPERATIONS)] | None = None
    operators: Annotated[tuple[str, ...], Meta(min_length=1)] = DEFAULT_OPERATORS
    population: Annotated[int, Meta(ge=4, le=100_000)] | None = None
    fresh_episodes: Count = 100
    # Shaping, for the search alone.
    episode_steps: Count | None = None
    survival_bonus: Share | None = None
    early_termination: bool = True
    # For the default search.
    structure: str = "grow"
    # For the genetic algorithms; the values are the paper's.
    episodes: Count = 5
    elites: Annotated[int, Meta(ge=0)] = 10
    tournament: Count = 3
    nodes: Annotated[int, Meta(ge=1, le=10_000)] = 50
    lines: Annotated[int, Meta(ge=1, le=10_000)] = 15
    extra_registers: Annotated[int, Meta(ge=0, le=10_000)] = 5
    input_mutation: Share = 0.1
    function_mutation: Share = 0.1
    output_mutation: Share = 0.3
    descriptors: str | None = None


def batch_width(settings: Settings) -> int:
    """How many episodes the XLA engine should run at once."""
    if settings.algorithm in GENETIC:
        return (settings.population or 1) * settings.episodes
    return settings.population or 256


def as_dict(settings: Settings) -> dict[str, Any]:
    """Only what is set, and of that only what the run's algorithm reads."""
    unread = _unread(settings.algorithm)
    return {key: value for key, value in configs.as_dict(settings).items() if key not in unread}


def as_flags(settings: Settings) -> tuple[list[str], bool]:
    """The fewest flags for these settings, and whether flags alone can express them all."""
    return configs.fewest_flags(settings, _FLAGS, resolve, settings.task)


def _unread(algorithm: str) -> tuple[str, ...]:
    fields = Settings.__struct_fields__
    genetic_only = fields[fields.index("episodes") :]
    if algorithm in GENETIC:
        return ("structure",)
    return genetic_only if algorithm == "default" else ("structure", *genetic_only)


def resolve(given: Mapping[str, Any]) -> Settings:
    """Check what the user gave, and fill in the rest from the preset and the task."""
    asked = convert(given)
    task = tasks.find(asked.task, asked.backend)
    filled: dict[str, Any] = {"backend": task.backend}
    if asked.preset == "paper":
        filled |= {"algorithm": "ga", "operators": PAPER_OPERATORS}
    algorithm = asked.algorithm if "algorithm" in given else filled.get("algorithm", "default")
    if algorithm in GENETIC:
        filled |= {"population": 100, "episode_steps": task.episode_steps, "survival_bonus": 1.0}
    elif asked.preset == "paper":
        raise InputError(f"the paper preset is for {', '.join(GENETIC)}, not for {algorithm}.")
    if algorithm == "map-elites":
        filled["descriptors"] = "feet" if task.feet else "size"
    if asked.minutes is None:
        filled["generations"] = task.generations if algorithm in GENETIC else _DEFAULT_GENERATIONS
    settings = convert(filled | dict(given))
    check_engine(settings.engine, tasks.describe(settings.task, settings.backend))
    for key in _unread(settings.algorithm):
        if key in given:
            owners = "default" if key == "structure" else ", ".join(GENETIC)
            raise InputError(f"{key} is a setting of {owners}, but the algorithm is {algorithm}.")
    _check_together(settings)
    return settings


def convert(values: Mapping[str, Any]) -> Settings:
    settings = configs.convert(values, Settings, CHOICES)
    for name in settings.operators:
        if name not in OPERATORS:
            raise unknown("operator", name, OPERATORS)
    return settings


def _check_together(settings: Settings) -> None:
    task = tasks.find(settings.task, settings.backend)
    if tasks.is_gymnasium(settings.task) and not settings.early_termination:
        raise InputError("Gymnasium has no step after the end, so early_termination must be true.")
    if settings.algorithm == "linear" and len(task.observations) * len(task.actions) > MAX_DENSE:
        raise InputError(f"linear tunes at most {MAX_DENSE:,} weights; {settings.task} needs more.")
    if settings.algorithm not in GENETIC:
        if not {"add", "mul"} <= set(settings.operators):
            raise InputError(
                f"{settings.algorithm} builds weighted sums; operators needs add and mul."
            )
        return
    population = settings.population or 0
    if settings.algorithm == "ga" and settings.elites >= population:
        raise InputError(
            f"elites ({settings.elites}) must be fewer than population ({population})."
        )
    if population * settings.episodes > MAX_BATCH:
        raise InputError(f"population times episodes may be at most {MAX_BATCH:,}.")
    if population * max(settings.nodes, settings.lines, settings.tournament) > MAX_GENES:
        raise InputError(
            f"population times nodes, lines or tournament may be at most {MAX_GENES:,}."
        )
    if settings.descriptors == "feet" and not task.feet:
        raise InputError(f'{settings.task} has no feet; set descriptors = "size".')
