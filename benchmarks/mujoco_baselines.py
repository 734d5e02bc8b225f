"""Control steps per second of MuJoCo's C engine and of MJX as it comes, on all cores."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import mujoco
import mujoco.rollout
import numpy as np

from gpcompile.compiler.policy.interface import guard, rests_of, stretch_of
from gpcompile.runtime.engines.base import usable_cores
from gpcompile.runtime.tasks import resolve

EPISODES = 128  # for each core
STEPS = 40  # from the task's own starts, so that robots are mostly upright, as in live steps
SECONDS = 2


def fastest(work) -> float:
    """The best of at least two tries, which favours the baseline."""
    times = []
    while len(times) < 2 or sum(times) < SECONDS:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def physics_of(state):
    state = getattr(state.data, "inner", state)
    return state.data.physics if hasattr(state.data, "physics") else state.data.pipeline_state


def main() -> None:
    """MJX plays random linear policies, and the C engine is given the same starts and ctrl."""
    simulator, cores = resolve(sys.argv[1]).simulator, usable_cores()
    interface, model = simulator.interface, simulator.model()
    rests = np.float32(rests_of(interface.actions))
    gains = np.float32([stretch_of(action)[0] for action in interface.actions])

    def play(state, weights):
        def step(state, _):
            action = rests + gains * jnp.tanh(weights @ state.observation)
            state, outcome = simulator.step(state, action := guard(jnp, action, interface.actions))
            return state, (outcome.reward, getattr(physics_of(state), "ctrl", action))

        return jax.lax.scan(step, state, length=STEPS)[1]

    shape = (EPISODES, len(interface.actions), len(interface.observations))
    weights = 0.1 * jax.random.normal(jax.random.PRNGKey(0), shape)
    given = simulator.inputs.unpack(np.arange(EPISODES, dtype=np.uint64))
    starts = jax.jit(jax.vmap(simulator.reset))(*given)
    compiled = jax.jit(jax.vmap(play)).lower(starts, weights).compile()
    results = []
    with ThreadPoolExecutor(cores) as pool:  # one call alone keeps XLA's threads mostly idle

        def on_xla():
            results[:] = pool.map(lambda _: jax.device_get(compiled(starts, weights)), range(cores))

        xla = fastest(on_xla)

    first, workers = physics_of(starts), [mujoco.MjData(model) for _ in range(cores)]
    states = np.tile(
        np.hstack([np.zeros((EPISODES, 1)), first.qpos, first.qvel, first.act]), (cores, 1)
    )
    controls = np.repeat(results[0][1], round(interface.period / model.opt.timestep), axis=1)
    controls = np.tile(np.nan_to_num(controls), (cores, 1, 1)).astype(float)
    c = fastest(
        lambda: mujoco.rollout.rollout(model, workers, states, controls, persistent_pool=True)
    )
    print(json.dumps([cores * EPISODES * STEPS / seconds for seconds in (c, xla)]))


if __name__ == "__main__":
    main()
