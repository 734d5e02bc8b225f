"""A race of many short searches from random shapes, which gets past deceptive optima.

It is asynchronous successive halving (Li et al., 2020). At each rung a restart goes on only if it
is in the better half of all that ever came so far. Half of the new ones take a winner's recipe.
"""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.evolution.ask_tell import floored
from gpcompile.search.evolution.grow_prune.breadth import relative
from gpcompile.search.evolution.grow_prune.shapes import (
    Features,
    Recipe,
    random_recipe,
    shaped_model,
)
from gpcompile.search.laws import cma
from gpcompile.search.laws.cma import Gaussian
from gpcompile.search.laws.model import Model, tuned, unit_values
from gpcompile.search.laws.scaling import unit_steps

_RUNGS = (50, 125, 250)  # generations
_WINNERS = 5
_SMOOTHING = 0.1
_COOLING = 0.99  # of the covariance, in each generation


class Restart(Struct, frozen=True):
    recipe: Recipe
    model: Model
    distribution: Gaussian
    age: int = 0
    score: float = 0.0  # of its mean policy, over the last generations


class Race(Struct):
    running: list[Restart]
    steps: int  # of an episode
    candidates: int  # of each restart
    rungs: dict[int, list[float]] = {}  # the scores that were had at each
    finished: list[Restart] = []  # the best of them
    episodes: int = 1  # of each candidate


def new_restart(
    features: Features, race: Race, operators: Sequence[str], rng: np.random.Generator
) -> Restart:
    recipe = random_recipe(features, operators, rng)
    if race.finished and rng.random() < 0.5:
        recipe = race.finished[min(rng.geometric(0.5), len(race.finished)) - 1].recipe
        recipe = replace(recipe, spread=recipe.spread * rng.lognormal(0, 0.5))
    model, weights, samples = shaped_model(features, recipe, rng)
    steps = (
        recipe.spread
        / np.sqrt(len(recipe.sources) + 1)
        * unit_steps(model, unit_values(model, weights, samples))
    )
    # Wild actions explore, but a wild gate or clock only loses its place.
    laws = {
        *model.heads,
        *(x for term in model.terms if term.fixed for x in model.units[term.source].args),
    }
    calm = [
        1 if x.into in laws else min(1, (1 if x.into in model.spans else 0.3) / recipe.spread)
        for x in tuned(model)
    ]
    steps *= np.array(calm)[:, None]
    return Restart(recipe, model, Gaussian(weights, steps @ steps.T, np.zeros(len(weights))))


def tuned_once(restart: Restart, steps: Floats, scores: Floats) -> Restart:
    distribution = cma.update(restart.distribution, steps, relative(scores))
    distribution = replace(distribution, covariance=_COOLING * distribution.covariance)
    own, share = (
        float(np.nan_to_num(floored(scores)[0], neginf=-1e30)),
        max(_SMOOTHING, 1 / (restart.age + 1)),
    )
    score = restart.score + share * (own - restart.score)
    return replace(restart, distribution=distribution, age=restart.age + 1, score=score)


def judge(race: Race, new: Callable[[], Restart]) -> None:
    """Put a new restart in the place of each that has ended."""
    for restart in (x for x in race.running if x.age in _RUNGS):
        race.rungs.setdefault(restart.age, []).append(restart.score)
    for k, restart in enumerate(race.running):
        if restart.age == _RUNGS[-1]:
            race.finished = best_of([*race.finished, restart])
        if restart.age in _RUNGS and (
            restart.age == _RUNGS[-1] or restart.score < np.median(race.rungs[restart.age])
        ):
            race.running[k] = new()


def best_of(restarts: Sequence[Restart]) -> list[Restart]:
    return sorted(restarts, key=lambda x: (x.age < _RUNGS[0], -x.score))[:_WINNERS]
