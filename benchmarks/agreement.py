"""One control step from 1,000 states, on `native` and on MJX, against MuJoCo's C engine.

python benchmarks/agreement.py TASK... [--engines native mjx]

An error is the largest of any position, velocity or sensor, over that number's standard deviation.
The table has the median, the 90th and the 99th percentile.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.tasks.file.on_mujoco import MujocoStepper

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support import physics


def start_of(task):
    """Return the `qpos` and `ctrl` of a task file's first episode."""
    if task.mujoco is None:
        return None
    stepper = MujocoStepper(task.mujoco.scenario)
    stepper.reset(np.zeros(1, np.uint64), 1)
    return stepper.lanes[0].qpos.copy(), stepper.scenario.motors.rest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--engines", nargs="+", default=["native", "mjx"])
    options = parser.parse_args()
    print("| task | engine | median error | 90th percentile | 99th percentile |")
    print("| --- " * 5 + "|")
    for name in options.tasks:
        task = resolve(name)
        model = task.simulator.model()
        substeps = round(task.interface.period / model.opt.timestep)
        states = physics.states_met(model, substeps, 1000, start_of(task))
        truth = physics.on_c(model, substeps, states)
        for engine in options.engines:
            errors = physics.errors(
                getattr(physics, f"on_{engine}")(model, substeps, states), truth
            )
            cells = (f"{x:.0e} |" for x in np.quantile(errors, [0.5, 0.9, 0.99]))
            print(f"| {Path(name).name} | {engine} |", *cells, flush=True)


if __name__ == "__main__":
    main()
