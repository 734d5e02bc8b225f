"""Score a JAX controller file on one of Playground's joystick tasks, in a plain MJX loop.

python benchmarks/plain_joystick.py CONTROLLER.py BerkeleyHumanoidJoystickFlatTerrain

Besides the return, it reports the share of episodes that end in a fall, and the mean errors of the
true speeds until then. They include the sway within a stride, the pushes, and each new command.
All that it takes from gpcompile is loading the model without the meshes that are only for looks.
"""

import argparse
import json
import runpy

import jax
import jax.numpy as jnp
import numpy as np
from mujoco_playground import registry

from gpcompile.runtime.tasks.playground.loading import offline


def play(environment, controller: dict, episodes: int, steps: int) -> dict[str, np.ndarray]:
    """Return arrays [episode, step]. `live` is false after the step that ended an episode."""

    def step(carry, _):
        state, memory, live = carry
        command = state.info["command"]
        action, memory = controller["step"](state.obs["state"], memory)
        state = environment.step(state, action)
        velocity, spin = environment.get_local_linvel(state.data), environment.get_gyro(state.data)
        seen = {
            "live": live,
            "reward": state.reward,
            "fell": state.done > 0,
            "speed_error": jnp.linalg.norm(velocity[:2] - command[:2]),
            "turn_error": jnp.abs(spin[2] - command[2]),
        }
        return (state, memory, live & (state.done == 0)), seen

    def episode(key):
        first = environment.reset(key), controller["initial_state"](), True
        return jax.lax.scan(step, first, length=steps)[1]

    keys = jax.random.split(jax.random.PRNGKey(0), episodes)
    return jax.device_get(jax.jit(jax.vmap(episode))(keys))


def summarise(played: dict[str, np.ndarray]) -> dict[str, float]:
    live = played["live"]
    returns = np.where(live, played["reward"], 0).sum(axis=1, dtype=float)
    facts = {
        "mean": returns.mean(),
        "standard_error": returns.std(ddof=1) / np.sqrt(len(returns)),
        "falls": (live & played["fell"]).any(axis=1).mean(),
        "speed_error": played["speed_error"][live].mean(),
        "turn_error": played["turn_error"][live].mean(),
    }
    return {name: round(float(value), 3) for name, value in facts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("controller")
    parser.add_argument("task")
    parser.add_argument("--episodes", type=int, default=100)
    options = parser.parse_args()
    with offline():
        environment = registry.load(options.task, config_overrides={"impl": "jax"})
    steps = registry.get_default_config(options.task).episode_length
    played = play(environment, runpy.run_path(options.controller), options.episodes, steps)
    print(json.dumps(summarise(played)))


if __name__ == "__main__":
    main()
