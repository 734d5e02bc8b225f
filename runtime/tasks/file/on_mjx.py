"""A task file's episodes on MJX. Importing this takes seconds, so only a trace does."""

import copy
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import mjx

from gpcompile.runtime.kernel.graph import UnsupportedError
from gpcompile.runtime.simulator import EnvState, Outcome
from gpcompile.runtime.tasks.file.scenario import FASTEST, Scenario, evaluated, first_state


class Physics(NamedTuple):
    """All of MJX's data that one time step hands to the next."""

    qpos: jax.Array
    qvel: jax.Array
    act: jax.Array
    qacc_warmstart: jax.Array
    time: jax.Array


class Episode(NamedTuple):
    physics: Physics
    key: jax.Array
    steps: jax.Array


class MjxTask:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.mj_model = scenario, _as_mjx_needs(scenario)
        # The model must be made of real arrays, even if we are first called during a trace.
        with jax.ensure_compile_time_eval(), jax.enable_x64(False):
            try:
                self.model = mjx.put_model(self.mj_model, impl="jax")
            except NotImplementedError as error:
                raise UnsupportedError(f"what MJX refuses ({str(error).rstrip('.')})") from None

    def reset(self, key: jax.Array) -> EnvState:
        start, motors = self.scenario.start, self.scenario.motors
        qpos, qvel = first_state(jnp, start, key)
        physics = Physics(qpos, qvel, jnp.float32(start.fixed["act"]), 0 * qvel, jnp.float32(0))
        rest = jnp.float32(motors.rest[motors.actuators])
        return self._read(Episode(physics, key, jnp.uint32(0)), rest)[0]

    def step(self, state: EnvState, action: jax.Array) -> tuple[EnvState, Outcome]:
        def substep(physics: Physics, _: None) -> tuple[Physics, None]:
            data = mjx.step(self.model, self._data(physics, action))
            return Physics(*(getattr(data, name) for name in Physics._fields)), None

        physics, key, steps = state.data
        physics, _ = jax.lax.scan(substep, physics, length=self.scenario.substeps)
        return self._read(Episode(physics, key, steps + 1), action)

    def _data(self, physics: Physics, action: jax.Array) -> Any:
        start, motors = self.scenario.start, self.scenario.motors
        ctrl = jnp.float32(motors.rest).at[np.array(motors.actuators)].set(action)
        mocap = {name: jnp.float32(start.fixed[name]) for name in ("mocap_pos", "mocap_quat")}
        data = mjx.make_data(self.mj_model, impl="jax")
        return data.replace(ctrl=ctrl, **mocap, **physics._asdict())

    def _read(self, episode: Episode, action: jax.Array) -> tuple[EnvState, Outcome]:
        """A step leaves positions and sensors one time step old. What is not read costs nothing."""
        data, fields = self._data(episode.physics, action), self.scenario.fields_read().keys()
        if fields & {"sensordata", "touches"}:
            data = mjx.forward(self.model, data)
            if not data._impl.nefc:  # MJX then leaves out accelerometers and their like
                data = mjx.sensor_acc(self.model, data)
        elif fields - {"qpos", "qvel", "action", "command", "time"}:
            for stage in (mjx.kinematics, mjx.com_pos, mjx.com_vel):
                data = stage(self.model, data)

        def read(field: str, index: int) -> Any:
            if field != "touches":
                return jnp.ravel(getattr(data, field))[index]
            contact = data._impl.contact
            own = (jnp.array(self.mj_model.geom_bodyid)[contact.geom] == index).any(axis=1)
            return jnp.float32((own & (contact.dist < contact.includemargin)).any())

        seen, reward, fails = evaluated(
            jnp, self.scenario, read, episode.key, episode.steps, action
        )
        valid = (jnp.abs(episode.physics.qvel) < FASTEST).all()
        return EnvState(seen, episode), Outcome(reward, fails, valid)


def _as_mjx_needs(scenario: Scenario) -> Any:
    model = copy.copy(scenario.model)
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
