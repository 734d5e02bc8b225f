"""A policy: its source, the interface that it was made for, and what is known about it."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec import Struct

from gpcompile.compiler.ir.graph import Graph, NamedGraph
from gpcompile.compiler.policy.genomes import Genome
from gpcompile.compiler.policy.prototypes import Prototypes, unrolled
from gpcompile.compiler.policy.reduction import reduce_equations, reduce_genome

UNBOUNDED = 1e30  # a limit past this is a simulator's way to say that there is none


class Signal(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One observation or action. A missing `low` or `high` means no stated limit."""

    name: str
    unit: str = ""
    low: float | None = None
    high: float | None = None


class Interface(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a controller reads and writes. Equations imported without a task have no `task`."""

    task: str | None = None
    backend: str | None = None
    period: float | None = None  # seconds between calls
    observations: tuple[Signal, ...]
    actions: tuple[Signal, ...]  # each has both bounds
    notes: tuple[str, ...] = ()  # what the simulator does that a real robot must do too


class Evidence(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Returns over fresh episodes under the task's own reward."""

    episodes: int
    episode_steps: int
    seed: int
    engine: str
    mean: float
    median: float
    deviation: float
    worst: float
    best: float
    ended_early: int  # episodes that the task ended, such as by a fall
    diverged: int  # episodes cut off because the simulation stopped making sense
    idle_mean: float  # the mean return of all-zero actions, from the same starts


class Provenance(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How the policy came to be."""

    command: str
    seed: int | None = None
    settings: dict[str, Any] = {}
    versions: dict[str, str] = {}


class Equations(Struct, frozen=True, tag="equations", tag_field="kind", forbid_unknown_fields=True):
    """A policy as text, one `name = expression` a line. Nothing is added but the final clip."""

    lines: tuple[str, ...]


class Policy(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    interface: Interface
    source: Genome | Equations | Prototypes
    evidence: Evidence | None = None
    provenance: Provenance


def graph_of(policy: Policy) -> Graph:
    return named_graph_of(policy).graph


def named_graph_of(policy: Policy) -> NamedGraph:
    interface, source = policy.interface, policy.source
    if isinstance(source, Equations):
        return reduce_equations(as_written(source, interface))
    if isinstance(source, Prototypes):
        return NamedGraph(unrolled(source), {})
    return NamedGraph(
        reduce_genome(source, len(interface.observations), len(interface.actions)), {}
    )


@lru_cache(maxsize=8)
def as_written(equations: Equations, interface: Interface) -> NamedGraph:
    """The equations as a graph, with nothing folded or merged."""
    from gpcompile.compiler.policy.equations import parse_equations  # genomes need no parser

    observations, actions = names_of(interface.observations), names_of(interface.actions)
    return parse_equations("\n".join(equations.lines), observations, actions)


def stretch_of(action: Signal) -> tuple[float, float]:
    """The gain and the offset that take -1 and 1 to an action's bounds, if it has two."""
    low, high = action.low or 0.0, action.high or 0.0
    return ((high - low) / 2, (high + low) / 2) if max(-low, high) < UNBOUNDED else (1.0, 0.0)


def names_of(signals: Iterable[Signal]) -> tuple[str, ...]:
    return tuple(signal.name for signal in signals)
