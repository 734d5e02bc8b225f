"""The figures that decide a review: the envelope, chatter, and each sensor stuck."""

from collections.abc import Sequence

from msgspec.structs import replace

from gpcompile.compiler.policy.envelope import visited_in
from gpcompile.compiler.policy.policy import Evidence
from gpcompile.runtime.judging.ablation import Ablation, with_stuck
from gpcompile.runtime.judging.evidence import round_to_digits
from gpcompile.runtime.trajectories import Seeds, Trajectory
from gpcompile.runtime.visits import Visits, reversals


def with_envelope(
    evidence: Evidence, ablation: Ablation, episodes: Sequence[Trajectory]
) -> Evidence:
    """Add the reversals, and the readings of the episodes that did not fail, if any did not."""
    steps = ablation.task.episode_steps
    sound = [
        episode
        for episode in episodes
        if not (
            episode.diverged
            or (episode.ended and not episode.succeeded and len(episode.rewards) < steps)
        )
    ]
    return replace(
        evidence,
        reversals=tuple(reversals(episodes, ablation.task.interface.actions)),
        visited=visited_in(ablation.visits_of(sound).rows, ablation.used) if sound else None,
    )


def with_stuck_sensors(
    evidence: Evidence, ablation: Ablation, visits: Visits, seeds: Seeds
) -> Evidence:
    """Add the mean return with each used sensor stuck, and with none, on the same episodes."""
    means = visits.rows.mean(axis=0, dtype=float).tolist()
    graphs = [with_stuck(ablation.graph, k, means[k]) for k in ablation.used]
    played = ablation.scores([ablation.graph, *graphs], seeds)
    unstuck, *returns = (round_to_digits(scores.returns.mean(), 4) for scores in played)
    stuck = dict(zip(ablation.used, returns, strict=True))
    return replace(evidence, stuck=tuple(map(stuck.get, range(len(means)))), unstuck=unstuck)
