"""Episodes side by side for PPO and SAC. One that is over gives way to a fresh start."""

import time
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import draw_seeds
from gpcompile.runtime.networks.perceptron import Rows, Senses
from gpcompile.runtime.trajectories import Seeds, Step
from gpcompile.search.divergence import divergence_penalty


class Transitions(NamedTuple):
    """Arrays with a row for each episode. After an end, `next_features` are the new start's."""

    features: Rows
    reward: Rows
    discount: Rows  # 0 where the episode is over
    truncation: Rows  # 1 where only its time ran out
    next_features: Rows


class Running(Struct):
    """Episodes under way. Not every simulator can be saved, but each can play them again."""

    seeds: np.ndarray
    ages: np.ndarray
    limits: np.ndarray  # the age at which each is cut short
    actions: np.ndarray  # [age, episode, action]


class VectorEnv:
    """Actions run from -1 to 1. `worst` is the least reward of a step."""

    def __init__(
        self, engine: Engine, senses: Senses, seeds: Seeds, discount: float, worst: float
    ) -> None:
        self.engine = engine
        self.senses = senses
        self.discount = discount
        self.worst = worst
        self.size = len(seeds)
        self.stepper = engine.stepper(len(seeds))
        self.gains, self.offsets = senses.stretch()
        longest = -(-engine.episode_steps // senses.repeat)
        self.actions = np.zeros((longest, self.size, len(self.gains)), np.float32)
        self.finished: list[float] = []  # returns, until somebody takes them
        self._reset(seeds)
        self.limits = np.full(self.size, longest)

    def stagger(self) -> None:
        """Cut the first episodes short, each at another age.

        Where nothing ends one early, a batch would otherwise hold only one moment of them all.
        """
        self.limits = -(-self.limits * np.arange(1, self.size + 1) // self.size)

    @property
    def state(self) -> Running:
        return Running(self.seeds, self.ages, self.limits, self.actions[: self.ages.max()])

    @state.setter
    def state(self, state: Running) -> None:
        self._reset(state.seeds)
        for left in range(len(state.actions), 0, -1):
            # A younger episode joins later. Until then, what its place plays does not matter.
            self._advance(state.actions[(state.ages - left).clip(0), np.arange(self.size)])
            joining = np.flatnonzero(state.ages == left - 1)
            self._restart(joining, state.seeds[joining])
        self.limits = state.limits

    def step(self, action: Rows, rng: np.random.Generator) -> Transitions:
        features = self.features
        began = time.perf_counter()
        step = self._advance(action)
        stops = step.over | (self.ages >= self.limits)
        over = np.flatnonzero(stops)
        self.limits = np.where(stops, len(self.actions), self.limits)
        steps_left = len(self.actions) - self.ages + 1
        lost = np.where(step.diverged, self.worst * self.senses.repeat, 0)
        self.finished += (self.returns + lost * steps_left)[step.over].tolist()
        self._restart(over, draw_seeds(rng, len(over)))
        self.engine.kernel_seconds += time.perf_counter() - began
        reward = step.rewards + divergence_penalty(lost, steps_left, self.discount)
        timed_out = stops & ~step.ended & ~step.diverged
        reward, discount, truncation = np.array([reward, ~stops, timed_out], np.float32)
        return Transitions(features, reward, discount, truncation, self.features)

    def _reset(self, seeds: Seeds) -> None:
        self.seeds = seeds.copy()
        self.ages = np.zeros(self.size, int)
        self.returns = np.zeros(self.size)
        self.seen = self.stepper.reset(seeds, self.engine.episode_steps).copy()
        self.features = self._first_features(self.seen).copy()

    def _advance(self, action: Rows) -> Step:
        sent = self.gains * action + self.offsets
        steps = [self.stepper.step(sent) for _ in range(self.senses.repeat)]
        rewards = np.sum([step.rewards for step in steps], axis=0)
        seen = steps[-1].observations.copy()
        self.actions[self.ages, np.arange(self.size)] = action
        self.ages = self.ages + 1
        self.returns = self.returns + rewards
        with np.errstate(all="ignore"):  # an episode that diverged is about to be replaced
            self.features = self.senses.features(seen, self.seen, action)
            self.seen = seen
        return steps[-1]._replace(rewards=rewards)

    def _restart(self, which: NDArray[np.intp], seeds: Seeds) -> None:
        if len(which):
            self.seeds[which] = seeds
            self.ages[which] = 0
            self.returns[which] = 0
            self.seen[which] = self.stepper.restart(which, seeds)
            self.features[which] = self._first_features(self.seen[which])

    def _first_features(self, seen: Rows) -> Any:
        return self.senses.features(seen, seen, np.zeros((len(seen), len(self.gains)), np.float32))
