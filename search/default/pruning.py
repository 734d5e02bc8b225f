"""Which weights to give up. The search's covariance plays the inverse Hessian of Optimal Brain
Surgeon: a weight that is few deviations from 0, or from 1, will be missed little."""

from collections import Counter
from collections.abc import Container

import numpy as np
from msgspec import Struct

from gpcompile.compiler.graph import count_operations
from gpcompile.search.default import strategy
from gpcompile.search.default.model import (
    ONE,
    Model,
    Term,
    in_order,
    template,
    terms_by_sum,
    tuned,
    with_terms,
)
from gpcompile.search.default.strategy import Gaussian


FIX = 0


class Cut(Struct, frozen=True, array_like=True):
    """A weight of 0 removes the term. One of 1 or -1 removes its multiplication."""

    term: Term
    weight: int


def size_of(model: Model) -> int:
    """At least the operations of the policy; the reduction may save a few more."""
    return count_operations(template(model))


def apply_cuts(model: Model, belief: Gaussian, cuts: list[Cut]) -> tuple[Model, Gaussian]:
    numbers = {term: k for k, term in enumerate(tuned(model))}
    weights = {cut.term: cut.weight for cut in cuts}
    if held := [term for term in weights if term in numbers]:
        which = np.array([numbers[term] for term in held])
        belief = strategy.given(belief, which, np.array([weights[term] for term in held], float))
    terms = [x if x not in weights else Term(x.into, x.source, weights[x]) for x in model.terms]
    model = with_terms(model, [x for x, old in zip(terms, model.terms, strict=True) if weights.get(old) != 0])
    return model, strategy.only(belief, np.array([numbers[term] for term in tuned(model)], int))


def choose_cuts(model: Model, belief: Gaussian, size: int) -> list[Cut]:
    """Those that lose the least for each operation saved, until the model has this size."""
    cuts: dict[Term, Cut] = {}
    while (excess := size_of(model) - size) > 0:
        # Cuts in different sums hardly affect each other, so a large excess goes several at a time.
        batch: dict[int, Cut] = {}
        for cut in _cheapest_first(model, belief)[: 1 + excess // 8]:
            batch.setdefault(cut.term.into, cut)
        for cut in batch.values():
            # If this term was fixed by an earlier cut, the two become one.
            original = Term(cut.term.into, cut.term.source)
            original = original if original in cuts else cut.term
            cuts[original] = Cut(original, cut.weight)
        model, belief = apply_cuts(model, belief, list(batch.values()))
    return list(cuts.values())


def needless(model: Model, belief: Gaussian, among: Container[Term], least: float) -> list[Cut]:
    """The terms whose weights lie within `least` deviations of 0."""
    weak = np.square(belief.mean) < least**2 * belief.covariance.diagonal()
    return [Cut(x, 0) for x, is_weak in zip(tuned(model), weak, strict=True) if is_weak and x in among]


def _cheapest_first(model: Model, belief: Gaussian) -> list[Cut]:
    means = dict(zip(tuned(model), belief.mean.tolist(), strict=True))
    variances = dict(zip(means, belief.covariance.diagonal().tolist(), strict=True))
    terms, owned = terms_by_sum(model.terms), _owned_operations(model)
    losses: dict[Cut, float] = {}
    for term in model.terms:
        # An operator keeps its operand; it goes when the term that reads the operator goes.
        others = any(x is not term and x.source != ONE for x in terms[term.into])
        if others or term.into in model.heads:
            saved = 1 + (term.source != ONE and not term.fixed) + owned.get(term.source, 0)
            # Nothing is known of a fixed term, so it goes last.
            loss = 1e30 if term.fixed else means[term] ** 2 / variances[term]
            losses[Cut(term, 0)] = loss / saved
        if FIX and term.source != ONE and not term.fixed and 0.75 < abs(means[term]) < 1.33:
            sign = 1 if means[term] > 0 else -1
            losses[Cut(term, sign)] = (means[term] - sign) ** 2 / variances[term]
    return sorted(losses, key=losses.__getitem__)


def _owned_operations(model: Model) -> dict[int, int]:
    """For each unit with a single reader, the operations that would go with that reader."""
    terms = terms_by_sum(model.terms)
    reads = {k: unit.args or [x.source for x in terms[k]] for k, unit in model.units.items()}
    readers = Counter([*model.heads, *(x for own in reads.values() for x in set(own))])
    owned: dict[int, int] = {}
    for k in in_order(model, model.heads):
        if readers[k] == 1 and reads[k]:
            products = sum(x.source != ONE and not x.fixed for x in terms[k])
            own = 1 if model.units[k].args else products + len(terms[k]) - 1
            owned[k] = own + sum(owned.get(x, 0) for x in set(reads[k]))
    return owned
