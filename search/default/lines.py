"""One line of descent: a model, a Gaussian over its weights, and the edits that they undergo."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from gpcompile.compiler.graph import Graph
from gpcompile.search.default import growing, pruning, strategy
from gpcompile.search.default.batches import GROUP
from gpcompile.search.default.model import Model, Term, graph_with, tuned, unit_values
from gpcompile.search.default.pruning import Cut
from gpcompile.search.default.scaling import typical_step, unit_steps
from gpcompile.search.default.strategy import Gaussian
from gpcompile.search.trials import Floats

Samples = NDArray[np.float32]

WARM_UP = 4  # generations that only watch
_RENORMALISE = 8
L1 = 0.02
ARS = 0
_SAMPLES = 512
_DIGITS = 4  # of each constant in a result
_SIGNIFICANT = 2.0  # deviations from 0 that a newborn term must reach to stay


class Line(Struct, frozen=True):
    model: Model
    belief: Gaussian
    samples: np.ndarray  # recent observations
    normalised_for: np.ndarray  # the observations that the Gaussian was last fitted to
    first_step: float
    step: float
    first_size: int
    losses: tuple = ()
    newborn: tuple[Term, ...] = ()
    fading: tuple[Cut, ...] = ()  # these weights glide to their last values during a round
    age: int = 0  # generations
    score: float = 0.0  # at the last check-up


def begin(model: Model, weights: Floats, samples: Samples, spread: float) -> Line:
    """`spread` is about how much the first candidates' actions differ."""
    step = spread / max(1, len(weights) / len(model.heads)) ** 0.5
    steps = step * unit_steps(model, unit_values(model, weights, samples))
    return Line(model, strategy.gaussian(weights, steps @ steps.T), samples, samples, step, step, pruning.size_of(model))


def observe(line: Line, scores: Floats, seen: Samples, renormalise: bool) -> Line:
    """Note what a generation saw, and what its perturbations cost."""
    own, others = scores[0], scores[2:GROUP]
    losses = [(own, others.mean(), others.std())] if np.isfinite(scores[:GROUP]).all() else []
    samples = np.concatenate([seen[:: max(1, len(seen) // 32)], line.samples])[:_SAMPLES]
    line = replace(line, samples=samples, losses=(*line.losses, *losses), age=line.age + 1)
    due = line.age <= WARM_UP or line.age % _RENORMALISE == 0
    return _renormalised(line) if renormalise and due else line


def learn(line: Line, draw: strategy.Draw, scores: Floats, left: int) -> Line:
    """One generation's update, with `left` more to come in this round."""
    if line.age <= WARM_UP:
        return line
    belief = strategy.update(line.belief, draw, scores)
    if L1:
        sd = np.sqrt(belief.covariance.diagonal())
        pull = belief.covariance @ (np.clip(belief.mean / sd, -1, 1) / sd)
        belief = replace(belief, mean=belief.mean - L1 * (32 / len(scores)) ** 0.5 * pull)
    numbers = {term: k for k, term in enumerate(tuned(line.model))}
    if fading := [cut for cut in line.fading if cut.term in numbers]:
        which = np.array([numbers[cut.term] for cut in fading])
        gaps = np.array([cut.weight for cut in fading]) - belief.mean[which]
        belief = strategy.moved(belief, which, belief.mean[which] + gaps / max(1, left - 1))
    return replace(line, belief=belief)


def _renormalised(line: Line) -> Line:
    """Follow the observations' scales, which change as the robot starts to move."""
    old, new = _steps(line, line.normalised_for), _steps(line, line.samples)
    change, belief = np.linalg.solve(old.T, new.T).T, line.belief
    covariance = change @ belief.covariance @ change.T
    mean = change @ belief.mean if ARS else belief.mean
    return replace(line, belief=Gaussian(mean, covariance, change @ belief.path), normalised_for=line.samples)


def refreshed(line: Line, least: float) -> Line:
    """Keep every direction open, since noise alone would shrink some of them to nothing.

    `least` is the smallest typical step, as a share of the line's first.
    """
    if not len(line.belief.mean):
        return line
    steps = _steps(line, line.samples)
    now = typical_step(line.belief.covariance, steps)
    wanted = line.step
    if line.losses and ADAPT:
        own, others, spread = np.mean(line.losses, axis=0)
        allowed = least * abs(own) + KAPPA * spread + 1e-9
        wanted *= np.clip(allowed / max(own - others, 1e-9), 0.5, 2) ** min(1, ADAPT * len(line.losses))
        wanted = min(wanted, CAP * (len(line.model.heads) / len(line.belief.mean)) ** 0.5)
    line = replace(line, step=wanted, losses=())
    covariance = (1 - MIX) * line.belief.covariance + MIX * now**2 * steps @ steps.T
    return replace(line, belief=replace(line.belief, covariance=covariance * (wanted / now) ** 2))


MIX = 0.1
ADAPT = 0.02
KAPPA = 0.2
CAP = 0.6


def settled(line: Line) -> Line:
    """End a round: make its cuts, and drop the newborn terms that came to nothing."""
    model, belief = pruning.apply_cuts(line.model, line.belief, list(line.fading))
    failed = pruning.needless(model, belief, set(line.newborn), _SIGNIFICANT)
    model, belief = pruning.apply_cuts(model, belief, failed)
    return replace(line, model=model, belief=belief, newborn=(), fading=())


def shrinking(line: Line, size: int) -> Line:
    return replace(line, fading=tuple(pruning.choose_cuts(line.model, line.belief, size)))


def grown(line: Line, rng: np.random.Generator, count: int, operators: Sequence[str]) -> Line:
    old, known = line.belief, len(line.belief.mean)
    values = unit_values(line.model, old.mean, line.samples)
    step = typical_step(old.covariance, unit_steps(line.model, values)) if known else line.first_step
    model, weights = growing.grow(line.model, values, rng, count, operators)
    mean, extra = np.append(old.mean, weights), (0, len(weights))
    steps = step * unit_steps(model, unit_values(model, mean, line.samples))[:, known:]
    covariance = np.pad(old.covariance, extra) + steps @ steps.T
    belief = Gaussian(mean, covariance, np.pad(old.path, extra))
    newborn = tuple(term for term in tuned(model)[known:] if term.into in model.heads)
    return replace(line, model=model, belief=belief, newborn=newborn)


def snapshot(line: Line) -> Graph:
    """The mean policy, rounded, so that what is scored is what a person will read."""
    rounded = [float(f"{weight:.{_DIGITS}g}") for weight in line.belief.mean.clip(-1e30, 1e30)]
    return graph_with(line.model, np.array(rounded))


def _steps(line: Line, samples: Samples) -> Floats:
    return unit_steps(line.model, unit_values(line.model, line.belief.mean, samples))
