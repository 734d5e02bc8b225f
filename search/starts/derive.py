"""First laws for a task, from its model alone."""

import numpy as np

from gpcompile.compiler.log import working
from gpcompile.runtime.linear.gaits import why_never_rests
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.playground.kind import PREFIX as PLAYGROUND
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.starts.design import Design, design_laws
from gpcompile.search.starts.legs.derive import derive_gaits
from gpcompile.search.starts.mechanics.arms import WITH_GRAVITY
from gpcompile.search.starts.mechanics.derive import with_mechanics
from gpcompile.search.starts.operating import find_operating_point
from gpcompile.search.starts.problem import Problem
from gpcompile.search.starts.ramps import with_ramps
from gpcompile.search.starts.servos import design_without_servos
from gpcompile.search.starts.start import Parts, Start
from gpcompile.search.starts.task_files import file_problem

_LARGEST = 120  # coordinates of the linear model, past which deriving would take many seconds
_ALL_PARTS = Parts()


def derive_starts(task: Task, parts: Parts = _ALL_PARTS) -> list[Start]:
    """Return sketches, with the most promising first, or none where the model says little.

    Those that share a name are versions of one idea, which differ only in their constants.
    """
    with working("Deriving first laws"), mujoco_warnings(), np.errstate(all="ignore"):
        if gaits := derive_gaits(task):
            return gaits
        problem = problem_of(task)
        if problem is None:
            return []
        designs = derive_designs(problem, parts)
        starts = with_mechanics(designs) if parts.mechanics else []
        # A linear law alone does not swing up, and a linear trim only imitates gravity terms.
        if starts:
            has_gravity = any(x.name.endswith(WITH_GRAVITY) for x in starts)
            designs = designs[: 1 if designs[0].is_far else 0 if has_gravity else 2]
        starts += [design.start() for design in designs]
        return [with_ramps(start, problem) for start in starts]


def problem_of(task: Task) -> Problem | None:
    if task.name.startswith(PLAYGROUND):
        from gpcompile.search.starts.playground import playground_problem  # which loads JAX

        return playground_problem(task)
    scenario = task.scenario
    if scenario is None or 2 * scenario.model.nv > _LARGEST or why_never_rests(scenario):
        return None
    return file_problem(task, scenario)


def derive_designs(problem: Problem, parts: Parts) -> list[Design]:
    if problem.plant.size > _LARGEST:
        return []
    try:
        point = find_operating_point(problem)
        designs = design_laws(problem, point, parts) if point else []
        if point and parts.integrals and not any(x.integrates for x in designs):
            designs = design_without_servos(problem, parts) + designs
        return designs
    except ValueError:  # from SciPy's solvers: no action reaches an unstable motion, for example
        return []
