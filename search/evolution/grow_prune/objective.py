"""What the default search climbs: a Lagrangian, whose multipliers follow dual ascent.

The constraints are that no episode fails, and then each requirement. Rewards count only as gains
over the zero-action baseline, so a constant in the reward changes nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.requirements import Requirement
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.runtime.evaluation import roughness
from gpcompile.runtime.judging.requirements import margins
from gpcompile.search.evolution.ask_tell import Problem, shape_scores
from gpcompile.search.evolution.grow_prune.plan import Plan

_MOST_ASCENT = 3  # times the rate
_LEAST_STAKE = 0.01  # of a score
_TINY = 1e-12


class Prices(Struct, frozen=True):
    multipliers: np.ndarray  # for each constraint
    scale: float  # what a step is worth, in the reward's unit
    gain: float = 0.0  # of the leader's episodes


class Terms(NamedTuple):
    """Arrays shaped [policy, episode]. The last two have a further axis, for the constraints."""

    gains: Floats  # -inf if the episode diverged
    roughness: Floats
    costs: Floats
    broken: NDArray[np.bool_]


class Objective:
    def __init__(self, problem: Problem, plan: Plan, of_loop: Sequence[Requirement]) -> None:
        assert problem.task is not None
        self.problem = problem
        self.plan = plan
        self.task = problem.task
        self.has_reward = self.task.has_reward
        # Only a task file says that an early end is a failure. Elsewhere a survival bonus does,
        # and without one the end may be the goal.
        is_known = self.task.mujoco is not None or problem.baseline.least > 0
        self.must_last = is_known and problem.settings.survival_bonus is None
        self.requirements = (*self.task.requirements, *of_loop)
        self.allowed = max(1 - self.task.pass_rate, 0.005)  # the share of episodes that may fail
        # Without a reward, only the user's requirements gain from a wide margin.
        self.widened = np.array([not (self.has_reward or x.implied) for x in self.requirements])
        self.powers = np.where(self.widened, plan.margin_sharpness, plan.sharpness)
        least, most = plan.multipliers
        self.least = np.array([plan.survival[0], *np.where(self.widened, 1, least)])
        self.most = np.array([plan.survival[1], *[most] * len(self.requirements)], float)
        self.preferred = np.flatnonzero([x.implied for x in of_loop]) - len(of_loop)
        self.least[self.preferred], self.most[self.preferred] = plan.margin_price

    def first_prices(self) -> Prices:
        """Return low prices on requirements, so that the reward's slope leads at first."""
        firsts = [self.plan.first_survival, *[self.plan.first_multiplier] * len(self.requirements)]
        multipliers = np.clip(firsts, self.least, self.most)
        return Prices(multipliers, self.problem.baseline.spread or 1 / self.problem.episode_steps)

    def terms(self, rollouts: Rollouts, steps: int, loop_margins: Floats) -> Terms:
        """Split episodes of at most `steps`. `loop_margins` are [policy, loop requirement]."""
        failed = rollouts.ended & ~rollouts.succeeded
        shape = (*failed.shape, loop_margins.shape[1])
        relative = np.concatenate(
            [margins(self.task, rollouts), np.broadcast_to(loop_margins[:, None], shape)], axis=-1
        )
        costs = barrier(relative, self.powers)
        # To fail must never be a way around a requirement.
        worst = costs[~failed & ~rollouts.diverged].max(axis=0, initial=0)
        costs = np.where(failed[..., None], np.maximum(costs, worst), costs)
        falls = self.must_last * failed * (1 - (1 - self.plan.cliff) * rollouts.lengths / steps)
        return Terms(
            self._gains(rollouts, failed, steps),
            roughness(rollouts, self.problem.interface.actions),
            np.concatenate([falls[..., None], costs], axis=-1),
            np.concatenate([failed[..., None], relative <= 0], axis=-1),
        )

    def _gains(self, rollouts: Rollouts, failed: NDArray[np.bool_], steps: int) -> Floats:
        baseline = self.problem.baseline
        bonus = self.problem.settings.survival_bonus
        if not self.has_reward:
            return np.where(rollouts.diverged, -np.inf, 0)
        if bonus is not None:  # the user has set the price of lasting
            return shape_scores(rollouts, self.problem.idle_reward, bonus)
        # Lasting has a multiplier of its own, so what any step pays counts for nothing here.
        floor = baseline.least * self.must_last
        gains = rollouts.returns - floor * np.where(failed, rollouts.lengths, steps)
        gains -= (baseline.mean - floor) * min(steps, baseline.length)
        return np.where(rollouts.diverged, -np.inf, gains)

    def penalties(self, costs: Floats, prices: Prices, steps: int) -> Floats:
        stake = prices.scale * steps if self.has_reward else 1
        return np.asarray(stake * (costs @ prices.multipliers))

    def scores(self, terms: Terms, prices: Prices, steps: int, may_end: bool) -> Floats:
        """Return each episode's score. Its size sets the step size, so lasting counts as a gain."""
        scores = terms.gains - self.penalties(terms.costs, prices, steps)
        if may_end and self.has_reward and self.must_last:
            scores += prices.scale * steps * prices.multipliers[0]
        valid = scores[np.isfinite(scores)]
        typical = float(np.median(valid)) if valid.size else 0
        # Until a law gains something, chatter is free. Otherwise the search would prefer calm laws
        # wherever a sparse reward ties them, and never reach that reward.
        typical = max(typical, 0) if self.has_reward else abs(typical)
        return np.asarray(scores - self.plan.smoothness * typical * terms.roughness)

    def updated(self, prices: Prices, leader: Terms, steps: int, spent: float) -> Prices:
        """Raise the multiplier of each constraint that the leader's episodes break too often.

        `spent` is the share of the budget that the change stands for.
        """
        gains = leader.gains[np.isfinite(leader.gains)]
        gain = float(gains.mean()) if gains.size else 0
        scale = max(self.first_prices().scale, gain / steps)
        excess = leader.broken.mean(axis=0) / (self.plan.aim * self.allowed) - 1
        ascent = self.plan.ascent_rate * spent * excess.clip(max=_MOST_ASCENT)
        multipliers = prices.multipliers * np.exp(ascent)
        # A preferred margin that is out of reach must not come to cost much of the reward.
        affordable = self.plan.margin_budget / (leader.costs.mean(axis=0)[self.preferred] + _TINY)
        most = np.maximum(prices.multipliers[self.preferred], affordable)
        multipliers[self.preferred] = np.minimum(multipliers[self.preferred], most)
        if self.widened.any():  # only their ratios count
            multipliers[1:] /= multipliers[1:][self.widened].min()
        return Prices(multipliers.clip(self.least, self.most), scale, gain)

    def stake(self, score: float) -> float:
        """Return a score's size. A small cost is a power of the margins, and counts as more."""
        size = abs(score)
        return size if self.has_reward else size + min(2 * self.plan.margin_sharpness * size, 1)

    def lead(self, score: float, reference: float, prices: Prices) -> float:
        """Return by how many tolerances a mean score is above another."""
        if not np.isfinite(score - reference):
            return np.inf if score > reference else -np.inf
        if self.has_reward:
            # Where only lasting pays, there is hardly any gain to take a share of.
            stake = max(abs(prices.gain), _LEAST_STAKE * abs(reference))
            return (score - reference) / (self.plan.tolerance * stake + _TINY)
        power = self.plan.margin_sharpness
        widened = _margin_at(-score, power) - _margin_at(-reference, power)
        return widened / self.plan.margin_tolerance


def barrier(relative_margins: Floats, powers: Floats) -> Floats:
    """Return a cost that vanishes as a margin widens, and grows as the logarithm of a miss.

    With u as the share of the limit that is used, it is log(1 + u^p) / p. The sum of such costs
    is smallest about where the smallest margin is widest.
    """
    used = np.log(np.maximum(1 - relative_margins, _TINY))
    return np.asarray(np.logaddexp(0, powers * used) / powers)


def _margin_at(cost: float, power: float) -> float:
    """Return the margin at which one barrier has this cost. A miss counts by its logarithm."""
    used = cost + np.log(-np.expm1(-power * max(cost, _TINY))) / power
    return float(-used if used > 0 else -np.expm1(used))
