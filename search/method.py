"""What a search method is: settings, and an optimizer that the run loop steps."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Protocol

import numpy as np
from msgspec import Meta, Struct

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.policy.genomes import Genome
from gpcompile.compiler.policy.policy import Equations
from gpcompile.compiler.policy.prototypes import Prototypes
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.networks.perceptron import Perceptron
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.history import Record

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=100_000)]
Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Minutes = Annotated[float, Meta(gt=0, le=1e6)]
Generations = Annotated[int, Meta(ge=1, le=10**9)]
Steps = Annotated[int, Meta(ge=1, le=10**12)]

Command = Literal["evolve", "learn", "distill"]


class RunSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys that every method takes. Each adds its own, with `generations` or `steps`."""

    task: str
    backend: str | None = None
    algorithm: str  # the method's name
    engine: str = "auto"
    seed: Seed = 0
    minutes: Minutes | None = None
    fresh_episodes: Count = 100
    conditions: dict[str, Any] | None = None  # on top of the task's own


Law = Genome | Equations | Prototypes  # as policy.json has it, which later releases keep reading
Contender = Law | Perceptron


class Origin(NamedTuple):
    """The law that a search begins at."""

    graph: Graph
    equations: Equations | None = None  # the same law as a person wrote it


class FirstLaw(NamedTuple):
    """A start that a search derived from the task's model."""

    text: str  # as a sketch
    won: bool  # whether the contenders descend from it


class Optimizer(Protocol):
    state: Any  # a struct of plain data and arrays: all that a checkpoint needs to go on

    def step(self, rng: np.random.Generator, progress: float, last: Any) -> Record:
        """Run the generation after the record `last`. The run loop numbers and times it.

        `rng` is drawn anew each time, and `progress` runs from 0 to 1 over the budget.
        """

    def contenders(self) -> Sequence[Contender]:
        """Return the candidates for held-out episodes: the best so far, and the best by size."""


def generation_status(settings: Any, record: Record) -> str:
    best = "diverged" if record.best is None else _format_return(record.best)
    return f"gen {record.generation}  best {best}  size {record.operations}"


def _format_return(value: float) -> str:
    """Keep at least three digits, since a score may lie between 0 and 1."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


class Method(NamedTuple):
    name: str
    command: Command
    settings: type[RunSettings]
    # Takes the task, its engine, the settings and the law to begin from. What it compiles or
    # probes is off the clock.
    start: Callable[[Task, Engine, Any, Origin | None], Optimizer]
    # From what the user gave, values for what they left out. A budget is among them.
    defaults: Callable[[Any, Task], Mapping[str, Any]]
    # Raises InputError for settings, a task and a start that do not go together.
    check: Callable[[Any, Task, Origin | None], None] = lambda settings, task, start: None
    choices: Mapping[str, Sequence[str]] = {}  # for the keys that take names
    flags: tuple[str, ...] = ()  # the keys that have one, each before any that depends on it
    width: Callable[[Any], int] | None = None  # episodes at once; None if only a few
    # Raise it with any change to the optimizer's state. A checkpoint of another version resumes
    # from the laws in it.
    state_version: int = 1
    tidies: bool = False  # whether its champion's equations are tidied
    record: type[Record] = Record
    status: Callable[[Any, Any], str] = generation_status  # for the progress bar
