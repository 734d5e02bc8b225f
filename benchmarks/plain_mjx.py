"""Score a JAX controller file on one of Playground's tasks, in a plain MJX loop.

python benchmarks/plain_mjx.py CONTROLLER.py Go1JoystickFlatTerrain

Besides the return, it reports the share of episodes that end in a fall. On a joystick task it adds
the mean errors of the true speeds, which include the sway in a stride, pushes and new commands.
All that it takes from gpcompile is loading the model without the meshes that are only for looks.
"""

import argparse
import json
import runpy

import jax
import jax.numpy as jnp
import numpy as np
from mujoco_playground import registry
from plain_controller import open_controller

from gpcompile.runtime.tasks.playground.loading import offline


def measure_errors(environment, data, command) -> dict:
    velocity = environment.get_local_linvel(data)
    spin = environment.get_gyro(data)
    return {
        "speed_error": jnp.linalg.norm(velocity[:2] - command[:2]),
        "turn_error": jnp.abs(spin[2] - command[2]),
    }


def play(environment, controller: dict, episodes: int, steps: int) -> dict[str, np.ndarray]:
    """Return arrays [episode, step]. `live` is false after the step that ended an episode."""
    first_memory, control = open_controller(controller)

    def step(carry, _):
        state, memory, live = carry
        command = state.info.get("command")
        observation = state.obs["state"] if isinstance(state.obs, dict) else state.obs
        action, memory = control(observation, memory)
        state = environment.step(state, action)
        seen = {"live": live, "reward": state.reward, "fell": state.done > 0}
        if command is not None:
            seen |= measure_errors(environment, state.data, command)
        return (state, memory, live & (state.done == 0)), seen

    def episode(key):
        return jax.lax.scan(step, (environment.reset(key), first_memory, True), length=steps)[1]

    keys = jax.random.split(jax.random.PRNGKey(0), episodes)
    return jax.device_get(jax.jit(jax.vmap(episode))(keys))


def summarise(played: dict[str, np.ndarray]) -> dict[str, float]:
    live = played["live"]
    returns = np.where(live, played["reward"], 0).sum(axis=1, dtype=float)
    facts = {
        "mean": returns.mean(),
        "standard_error": returns.std(ddof=1) / np.sqrt(len(returns)),
        "falls": (live & played["fell"]).any(axis=1).mean(),
        **{name: played[name][live].mean() for name in played if name.endswith("_error")},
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
