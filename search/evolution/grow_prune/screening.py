"""A short trial of first laws that come in several versions, before any of them is tuned."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from gpcompile.compiler.policy.laws import graph_of_law
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.search.evolution.ask_tell import Problem, floor_diverged
from gpcompile.search.evolution.grow_prune.margin_slopes import MarginSlopes
from gpcompile.search.evolution.grow_prune.objective import Objective
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.starts.start import Start


def screen_versions(
    starts: Sequence[Start], problem: Problem, plan: Plan, budget: float
) -> tuple[list[Start], list[Start]]:
    """Return the best start of each name, and then the other versions, the better first.

    The budget is the search's, in episodes. What it cannot afford to try is left out.
    """
    counts = Counter(start.name for start in starts)
    versions = _interleave([start for start in starts if counts[start.name] > 1])
    allowed = min(plan.screening * budget, plan.screening_episodes[1] * len(versions))
    episodes = max(int(allowed / max(len(versions), 1)), plan.screening_episodes[0])
    tried = versions[: int(allowed / episodes)]
    ranked = [tried[k] for k in np.argsort(-_score(tried, problem, plan, episodes), kind="stable")]
    best = [next(x for x in (*ranked, *starts) if x.name == name) for name in counts]
    return best, [x for x in _interleave(ranked) if not any(x is first for first in best)]


def _interleave(starts: Sequence[Start]) -> list[Start]:
    """Keep the order within each name, and give each name its share of any first few places."""
    counts, seen = Counter(start.name for start in starts), Counter[str]()
    places = []
    for start in starts:
        places.append(seen[start.name] / counts[start.name])
        seen[start.name] += 1
    return [starts[k] for k in np.argsort(places, kind="stable")]


def _score(starts: Sequence[Start], problem: Problem, plan: Plan, episodes: int) -> np.ndarray:
    """Return each start's mean score over the same episodes. The loop's margins do not count."""
    if not starts:
        return np.zeros(0)
    assert problem.task is not None
    steps = problem.settings.episode_steps or problem.episode_steps
    played = []
    for start in starts:
        graph = graph_of_law(start.law, problem.interface)
        once = encode([graph], len(problem.interface.observations))
        copies = once._replace(
            entries=once.entries.repeat(episodes), constants=once.constants.repeat(episodes, axis=0)
        )
        played.append(Rollouts._make(x.swapaxes(0, 1) for x in problem.play(copies, steps)))
    of_loop = MarginSlopes(problem.task).requirements
    objective = Objective(problem, plan, of_loop)
    rollouts = Rollouts.joined(played, axis=0)
    terms = objective.terms(rollouts, steps, np.ones((len(starts), len(of_loop))))
    scores = objective.scores(terms, objective.first_prices(), steps, bool(rollouts.ended.any()))
    return np.asarray(floor_diverged(scores).mean(axis=1))
