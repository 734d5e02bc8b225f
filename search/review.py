"""The figures that decide a review, for a policy's evidence and so for its controller."""

from collections.abc import Sequence

from msgspec.structs import replace

from gpcompile.compiler.policy.envelope import visited_in
from gpcompile.compiler.policy.policy import Evidence, Policy
from gpcompile.runtime.ablation import Ablation, with_stuck
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import Stream, fresh_seeds
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Trajectory
from gpcompile.runtime.visits import Visits, reversals

_WIDER = 5  # times the episodes of the evidence, so that an envelope holds the rare ones too
_STUCK_EPISODES = 16


def with_review(task: Task, engine: Engine, policy: Policy, is_champion: bool = True) -> Policy:
    """The smaller policies of a front get only what one batch of episodes shows."""
    assert policy.evidence is not None
    if policy.evidence.engine != engine.name:  # MuJoCo has overruled it
        engine = open_engine(task, policy.evidence.engine, threads=getattr(engine, "threads", None))
    ablation, evidence = Ablation(task, engine, policy), policy.evidence
    episodes, visits = recorded(ablation, evidence, is_champion)
    count = min(evidence.episodes, _STUCK_EPISODES if ablation.is_fast else 4) * is_champion
    return replace(policy, evidence=reviewed(ablation, evidence, episodes, visits, count))


def recorded(
    ablation: Ablation, evidence: Evidence, widely: bool
) -> tuple[list[Trajectory], Visits]:
    count = evidence.episodes * (_WIDER if widely and ablation.is_fast else 1)
    return ablation.record(fresh_seeds(count, evidence.seed, Stream.REPORTING))


def reviewed(
    ablation: Ablation,
    evidence: Evidence,
    episodes: Sequence[Trajectory],
    visits: Visits,
    count: int,
) -> Evidence:
    """Each sensor is stuck for `count` episodes."""
    rows, stuck = visits.rows, dict[int, float]()
    if count and ablation.used:
        means = rows.mean(axis=0, dtype=float).tolist()
        graphs = [with_stuck(ablation.graph, k, means[k]) for k in ablation.used]
        seeds = fresh_seeds(count, evidence.seed, Stream.REPORTING)
        returns = ablation.returns(graphs, seeds, evidence.worst).mean(axis=1)
        stuck = {k: float(f"{x:.4g}") for k, x in zip(ablation.used, returns, strict=True)}
    return replace(
        evidence,
        reversals=tuple(reversals(episodes, ablation.task.interface.actions)),
        visited=visited_in(rows, ablation.used),
        stuck=tuple(map(stuck.get, range(rows.shape[1]))) if stuck else (),
    )
