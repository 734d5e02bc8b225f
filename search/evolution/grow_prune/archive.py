"""The laws that a search has checked between rounds: the best few, and the best of each size."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.policy import named_graph_of
from gpcompile.search.evolution.ask_tell import floor_diverged
from gpcompile.search.evolution.grow_prune.lineage import (
    Derived,
    Lineage,
    end_round,
    remove_integrators,
    shrink,
)
from gpcompile.search.evolution.grow_prune.objective import Terms
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.laws.frames import Frame
from gpcompile.search.laws.model import Model, find_integrals, size_of
from gpcompile.search.pareto import best_first, front_of

_FINALISTS = 8


class Checked(Struct, frozen=True):
    start: Derived | None
    model: Model
    weights: np.ndarray
    size: int
    gain: float
    costs: np.ndarray  # the mean for each constraint, since their prices change
    is_sound: bool  # no episode diverged, and no integrator has been seen to drift


def count_delivered(frame: Frame, lineage: Lineage) -> int:
    """Return the operations of a lineage's mean law as it would be delivered, which is slow.

    A derived law also loses the fixed operations that only serve a sum which has become empty.
    """
    source = frame.source(lineage.model, lineage.distribution.mean)
    return count_operations(named_graph_of(source, frame.interface).graph)


def describe(
    frame: Frame, lineage: Lineage, terms: Terms, row: int, known: Sequence[Checked]
) -> Checked:
    """Return a lineage's mean law, with how it did in that row of a check-up."""
    model, weights = lineage.model, lineage.distribution.mean
    size = size_of(model)
    if twin := next((x for x in known if x.model is model), None):
        size = twin.size
    elif lineage.start:  # its model also counts the lines that nothing reads any more
        size = min(size, count_operations(frame.graph(model, weights)))
    gain = float(floor_diverged(terms.gains)[row].mean())
    is_sound = lineage.decline is None and bool(np.isfinite(terms.gains[row]).all())
    costs = terms.costs[row].mean(axis=0)
    return Checked(lineage.start, model, weights, size, gain, costs, is_sound)


def keep_best(laws: Sequence[Checked], score: Callable[[Checked], float]) -> list[Checked]:
    """Return the finalists and the Pareto front of each start, best first.

    Diverging and drifting cost too little in one check-up, and the final choice may reject such
    laws. So the others keep places of their own.
    """
    scores, sizes = np.array(list(map(score, laws))), np.array([x.size for x in laws])
    is_sound = np.array([x.is_sound for x in laws], bool)
    is_plain = is_sound & np.array([not find_integrals(x.model) for x in laws], bool)
    kept = set[int]()
    for start in {x.start for x in laws}:
        is_member = np.array([x.start == start for x in laws])
        for group in map(np.flatnonzero, (is_member, is_member & is_sound, is_member & is_plain)):
            kept.update(group[front_of(scores[group], sizes[group])])
            kept.update(group[best_first(scores[group])[:_FINALISTS]])
    return [laws[k] for k in sorted(kept, key=lambda k: (-scores[k], k))]


def list_last_laws(
    lineages: Sequence[Lineage], limit: int, plan: Plan, rng: np.random.Generator
) -> list[tuple[Model, Floats]]:
    """Return the lineages' mean laws cut to the limit, which a run that stops early has not met.

    A law whose integrators drift also comes without them.
    """
    plain = [remove_integrators(x) for x in lineages if x.decline is not None]
    ended = (end_round(x, plan) for x in (*lineages, *plain))
    cut = (end_round(shrink(x, rng, limit), plan) for x in ended)
    return [(x.model, x.distribution.mean) for x in cut]
