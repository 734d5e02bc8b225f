"""The results of a design review, as `gpcompile check --json` prints them."""

from msgspec import Struct

from gpcompile.compiler.policy.policy import LongRun
from gpcompile.compiler.policy.requirements import Compliance, Objective


class RequirementCheck(Compliance, frozen=True, kw_only=True):
    pass_rate_bound: float | None  # None for a margin of the loop, which is not sampled
    causes: tuple[str, ...] = ()  # what the episodes that miss it share, as in "delay is high"


class Instability(Struct, frozen=True, kw_only=True):
    """The pole that grows fastest."""

    growth_rate: float  # 1/s
    frequency: float  # Hz
    mostly_in: str  # the coordinate or the filter that it moves most


class WorstCase(Struct, frozen=True, kw_only=True):
    """The worst episode that a search found, or else a case in which the loop is unstable."""

    passed: bool
    conditions: dict[str, float]
    start: dict[str, float]
    commands: dict[str, float]
    episode_passed: bool
    episode_return: float
    usual_return: float  # the median of the held-out episodes
    failed_at: int | None  # the step at which the episode failed
    measured: dict[str, float | None]  # the value of each requirement
    missed: tuple[str, ...]
    episodes: int  # that the search played
    loops: int  # the cases in which the loop's stability was tested
    unstable_loops: int
    restless_loops: int  # further cases, in which the robot comes to no rest
    instability: Instability | None


class LongRunCheck(LongRun, frozen=True, kw_only=True):
    passed: bool
    judges_growth: bool  # of signals, which it cannot if the task may itself ask for more and more


class NotApplied(Struct, frozen=True):
    """A part of the review that does not apply, and why."""

    note: str
    passed: bool = True
    applies: bool = False


class ActuatorMargins(Struct, frozen=True, kw_only=True):
    """A margin is infinite where the loop has no such limit. JSON has null for that."""

    gain_up_db: float
    gain_down_db: float
    phase_margin_deg: float
    delay_margin: float  # seconds, on top of the task's longest delay
    crossover_hz: float | None  # None if the gain never crosses 1


class LoopCheck(Struct, frozen=True, kw_only=True):
    """The linearised loop. Its margins are the worst over the actuators."""

    passed: bool
    applies: bool
    note: str = ""  # why it does not apply
    stable: bool | None = None
    gain_margin_db: float | None = None
    phase_margin_deg: float | None = None
    delay_margin: float | None = None
    actuators: dict[str, ActuatorMargins] = {}
    together: ActuatorMargins | None = None  # for the same change at every actuator at once
    poles: tuple[tuple[float, float], ...] = ()  # real and imaginary parts in 1/s, slowest first
    saturated: tuple[str, ...] = ()  # the actions that rest at a limit
    ignored: tuple[str, ...] = ()  # the coordinates that are left out
    instability: Instability | None = None


class Check(Struct, frozen=True, kw_only=True):
    """A design review. `findings` has a sentence for each failure, with its cause."""

    passed: bool
    findings: tuple[str, ...]
    task: str
    period: float | None
    engine: str
    seed: int
    episodes: int
    objective: Objective
    pass_rate: float  # the share of episodes that meet every requirement and do not fail
    pass_rate_bound: float  # one-sided, with 95% confidence, by Clopper and Pearson
    required_pass_rate: float
    failed: int  # episodes
    fails: dict[str, int]  # for each entry of a task file's `fails`, the episodes that it ended
    requirements: tuple[RequirementCheck, ...]
    worst_case: WorstCase | NotApplied
    long_run: LongRunCheck | NotApplied
    loop: LoopCheck
    page: str | None = None


class Fault(Struct, frozen=True):
    """What is wrong with the firmware or with its log."""

    kind: str  # sign, swap, unit, scale, zero, delay or period
    signals: tuple[str, ...]
    text: str


class ActionMatch(Struct, frozen=True, kw_only=True):
    """A logged action, less the one that the policy computes."""

    differing: int  # calls in which that is more than the log's rounding explains
    rms_error: float
    largest_error: float


class EnvelopeCount(Struct, frozen=True):
    passed: bool
    outside: int  # rows
    by_signal: dict[str, int]


class LoggedRequirement(Struct, frozen=True, kw_only=True):
    name: str
    text: str
    limit: float
    worst: float
    judged: int  # stretches of the log
    missed: int
    passed: bool


class LogCheck(Struct, frozen=True, kw_only=True):
    """The review of a robot's log. `findings` has a sentence for each failure, with its cause."""

    passed: bool
    findings: tuple[str, ...]
    log: str
    rows: int
    stretches: int
    compared: int  # calls
    estimated: int  # pieces of the log, at whose start the controller's memory was estimated
    period: float | None  # between calls; None if neither a clock nor the user tells
    policy_period: float | None
    actions_match: bool
    actions: dict[str, ActionMatch]
    faults: tuple[Fault, ...]
    envelope: EnvelopeCount | None  # None if the policy has none
    requirements: tuple[LoggedRequirement, ...]
    not_judged: tuple[str, ...]  # the requirements that this log cannot show
    page: str | None = None
