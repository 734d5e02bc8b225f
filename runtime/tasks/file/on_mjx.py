"""A task file's episodes on MJX. Importing this takes seconds, so only a trace does."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import mjx

from gpcompile.compiler.errors import InputError
from gpcompile.runtime.conditions.factors import free_dof
from gpcompile.runtime.conditions.on_mjx import (
    delayed_steps,
    drawn_factors,
    resting_queue,
    scale_model,
    with_jitter,
)
from gpcompile.runtime.kernel.graph import UnsupportedError
from gpcompile.runtime.metrics import Outcome
from gpcompile.runtime.simulator import EnvState
from gpcompile.runtime.tasks.file.governor import step_mjx
from gpcompile.runtime.tasks.file.scenario import FASTEST, Scenario, evaluate_equations, first_state
from gpcompile.runtime.tasks.mjx import collisions
from gpcompile.runtime.tasks.mujoco.obstacles import xla_obstacle_of
from gpcompile.runtime.tasks.mujoco.reach import without_unreachable_pairs


class Physics(NamedTuple):
    """All of MJX's data that one time step hands to the next."""

    qpos: jax.Array
    qvel: jax.Array
    act: jax.Array
    qacc_warmstart: jax.Array
    time: jax.Array
    userdata: jax.Array


class Episode(NamedTuple):
    physics: Physics
    key: jax.Array
    parameters: jax.Array
    steps: jax.Array
    memory: jax.Array  # of the equations and the sensors
    queue: jax.Array  # of delayed actions
    factors: dict[str, jax.Array]


class MjxTask:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.mj_model = _adapt_to_mjx(scenario)
        # The model must be made of real arrays, even if we are first called during a trace.
        with jax.ensure_compile_time_eval(), jax.enable_x64(False):
            try:
                self.model = collisions.put_model(self.mj_model)
            except NotImplementedError as error:
                raise UnsupportedError(f"what MJX refuses ({str(error).rstrip('.')})") from None

    def reset(self, key: jax.Array, given: jax.Array, start: jax.Array) -> EnvState:
        if not collisions.are_in_use() and (obstacle := xla_obstacle_of(self.mj_model)):
            raise InputError(f"the xla engine cannot take {obstacle}. Leave out --engine.")
        scenario = self.scenario
        setup = self.scenario.setup
        parameters = setup.draw(jnp, key, given)
        state = first_state(jnp, scenario, key, start)
        state |= {"qacc_warmstart": 0 * state["qvel"], "time": jnp.float32(0)}
        rest = jnp.float32(scenario.motors.rest[scenario.motors.actuators])
        first = Episode(
            physics=Physics(**state, userdata=jnp.zeros(scenario.model.nuserdata)),
            key=key,
            parameters=parameters,
            steps=jnp.uint32(0),
            memory=jnp.zeros(scenario.cells),
            queue=resting_queue(setup, rest),
            factors=drawn_factors(setup, scenario.model, parameters),
        )
        return self._read(first, rest, rest)[0]

    def step(self, state: EnvState, action: jax.Array) -> tuple[EnvState, Outcome]:
        episode = state.data
        setup = self.scenario.setup
        physics = episode.physics
        model = scale_model(self.model, episode.factors)
        model = with_jitter(setup, model, episode.key, episode.parameters, episode.steps)

        def substep(physics: Physics, applied: jax.Array) -> Physics:
            data = step_mjx(self.scenario.motors.governor, model, self.data_of(physics, applied))
            return Physics(*(getattr(data, name) for name in Physics._fields))

        if "push" in setup.places:
            dof = free_dof(self.mj_model) or 0
            kick = setup.kick(jnp, episode.key, episode.parameters, episode.steps)
            physics = physics._replace(qvel=physics.qvel.at[dof : dof + 2].add(kick))
        physics, queue = delayed_steps(
            setup, episode.parameters, episode.queue, action, physics, substep
        )
        episode = episode._replace(physics=physics, steps=episode.steps + 1, queue=queue)
        return self._read(episode, action, queue[0])

    def data_of(self, physics: Physics, action: jax.Array) -> Any:
        start, motors = self.scenario.start, self.scenario.motors
        ctrl = jnp.float32(motors.rest).at[np.array(motors.actuators)].set(action)
        mocap = {name: jnp.float32(start.fixed[name]) for name in ("mocap_pos", "mocap_quat")}
        data = mjx.make_data(self.mj_model, impl="jax")
        return data.replace(ctrl=ctrl, **mocap, **physics._asdict())

    def _read(
        self, episode: Episode, action: jax.Array, applied: jax.Array
    ) -> tuple[EnvState, Outcome]:
        model = scale_model(self.model, episode.factors)
        data = self.data_of(episode.physics, applied)
        data = bring_up_to_date(model, data, set(self.scenario.fields_read()))

        def read(field: str, index: int) -> Any:
            if field != "touches":
                return jnp.ravel(getattr(data, field))[index]
            contact = data._impl.contact
            involves = (jnp.array(self.mj_model.geom_bodyid)[contact.geom] == index).any(axis=1)
            return jnp.float32((involves & (contact.dist < contact.includemargin)).any())

        drawn = episode.key, episode.parameters
        reading = evaluate_equations(
            jnp, self.scenario, read, *drawn, episode.steps, action, episode.memory
        )
        valid = (jnp.abs(episode.physics.qvel) < FASTEST).all()
        state = EnvState(reading.observations, episode._replace(memory=reading.memory))
        return state, reading.outcome(valid)


def bring_up_to_date(model: Any, data: Any, fields: set[str]) -> Any:
    """Recompute the `fields` that are read, since a step leaves them one time step old."""
    if fields & {"sensordata", "touches"}:
        data = mjx.forward(model, data)
        if not data._impl.nefc:  # MJX then leaves out accelerometers and their like
            data = mjx.sensor_acc(model, data)
    elif fields - {"qpos", "qvel"}:
        for stage in (mjx.kinematics, mjx.com_pos, mjx.com_vel):
            data = stage(model, data)
    return data


def _adapt_to_mjx(scenario: Scenario) -> Any:
    """Return a copy of the model without the pairs and sensors that cannot matter."""
    model = without_unreachable_pairs(scenario.model)
    # A sensor that nothing reads becomes a clock, so that MJX need not know its kind.
    read = np.searchsorted(model.sensor_adr, scenario.fields_read().get("sensordata", []), "right")
    unread = np.setdiff1d(np.arange(model.nsensor), read - 1)
    model.sensor_type[unread] = int(mujoco.mjtSensor.mjSENS_CLOCK)
    model.sensor_needstage[unread] = int(mujoco.mjtStage.mjSTAGE_POS)
    # With these, MJX would drop contacts that MuJoCo keeps.
    for k in range(model.nnumeric):
        if model.numeric(k).name in ("max_contact_points", "max_geom_pairs"):
            model.numeric(k).data[:] = -1
    return model
