"""Which lineages go on: successive halving of the rivals, and then stepwise selection of terms.

In a duel, the incumbent and a copy with fewer or more terms are tuned side by side. The smaller
one wins unless the larger one is measurably better.
"""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.evolution.grow_prune.lineage import Lineage, remove_integrators, shrink
from gpcompile.search.evolution.grow_prune.objective import Objective, Prices
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.laws.model import Term, open_heads, size_of, tuned

_FAR_AHEAD = 1.5  # times another law's gain

# In "front", the copy has no opponent: it is tuned at its size for the Pareto front.
Move = Literal["prune", "grow", "front"]


class Duel(Struct, frozen=True):
    move: Move
    began: float  # progress
    rounds: int = 0
    cuts: tuple[Term, ...] = ()


class Stepwise(Struct, frozen=True):
    """What the duels so far have taught."""

    cut: float  # the share of the operations that the next challenger gives up
    conceded: float = 0.0  # tolerances that cuts have cost
    last: Move = "grow"


class Milestone(Struct, frozen=True):
    """How the leader did in one check-up."""

    progress: float
    gain: float
    costs: np.ndarray  # the mean for each constraint, since their prices change


def measure_improvement(
    trend: Sequence[Milestone], objective: Objective, prices: Prices, steps: int
) -> float:
    """Return by how many tolerances the later half of the check-ups beats the earlier half."""
    if len(trend) < 2:
        return 0
    scores = [x.gain - float(objective.penalties(x.costs, prices, steps)) for x in trend]
    earlier, later = np.array_split(scores, 2)
    return objective.lead(float(later.mean()), float(earlier.mean()), prices)


def halve(
    lineages: Sequence[Lineage], rivals: int, progress: float, objective: Objective, prices: Prices
) -> list[Lineage]:
    """Return the better of the lineages, in order. There were so many `rivals` at first.

    The best derived start and the best other both stay until the last rung, and the other is ahead
    only if it is measurably better. Without derived starts, the best law with products stays
    beside the best linear one, since more weights take longer to tune.
    """
    plan = objective.plan
    ranked = sorted(lineages, key=lambda x: -x.score)
    derived = next((x for x in ranked if x.start), None)
    shapeless = next((x for x in ranked if not x.start), None)
    if derived and shapeless:
        is_ahead = objective.lead(shapeless.score, derived.score, prices) > plan.shapeless_must_gain
        # A young gait that runs and then falls learns to last. A law that shuffles seldom runs.
        is_ahead &= not (derived.is_rough and derived.gain > _FAR_AHEAD * abs(shapeless.gain))
        leaders = [shapeless, derived] if is_ahead else [derived, shapeless]
    else:
        leaders = [ranked[0], *[x for x in ranked if x.began_linear != ranked[0].began_linear][:1]]
    ranked = leaders + [x for x in ranked if all(x is not leader for leader in leaders)]
    rungs = math.ceil(math.log2(rivals))
    is_long = rivals > 2 * len(plan.plain_rivals) and not any(x.is_designed for x in lineages)
    ends = plan.long_halving_ends if is_long else plan.halving_ends
    left = math.ceil(rungs * (1 - progress / ends))
    return ranked[: 2 ** max(left, 0)]


def choose_move(incumbent: Lineage, stepwise: Stepwise, progress: float, plan: Plan) -> Move | None:
    """Return the next duel's move. A lineage from nothing grows all the time, without a duel."""
    if incumbent.is_designed and stepwise.last == "prune" and progress < plan.growth[1]:
        return "grow"
    if not count_removable(incumbent):
        return None
    return (
        "prune" if progress < plan.duels_end else "front" if progress > plan.front_begins else None
    )


def count_removable(lineage: Lineage) -> int:
    outline = lineage.model.outline
    return size_of(lineage.model) - (outline.operations if outline else 0)


def cut_by_covariance(
    lineage: Lineage, rng: np.random.Generator, share: float, plan: Plan
) -> Lineage:
    """Return a challenger without the terms that Optimal Brain Surgeon would miss least."""
    if lineage.decline is not None:
        return remove_integrators(lineage)
    size = size_of(lineage.model) - math.ceil(share * count_removable(lineage))
    return shrink(lineage, rng, size, chance=plan.chance)


def list_lesions(lineage: Lineage) -> tuple[list[Term], Floats]:
    """Return the terms that may go, and weights: the lineage's own, then with each term at 0."""
    heads = open_heads(lineage.model)
    mean = lineage.distribution.mean
    terms = {k: x for k, x in enumerate(tuned(lineage.model)) if x.into in heads}
    weights = np.tile(mean, (len(terms) + 1, 1))
    weights[np.arange(len(terms)) + 1, list(terms)] = 0
    return list(terms.values()), weights


def cut_by_lesions(lineage: Lineage, losses: Floats, move: Move, plan: Plan) -> Lineage | None:
    """Return a challenger without the terms whose `losses`, in tolerances, add up to under 1.

    It loses at least one term, unless even the cheapest cut has no hope of winning.
    """
    terms, _ = list_lesions(lineage)
    # A cut that lost a duel comes after all those that might yet win one.
    costs = np.maximum(losses, 0) + [plan.hopeless / 2 * lineage.regrets.count(x) for x in terms]
    order = np.argsort(costs, kind="stable")
    if move == "prune" and costs.min() > plan.hopeless:
        return None
    least = int(plan.front_cut * len(terms)) if move == "front" else 0
    count = max((costs[order].cumsum() < 1).sum(), least, 1)
    cuts = dict.fromkeys([*lineage.fading, *(terms[k] for k in order[:count])])
    return replace(lineage, fading=tuple(cuts))


def measure_doubt(first: Floats, second: Floats) -> float:
    """Return the standard error of the difference of two laws' scores in the same episodes."""
    with np.errstate(invalid="ignore"):
        return float(np.nan_to_num((first - second).std() / np.sqrt(len(first))))


def decide(
    lineages: Sequence[Lineage],
    duel: Duel,
    stepwise: Stepwise,
    objective: Objective,
    prices: Prices,
    doubt: float = 0,
) -> tuple[Lineage, Stepwise]:
    """Return the winner of a duel. The challenger is the last, and must beat all the others."""
    plan, incumbent, challenger = objective.plan, lineages[0], lineages[-1]
    best = max(x.score for x in lineages[:-1] or lineages)
    lead = objective.lead(challenger.score, best, prices)
    stepwise = replace(stepwise, last=duel.move)
    if duel.move != "prune":
        return challenger if lead > plan.growth_must_gain else incumbent, stepwise
    # A cut is for good. Where noise exceeds the tolerance, luck alone must not win it.
    lead -= max(0, objective.lead(best, best - doubt, prices) - 1) if doubt else 0
    is_safer = incumbent.decline is not None and challenger.decline is None
    if stepwise.conceded - lead <= 1 or (is_safer and -lead < plan.shapeless_must_gain):
        conceded = float(np.clip(stepwise.conceded - lead, 0, 1))
        return challenger, replace(stepwise, cut=min(2 * stepwise.cut, plan.cut), conceded=conceded)
    incumbent = replace(incumbent, regrets=incumbent.regrets + duel.cuts)
    return incumbent, replace(stepwise, cut=stepwise.cut / 2)
