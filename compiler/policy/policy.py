"""A policy: its source, the interface that it was made for, and what is known about it."""

from functools import lru_cache
from typing import Any

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import force_setattr

from gpcompile.compiler.ir.graph import Graph, NamedGraph
from gpcompile.compiler.policy.conditions import Condition
from gpcompile.compiler.policy.genomes import Genome
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.prototypes import Prototypes, unroll_prototypes
from gpcompile.compiler.policy.reduction import reduce_equations, reduce_genome
from gpcompile.compiler.policy.requirements import DEFAULT_PASS_RATE, Compliance, Objective
from gpcompile.compiler.policy.review import Review


class Opinion(Struct, frozen=True, forbid_unknown_fields=True):
    """The mean return from the same starts on another engine."""

    engine: str
    mean: float
    agrees: bool


class Margin(Struct, frozen=True, forbid_unknown_fields=True):
    """How far one condition can go before the policy fails.

    `low` and `high` are the furthest values that held, and None where no limit was met among
    those `tried`. With a `note`, there is no margin to speak of.
    """

    condition: str
    low: float | None
    high: float | None
    unit: str = ""
    trained: tuple[float, float] | None = None
    tried: tuple[float, float] | None = None
    note: str = ""
    # True if the other conditions were held at their worst, which earlier releases did not do.
    at_corners: bool | UnsetType = UNSET


class LongRun(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Episodes of ten times the usual length. `early` and `late` are returns per usual length."""

    episodes: int
    steps: int
    early: float
    late: float
    failed: int
    drifts: bool  # a state of the law keeps growing to no use, or does harm as it ages
    declines: bool  # the return falls or failures get likelier, and not so for the baseline
    growing: tuple[str, ...] = ()  # in words: each error, action or state that keeps growing

    @property
    def passed(self) -> bool:
        return not (self.drifts or self.declines or self.growing)


class Visited(Struct, frozen=True, forbid_unknown_fields=True):
    """The range of values that each observation took."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    # How near the used observations came to being 0 all at once: the minimum over calls of the
    # largest one, each as a share of its extreme. A sine and its cosine keep it above 0.
    clearance: float = 0.0


class Evidence(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Returns over held-out episodes under the task's own reward."""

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
    conditions: tuple[Condition, ...] = ()  # all that held
    margins: tuple[Margin, ...] = ()
    at_limits: tuple[float, ...] = ()  # for each action, the share of steps
    mean_changes: tuple[float, ...] = ()  # for each action, from one call to the next
    reversals: tuple[float, ...] = ()  # for each action, the share of calls that turn a swing back
    visited: Visited | None = None
    stuck: tuple[float | None, ...] = ()  # the mean return with each used observation at its mean
    unstuck: float | None = None  # the mean return of those same episodes, with none stuck
    long_run: LongRun | None = None  # of a law that has memory
    objective: Objective = "reward"  # what its returns are
    requirements: tuple[Compliance, ...] = ()
    pass_rate: float | None = None  # the share of episodes that meet them all and do not fail
    required_pass_rate: float = DEFAULT_PASS_RATE
    fails: dict[str, int] = {}  # for each entry of a task file's `fails`, the episodes it ended
    review: Review | None = None  # the design review that ended its run

    def __post_init__(self) -> None:
        if self.mostly_fails:  # earlier releases stored margins even then
            force_setattr(self, "margins", ())

    @property
    def failed(self) -> int:
        return self.ended_early - self.reached_goal + self.diverged

    @property
    def mostly_fails(self) -> bool:
        return 2 * self.failed > self.episodes

    @property
    def missed(self) -> list[str]:
        """Return the names of the user's requirements that were missed.

        Each may be met often enough while too few episodes meet them all. All that were ever
        broken are then named, and "fails" if any episode failed.
        """
        written = [requirement for requirement in self.requirements if not requirement.implied]
        missed = [requirement.name for requirement in written if not requirement.passed]
        is_short = self.pass_rate is not None and self.pass_rate < self.required_pass_rate
        if missed or not (written and is_short):
            return missed
        if not all(requirement.passed for requirement in self.requirements):
            return []  # the model's limits are the cause
        broken = [requirement.name for requirement in written if requirement.pass_rate < 1]
        return [*broken, "fails"] if self.failed else broken


class Fit(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How well a law follows the last stretch of a log, which had no part in finding it."""

    log: str  # its file's name
    rows: int
    held_out: int  # of those
    dropped: int  # further rows, with a value missing
    gaps: int  # in time
    errors: tuple[float, ...]  # for each action, the root mean square
    deviations: tuple[float, ...]  # of each action itself
    visited: Visited | None = None  # in the whole log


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
    comments: dict[str, str] = {}  # the user's, by the name of their equation
    evidence: Evidence | None = None
    fit: Fit | None = None
    provenance: Provenance


def graph_of(policy: Policy) -> Graph:
    return named_graph_of(policy.source, policy.interface).graph


def named_graph_of(source: Genome | Equations | Prototypes, interface: Interface) -> NamedGraph:
    if isinstance(source, Equations):
        return reduce_equations(as_written(source, interface))
    if isinstance(source, Prototypes):
        return NamedGraph(unroll_prototypes(source), {})
    return NamedGraph(
        reduce_genome(source, len(interface.observations), len(interface.actions)), {}
    )


@lru_cache(maxsize=8)
def as_written(equations: Equations, interface: Interface) -> NamedGraph:
    """Return the equations as a graph, with nothing folded or merged."""
    from gpcompile.compiler.policy.equations import parse_equations  # genomes need no parser

    return parse_equations("\n".join(equations.lines), interface)
