"""Measuring a policy for its reviewer."""

from msgspec import Struct

from gpcompile.analysis.explanation.gains import Gains, gains_of
from gpcompile.analysis.explanation.parts import (
    RuleUse,
    TermUse,
    Trial,
    episodes_for_doubts,
    rule_uses,
    term_uses,
)
from gpcompile.compiler.codegen.evidence_text import CHATTER
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.prototype_listing import PrototypeListing
from gpcompile.compiler.log import working
from gpcompile.compiler.policy.envelope import visited_in
from gpcompile.compiler.policy.policy import Evidence, Margin
from gpcompile.runtime.judging.ablation import Ablation
from gpcompile.runtime.judging.comparison import stake_of
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.visits import Visits


class SensorUse(Struct, frozen=True):
    """`stuck` is the mean return with it stuck at its `mean`, and None if it is not used."""

    name: str
    unit: str
    low: float
    high: float
    mean: float
    stuck: float | None


class MotorUse(Struct, frozen=True):
    """`is_saturated` and `reversals` are shares of calls. A reversal undoes a large change."""

    name: str
    unit: str
    at_limits: float
    mean_change: float
    reversals: float
    chatters: bool


class Measures(Struct, frozen=True, kw_only=True):
    """A policy has `terms` or `prototypes`. `episodes` are of each variant, at least."""

    task: str
    episodes: int
    evidence: Evidence
    observations: list[SensorUse]
    actions: list[MotorUse]
    terms: list[TermUse]
    prototypes: list[RuleUse]
    margins: list[Margin]
    gains: Gains


@working("Playing without each term")
def measure(
    listing: Listing, judge: Judge, count: int, second_opinion: bool
) -> tuple[Measures, Visits, float]:
    """Measure a policy, and each variant of it in `count` episodes or more.

    Also return the calls that were measured, and the return of their first episode.
    """
    assessment = judge.assess(listing.policy, second_opinion, stuck=count)
    evidence, margins, ablation, episodes, visits = assessment
    task = judge.task
    seeds = judge.seeds(episodes_for_doubts(count))
    trial = Trial(ablation, seeds, count, stake_of(evidence.mean, evidence.idle_mean))
    measures = Measures(
        task=task.name,
        episodes=count,
        evidence=evidence,
        observations=_sensors(ablation, evidence, visits),
        actions=[
            MotorUse(signal.name, signal.unit, limited, change, turns, turns >= CHATTER)
            for signal, limited, change, turns in zip(
                task.interface.actions,
                evidence.at_limits,
                evidence.mean_changes,
                evidence.reversals,
                strict=True,
            )
        ],
        terms=[] if listing.table else term_uses(listing, visits, trial),
        prototypes=rule_uses(listing, visits.sample(), trial)
        if isinstance(listing, PrototypeListing)
        else [],
        margins=margins,
        gains=gains_of(listing, visits),
    )
    first = next((episode for episode in episodes if not episode.diverged), episodes[0])
    return measures, visits, float(first.rewards.sum())


def _sensors(ablation: Ablation, evidence: Evidence, visits: Visits) -> list[SensorUse]:
    visited = evidence.visited or visited_in(visits.rows, ablation.used)  # if every episode failed
    means = visits.rows.mean(axis=0, dtype=float)
    stuck = dict(enumerate(evidence.stuck))
    return [
        SensorUse(
            observation.name,
            observation.unit,
            visited.low[k],
            visited.high[k],
            float(f"{means[k]:.4g}"),
            stuck.get(k),
        )
        for k, observation in enumerate(ablation.interface.observations)
        if ablation.columns[k] is not None
    ]
