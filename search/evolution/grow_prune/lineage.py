"""A lineage: a model, a Gaussian over its weights, and the edits that they undergo."""

from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.evolution.grow_prune.breadth import GROUP, relative
from gpcompile.search.evolution.grow_prune.objective import Objective
from gpcompile.search.evolution.grow_prune.plan import Plan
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
    with_terms,
)
from gpcompile.search.laws.scaling import (
    novel_covariance,
    relative_steps,
    step_for,
    typical_step,
    unit_steps,
)
from gpcompile.search.pareto import best_first

WARM_UP = 4  # generations that only watch, since a robot at rest misleads about its scales
_RENORMALISE_EVERY = 8  # generations
_SAMPLES, _NEW_SAMPLES = 512, 32
_SAMPLED_ONE_IN = 4  # the best episodes set the scales of a law from nothing
_MOST_RISING = 3
_NARROWING = 0.8
_MOST_STEP = 1.5  # a unit step of a designed gain, in times its size


class Derived(Struct, frozen=True):
    """A first law from the model, as a checkpoint holds it."""

    name: str
    text: str
    modes: tuple[str, ...]
    is_gait: bool = False  # whether a few seconds show its worth
    reaches: tuple[tuple[str, float], ...] = ()  # given only if its gains are guesses


class Slopes(Struct, frozen=True):
    """The margins of the loop's requirements, as a linear function of the weights."""

    origin: np.ndarray
    margins: np.ndarray  # [requirement, piece]
    gradients: np.ndarray  # [weight, requirement, piece]


class Lineage(Struct, frozen=True):
    model: Model
    distribution: Gaussian
    step: float  # the Gaussian's intended size, in the unit steps of `scaling`
    most_spread: float
    first_size: int
    samples: np.ndarray  # recent observations
    normalised_for: np.ndarray  # the observations that the Gaussian was last fitted to
    start: Derived | None = None
    # For each generation of this round, from one start: the mean policy's score, and the mean
    # and the deviation of the candidates' scores.
    probes: tuple[tuple[float, float, float], ...] = ()
    # Terms that are new or still rising, each with its deviations from 0 when the round began.
    young: tuple[tuple[Term, float], ...] = ()
    fading: tuple[Term, ...] = ()  # their weights glide to 0 during this round
    drift: float = 0.0  # the variance that blind selection would have added to a weight this round
    age: int = 0  # generations
    score: float = 0.0  # at the last check-up
    gain: float = 0.0  # the same, before any penalty
    regrets: tuple[Term, ...] = ()  # each cut that lost a duel, as often as it did
    # What a late episode loses to an early one, if its integrators drifted in the last long run.
    decline: float | None = None
    slopes: Slopes | None = None
    began_linear: bool = True
    is_exact: bool = False  # whether it is a derived start, and all of its episodes are the same
    is_rough: bool = False  # whether its start gives only a structure, and no gains

    @property
    def is_designed(self) -> bool:
        """Whether it began as a law that works. Any other is tuned as a law from nothing."""
        return self.start is not None and not self.is_rough


def begin(
    model: Model,
    weights: Floats,
    samples: Samples,
    spread: float,
    most_spread: float,
    start: Derived | None = None,
) -> Lineage:
    """Begin a lineage. For a derived `start`, a spread is a share of each constant."""
    step = spread if start else step_for(spread, model)
    still = Gaussian(weights, np.zeros((len(weights),) * 2), np.zeros(len(weights)))
    lineage = Lineage(model, still, step, most_spread, size_of(model), samples, samples, start)
    steps = step * _unit_steps(lineage, samples)
    return replace(
        lineage,
        distribution=replace(still, covariance=steps @ steps.T),
        began_linear=all(unit.op not in ("mul", "tanh") for unit in model.units.values()),
    )


def observe(lineage: Lineage, scores: Floats, seen: Samples, renormalises: bool) -> Lineage:
    """Note what a generation saw, and what its perturbations cost."""
    if np.isfinite(scores[:GROUP]).all():
        others = scores[2:GROUP]
        probe = float(scores[0]), float(others.mean()), float(others.std())
        lineage = replace(lineage, probes=(*lineage.probes, probe))
    if not lineage.is_designed:  # a robot that runs away would make every gain's step too small
        seen = seen[best_first(scores)[: max(1, len(scores) // _SAMPLED_ONE_IN)]]
    samples = np.concatenate([seen[:: max(1, len(seen) // _NEW_SAMPLES)], lineage.samples])
    lineage = replace(lineage, samples=samples[:_SAMPLES], age=lineage.age + 1)
    is_due = lineage.age <= WARM_UP or lineage.age % _RENORMALISE_EVERY == 0
    return _renormalise(lineage) if renormalises and is_due and not lineage.is_designed else lineage


def tune(
    lineage: Lineage, steps: Floats, scores: Floats, left: int, plan: Plan, progress: float
) -> Lineage:
    """Make one generation's update, with `left` more to come in this round."""
    if not len(lineage.distribution.mean) or (lineage.age <= WARM_UP and not lineage.is_designed):
        return lineage
    pace = plan.anneal(plan.derived_pace if lineage.is_designed else plan.pace, progress)
    if lineage.is_exact:  # then there is no noise to average out
        pace = 1
    ranked = scores if lineage.is_exact else relative(scores)
    distribution = cma.update(lineage.distribution, steps, ranked, pace)
    if lineage.is_exact:
        distribution, step = _follow_path(lineage, distribution, scores, plan)
        lineage = replace(lineage, step=step)
    elif distribution is not lineage.distribution:
        distribution = cma.with_scale_of(distribution, lineage.distribution)
        if lineage.is_designed:
            distribution = cma.follow_weight_sizes(distribution, lineage.distribution.mean)
        else:
            distribution = cma.decay_weights(
                distribution, pace * plan.weight_decay / len(scores) ** 0.5
            )
    fading = set(lineage.fading)
    if which := [k for k, term in enumerate(tuned(lineage.model)) if term in fading]:
        distribution = cma.fade_weights(distribution, np.array(which), 1 / max(1, left - 1))
    drift = lineage.drift + 4 * pace**2 / len(scores)
    return replace(lineage, distribution=distribution, drift=drift)


def _follow_path(
    lineage: Lineage, updated: Gaussian, scores: Floats, plan: Plan
) -> tuple[Gaussian, float]:
    """Return the Gaussian and its step after cumulative step-size adaptation.

    A long path along a narrow ridge would widen it until it falls off. So it has a largest step,
    and it narrows while most candidates are far worse than the mean.
    """
    before = lineage.distribution
    scale = cma.path_scale(updated, before)
    if not scores[0] - np.median(scores) <= plan.exact_exploration * abs(scores[0]):
        scale = min(scale, _NARROWING)
    step = lineage.step * np.sqrt(
        np.mean(updated.covariance.diagonal() / before.covariance.diagonal())
    )
    scale = min(scale, plan.exact_steps[2] / step)
    scaled = Gaussian(updated.mean, scale**2 * updated.covariance, scale * updated.path)
    return scaled, float(scale * step)


def adapt_step_size(lineage: Lineage, objective: Objective, progress: float) -> Lineage:
    """Size the steps so that they cost a set share of the score.

    Also keep every direction open, since noise alone would shrink some of them to nothing.
    """
    mean, covariance, path = astuple(lineage.distribution)
    if not len(mean):
        return lineage
    plan = objective.plan
    step = lineage.step
    steps = _unit_steps(lineage, lineage.samples)
    renewal = plan.exact_renewal if lineage.is_exact else plan.renewal
    if lineage.is_exact:  # which has set its own step size
        step = max(typical_step(covariance, steps), plan.exact_steps[1])
    elif lineage.probes:
        score, perturbed, deviation = np.mean(lineage.probes, axis=0)
        is_close = lineage.is_designed and not (lineage.start and lineage.start.reaches)
        shares = plan.derived_exploration if is_close else plan.exploration
        bearable = plan.anneal(shares, progress) * objective.stake(score)
        bearable += plan.noise_allowance * deviation
        ratio = (bearable + 1e-12) / max(score - perturbed, 1e-12)
        step *= np.clip(ratio, 0.5, 2) ** min(1, len(lineage.probes) / plan.doubling)
    most = plan.narrow(lineage.most_spread, progress)
    most = most if lineage.is_designed else step_for(most, lineage.model)
    step = float(np.clip(step, 1e-6, most))
    scale = step / typical_step(covariance, steps)
    covariance = (1 - renewal) * scale**2 * covariance
    covariance += renewal * step**2 * steps @ steps.T
    distribution = Gaussian(mean, covariance, scale * path)
    return replace(lineage, distribution=distribution, step=step, probes=())


def end_round(lineage: Lineage, plan: Plan) -> Lineage:
    """Make the round's cuts, and judge its young terms against what chance would do."""
    model, distribution = pruning.cut_terms(
        lineage.model, lineage.distribution, dict.fromkeys(lineage.fading)
    )
    now = pruning.deviations_from_zero(model, distribution)
    chance = lineage.drift**0.5
    proof = plan.significance * chance
    young = {term: before for term, before in lineage.young if term in now}
    model, distribution = pruning.cut_terms(
        model, distribution, [x for x in young if now[x] < proof]
    )
    rising = [(x, now[x]) for x in young if now[x] >= max(young[x] + chance, proof)]
    rising.sort(key=lambda pair: -pair[1])
    if young:  # offsets go last again, where readers expect them
        order = np.argsort([term.source == ONE for term in tuned(model)], kind="stable")
        terms = tuple(sorted(model.terms, key=lambda term: term.source == ONE))
        model = replace(model, terms=terms)
        distribution = cma.marginalise(distribution, order)
    return replace(
        lineage,
        model=model,
        distribution=distribution,
        young=tuple(rising[:_MOST_RISING]),
        fading=(),
        drift=0.0,
    )


def shrink(
    lineage: Lineage,
    rng: np.random.Generator,
    size: int,
    spares_young: bool = False,
    chance: float = 0,
) -> Lineage:
    """Choose further cuts for this round, down to `size`.

    A term that is still rising has yet to show its worth, so it may go uncounted.
    """
    young = lineage.young if spares_young else ()
    uncounted = dict.fromkeys([*lineage.fading, *dict(young)])
    model, distribution = pruning.cut_terms(lineage.model, lineage.distribution, uncounted)
    cuts = pruning.choose_cuts(model, distribution, size, rng, lineage.regrets, chance)
    return replace(lineage, young=young, fading=(*lineage.fading, *cuts))


def drop_negligible(lineage: Lineage, deviations: float) -> Lineage:
    """Also cut, in this round, the terms whose weights are lost in the search's own noise."""
    spared = {*lineage.fading, *dict(lineage.young)}
    cuts = pruning.find_negligible(lineage.model, lineage.distribution, deviations, spared)
    return replace(lineage, fading=(*lineage.fading, *cuts))


def hold_untested(lineage: Lineage, untested: Collection[int]) -> Lineage:
    """Return the lineage with a sketch's untested constants as written."""
    model, _ = hold(lineage.model, lineage.distribution.mean, untested)
    if model == lineage.model:
        return lineage
    return _with_fewer_terms(lineage, model)


def remove_growth(lineage: Lineage, before: Model) -> Lineage:
    """Return the lineage with only the terms that it had `before`, at their present weights."""
    old = set(before.terms)
    terms = [term for term in lineage.model.terms if term in old]
    return _with_fewer_terms(lineage, with_terms(lineage.model, terms))


def _with_fewer_terms(lineage: Lineage, model: Model) -> Lineage:
    numbers = {term: k for k, term in enumerate(tuned(lineage.model))}
    kept = np.array([numbers[term] for term in tuned(model)], int)
    return replace(lineage, model=model, distribution=cma.marginalise(lineage.distribution, kept))


def remove_integrators(lineage: Lineage) -> Lineage:
    """Return the lineage without the terms that read an integral."""
    model = lineage.model
    integrals = set(find_integrals(model))
    cuts = [
        term
        for term in model.terms
        if term.into in open_heads(model) and integrals & set(in_order(model, [term.source]))
    ]
    model, distribution = pruning.cut_terms(model, lineage.distribution, cuts)
    return replace(lineage, model=model, distribution=distribution, decline=None)


def grow(
    lineage: Lineage, rng: np.random.Generator, count: int, operators: Sequence[str]
) -> Lineage:
    values = unit_values(lineage.model, lineage.distribution.mean, lineage.samples)
    model, weights = growth.grow(lineage.model, values, rng, count, operators)
    born = [(x, 0.0) for x in tuned(model)[len(tuned(lineage.model)) :] if x.into in model.heads]
    return replace(extend(lineage, model, weights), young=(*lineage.young, *born))


def extend(lineage: Lineage, model: Model, weights: Sequence[float]) -> Lineage:
    """Move to a model with further terms after the lineage's own, which have these weights."""
    if not len(weights):
        return lineage
    old = lineage.distribution
    extra = 0, len(weights)
    padded = Gaussian(
        np.append(old.mean, weights), np.pad(old.covariance, extra), np.pad(old.path, extra)
    )
    wider = replace(lineage, model=model, distribution=padded)
    steps = lineage.step * _unit_steps(wider, wider.samples)
    covariance = padded.covariance + novel_covariance(steps, len(old.mean))
    return replace(
        wider, distribution=cma.repair_covariance(replace(padded, covariance=covariance))
    )


def _renormalise(lineage: Lineage) -> Lineage:
    """Follow the observations' scales, which change as the robot starts to move."""
    old, new = (_unit_steps(lineage, x) for x in (lineage.normalised_for, lineage.samples))
    change = np.linalg.solve(old.T, new.T).T
    before = lineage.distribution
    after = Gaussian(before.mean, change @ before.covariance @ change.T, change @ before.path)
    return replace(
        lineage, distribution=cma.repair_covariance(after), normalised_for=lineage.samples
    )


def _unit_steps(lineage: Lineage, samples: Samples) -> Floats:
    model, weights = lineage.model, lineage.distribution.mean
    values = unit_values(model, weights, samples)
    if lineage.start is None or lineage.is_rough:
        return unit_steps(model, values)
    steps = relative_steps(model, weights, values)
    if lineage.is_exact or lineage.start.is_gait or lineage.start.reaches:
        return steps
    # A regulator's gain must keep its sign, however little its term contributes.
    young = dict(lineage.young)
    is_set = (weights != 0) & np.array([term not in young for term in tuned(model)], bool)
    return np.diag(steps.diagonal().clip(max=np.where(is_set, _MOST_STEP * abs(weights), np.inf)))
