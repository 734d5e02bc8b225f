"""What PPO and SAC share: a normaliser, and a policy of Brax's that acts in NumPy."""

from typing import Any

import numpy as np
from msgspec import Struct

from gpcompile.runtime.networks.perceptron import Rows, Weights

_STILL = 1e-6  # a deviation, as a share of 1 plus the mean's size
_LEAST_SPREAD = 0.001  # Brax's


class Moments(Struct, frozen=True):
    """Running statistics of each column, in float64, so that a constant stays one."""

    count: int
    mean: np.ndarray
    squares: np.ndarray  # summed, about the mean

    @classmethod
    def empty(cls, size: int) -> "Moments":
        return cls(0, np.zeros(size), np.zeros(size))

    def with_rows(self, rows: Rows) -> "Moments":
        rows = np.nan_to_num(rows.reshape(-1, len(self.mean)), posinf=0, neginf=0)
        count = self.count + len(rows)
        offsets = rows - self.mean
        mean = self.mean + offsets.sum(axis=0) / max(count, 1)
        return Moments(count, mean, self.squares + (offsets * (rows - mean)).sum(axis=0))

    def normaliser(self) -> tuple[Rows, Rows]:
        """Return each column's mean and standard deviation, which is infinite if it never moved.

        A feature that never moved is not read. On a robot, its noise would swamp the others.
        """
        deviation = np.sqrt(self.squares.clip(0) / max(self.count, 1))
        deviation[deviation <= _STILL * (1 + np.abs(self.mean))] = np.inf
        return self.mean.astype(np.float32), deviation.astype(np.float32)


class Experience(Struct):
    """What a learner keeps of all its steps. Only SAC has a replay buffer."""

    features: Moments
    rewards: Moments
    replay: np.ndarray  # a ring of transitions, each as one row. It grows until it is full.
    written: int = 0


def weights_of(policy: Any, moments: Moments, activation: str) -> Weights:
    """Return the weights in the parameters of one of Brax's policy networks."""
    layers = [policy["params"][f"hidden_{k}"] for k in range(len(policy["params"]))]
    pairs = [(np.array(layer["bias"]), np.array(layer["kernel"])) for layer in layers]
    return Weights(*moments.normaliser(), pairs, activation)


def sample_actions(weights: Weights, features: Rows, rng: np.random.Generator) -> Rows:
    """Sample actions before their tanh, as Brax's NormalTanhDistribution does."""
    logits = weights.logits(features)
    mean, raw_deviation = logits[:, : logits.shape[1] // 2], logits[:, logits.shape[1] // 2 :]
    noise = rng.standard_normal(mean.shape, np.float32)
    return np.asarray(mean + (np.logaddexp(0, raw_deviation) + _LEAST_SPREAD) * noise)
