"""The policy that PPO and SAC learn, in NumPy. `writing.py` says the same in ONNX."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.angles import turn_in
from gpcompile.compiler.policy.interface import Interface, stretch_of

Rows = NDArray[np.float32]


class Senses(NamedTuple):
    """What a network reads, and how it acts."""

    interface: Interface
    # Whether it also reads how each observation has changed, and its own last action. Without
    # those it could not tell a speed from an encoder, nor make up for a delay.
    recalls: bool = False
    repeat: int = 1  # calls for which it holds an action

    @property
    def size(self) -> int:
        observations, actions = len(self.interface.observations), len(self.interface.actions)
        return observations + self.recalls * (observations + actions)

    def turns(self) -> Rows:
        """Return a row of whole turns and a row of their inverses, with 0 for what never wraps."""
        turns = np.array([turn_in(x.unit) for x in self.interface.observations])
        wraps = [x.wraps for x in self.interface.observations]
        return np.where(wraps, [turns, 1 / turns], 0).astype(np.float32)

    def stretch(self) -> Rows:
        """The gains and the offsets that take -1 and 1 to the actions' bounds."""
        return np.array([stretch_of(x) for x in self.interface.actions], np.float32).T

    def features(self, observations: Rows, before: Rows, last_action: Rows) -> Rows:
        if not self.recalls:
            return observations
        change = observations - before
        turns, per_turn = self.turns()
        change -= turns * np.round(change * per_turn)
        return np.hstack([observations, change, last_action])


class Weights(NamedTuple):
    mean: Rows
    deviation: Rows  # infinite for a feature that never moved
    layers: Sequence[tuple[Rows, Rows]]  # each one's bias and kernel
    activation: str  # "silu" or "relu"

    def logits(self, features: Rows) -> Any:
        """Each action before its tanh, and then the logit of its spread in training."""
        x = (features - self.mean) / self.deviation
        for bias, kernel in self.layers[:-1]:
            x = x @ kernel + bias
            x = np.maximum(x, 0) if self.activation == "relu" else x * (0.5 + 0.5 * np.tanh(x / 2))
        return x @ self.layers[-1][1] + self.layers[-1][0]

    def arrays(self) -> list[Rows]:
        return [self.mean, self.deviation, *(x for layer in self.layers for x in layer)]


class Perceptron:
    """An actor, without the noise that it learned with."""

    def __init__(self, senses: Senses, weights: Weights) -> None:
        self.senses, self.weights = senses, weights
        self.parameters = sum(x.size for layer in weights.layers for x in layer)
        self.reset()

    def reset(self) -> None:
        self.calls = 0

    def __call__(self, observations: Rows) -> Rows:
        gains, offsets = self.senses.stretch()
        if not self.calls:
            self.before, self.action = observations, np.zeros((len(observations), len(gains)), "f")
        if self.calls % self.senses.repeat == 0:
            logits = self.weights.logits(
                self.senses.features(observations, self.before, self.action)
            )
            self.before, self.action = observations, np.tanh(logits[:, : len(gains)])
        self.calls += 1
        return np.asarray(gains * self.action + offsets)
