"""A task of MuJoCo Playground as a problem, if its robot touches nothing.

MuJoCo's C library does the physics. The task's own code gives the readings and the reward, from one
of its steps in which the physics stands still.
"""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.linear.plant import Reading
from gpcompile.runtime.patching import patched
from gpcompile.runtime.tasks.brax.adapter import without_notices
from gpcompile.runtime.tasks.playground.kind import PREFIX
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.starts.problem import STARTS, JudgedPlant, Problem, sensor_flaws

_BATCH = 32  # states in each call, so that one compile serves all
POSED_FIELDS = (
    *("qpos", "qvel", "act", "mocap_pos", "sensordata", "xpos", "xquat", "xmat", "xipos"),
    *("site_xpos", "site_xmat", "geom_xpos", "geom_xmat", "subtree_com"),
)


def _without_physics() -> Any:
    return patched(
        mjx_forward=lambda model, data: data,
        playground_step=lambda model, data, ctrl, n_substeps=1: data.replace(ctrl=ctrl),
    )


class _PlaygroundPlant(JudgedPlant):
    """The commands are the positions of the mocap bodies, which stand for targets."""

    def __init__(self, task: Task, environment: Any, first: Any) -> None:
        setup = task.setup
        delay = setup.value(np, "delay", setup.ranges[1])[0] if "delay" in setup.places else 0
        actions = task.interface.actions
        super().__init__(environment.mj_model, environment.n_substeps, actions, int(delay))
        self.time = 0.0

        def respond(fields: dict[str, Any], action: Any) -> Any:
            shaped = {x: y.reshape(getattr(first.data, x).shape) for x, y in fields.items()}
            data = first.data.replace(**shaped)
            with _without_physics():
                after = environment.step(first.replace(data=data), action)
            return after.obs, after.reward, after.done, after.data.ctrl

        self._respond = jax.jit(jax.vmap(respond))

    def pose(self, state: Floats) -> Any:
        self.data.mocap_pos = self.commands.reshape(-1, 3)
        return super().pose(state)

    def respond(self, states: Floats) -> list[Floats]:
        """Return the readings, the reward, whether the episode ends, and the motors' ctrl."""
        rows = states.reshape(-1, states.shape[-1])
        posed = [
            [getattr(data, x).flatten() for x in POSED_FIELDS] for data in map(self.pose, rows)
        ]
        tables = [*map(np.array, zip(*posed, strict=True)), rows[:, self.last_action]]
        batches = np.resize(np.arange(len(rows)), (-(-len(rows) // _BATCH), _BATCH))
        results = []
        with jax.enable_x64(True):
            for batch in batches:
                *fields, action = (x[batch] for x in tables)
                results.append(self._respond(dict(zip(POSED_FIELDS, fields, strict=True)), action))
        joined = (np.concatenate(x, dtype=float)[: len(rows)] for x in zip(*results, strict=True))
        return [x.reshape(states.shape[:-1] + x.shape[1:]) for x in joined]

    def read(self, states: Floats) -> Reading:
        readings, reward, ends, _ = self.respond(states)
        return Reading(readings, {"reward": reward, "fails": ends}, states[..., self.memory])

    def losses(self, states: Floats) -> Floats:
        outputs = self.read(states).outputs
        return np.stack([-outputs["reward"], outputs["fails"] - 0.5], axis=-1)


def playground_problem(task: Task) -> Problem | None:
    """Return None unless it has no contacts, one vector of readings, and ctrl for its actions."""
    # Whether it has contacts is cached, and Playground takes seconds to load.
    if task.varying is None or "friction" not in task.varying.subject().refusals:
        return None
    with without_notices():
        from gpcompile.runtime.tasks.playground.loading import load

        environment = load(task.name.removeprefix(PREFIX)).playground  # which keeps float64
        with _without_physics(), jax.enable_x64(False):
            keys = jax.random.split(jax.random.PRNGKey(0), STARTS)
            drawn = jax.tree.map(np.asarray, jax.jit(jax.vmap(environment.reset))(keys))
    if isinstance(drawn.obs, Mapping):
        return None
    data = drawn.data
    plant = _PlaygroundPlant(task, environment, jax.tree.map(lambda x: x[0], drawn))
    commands = data.mocap_pos.reshape(STARTS, -1).astype(float)
    # The mean of targets on a ring is no target.
    distances = np.linalg.norm(commands - commands.mean(axis=0), axis=1)
    plant.commands = commands[np.argsort(distances)[STARTS // 2]]
    starts = np.array(list(map(plant.state_at, data.qpos, data.qvel)))
    plant.start = plant.move(starts.mean(axis=0), np.zeros(plant.size))
    action = np.linspace(0.1, 0.5, len(plant.actions))
    ctrl = plant.respond(plant.state_at(plant.start[plant.qpos], action=action))[-1]
    if ctrl.shape != action.shape or not np.allclose(ctrl, action):
        return None
    noise, bias = sensor_flaws(task)
    return Problem(
        plant=plant,
        interface=task.interface,
        seconds=task.episode_steps * plant.period,
        is_goal=np.array([True, False]),
        starts=starts,
        command_deviations=commands.std(axis=0),
        noise=noise,
        bias=bias,
        memory=task.memory,
    )
