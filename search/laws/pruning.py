"""Choosing the terms to cut.

The search's covariance serves as the inverse Hessian of Optimal Brain Surgeon: a weight that is
few standard deviations from 0 will be missed little.
"""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from gpcompile.search.laws import cma
from gpcompile.search.laws.cma import Gaussian
from gpcompile.search.laws.model import (
    ONE,
    Model,
    Term,
    active_units,
    find_feedback,
    find_integrals,
    in_order,
    open_heads,
    operations_in_sum,
    size_of,
    terms_by_sum,
    tuned,
    with_terms,
)

_REGRET = 10.0  # a factor on the loss of a cut that was taken back


def cut_terms(
    model: Model, distribution: Gaussian, cuts: Collection[Term]
) -> tuple[Model, Gaussian]:
    """Cut these terms, and move the other weights by what best makes up for them."""
    if not cuts:
        return model, distribution
    numbers = {term: k for k, term in enumerate(tuned(model))}
    if which := [numbers[term] for term in cuts if term in numbers]:
        distribution = cma.condition_on_zeros(distribution, np.array(which))
    model = with_terms(model, [term for term in model.terms if term not in cuts])
    kept = np.array([numbers[term] for term in tuned(model)], int)
    return model, cma.repair_covariance(cma.marginalise(distribution, kept))


def choose_cuts(
    model: Model,
    distribution: Gaussian,
    size: int,
    rng: np.random.Generator,
    regrets: Sequence[Term] = (),
    chance: float = 0.5,
) -> list[Term]:
    """Return the cuts that lose least for each operation saved, down to this size."""
    # The losses are rough guesses. A little `chance` lets rival lineages try different cuts.
    factors = rng.lognormal(0, chance, len(model.terms))
    luck = dict(zip(model.terms, factors.tolist(), strict=True))
    for term in luck.keys() & regrets:
        luck[term] *= _REGRET ** regrets.count(term)
    cuts: list[Term] = []
    while (excess := size_of(model) - size) > 0 and (losses := _losses(model, distribution)):
        cheapest = sorted(losses, key=lambda term: losses[term] * luck[term])[: 1 + excess // 8]
        # Cuts in different sums hardly affect each other, so a large excess goes several at a time.
        batch = list({term.into: term for term in reversed(cheapest)}.values())
        model, distribution = cut_terms(model, distribution, batch)
        cuts += batch
    return cuts


def find_negligible(
    model: Model, distribution: Gaussian, deviations: float, spared: Collection[Term]
) -> list[Term]:
    """Return the weakest term of each open head, if its weight is within `deviations` of 0."""
    distances = deviations_from_zero(model, distribution)
    heads = set(open_heads(model))
    weak = [x for x, distance in distances.items() if distance < deviations and x not in spared]
    weak.sort(key=distances.__getitem__, reverse=True)
    return list({term.into: term for term in weak if term.into in heads}.values())


def deviations_from_zero(model: Model, distribution: Gaussian) -> dict[Term, float]:
    distances = np.abs(distribution.mean) / np.sqrt(distribution.covariance.diagonal())
    return dict(zip(tuned(model), distances.tolist(), strict=True))


def _losses(model: Model, distribution: Gaussian) -> dict[Term, float]:
    distances = deviations_from_zero(model, distribution)
    terms = terms_by_sum(model.terms)
    owned = _owned_operations(model)

    def fixed_loss(term: Term) -> float:
        """Return what a switch or an integrator loses if its sum is 0. Other terms must stay."""
        sums = [k for k in model.units[term.source].args if k in model.spans]
        squares = (sum(distances.get(x, 0) ** 2 for x in terms[k]) for k in sums)
        return min(squares, default=1e30)

    losses = {}
    heads = set(open_heads(model))
    integrated = set(in_order(model, (model.units[k].args[0] for k in find_integrals(model))))
    feedback = find_feedback(model) if integrated else set()
    for term in model.terms:
        # An operator keeps its operand, until the term that reads the operator goes. An integral
        # keeps feedback, since nothing else could stop it.
        others = (x.source for x in terms[term.into] if x is not term and x.source != ONE)
        if term.into in integrated and term.source in feedback:
            may_go = not feedback.isdisjoint(others)
        else:
            may_go = term.into in heads or next(others, None) is not None
        if may_go:
            saved = 1 + (term.source != ONE and not term.fixed) + owned.get(term.source, 0)
            loss = distances[term] ** 2 if term in distances else fixed_loss(term)
            losses[term] = loss / saved
    return losses


def _owned_operations(model: Model) -> dict[int, int]:
    """Return, for each unit with a single reader, the operations that go with that reader."""
    terms = terms_by_sum(model.terms)
    reads = {k: unit.args or [x.source for x in terms[k]] for k, unit in model.units.items()}
    recalled = [model.memory[k] for k, unit in model.units.items() if unit.op == "prev"]
    readers = Counter([*model.heads, *recalled, *(x for read in reads.values() for x in set(read))])
    owned: dict[int, int] = {}
    for k in active_units(model):
        if readers[k] == 1 and reads[k]:
            operations = 1 if model.units[k].args else operations_in_sum(terms[k])
            owned[k] = operations + sum(owned.get(x, 0) for x in set(reads[k]))
    return owned
