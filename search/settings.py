"""Everything that decides what a run does, and the config file that holds it."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
import tomli_w
from msgspec import Meta

from gpcompile.compiler.errors import InputError, located, unknown
from gpcompile.compiler.files import read_text
from gpcompile.compiler.limits import MAX_OPERATIONS
from gpcompile.compiler.operators import DEFAULT_OPERATORS, OPERATORS, PAPER_OPERATORS
from gpcompile.runtime import tasks
from gpcompile.runtime.engine import ENGINES
from gpcompile.runtime.scoring import EPISODE_STEPS

GENETIC = ("ga", "nsga2", "map-elites")
CHOICES = {
    "preset": ("default", "paper"),
    "algorithm": ("default", *GENETIC, "linear"),
    "genome": ("cgp", "lgp"),
    "engine": ENGINES,
    "structure": ("grow", "prune", "keep"),
    "descriptors": ("feet", "size"),
}
MAX_CONFIG_BYTES = 100_000
MAX_BATCH = 1_000_000  # episodes in a generation
MAX_DENSE = 1000  # weights of a dense linear policy, whose tuning costs their cube
MAX_GENES = 20_000_000  # in a population
_DEFAULT_GENERATIONS = 2000
# In an order in which each comes before those whose default depends on it.
_FLAGS: tuple[str, ...] = (
    "preset",
    "algorithm",
    "genome",
    "backend",
    "engine",
    "minutes",
    "generations",
)
_FLAGS += ("max_operations", "seed")

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=100_000)]


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys of a config file; docs/reference.md explains each. None leaves it to the search."""

    task: str
    backend: str
    preset: str = "default"
    algorithm: str = "default"
    genome: str = "cgp"
    engine: str = "auto"
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    generations: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    minutes: Annotated[float, Meta(gt=0, le=1e6)] | None = None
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


def read_config(path: Path) -> dict[str, Any]:
    """Keys and names may be in any letter case, and keys may be spelt as their flags are."""
    text = read_text(path, MAX_CONFIG_BYTES)
    with located(path):
        try:
            written = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f'not valid TOML: {error}. Write lines like: genome = "lgp"') from None
        values: dict[str, Any] = {}
        for spelling, value in written.items():
            key = spelling.lower().replace("-", "_")
            if isinstance(value, dict):
                raise InputError(f"settings go at the top level; remove the line [{spelling}].")
            if key in values:
                raise InputError(f"{key} is set twice.")
            values[key] = value
        _convert({"task": "", "backend": ""} | values)
    return values


def batch_width(settings: Settings) -> int:
    """How many episodes the XLA engine should run at once."""
    if settings.algorithm in GENETIC:
        return (settings.population or 1) * settings.episodes
    return settings.population or 256


def format_config(settings: Settings) -> str:
    return tomli_w.dumps(as_dict(settings))


def as_dict(settings: Settings) -> dict[str, Any]:
    """Only what is set, and of that only what the run's algorithm reads."""
    values, unread = msgspec.to_builtins(settings).items(), _unread(settings.algorithm)
    return {key: value for key, value in values if value is not None and key not in unread}


def as_flags(settings: Settings) -> tuple[list[str], bool]:
    """The fewest flags for these settings, and whether flags alone can express them all."""
    given: dict[str, Any] = {"task": settings.task}
    for key in _FLAGS:
        if (value := getattr(settings, key)) != getattr(resolve(given), key):
            given[key] = value
    flags = [f"--{key.replace('_', '-')} {x}".removesuffix(".0") for key, x in given.items()]
    return flags[1:], resolve(given) == settings


def _unread(algorithm: str) -> tuple[str, ...]:
    fields = Settings.__struct_fields__
    genetic_only = fields[fields.index("episodes") :]
    if algorithm in GENETIC:
        return ("structure",)
    return genetic_only if algorithm == "default" else ("structure", *genetic_only)


def resolve(given: Mapping[str, Any]) -> Settings:
    """Check what the user gave, and fill in the rest from the preset and the task."""
    asked = _convert({"backend": ""} | dict(given))
    task = tasks.find(asked.task)
    filled: dict[str, Any] = {"backend": task.backend}
    if asked.preset == "paper":
        filled |= {"algorithm": "ga", "operators": PAPER_OPERATORS}
    algorithm = asked.algorithm if "algorithm" in given else filled.get("algorithm", "default")
    if algorithm in GENETIC:
        filled |= {"population": 100, "episode_steps": EPISODE_STEPS, "survival_bonus": 1.0}
    elif asked.preset == "paper":
        raise InputError(f"the paper preset is for {', '.join(GENETIC)}, not for {algorithm}.")
    if algorithm == "map-elites":
        filled["descriptors"] = "feet" if task.feet else "size"
    if asked.minutes is None:
        filled["generations"] = task.generations if algorithm in GENETIC else _DEFAULT_GENERATIONS
    settings = _convert(filled | dict(given))
    tasks.describe(settings.task, settings.backend)
    for key in _unread(settings.algorithm):
        if key in given:
            owners = "default" if key == "structure" else ", ".join(GENETIC)
            raise InputError(f"{key} is a setting of {owners}, but the algorithm is {algorithm}.")
    _check_together(settings)
    return settings


def _convert(values: Mapping[str, Any]) -> Settings:
    for key in values:
        if key not in Settings.__struct_fields__:
            raise unknown("key", key, Settings.__struct_fields__)
    try:
        settings = msgspec.convert({key: _lower(x) for key, x in values.items()}, Settings)
    except msgspec.ValidationError as error:
        expected, _, place = (
            str(error).replace("`", "").replace(" | null", "").partition(" - at $.")
        )
        raise InputError(f"{place}: {expected[0].lower()}{expected[1:]}.") from None
    for key, known in CHOICES.items():
        if (value := getattr(settings, key)) not in (*known, None):
            raise unknown(key, value, known)
    for name in settings.operators:
        if name not in OPERATORS:
            raise unknown("operator", name, OPERATORS)
    return settings


def _lower(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [x.lower() if isinstance(x, str) else x for x in value]
    return value.lower() if isinstance(value, str) else value


def _check_together(settings: Settings) -> None:
    task = tasks.find(settings.task)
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
