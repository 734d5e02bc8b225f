"""Score a NumPy controller file in a plain Gymnasium loop, without importing gpcompile.

python benchmarks/plain_gymnasium.py CONTROLLER.py ID

The controller reads as many of the first observations as it has, which leaves out the forces that
Gymnasium's ant and double pendulum add. Its range of -1 to 1 stands for each motor's whole range.
"""

import argparse
import json
import runpy

import gymnasium
import numpy as np
from plain_controller import open_controller


def play(environment, controller: dict, seed: int) -> tuple[float, int]:
    """Return one episode's return and length."""
    observation, _ = environment.reset(seed=seed)
    memory, step = open_controller(controller)
    size = len(controller["OBSERVATIONS"])
    rewards = []
    over = False
    while not over:
        action, memory = step(observation[:size], memory)
        command = environment.action_space.high * action
        observation, reward, terminated, truncated, _ = environment.step(command)
        rewards.append(reward)
        over = terminated or truncated
    return float(np.sum(rewards)), len(rewards)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("controller")
    parser.add_argument("id")
    parser.add_argument("--episodes", type=int, default=100)
    options = parser.parse_args()
    controller, environment = runpy.run_path(options.controller), gymnasium.make(options.id)
    played = [play(environment, controller, seed) for seed in range(options.episodes)]
    returns, lengths = np.transpose(played)
    facts = {
        "mean": returns.mean(),
        "standard_error": returns.std() / np.sqrt(len(returns)),
        "median": np.median(returns),
        "mean_length": lengths.mean(),
    }
    print(json.dumps({name: round(float(value), 1) for name, value in facts.items()}))


if __name__ == "__main__":
    main()
