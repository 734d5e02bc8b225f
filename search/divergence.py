"""A penalty for learners, since an episode that just ended where it diverged would cost less."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpcompile.runtime.trajectories import Trajectory


def worst_reward(episodes: Sequence[Trajectory]) -> float:
    """Return the least reward of any step, and at most 0."""
    return float(min(episode.rewards.min(initial=0) for episode in episodes))


def divergence_penalty(worst: Any, steps_left: Any, discount: float) -> Any:
    """Return the reward of a step that diverged, as if it and all later steps were the worst."""
    return worst * np.minimum(steps_left, 1 / max(1 - discount, 1e-9))
