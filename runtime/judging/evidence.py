"""Held-out episodes, summed up as a policy's evidence."""

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.policy.policy import Evidence
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.runtime.judging.requirements import compliance_of, failures_of, passes
from gpcompile.runtime.tasks.task import Task


def evidence_of(
    task: Task, engine: str, seed: int, rollouts: Rollouts, idle_mean: float
) -> Evidence:
    """Sum up the episodes of one policy."""
    returns = rollouts.returns[0]
    lengths = rollouts.lengths[0]
    early = rollouts.ended[0] & (lengths < task.episode_steps)
    has_requirements = task.requirements or task.loop_requirements
    return Evidence(
        episodes=len(returns),
        episode_steps=task.episode_steps,
        seed=seed,
        engine=engine,
        mean=round_to_digits(returns.mean()),
        median=round_to_digits(np.median(returns)),
        deviation=round_to_digits(returns.std()),
        worst=round_to_digits(returns.min()),
        best=round_to_digits(returns.max()),
        ended_early=int(early.sum()),
        diverged=int(rollouts.diverged.sum()),
        idle_mean=round_to_digits(idle_mean),
        reached_goal=int((early & rollouts.succeeded[0]).sum()),
        task_files=task.version.files,
        conditions=task.conditions,
        at_limits=_per_step(rollouts.limited[0], lengths),
        mean_changes=_per_step(rollouts.changes[0], lengths - 1),
        objective=task.objective,
        requirements=compliance_of(task, rollouts),
        pass_rate=float(passes(task, rollouts).mean()) if has_requirements else None,
        required_pass_rate=task.pass_rate,
        fails=failures_of(task, rollouts),
    )


def round_to_digits(value: float | np.floating, digits: int = 7) -> float:
    """Keep so many significant digits. Returns are summed in float32, so more would be noise."""
    return float(f"{value:.{digits}g}")


def _per_step(sums: NDArray[np.float32], steps: NDArray[np.int64]) -> tuple[float, ...]:
    means = np.nan_to_num(sums).sum(axis=0, dtype=float) / max(steps.sum(), 1)
    return tuple(round_to_digits(mean, 3) for mean in means)
