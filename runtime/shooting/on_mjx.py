"""A replay as JAX functions, for the native engine to trace. Importing this takes seconds."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gpcompile.runtime.metrics import Outcome
from gpcompile.runtime.shooting.rig import Rig
from gpcompile.runtime.simulator import EnvState
from gpcompile.runtime.tasks.file.governor import step_mjx
from gpcompile.runtime.tasks.file.on_mjx import MjxTask, Physics, bring_up_to_date
from gpcompile.runtime.tasks.file.scenario import FASTEST


class MjxReplay:
    """A step takes the old action and the new one. It observes the readings and then the state.

    The parameters are the varying entries, followed by the time steps that the new action is late.
    """

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.task = MjxTask(rig.scenario)

    def reset(self, key: jax.Array, parameters: jax.Array, start: jax.Array) -> EnvState:
        state = self.rig.split_state(start)
        physics = Physics(
            **state,
            qacc_warmstart=jnp.zeros_like(state["qvel"]),
            time=jnp.float32(0),
            userdata=jnp.zeros(self.rig.scenario.model.nuserdata),
        )
        return EnvState(jnp.zeros(len(self.rig.readings) + len(start)), (physics, parameters))

    def step(self, state: EnvState, actions: jax.Array) -> tuple[EnvState, Outcome]:
        scenario = self.rig.scenario
        physics, parameters = state.data
        model = self._vary_model(parameters[:-1])
        old, new = actions.reshape(2, -1)

        def substep(carry: tuple[Physics, jax.Array], _: None) -> tuple[Any, None]:
            physics, count = carry
            applied = old + (new - old) * jnp.clip(count - parameters[-1], 0, 1)
            data = step_mjx(scenario.motors.governor, model, self.task.data_of(physics, applied))
            return (Physics(*(getattr(data, name) for name in Physics._fields)), count + 1), None

        first = physics, jnp.float32(1)
        physics = jax.lax.scan(substep, first, length=scenario.substeps)[0][0]
        readings = self._read(model, self.task.data_of(physics, new))
        seen = jnp.concatenate([readings, physics.qpos, physics.qvel, physics.act])
        valid = (jnp.abs(physics.qvel) < FASTEST).all()
        return EnvState(seen, (physics, parameters)), Outcome(0.0, False, valid)

    def _vary_model(self, values: jax.Array) -> Any:
        fields = {}
        for field, entries in self.rig.split_values(values).items():
            whole = jnp.asarray(getattr(self.task.model, field), jnp.float32)
            places = np.array(self.rig.varying[field])
            fields[field] = whole.ravel().at[places].set(entries).reshape(whole.shape)
        return self.task.model.replace(**fields)

    def _read(self, model: Any, data: Any) -> jax.Array:
        data = bring_up_to_date(model, data, {field for field, _ in self.rig.readings})
        return jnp.stack([getattr(data, field).ravel()[k] for field, k in self.rig.readings])
