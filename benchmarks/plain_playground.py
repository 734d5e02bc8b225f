"""An ONNX network on one of Playground's tasks, in a plain MJX loop.

python benchmarks/plain_playground.py NETWORK.onnx Go1JoystickFlatTerrain [--episodes 100]

All that it takes from gpcompile is loading the model without the meshes that are only for looks.
"""

import argparse
import json

import jax
import numpy as np
import onnxruntime
from mujoco_playground import registry

from gpcompile.runtime.tasks.playground.loading import offline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network")
    parser.add_argument("task")
    parser.add_argument("--episodes", type=int, default=100)
    options = parser.parse_args()
    session = onnxruntime.InferenceSession(options.network)
    name = session.get_inputs()[0].name
    with offline():
        env = registry.load(options.task, config_overrides={"impl": "jax"})
    state = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.PRNGKey(0), options.episodes))
    step = jax.jit(jax.vmap(env.step))
    returns, live = np.zeros(options.episodes), np.ones(options.episodes, bool)
    for _ in range(registry.get_default_config(options.task).episode_length):
        seen = np.asarray(state.obs["state"] if isinstance(state.obs, dict) else state.obs)
        state = step(state, np.vstack([session.run(None, {name: x[None]})[0] for x in seen]))
        returns += np.where(live, state.reward, 0)
        live &= np.asarray(state.done) == 0
    error = returns.std(ddof=1) / np.sqrt(len(returns))
    print(json.dumps({"mean": returns.mean(), "error": error, "ended_early": int((~live).sum())}))


if __name__ == "__main__":
    main()
