"""The XLA engine on several devices. Their number is fixed when JAX loads, hence a process."""

import os
import subprocess
import sys
from pathlib import Path


def compare_four_devices_with_one():
    import jax
    import numpy as np
    from support.toys import random_linear_graphs, seeds

    from gpcompile.runtime import tasks
    from gpcompile.runtime.bytecode import encode
    from gpcompile.runtime.engines.xla import XlaEngine

    simulator = tasks.resolve("inverted_pendulum", "spring").simulator
    programs = encode(random_linear_graphs(simulator.interface, 7, scale=1), 4)
    sharded, single = XlaEngine(simulator, 15), XlaEngine(simulator, 4, jax.devices()[:1])
    rollout, used = sharded._rollout, set()

    def watched(*arguments):
        stats = rollout(*arguments)
        used.update((x.device, len(x.data)) for x in stats["total"].addressable_shards)
        return stats

    sharded._rollout = watched
    four, one = (engine.run(programs, seeds(3), 200) for engine in (sharded, single))
    assert used == {(device, 4) for device in jax.devices()} and len(used) == 4
    assert len(np.unique(one.returns)) > 5
    for ours, theirs in zip(four, one, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_sharded_scores_equal_unsharded_ones():
    devices = {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    environment = os.environ | devices | {"PYTHONPATH": str(Path(__file__).parents[2])}
    done = subprocess.run(
        [sys.executable, __file__], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    compare_four_devices_with_one()
