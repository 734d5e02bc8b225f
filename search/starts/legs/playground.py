"""A probe for a task of MuJoCo Playground. A case is one reset, with the commands that it drew."""

from collections.abc import Callable
from typing import Any

import jax
import mujoco
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.patching import patched
from gpcompile.runtime.tasks.brax.adapter import without_notices
from gpcompile.runtime.tasks.playground.kind import PREFIX
from gpcompile.runtime.tasks.playground.signals import without_physics_or_noise
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.starts.playground import POSED_FIELDS

_BATCH = 128  # states in each call, so that one compile serves all


def probe_playground(
    task: Task, accepts: Callable[[Any], bool], count: int
) -> tuple[Any, Floats, Callable[..., list[Floats]]] | None:
    """Return a probe's fields for `count` cases, or None unless `accepts` holds for the model."""
    with without_notices():
        from gpcompile.runtime.tasks.playground.loading import load

        environment = load(task.name.removeprefix(PREFIX))
    model = environment.mj_model
    if not accepts(model):
        return None
    with without_notices(), patched(mjx_forward=lambda model, data: data), jax.enable_x64(False):
        keys = jax.random.split(jax.random.PRNGKey(0), count)
        drawn = jax.tree.map(np.asarray, jax.jit(jax.vmap(environment.reset))(keys))
    data = mujoco.MjData(model)

    def step(resets: Any, case: Any, fields: dict[str, Any], action: Any) -> Any:
        first = jax.tree.map(lambda x: x[case], resets)
        shapes = first.pipeline_state
        posed = shapes.replace(
            **{x: y.reshape(getattr(shapes, x).shape) for x, y in fields.items()}
        )
        with without_physics_or_noise():
            after = environment.step(first.replace(pipeline_state=posed), action)
        return after.obs, after.reward, after.pipeline_state.ctrl

    step_all = jax.jit(jax.vmap(step, (None, 0, 0, 0)))

    def pose(qpos: Floats, qvel: Floats) -> list[Floats]:
        data.qpos, data.qvel = qpos, qvel
        mujoco.mj_forward(model, data)
        return [getattr(data, x).astype(np.float32).ravel() for x in POSED_FIELDS]

    def respond(
        cases: NDArray[np.intp], qpos: Floats, qvel: Floats, actions: Floats
    ) -> list[Floats]:
        tables = [np.array(x) for x in zip(*map(pose, qpos, qvel), strict=True)]
        results = []
        with without_notices(), jax.enable_x64(False):
            for rows in np.resize(np.arange(len(cases)), (-(-len(cases) // _BATCH), _BATCH)):
                fields = {x: y[rows] for x, y in zip(POSED_FIELDS, tables, strict=True)}
                results.append(step_all(drawn, cases[rows], fields, actions[rows]))
        columns = zip(*results, strict=True)
        return [np.concatenate(x, dtype=float)[: len(cases)] for x in columns]

    return model, drawn.pipeline_state.qpos[0].astype(float), respond
