"""One line of descent: a model, a Gaussian over its weights, and the edits that they undergo."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.evolution.grow_prune import cma as strategy
from gpcompile.search.evolution.grow_prune import growth as growing
from gpcompile.search.evolution.grow_prune import pruning
from gpcompile.search.evolution.grow_prune.batches import GROUP, relative
from gpcompile.search.evolution.grow_prune.cma import Gaussian
from gpcompile.search.evolution.grow_prune.model import (
    ONE,
    Model,
    Term,
    bounded,
    graph_with,
    size_of,
    tuned,
    unit_values,
)
from gpcompile.search.evolution.grow_prune.scaling import novel_covariance, typical_step, unit_steps

Samples = NDArray[np.float32]

WARM_UP = 4  # generations that only watch, since a robot at rest misleads about its scales
_RENORMALISE_EVERY = 8  # generations
_SAMPLES, _NEW_SAMPLES = 512, 32
_DECAY = 0.11  # deviations a generation, over the square root of the number of candidates
_PROOF = 3.0  # times further from 0 than chance would take it, for a young term to stay
_MOST_RISING = 3
_REFRESH = 0.05  # the share of the covariance that each round renews
_DOUBLING = 50  # generations in which the step can double or halve
_DIGITS = 4  # of each constant in a result


class Line(Struct, frozen=True):
    model: Model
    belief: Gaussian
    step: float  # the Gaussian's intended size, in the unit steps of `scaling`
    first_size: int
    products: bool  # whether it began with the products of the observations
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


def begin(model: Model, weights: Floats, samples: Samples, spread: float, products: bool) -> Line:
    step = _step_for(spread, model)
    steps = step * unit_steps(model, unit_values(model, weights, samples))
    belief = Gaussian(weights, steps @ steps.T, np.zeros(len(weights)))
    return Line(model, belief, step, size_of(model), products, samples, samples)


def observed(line: Line, scores: Floats, seen: Samples, renormalise: bool) -> Line:
    """Note what a generation saw, and what its perturbations cost."""
    own, others = scores[0], scores[2:GROUP]
    if np.isfinite(scores[:GROUP]).all():
        probe = float(own), float(others.mean()), float(others.std())
        line = replace(line, probes=(*line.probes, probe))
    samples = np.concatenate([seen[:: max(1, len(seen) // _NEW_SAMPLES)], line.samples])
    line = replace(line, samples=samples[:_SAMPLES], age=line.age + 1)
    due = line.age <= WARM_UP or line.age % _RENORMALISE_EVERY == 0
    return _renormalised(line) if renormalise and due else line


def tuned_once(line: Line, steps: Floats, scores: Floats, left: int) -> Line:
    """One generation's update, with `left` more to come in this round."""
    if line.age <= WARM_UP:
        return line
    belief = strategy.update(line.belief, steps, relative(scores))
    if belief is not line.belief:
        belief = strategy.decayed(belief, _DECAY / len(scores) ** 0.5)
    fading = set(line.fading)
    if which := [k for k, term in enumerate(tuned(line.model)) if term in fading]:
        belief = strategy.faded(belief, np.array(which), 1 / max(1, left - 1))
    return replace(line, belief=belief, drift=line.drift + 4 / len(scores))


def scored(line: Line, scores: Floats) -> Line:
    error = scores.std() / len(scores) ** 0.5 if np.isfinite(scores).all() else 0
    return replace(line, score=float(scores.mean()), error=float(error))


def refreshed(line: Line, bearable: float, most_spread: float) -> Line:
    """Size the steps so that they cost about a `bearable` share of the score.

    Also keep every direction open, since noise alone would shrink some of them to nothing.
    """
    if not len(line.belief.mean):
        return line
    step = line.step
    if line.probes:
        own, others, deviation = np.mean(line.probes, axis=0)
        # The deviation stands in for a score that is still near 0.
        ratio = (bearable * abs(own) + 0.2 * deviation + 1e-9) / max(own - others, 1e-9)
        step *= np.clip(ratio, 0.5, 2) ** min(1, len(line.probes) / _DOUBLING)
    step = float(np.clip(step, 1e-6, _step_for(most_spread, line.model)))
    steps, covariance = _steps(line, line.samples), line.belief.covariance
    scale = step / typical_step(covariance, steps)
    covariance = (1 - _REFRESH) * scale**2 * covariance + _REFRESH * step**2 * steps @ steps.T
    belief = Gaussian(line.belief.mean, covariance, scale * line.belief.path)
    return replace(line, belief=belief, step=step, probes=())


def settled(line: Line) -> Line:
    """End a round: make its cuts, and judge its young terms against what chance would do."""
    model, belief = pruning.without(line.model, line.belief, dict.fromkeys(line.fading))
    now, chance = pruning.deviations_from_zero(model, belief), line.drift**0.5
    young = {term: before for term, before in line.young if term in now}
    model, belief = pruning.without(model, belief, [x for x in young if now[x] < _PROOF * chance])
    rising = [(x, now[x]) for x in young if now[x] >= max(young[x] + chance, _PROOF * chance)]
    rising.sort(key=lambda pair: -pair[1])
    if young:  # offsets go last again, where readers expect them
        order = np.argsort([term.source == ONE for term in tuned(model)], kind="stable")
        terms = tuple(sorted(model.terms, key=lambda term: term.source == ONE))
        model, belief = replace(model, terms=terms), strategy.only(belief, order)
    return replace(
        line, model=model, belief=belief, young=tuple(rising[:_MOST_RISING]), fading=(), drift=0.0
    )


def shrinking(line: Line, rng: np.random.Generator, size: int, spare_young: bool = False) -> Line:
    """A term that is still rising has yet to show its worth, so it may go uncounted."""
    young = line.young if spare_young else ()
    model, belief = pruning.without(line.model, line.belief, dict(young))
    return replace(line, young=young, fading=tuple(pruning.choose_cuts(model, belief, size, rng)))


def grown(line: Line, rng: np.random.Generator, count: int, operators: Sequence[str]) -> Line:
    old, known = line.belief, len(line.belief.mean)
    values = unit_values(line.model, old.mean, line.samples)
    model, weights = growing.grow(line.model, values, rng, count, operators)
    mean, extra = np.append(old.mean, weights), (0, len(weights))
    steps = line.step * unit_steps(model, unit_values(model, mean, line.samples))
    covariance = np.pad(old.covariance, extra) + novel_covariance(steps, known)
    belief = strategy.mended(Gaussian(mean, covariance, np.pad(old.path, extra)))
    born = [(term, 0.0) for term in tuned(model)[known:] if term.into in model.heads]
    return replace(line, model=model, belief=belief, young=(*line.young, *born))


def snapshot(line: Line) -> Graph:
    """The mean policy, rounded, so that what is scored is what a person will read."""
    rounded = [float(f"{weight:.{_DIGITS}g}") for weight in bounded(line.belief.mean)]
    return graph_with(line.model, np.array(rounded))


def _renormalised(line: Line) -> Line:
    """Follow the observations' scales, which change as the robot starts to move."""
    old, new = _steps(line, line.normalised_for), _steps(line, line.samples)
    change, belief = np.linalg.solve(old.T, new.T).T, line.belief
    belief = Gaussian(belief.mean, change @ belief.covariance @ change.T, change @ belief.path)
    return replace(line, belief=strategy.mended(belief), normalised_for=line.samples)


def _steps(line: Line, samples: Samples) -> Floats:
    return unit_steps(line.model, unit_values(line.model, line.belief.mean, samples))


def _step_for(spread: float, model: Model) -> float:
    """The step on each weight at which the candidates' actions differ by about `spread`."""
    return float(spread / np.sqrt(max(1, len(tuned(model)) / len(model.heads))))
