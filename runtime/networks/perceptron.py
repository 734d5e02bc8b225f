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
        return 2 * observations + actions if self.recalls else observations

    def turns(self) -> Rows:
        """Return a row of whole turns and a row of their inverses, with 0 for what never wraps."""
        turns = np.array([turn_in(observation.unit) for observation in self.interface.observations])
        wraps = [observation.wraps for observation in self.interface.observations]
        return np.where(wraps, [turns, 1 / turns], 0).astype(np.float32)

    def stretch(self) -> Rows:
        """Return the gains and the offsets that take -1 and 1 to the actions' bounds."""
        return np.array([stretch_of(action) for action in self.interface.actions], np.float32).T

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
        """Return each action before its tanh, and then the logit of its deviation in training."""
        hidden = (features - self.mean) / self.deviation
        for bias, kernel in self.layers[:-1]:
            hidden = hidden @ kernel + bias
            hidden = (
                np.maximum(hidden, 0)
                if self.activation == "relu"
                else hidden * (0.5 + 0.5 * np.tanh(hidden / 2))
            )
        return hidden @ self.layers[-1][1] + self.layers[-1][0]

    def arrays(self) -> list[Rows]:
        return [self.mean, self.deviation, *(array for layer in self.layers for array in layer)]


class Perceptron:
    """An actor, without the noise that it learned with."""

    def __init__(self, senses: Senses, weights: Weights) -> None:
        self.senses = senses
        self.weights = weights
        self.parameters = sum(array.size for layer in weights.layers for array in layer)
        self.reset()

    def reset(self) -> None:
        self.calls = 0

    def __call__(self, observations: Rows) -> Rows:
        gains, offsets = self.senses.stretch()
        if not self.calls:
            self.before = observations
            self.action = np.zeros((len(observations), len(gains)), "f")
        if self.calls % self.senses.repeat == 0:
            logits = self.weights.logits(
                self.senses.features(observations, self.before, self.action)
            )
            self.before = observations
            self.action = np.tanh(logits[:, : len(gains)])
        self.calls += 1
        return np.asarray(gains * self.action + offsets)
