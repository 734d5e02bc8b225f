"""Measuring a policy for its reviewer."""

from msgspec import Struct
from msgspec.structs import replace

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
from gpcompile.compiler.policy.policy import Evidence, Margin
from gpcompile.runtime.ablation import Ablation
from gpcompile.runtime.evaluation import Stream, fresh_seeds, gather_evidence
from gpcompile.runtime.stress import SHORT, find_margins
from gpcompile.runtime.visits import Visits
from gpcompile.search.review import recorded, reviewed


class SensorUse(Struct, frozen=True):
    """`stuck` is the mean return with it stuck at its `mean`, and None if it is not used."""

    name: str
    unit: str
    low: float
    high: float
    mean: float
    stuck: float | None


class MotorUse(Struct, frozen=True):
    """`at_limits` and `reversals` are shares of calls. A reversal turns a large swing back."""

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


def measure(
    listing: Listing, ablation: Ablation, count: int, whole: int, seed: int
) -> tuple[Measures, Visits, float]:
    """Each variant plays `count` episodes, and the policy itself `whole`.

    Also gives the calls that it went by, and the return of their first episode.
    """
    task, engine, player = ablation.task, ablation.engine, ablation.adapted(ablation.graph)
    (evidence,), _ = gather_evidence(task, engine, [player], whole, seed)
    episodes, visits = recorded(ablation, evidence, widely=True)
    evidence = reviewed(ablation, evidence, episodes, visits, count)
    kinds = SHORT if ablation.is_fast else SHORT[:2]
    margins = find_margins(task, engine, player, min(count, 16), seed, kinds).margins
    scale = min(abs(evidence.mean), abs(evidence.mean - evidence.idle_mean))
    seeds = fresh_seeds(episodes_for_doubts(count), seed, Stream.REPORTING)
    trial, is_table = Trial(ablation, seeds, count, scale), isinstance(listing, PrototypeListing)
    measures = Measures(
        task=task.name,
        episodes=count,
        evidence=replace(evidence, margins=tuple(x for x in margins if not x.note)),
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
        terms=[] if is_table else term_uses(listing, visits, trial),
        prototypes=rule_uses(listing, visits.sampled(), trial)
        if isinstance(listing, PrototypeListing)
        else [],
        margins=margins,
        gains=gains_of(listing, visits),
    )
    first = next((x for x in episodes if not x.diverged), episodes[0])
    return measures, visits, float(first.rewards.sum())


def _sensors(ablation: Ablation, evidence: Evidence, visits: Visits) -> list[SensorUse]:
    visited = evidence.visited
    assert visited is not None
    means, stuck = visits.rows.mean(axis=0, dtype=float), dict(enumerate(evidence.stuck))
    return [
        SensorUse(
            x.name, x.unit, visited.low[k], visited.high[k], float(f"{means[k]:.4g}"), stuck.get(k)
        )
        for k, x in enumerate(ablation.interface.observations)
        if ablation.columns[k] is not None
    ]
