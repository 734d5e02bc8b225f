"""The XLA engine on several devices. Their number is fixed when JAX loads, hence a process."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


def compare_four_devices_with_one(name):
    import jax
    import numpy as np
    from support.toys import random_linear_graphs, seeds, toy

    from gpcompile.runtime import tasks
    from gpcompile.runtime.bytecode import encode
    from gpcompile.runtime.engines.xla.engine import XlaEngine
    from gpcompile.runtime.simulator import Outcome

    def step(seen, action):
        """With a loop that starts from a constant, as Brax's do."""
        push = jax.lax.fori_loop(
            0, 3, lambda _, total: total + 0.05 * (seen + action), np.zeros(4, "f")
        )
        return seen + push, Outcome(1.0, abs(seen[0]) > 9, True)

    simulator = toy(4, 1, lambda key: jax.random.uniform(key, (4,)) / 1000, step)
    simulator = simulator if name == "toy" else tasks.resolve(name, "spring").simulator
    programs = encode(random_linear_graphs(simulator.interface, 7, scale=1), 4)
    sharded, single = XlaEngine(simulator, 15), XlaEngine(simulator, 4, jax.devices()[:1])
    advance, used = sharded._advance, set()

    def watched(*arguments):
        state, named = advance(*arguments)
        used.update((x.device, len(x.data)) for x in named["metrics"].addressable_shards)
        return state, named

    sharded._advance = watched
    four, one = (engine.run(programs, seeds(3), 200) for engine in (sharded, single))
    assert used == {(device, 4) for device in jax.devices()} and len(used) == 4
    assert len(np.unique(one.returns)) > 5
    for ours, theirs in zip(four, one, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("name", ["toy", pytest.param("inverted_pendulum", marks=pytest.mark.slow)])
def test_sharded_scores_equal_unsharded_ones(optimised, name):
    devices = {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    environment = os.environ | devices | {"PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run(
        [sys.executable, __file__, name], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    compare_four_devices_with_one(sys.argv[1])
