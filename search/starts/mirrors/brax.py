"""A probe for one of Brax's own tasks, in whose step every body keeps its velocity."""

from collections.abc import Callable
from typing import Any

import jax
import mujoco
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.patching import patched
from gpcompile.runtime.tasks.brax.adapter import make_environment, without_notices
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.starts.legs.probes import Probe, Response


def probe_brax(task: Task, accepts: Callable[[Any], bool]) -> Probe | None:
    """Return None unless `accepts` holds for the task's model."""
    environment = make_environment(task.name, str(task.interface.backend))
    system, model = environment.sys, environment.sys.mj_model
    if not accepts(model):
        return None
    from brax import base, envs, kinematics  # which `make_environment` has loaded quietly

    def pose(qpos: Any, qvel: Any) -> Any:
        return base.State(qpos, qvel, *kinematics.forward(system, qpos, qvel), None)

    def step(qpos: Any, later: Any, qvel: Any, action: Any) -> Any:
        ctrls = []

        def coast(environment: Any, state: Any, ctrl: Any) -> Any:
            ctrls.append(ctrl)
            return pose(later, qvel)

        with patched(pipeline_step=coast):
            after = environment.step(envs.State(pose(qpos, qvel), None, 0, 0), action)
        return after.obs, after.reward, ctrls[0]

    step_all = jax.jit(jax.vmap(step))

    def respond(cases: NDArray[np.intp], qpos: Floats, qvel: Floats, actions: Floats) -> Response:
        later = qpos.copy()  # Brax pays for the distance that a step covers
        for positions, speeds in zip(later, qvel, strict=True):
            mujoco.mj_integratePos(model, positions, speeds, task.interface.period)
        with without_notices(), jax.enable_x64(False):
            return Response._make(
                np.asarray(x, float) for x in step_all(qpos, later, qvel, actions)
            )

    return Probe(model, np.asarray(system.init_q, float), respond)
