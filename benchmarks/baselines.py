"""Control steps per second of the two simulators that the native engine is compared with."""

import json
import sys
import time

import jax
import jax.numpy as jnp
import mujoco
import mujoco.rollout
import numpy as np

from gpcompile.compiler.policy.interface import Interface
from gpcompile.runtime.engines.base import usable_cores
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.tasks.brax.adapter import make_environment

EPISODES = 500
# Both start afresh this often, so that their robots are mostly upright, as in live steps.
STEPS = 50
REPEATS = 3


def brax_speed(interface: Interface) -> float:
    """Unmodified Brax under vmap and jit, with a linear policy. Compiling is not counted."""
    environment = make_environment(interface.task, interface.backend)
    shape = (EPISODES, len(interface.actions), len(interface.observations))
    weights = 0.1 * jax.random.normal(jax.random.PRNGKey(0), shape)

    def play(state: object, weights: jax.Array) -> jax.Array:
        def step(state, _):
            state = environment.step(state, jnp.tanh(weights @ state.obs))
            return state, state.reward

        return jax.lax.scan(step, state, length=STEPS)[1].sum()

    keys = jax.random.split(jax.random.PRNGKey(1), EPISODES)
    starts = jax.jit(jax.vmap(environment.reset))(keys)
    compiled = jax.jit(jax.vmap(play)).lower(starts, weights).compile()
    return EPISODES * STEPS / _fastest(lambda: compiled(starts, weights).block_until_ready())


def mujoco_speed(interface: Interface) -> float:
    """MuJoCo's C engine on all cores, with the model's own time step and random actions."""
    model = make_environment(interface.task, "generalized").sys.mj_model
    substeps = round(interface.period / model.opt.timestep)
    workers = [mujoco.MjData(model) for _ in range(usable_cores())]
    everything = mujoco.mjtState.mjSTATE_FULLPHYSICS
    start = np.empty(mujoco.mj_stateSize(model, everything))
    mujoco.mj_getState(model, workers[0], start, everything)
    actions = np.random.default_rng(0).uniform(-0.3, 0.3, (EPISODES, STEPS, model.nu))
    controls = np.repeat(actions, substeps, axis=1)
    seconds = _fastest(lambda: mujoco.rollout.rollout(model, workers, start, controls))
    return EPISODES * STEPS / seconds


def _fastest(work) -> float:
    """The best of a few tries, which favours the baseline."""
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


if __name__ == "__main__":
    chosen = resolve(sys.argv[1]).interface
    print(json.dumps([brax_speed(chosen), mujoco_speed(chosen)]))
