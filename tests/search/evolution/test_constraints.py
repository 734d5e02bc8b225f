"""The default search's objective, its hard cases and its selection, on made-up episodes."""

from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace
from support.strategies import plain_interface

from gpcompile.runtime.engines.base import Rollouts
from gpcompile.runtime.metrics import Metrics
from gpcompile.search.evolution.ask_tell import Baseline, Problem
from gpcompile.search.evolution.grow_prune import selection
from gpcompile.search.evolution.grow_prune.lineage import Derived, Lineage
from gpcompile.search.evolution.grow_prune.objective import Objective, Prices, Terms, barrier
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.evolution.grow_prune.replay import Replay
from gpcompile.search.evolution.grow_prune.selection import Duel, Stepwise
from gpcompile.search.loop_margins import DECENT

INTERFACE, STEPS = plain_interface(1, 1), 100
PRICES = Prices(np.ones(3), 1.0, gain=1000)


def objective_for(offset=0.0, is_file=True, survival_bonus=None):
    task = SimpleNamespace(
        interface=INTERFACE,
        has_reward=True,
        requirements=(),
        pass_rate=0.95,
        episode_steps=STEPS,
        mujoco=object() if is_file else None,
    )
    settings = SimpleNamespace(survival_bonus=survival_bonus)
    baseline = Baseline(offset, offset + 0.1, 0.5, may_end=True)
    problem = Problem(INTERFACE, settings, None, max(offset, 0), None, STEPS)
    return Objective(problem._replace(baseline=baseline, task=task), Plan(), DECENT)


def terms_of(objective, rates, lengths):
    """One policy's episodes, each with a reward per step. The short ones end early."""
    metrics = np.zeros((1, len(rates)), Metrics(INTERFACE.actions).dtype)
    metrics["return"] = np.multiply(rates, lengths)
    metrics["length"] = lengths
    metrics["ended"] = np.less(lengths, STEPS)
    return objective.terms(Rollouts(metrics, None, None, None), STEPS, np.ones((1, 2)))


def scores_of(objective, rates, lengths):
    terms = terms_of(objective, rates, lengths)
    return objective.scores(terms, objective.first_prices(), STEPS, True)[0]


@pytest.mark.parametrize("offset", [-50, 50])
def test_a_constant_in_the_reward_changes_no_score(offset):
    rates, lengths = np.array([0.5, 0.5, 0.5, 0.9]), [10, 90, 100, 100]
    plain = scores_of(objective_for(), rates, lengths)
    assert (np.diff(plain) > 0).all()
    np.testing.assert_allclose(scores_of(objective_for(offset), rates + offset, lengths), plain)


@pytest.mark.parametrize(("rate", "costs"), [(0, False), (1, True)])
def test_chatter_costs_only_once_a_law_gains_something(rate, costs):
    objective = objective_for()
    terms = terms_of(objective, [rate, rate], [STEPS, STEPS])._replace(roughness=np.array([[0, 1]]))
    calm, rough = objective.scores(terms, objective.first_prices(), STEPS, False)[0]
    assert (rough < calm) == costs


def test_an_end_that_may_be_the_goal_is_judged_by_the_return_alone():
    early, late = scores_of(objective_for(-1, is_file=False), [-1, -1], [10, 100])
    assert early - late == pytest.approx(90)


def test_a_given_survival_bonus_takes_the_place_of_the_multiplier():
    early, late = scores_of(objective_for(1, survival_bonus=0.25), [1, 1], [20, 100])
    assert (early, late) == pytest.approx((5, 25))


def test_a_multiplier_rises_until_failures_are_well_under_what_is_allowed():
    objective = objective_for()

    def after(failures):
        terms = terms_of(objective, [1] * 1000, [50] * failures + [STEPS] * (1000 - failures))
        return objective.updated(PRICES, Terms._make(x[0] for x in terms), STEPS, 0.01).multipliers[
            0
        ]

    assert after(0) < 1 < after(20) < after(40)


def test_a_barrier_has_a_slope_at_any_miss_and_fades_with_room_to_spare():
    costs = barrier(np.array([-1e6, -300, -1, 0, 0.3]), np.array(20))
    assert (np.diff(costs) < 0).all() and costs[0] < 14 and costs[-1] < 1e-4


def test_without_a_reward_laws_are_compared_by_their_margins():
    objective, power = objective_for(), np.array(Plan().margin_sharpness)
    objective.has_reward = False
    for wider, narrower in [(0.92, 0.9), (0.12, 0.1)]:
        scores = -barrier(np.array([wider, narrower]), power)
        assert objective.lead(*scores, PRICES) == pytest.approx(1)


def test_hard_cases_come_again_until_they_are_mastered():
    replay, rng = Replay.__new__(Replay), np.random.default_rng(0)
    replay.plan, replay.corners = Plan(), 0
    first = replay.draw(rng, 1000, [])
    hard = replay.update([], first, np.arange(1000.0))
    assert [case for case, _ in hard] == first[::-1][:64]
    again = [case for case in replay.draw(rng, 1000, hard) if case in dict(hard)]
    assert len(again) == pytest.approx(250, abs=50)
    assert not replay.update(hard, first, np.zeros(1000))


def lineage(score, derived=False):
    start = Derived("", "", ()) if derived else None
    return Lineage(None, None, 0, 0, 0, None, None, start, score=score)


@pytest.mark.parametrize(("shapeless", "wins"), [(1030, False), (1060, True)])
def test_a_derived_start_wins_unless_another_is_measurably_better(shapeless, wins):
    rivals = [lineage(shapeless), lineage(shapeless - 1), lineage(1000, derived=True), lineage(5)]
    middle, last = (selection.halve(rivals, 4, x, objective_for(), PRICES) for x in (0.2, 0.3))
    assert {x.score for x in middle} == {shapeless, 1000}
    assert last == [rivals[0 if wins else 2]]


def test_the_best_law_with_products_stays_until_the_last_rung():
    rivals = [lineage(9), lineage(8), replace(lineage(2), began_linear=False), lineage(1)]
    assert selection.halve(rivals, 4, 0.2, objective_for(), PRICES) == [rivals[0], rivals[2]]


def test_cuts_share_one_tolerance_and_growth_must_pay():
    def duel(move, score, stepwise):
        pair = [lineage(1000), lineage(score)]
        winner, after = selection.decide(pair, Duel(move, 0), stepwise, objective_for(), PRICES)
        return winner is pair[1], after

    won, stepwise = duel("prune", 997, Stepwise(0.25))
    assert won
    won, stepwise = duel("prune", 997, stepwise)
    assert not won and stepwise.cut == 0.125
    assert not duel("grow", 1010, stepwise)[0] and duel("grow", 1020, stepwise)[0]
