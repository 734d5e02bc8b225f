"""A policy: its source, the interface that it was made for, and what is known about it."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import Struct

from gpcompile.compiler.ir.graph import Graph, NamedGraph
from gpcompile.compiler.limits import UNBOUNDED
from gpcompile.compiler.policy.genomes import Genome
from gpcompile.compiler.policy.prototypes import Prototypes, unrolled
from gpcompile.compiler.policy.reduction import reduce_equations, reduce_genome


class Signal(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One observation or action. A missing `low` or `high` means no stated limit."""

    name: str
    unit: str = ""
    low: float | None = None
    high: float | None = None
    rest: float | None = None  # of an action: what "doing nothing" means, if that is not 0


class Interface(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a controller reads and writes. Equations imported without a task have no `task`."""

    task: str | None = None
    backend: str | None = None
    period: float | None = None  # seconds between calls
    observations: tuple[Signal, ...]
    actions: tuple[Signal, ...]  # each has both bounds
    notes: tuple[str, ...] = ()  # what the simulator does that a real robot must do too


class Opinion(Struct, frozen=True, forbid_unknown_fields=True):
    """The mean return from the same starts on another engine."""

    engine: str
    mean: float
    agrees: bool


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
    idle_mean: float  # the mean return of the actions at rest, from the same starts
    reached_goal: int = 0  # of those that ended early, where the task tells a success
    task_files: dict[str, str] = {}  # the digest of each file of a user's task, by its path from it
    edited_since: tuple[str, ...] = ()  # those that were found changed when the policy was opened
    second_opinion: Opinion | None = None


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
    return named_graph_of(policy.source, policy.interface).graph


def named_graph_of(source: Genome | Equations | Prototypes, interface: Interface) -> NamedGraph:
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


def bounds_of(action: Signal) -> tuple[float, float]:
    return action.low or 0.0, action.high or 0.0


def rests_of(actions: Iterable[Signal]) -> list[float]:
    """As float32 holds them, and before the clip."""
    return [float(np.float32(action.rest or 0)) for action in actions]


def stretch_of(action: Signal) -> tuple[float, float]:
    """The gain and the offset that take -1 and 1 to an action's bounds, if it has two."""
    low, high = bounds_of(action)
    return ((high - low) / 2, (high + low) / 2) if max(-low, high) < UNBOUNDED else (1.0, 0.0)


def guard(xp: Any, raw_action: Any, actions: Sequence[Signal]) -> Any:
    """What ends every controller: NaN becomes `rest`, and each action is clipped to its bounds."""
    low, high = np.array([(x.low, x.high) for x in actions], np.float32).T
    rests = np.array(rests_of(actions), np.float32)
    return xp.minimum(xp.maximum(xp.where(xp.isnan(raw_action), rests, raw_action), low), high)


def are_numbered(signals: Sequence[Signal]) -> bool:
    """Whether these have only their places for names, as i0, i1, .. or o0, o1, .."""
    return all(x.name in (f"i{k}", f"o{k}") for k, x in enumerate(signals))


def names_of(signals: Iterable[Signal]) -> tuple[str, ...]:
    return tuple(signal.name for signal in signals)
