"""A lineage: a model, a Gaussian over its weights, and the edits that they undergo."""

from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.evolution.grow_prune.breadth import GROUP, relative
from gpcompile.search.laws import cma, growth, pruning
from gpcompile.search.laws.cma import Gaussian
from gpcompile.search.laws.frames import hold
from gpcompile.search.laws.model import (
    ONE,
    Model,
    Samples,
    Term,
    find_integrals,
    in_order,
    open_heads,
    size_of,
    tuned,
    unit_values,
)
from gpcompile.search.laws.scaling import novel_covariance, step_for, typical_step, unit_steps

WARM_UP = 4  # generations that only watch, since a robot at rest misleads about its scales
_RENORMALISE_EVERY = 8  # generations
_SAMPLES, _NEW_SAMPLES = 512, 32
_DECAY = 0.11  # deviations a generation, over the square root of the number of candidates
_PROOF = 3.0  # times further from 0 than chance would take it, for a young term to stay
_MOST_RISING = 3
_REFRESH = 0.05  # the share of the covariance that each round renews
_DOUBLING = 50  # generations in which the step can double or halve
_RUIN = 0.2  # of the score


class Lineage(Struct, frozen=True):
    model: Model
    distribution: Gaussian
    step: float  # the Gaussian's intended size, in the unit steps of `scaling`
    first_size: int
    products: bool  # whether it began as more than a linear law
    samples: np.ndarray  # recent observations
    normalised_for: np.ndarray  # the observations that the Gaussian was last fitted to
    # For each generation of this round, from one start: the mean policy's score, and the mean
    # and the deviation of the candidates' scores.
    probes: tuple[tuple[float, float, float], ...] = ()
    # Terms that are new or still rising, each with its deviations from 0 when the round began.
    young: tuple[tuple[Term, float], ...] = ()
    fading: tuple[Term, ...] = ()  # their weights glide to 0 during this round
    drift: float = 0.0  # the variance that blind selection would have added to a weight this round
    age: int = 0  # generations
    score: float = 0.0  # at the last check-up
    error: float = 0.0  # the standard error of that score
    raced: bool = False  # whether it won a race, and so has a head start
    uncut: "Lineage | None" = None  # as it was before this round's cuts
    regrets: tuple[Term, ...] = ()  # each cut that was taken back, as often as it was
    integrates: bool = False  # whether it has been given integrators
    settles: bool = False  # whether its readings then ended far smaller than they had been
    # What a late episode loses to an early one, if its integrators drifted in the last long run.
    decline: float | None = None


def begin(
    model: Model, weights: Floats, samples: Samples, spread: float, products: bool
) -> Lineage:
    step = step_for(spread, model)
    steps = step * unit_steps(model, unit_values(model, weights, samples))
    distribution = Gaussian(weights, steps @ steps.T, np.zeros(len(weights)))
    return Lineage(model, distribution, step, size_of(model), products, samples, samples)


def adopted(model: Model, distribution: Gaussian, samples: Samples) -> Lineage:
    """From a restart that has been tuned already."""
    steps = unit_steps(model, unit_values(model, distribution.mean, samples))
    step = typical_step(distribution.covariance, steps)
    return Lineage(
        model, distribution, step, size_of(model), True, samples, samples, age=WARM_UP, raced=True
    )


def observed(lineage: Lineage, scores: Floats, seen: Samples, renormalise: bool) -> Lineage:
    """Note what a generation saw, and what its perturbations cost."""
    own, others = scores[0], scores[2:GROUP]
    if np.isfinite(scores[:GROUP]).all():
        probe = float(own), float(others.mean()), float(others.std())
        lineage = replace(lineage, probes=(*lineage.probes, probe))
    samples = np.concatenate([seen[:: max(1, len(seen) // _NEW_SAMPLES)], lineage.samples])
    lineage = replace(lineage, samples=samples[:_SAMPLES], age=lineage.age + 1)
    due = lineage.age <= WARM_UP or lineage.age % _RENORMALISE_EVERY == 0
    return _renormalised(lineage) if renormalise and due else lineage


def tuned_once(lineage: Lineage, steps: Floats, scores: Floats, left: int) -> Lineage:
    """One generation's update, with `left` more to come in this round."""
    if lineage.age <= WARM_UP:
        return lineage
    distribution = cma.update(lineage.distribution, steps, relative(scores))
    if distribution is not lineage.distribution:
        distribution = cma.decayed(distribution, _DECAY / len(scores) ** 0.5)
    fading = set(lineage.fading)
    if which := [k for k, term in enumerate(tuned(lineage.model)) if term in fading]:
        distribution = cma.faded(distribution, np.array(which), 1 / max(1, left - 1))
    return replace(lineage, distribution=distribution, drift=lineage.drift + 4 / len(scores))


def scored(lineage: Lineage, scores: Floats) -> Lineage:
    error = scores.std() / len(scores) ** 0.5 if np.isfinite(scores).all() else 0
    return replace(lineage, score=float(scores.mean()) - (lineage.decline or 0), error=float(error))


def refreshed(lineage: Lineage, bearable: float, most_spread: float) -> Lineage:
    """Size the steps so that they cost about a `bearable` share of the score.

    Also keep every direction open, since noise alone would shrink some of them to nothing.
    """
    if not len(lineage.distribution.mean):
        return lineage
    step = lineage.step
    if lineage.probes:
        own, others, deviation = np.mean(lineage.probes, axis=0)
        # The deviation stands in for a score that is still near 0.
        ratio = (bearable * abs(own) + 0.2 * deviation + 1e-9) / max(own - others, 1e-9)
        step *= np.clip(ratio, 0.5, 2) ** min(1, len(lineage.probes) / _DOUBLING)
    step = float(np.clip(step, 1e-6, step_for(most_spread, lineage.model)))
    steps, covariance = _steps(lineage, lineage.samples), lineage.distribution.covariance
    scale = step / typical_step(covariance, steps)
    covariance = (1 - _REFRESH) * scale**2 * covariance + _REFRESH * step**2 * steps @ steps.T
    distribution = Gaussian(
        lineage.distribution.mean, covariance, scale * lineage.distribution.path
    )
    return replace(lineage, distribution=distribution, step=step, probes=())


def settled(lineage: Lineage) -> Lineage:
    """End a round: make its cuts, and judge its young terms against what chance would do."""
    model, distribution = pruning.without(
        lineage.model, lineage.distribution, dict.fromkeys(lineage.fading)
    )
    now, chance = pruning.deviations_from_zero(model, distribution), lineage.drift**0.5
    young = {term: before for term, before in lineage.young if term in now}
    model, distribution = pruning.without(
        model, distribution, [x for x in young if now[x] < _PROOF * chance]
    )
    rising = [(x, now[x]) for x in young if now[x] >= max(young[x] + chance, _PROOF * chance)]
    rising.sort(key=lambda pair: -pair[1])
    if young:  # offsets go last again, where readers expect them
        order = np.argsort([term.source == ONE for term in tuned(model)], kind="stable")
        terms = tuple(sorted(model.terms, key=lambda term: term.source == ONE))
        model, distribution = replace(model, terms=terms), cma.only(distribution, order)
    return replace(
        lineage,
        model=model,
        distribution=distribution,
        young=tuple(rising[:_MOST_RISING]),
        fading=(),
        drift=0.0,
    )


def shrinking(
    lineage: Lineage, rng: np.random.Generator, size: int, spare_young: bool = False
) -> Lineage:
    """A term that is still rising has yet to show its worth, so it may go uncounted."""
    young = lineage.young if spare_young else ()
    model, distribution = pruning.without(lineage.model, lineage.distribution, dict(young))
    cuts = pruning.choose_cuts(model, distribution, size, rng, lineage.regrets)
    uncut = replace(lineage, uncut=None, fading=tuple(cuts)) if cuts else None
    return replace(lineage, young=young, fading=tuple(cuts), uncut=uncut)


def unless_ruined(lineage: Lineage) -> Lineage:
    """Cuts that ruined it are taken back, since a swing-up that is lost is seldom found again."""
    old = lineage.uncut
    if old and old.score - lineage.score > max(_RUIN * abs(old.score), 3 * old.error):
        return replace(old, fading=(), regrets=old.regrets + old.fading)
    return replace(lineage, uncut=None)


def holding(lineage: Lineage, untested: Collection[int]) -> Lineage:
    """Return the lineage with a sketch's untested constants as written."""
    model, _ = hold(lineage.model, lineage.distribution.mean, untested)
    if model == lineage.model:
        return lineage
    numbers = {term: k for k, term in enumerate(tuned(lineage.model))}
    kept = np.array([numbers[term] for term in tuned(model)], int)
    return replace(
        lineage, model=model, distribution=cma.only(lineage.distribution, kept), uncut=None
    )


def without_integrators(lineage: Lineage) -> Lineage:
    """Return the lineage without the terms that read an integral."""
    model = lineage.model
    integrals = set(find_integrals(model))
    cuts = [
        term
        for term in model.terms
        if term.into in open_heads(model) and integrals & set(in_order(model, [term.source]))
    ]
    model, distribution = pruning.without(model, lineage.distribution, cuts)
    return replace(lineage, model=model, distribution=distribution, uncut=None, decline=None)


def grown(
    lineage: Lineage, rng: np.random.Generator, count: int, operators: Sequence[str]
) -> Lineage:
    values = unit_values(lineage.model, lineage.distribution.mean, lineage.samples)
    model, weights = growth.grow(lineage.model, values, rng, count, operators)
    born = [(x, 0.0) for x in tuned(model)[len(tuned(lineage.model)) :] if x.into in model.heads]
    return replace(extended(lineage, model, weights), young=(*lineage.young, *born))


def extended(lineage: Lineage, model: Model, weights: Sequence[float]) -> Lineage:
    """On a model with further terms after its own, which have these weights."""
    old, cells = lineage.distribution, [(0, 0), (0, len(model.memory) - len(lineage.model.memory))]
    samples, before = (np.pad(x, cells) for x in (lineage.samples, lineage.normalised_for))
    mean, extra = np.append(old.mean, weights), (0, len(weights))
    steps = lineage.step * unit_steps(model, unit_values(model, mean, samples))
    covariance = np.pad(old.covariance, extra) + novel_covariance(steps, len(old.mean))
    distribution = cma.repair_covariance(Gaussian(mean, covariance, np.pad(old.path, extra)))
    return replace(
        lineage, model=model, distribution=distribution, samples=samples, normalised_for=before
    )


def _renormalised(lineage: Lineage) -> Lineage:
    """Follow the observations' scales, which change as the robot starts to move."""
    old, new = _steps(lineage, lineage.normalised_for), _steps(lineage, lineage.samples)
    change, distribution = np.linalg.solve(old.T, new.T).T, lineage.distribution
    distribution = Gaussian(
        distribution.mean, change @ distribution.covariance @ change.T, change @ distribution.path
    )
    return replace(
        lineage, distribution=cma.repair_covariance(distribution), normalised_for=lineage.samples
    )


def _steps(lineage: Lineage, samples: Samples) -> Floats:
    return unit_steps(lineage.model, unit_values(lineage.model, lineage.distribution.mean, samples))
