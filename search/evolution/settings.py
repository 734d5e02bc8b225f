"""Everything that decides what an evolution does. docs/reference.md explains each key."""

from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.ir.operators import DEFAULT_OPERATORS, PAPER_OPERATORS
from gpcompile.compiler.limits import MAX_OPERATIONS
from gpcompile.compiler.policy.sketches import Sketch, parse_sketch, sketch_size
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.method import Count, Generations, Origin, RunSettings, Share, Steps

MAX_BATCH = 1_000_000  # episodes in a generation
MAX_DENSE = 1000  # weights of a dense linear policy, whose tuning costs their cube
MAX_GENES = 20_000_000  # in a population
MAX_START_OPERATIONS = 2000  # tuning keeps a matrix with a row and a column for each constant
MAX_SKETCH = 40_000  # characters, so that a run's config can hold it
_DEFAULT_GENERATIONS = 2000
_NOTHING_TO_TUNE = "there are no constants to tune. Write a factor such as 0.99 * x."

MAX_MEMORY = 100  # filters, integrators and clocks

Cells = Annotated[int, Meta(ge=0, le=MAX_MEMORY)]
Operators = Annotated[tuple[str, ...], Meta(min_length=1)]


class EvolutionSettings(RunSettings, frozen=True, kw_only=True):
    """None leaves it to the search."""

    preset: str = "default"
    genome: str = "cgp"
    generations: Generations | None = None
    steps: Steps | None = None
    max_operations: Annotated[int, Meta(ge=0, le=MAX_OPERATIONS)] | None = None
    operators: Operators = DEFAULT_OPERATORS
    population: Annotated[int, Meta(ge=4, le=100_000)] | None = None
    # Shaping, for the search alone.
    episode_steps: Count | None = None
    survival_bonus: Share | None = None
    early_termination: bool = True


class GrowPruneSettings(EvolutionSettings, frozen=True, kw_only=True):
    operators: Operators = (*DEFAULT_OPERATORS, "tanh")  # for hidden units
    structure: str = "grow"
    memory: Cells | None = None
    sketch: Annotated[str, Meta(max_length=MAX_SKETCH)] | None = None  # its text


class GeneticSettings(EvolutionSettings, frozen=True, kw_only=True):
    """The values are the paper's."""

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
    memory: Cells = 0


def keeps_structure(settings: EvolutionSettings) -> bool:
    return isinstance(settings, GrowPruneSettings) and settings.structure == "keep"


def fill_memory(settings: Any, task: Task) -> Any:
    """Return the settings with the task's limit on memory, unless the user gave a limit."""
    return replace(settings, memory=task.memory) if settings.memory is None else settings


def tuning_defaults(asked: EvolutionSettings, _: Task) -> dict[str, Any]:
    return {} if asked.minutes or asked.steps else {"generations": _DEFAULT_GENERATIONS}


def genetic_defaults(asked: GeneticSettings, task: Task) -> dict[str, Any]:
    filled: dict[str, Any] = {
        "population": 100,
        "episode_steps": task.episode_steps,
        "survival_bonus": 1.0,
    }
    if asked.preset == "paper":
        filled["operators"] = PAPER_OPERATORS
    if asked.algorithm == "map-elites":
        filled["descriptors"] = "feet" if task.feet else "size"
    return filled if asked.minutes or asked.steps else filled | {"generations": task.generations}


def check_tuning(settings: EvolutionSettings, task: Task, start: Origin | None) -> None:
    """Refuse settings that the default search or `linear` cannot take."""
    name = settings.algorithm
    keeps = keeps_structure(settings)
    if settings.preset == "paper":
        raise InputError(f"the paper preset is for the genetic algorithms, not for {name}.")
    if not {"add", "mul"} <= set(settings.operators):
        raise InputError(f"{name} builds weighted sums; operators needs add and mul.")
    if (
        name == "linear"
        and len(task.interface.observations) * len(task.interface.actions) > MAX_DENSE
    ):
        raise InputError(f"linear tunes at most {MAX_DENSE:,} weights; {task.name} needs more.")
    if name == "linear" and start is not None:
        raise InputError("linear always starts from the zero action; use the default with --from.")
    if text := getattr(settings, "sketch", None):
        check_sketch_size(parse_sketch(text, task.interface), settings)
    elif keeps and start and start.equations:
        check_sketch_size(parse_sketch("\n".join(start.equations.lines), task.interface), settings)
    elif keeps and start is None:
        raise InputError("there is no structure to keep without a policy; give one with --from.")
    elif keeps and start and not any(node.op == "const" for node in start.graph.nodes):
        raise InputError(_NOTHING_TO_TUNE)
    _check_shared(settings, task, start, can_shrink=not keeps)


def check_sketch_size(sketch: Sketch, settings: EvolutionSettings) -> None:
    size = sketch_size(sketch)
    limit = settings.max_operations
    if sketch.holes and keeps_structure(settings):
        raise InputError("a hole has no structure to keep. Leave out --keep-structure.")
    if not sketch.holes and not sketch.constants:
        raise InputError(_NOTHING_TO_TUNE)
    if size > MAX_START_OPERATIONS:
        raise InputError(
            f"a start takes at most {MAX_START_OPERATIONS:,} operations, not {size:,}."
        )
    if not keeps_structure(settings) and limit is not None and size > limit:
        raise InputError(f"the sketch alone has {size} operations, more than the limit of {limit}.")


def check_genetic(settings: GeneticSettings, task: Task, start: Origin | None) -> None:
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
        raise InputError(f'{task.name} has no feet; set descriptors = "size".')
    _check_shared(settings, task, start, can_shrink=False)


def _check_shared(
    settings: EvolutionSettings, task: Task, start: Origin | None, can_shrink: bool
) -> None:
    if task.environment and not settings.early_termination:
        raise InputError("Gymnasium has no step after the end, so early_termination must be true.")
    size = count_operations(start.graph) if start else 0
    limit = settings.max_operations
    if size > MAX_START_OPERATIONS:
        raise InputError(f"--from takes at most {MAX_START_OPERATIONS:,} operations, not {size:,}.")
    if limit is not None and size > limit and not can_shrink:
        raise InputError(
            f"the policy has {size} operations, more than the limit of {limit}. "
            "Only the default algorithm, free to change the structure, can shrink it."
        )
