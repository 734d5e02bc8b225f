"""A person's guards during a search: only the constants that episodes exercise are tuned."""

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.evolution.ask_tell import Problem
from gpcompile.search.evolution.grow_prune.lineage import Lineage, extend, hold_untested
from gpcompile.search.laws.frames import Frame, SketchFrame, release
from gpcompile.search.laws.model import Model


def find_untested(problem: Problem, frame: Frame, model: Model, weights: Floats) -> set[int]:
    if not isinstance(frame, SketchFrame):
        return set()
    return frame.find_untested(model, weights, problem.watch(frame.graph(model, weights)))


def review_guards(
    frame: SketchFrame, lineage: Lineage, untested: set[int], may_release: bool
) -> Lineage:
    """Put the untested constants back as the person wrote them, and tune the others again."""
    lineage = hold_untested(lineage, untested)
    return extend(lineage, *release(frame, lineage.model, untested)) if may_release else lineage
