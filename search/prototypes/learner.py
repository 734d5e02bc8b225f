"""One iteration of the learner: sample whole episodes, fit the critics, improve the policy.

Inside, each action counts in units of its largest size, so that a deviation of 1 suits any bounds.
"""

import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from msgspec import Struct

from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.limits import MAX_PROTOTYPE_VALUE
from gpcompile.compiler.policy.interface import stretch_of
from gpcompile.compiler.policy.prototypes import Mixture, Prototype, Prototypes, unroll_prototypes
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.engines.xla.compiling import in_float32
from gpcompile.runtime.evaluation import draw_seeds
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Trajectory
from gpcompile.search.champion import diverged_error
from gpcompile.search.divergence import divergence_penalty, worst_reward
from gpcompile.search.history import Iteration
from gpcompile.search.prototypes import update
from gpcompile.search.prototypes.critics import Critics, estimate, fit_critics, gae, new_critics
from gpcompile.search.prototypes.heuristics import rates_for, scales_for
from gpcompile.search.prototypes.minibatches import capacity_for, pad_rows, shuffle_batch
from gpcompile.search.prototypes.settings import LearnSettings
from gpcompile.search.prototypes.swaps import Table, find_swap
from gpcompile.search.prototypes.update import Batch, Constraints, Learner

_POLICY_EPOCHS = 20
_CRITIC_EPOCHS = 10
_DELETE_EVERY = 5  # iterations
_UNIT_ENTROPY = 0.5 * math.log(2 * math.pi * math.e)  # of one action with a deviation of 1
_MEMORY = 0.8  # of the smoothed training return
_STAGES = 10
_FINALISTS = 3


class Snapshot(Struct, frozen=True):
    score: float  # the smoothed training return
    policy: Prototypes


class LearnerState(Struct):
    """`arrays` are the leaves of the learner and its critics, from the first batch on."""

    arrays: list[np.ndarray] = []
    scales: tuple[float, ...] = ()
    centres: tuple[float, ...] = ()  # of the observations, for the critics
    value_unit: float = 1.0  # what a critic's output of 1 stands for
    entropy_floor: float = -math.inf
    episode_length: float = 0.0  # in recent batches
    score: float | None = None
    best: dict[int, Snapshot] = {}  # for each stage of the run
    swap_count: float = math.inf  # how many prototypes the next swap tries to move


class PrototypeLearner:
    def __init__(self, task: Task, engine: Engine, settings: LearnSettings) -> None:
        self.task = task
        self.engine = engine
        self.settings = settings
        self.state = LearnerState()
        self.rates = rates_for(engine.interface, settings)
        self.size = len(engine.interface.observations)
        stretches = map(stretch_of, engine.interface.actions)
        self.reaches = np.array([gain + abs(offset) or 1 for gain, offset in stretches])
        with _on_the_processor():
            first = self.first_models(np.random.default_rng(0), np.zeros(self.size, np.float32))
        self.layout = jax.tree.structure(first)

    def first_models(self, rng: np.random.Generator, observation: Any) -> tuple[Learner, Critics]:
        learner = update.first_learner(observation, len(self.reaches), self.settings.prototypes)
        return learner, new_critics(rng, self.size)

    def models(self) -> tuple[Learner, Critics]:
        return tuple(jax.tree.unflatten(self.layout, self.state.arrays))

    def step(self, rng: np.random.Generator, progress: float, last: Iteration) -> Iteration:
        episodes = self.sample(rng, (self.settings.steps or math.inf) - last.steps)
        began = time.perf_counter()
        worst = worst_reward(episodes)
        returns = np.array(
            [self.charge_divergence(episode, worst, 1).rewards.sum() for episode in episodes]
        )
        episodes = [
            self.charge_divergence(episode, worst, self.rates.discount) for episode in episodes
        ]
        with _on_the_processor():
            if self.state.arrays:
                self.remember(float(returns.mean()), progress)
            else:
                self.begin(rng, episodes)
            divergence = self.update(rng, episodes, last.generation)
        prototypes = round_prototypes(self.mixture())
        return Iteration(
            operations=count_operations(unroll_prototypes(prototypes)),
            episode_steps=self.engine.episode_steps,
            steps=last.steps + sum(len(episode.rewards) for episode in episodes),
            prototypes=len(prototypes.rules),
            entropy=round(_entropy(self.models()[0]), 5),
            kl=round(divergence, 7),
            update_seconds=round(last.update_seconds + time.perf_counter() - began, 4),
        ).with_returns(returns)

    def charge_divergence(self, episode: Trajectory, worst: float, discount: float) -> Trajectory:
        if not episode.diverged:
            return episode
        left = self.engine.episode_steps - len(episode.rewards) + 1
        penalty = divergence_penalty(worst, left, discount)
        return episode._replace(rewards=np.append(episode.rewards[:-1], penalty))

    def sample(self, rng: np.random.Generator, left: float) -> list[Trajectory]:
        """Play whole episodes, in rounds whose sizes never depend on the number of cores."""
        state = self.state
        whole = self.engine.episode_steps
        act = self.mixture().act
        noise = self.reaches
        if state.arrays:
            noise = noise * np.exp(self.models()[0].log_deviations)
        episodes: list[Trajectory] = []
        lengths = [state.episode_length or whole]
        while (missing := min(self.settings.batch_steps, left) - sum(lengths[1:])) > 0:
            count = math.ceil(missing / _typical(lengths))
            episodes += self.engine.record(act, draw_seeds(rng, count), noise)
            lengths[1:] = [len(episode.rewards) for episode in episodes]
        state.episode_length = _typical(lengths)
        return episodes

    def begin(self, rng: np.random.Generator, episodes: list[Trajectory]) -> None:
        """Fix the scales for good from the first batch, of pure noise, and make the models."""
        if all(episode.diverged for episode in episodes):
            raise diverged_error(self.task)
        seen = np.concatenate([_finite(episode.observations[:-1]) for episode in episodes])
        scales = scales_for(seen) if self.settings.scales is None else self.settings.scales
        self.state.scales = tuple(np.broadcast_to(scales, self.size).tolist())
        self.state.centres = tuple(seen.mean(axis=0).tolist())
        reward = np.abs(np.concatenate([episode.rewards for episode in episodes])).mean()
        self.state.value_unit = float(reward or 1) / max(1 - self.rates.discount, 0.001)
        self.state.arrays = _leaves(self.first_models(rng, seen[0]))

    def update(self, rng: np.random.Generator, episodes: list[Trajectory], iteration: int) -> float:
        """Improve the critics and the policy. Return the mean KL divergence from the old policy."""
        state = self.state
        settings = self.settings
        learner, critics = self.models()
        # Each episode's last observation has a row too, for its value, and is no sample.
        seen = np.concatenate([_finite(episode.observations) for episode in episodes])
        ends = np.cumsum([len(episode.observations) for episode in episodes])
        capacity = capacity_for(len(seen))
        rows = np.delete(np.arange(len(seen)), ends - 1)
        inputs = (seen - state.centres) / state.scales
        values = state.value_unit * np.asarray(estimate(critics, pad_rows(inputs, capacity)), float)
        discount, decay = self.rates.discount, self.rates.trace_decay
        advantages = np.concatenate([
            gae(episode.rewards, estimates, episode.ended or episode.diverged, discount, decay)
            for episode, estimates in zip(episodes, np.split(values, ends), strict=False)
        ])  # fmt: skip
        taken = np.concatenate([episode.actions for episode in episodes]) / self.reaches
        standardised = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        shares = np.full(len(rows), 1 / len(rows))
        batch = Batch._make(
            pad_rows(array, capacity) for array in (seen[rows], taken, standardised, shares)
        )

        targets = pad_rows((advantages + values[rows]) / state.value_unit, capacity)
        schedule = shuffle_batch(rng, len(rows), capacity, _CRITIC_EPOCHS)
        critics = fit_critics(critics, pad_rows(inputs[rows], capacity), targets, schedule)
        state.entropy_floor = next_floor(
            state.entropy_floor, _entropy(learner), len(self.reaches), self.rates.entropy_step
        )
        terms = Constraints(
            widths=np.array(state.scales, np.float32) / np.float32(math.sqrt(settings.sharpness)),
            budget=np.float32(settings.kl_budget),
            entropy_floor=np.float32(state.entropy_floor),
            deletes=np.bool_(iteration % _DELETE_EVERY == 0),
        )
        schedules = tuple(shuffle_batch(rng, len(rows), capacity, _POLICY_EPOCHS) for _ in range(2))
        places = learner.slots.states
        if settings.swaps and iteration % 2:
            places = self.swap_states(rng, learner, seen[rows], terms)
        learner, divergence = update.improve(learner, places, batch, terms, schedules)
        arrays = _leaves((learner, critics))
        # A ratio of likelihoods can overflow. Such an iteration teaches nothing, and is dropped.
        if not all(np.isfinite(array).all() for array in arrays):
            return 0.0
        state.arrays = arrays
        return float(divergence)

    def swap_states(
        self, rng: np.random.Generator, learner: Any, seen: Any, terms: Constraints
    ) -> Any:
        """Return the slots' states, of which some may have moved to states of the batch."""
        slots = learner.slots
        budget = update.SWAPPING_SHARE * float(terms.budget)
        used = np.flatnonzero(slots.weights > 0)
        places = np.array(slots.states)
        actions = slots.actions[used] / np.exp(learner.log_deviations)
        table = Table(places[used] / terms.widths, actions, slots.weights[used])
        swap = find_swap(table, seen / terms.widths, budget, self.state.swap_count, rng)
        places[used[swap.slots]] = seen[swap.rows]
        self.state.swap_count = float(swap.next_count)
        return places

    def mixture(self) -> Mixture:
        """Return the mean policy, in the task's own units."""
        if not self.state.arrays:
            nothing = np.zeros(0), np.zeros((0, len(self.reaches))), np.zeros((0, self.size))
            return Mixture(1.0, np.ones(self.size), *nothing)
        slots: Any = self.models()[0].slots
        kept = slots.weights > 0
        table = slots.weights[kept], self.reaches * slots.actions[kept], slots.states[kept]
        return Mixture(self.settings.sharpness, np.array(self.state.scales), *table)

    def remember(self, mean: float, progress: float) -> None:
        """Keep the policy that has just played, if it is the best of its stage."""
        state = self.state
        stage = int(_STAGES * progress)
        state.score = mean if state.score is None else _MEMORY * state.score + (1 - _MEMORY) * mean
        if stage not in state.best or state.score > state.best[stage].score:
            state.best[stage] = Snapshot(state.score, round_prototypes(self.mixture()))

    def contenders(self) -> list[Prototypes]:
        ranked = sorted(self.state.best.values(), key=lambda snapshot: -snapshot.score)
        return [
            round_prototypes(self.mixture()),
            *(snapshot.policy for snapshot in ranked[:_FINALISTS]),
        ]


@contextlib.contextmanager
def _on_the_processor() -> Iterator[None]:
    """Run JAX on the CPU, in float32.

    An update is thousands of tiny steps, one after another, which a GPU would only slow down.
    """
    try:
        device = jax.devices("cpu")[0]
    except RuntimeError:  # JAX_PLATFORMS leaves the processor out
        device = None
    with jax.default_device(device), in_float32():
        yield


def next_floor(floor: float, entropy: float, actions: int, step: float) -> float:
    """Return the next floor of the entropy.

    None applies until half the first entropy is gone. Then it falls by `step` each time.
    """
    if floor > -math.inf:
        return floor - step
    return entropy - step if entropy <= actions * _UNIT_ENTROPY / 2 else floor


def round_prototypes(mixture: Mixture) -> Prototypes:
    """Round a mixture, so that what is scored is what a person will read."""
    widths = mixture.scales / math.sqrt(mixture.sharpness)
    decimals = (3 - np.floor(np.log10(widths))).astype(int).tolist()
    prototypes = [
        Prototype(
            _round(weight, 4),
            tuple(_round(value, 4) for value in action),
            tuple(
                round(value, places) + 0.0
                for value, places in zip(state.tolist(), decimals, strict=True)
            ),
        )
        for weight, action, state in zip(
            mixture.weights, mixture.actions, mixture.states, strict=True
        )
    ]
    return Prototypes(mixture.sharpness, tuple(mixture.scales.tolist()), tuple(prototypes))


def _typical(lengths: list[float]) -> float:
    """Return the mean length of episodes, weighted by length.

    A plain mean would start far too many episodes where only some fall early.
    """
    return float(np.average(lengths, weights=lengths))


def _round(value: Any, digits: int) -> float:
    return float(f"{np.clip(value, -MAX_PROTOTYPE_VALUE, MAX_PROTOTYPE_VALUE):.{digits}g}")


def _entropy(learner: Learner) -> float:
    return float(np.sum(np.asarray(learner.log_deviations) + _UNIT_ENTROPY))


def _finite(observations: Any) -> Any:
    return np.nan_to_num(observations).clip(-MAX_PROTOTYPE_VALUE, MAX_PROTOTYPE_VALUE)


def _leaves(tree: Any) -> list[np.ndarray]:
    return [np.asarray(leaf) for leaf in jax.tree.leaves(tree)]
