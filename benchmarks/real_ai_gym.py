"""An exported C controller's score on RealAIGym, in a loop that never imports gpcompile.

python benchmarks/real_ai_gym.py CONTROLLER.c acrobot|pendubot [--period 0.002] [--delay 0]

The score is that of DFKI's leaderboard for its double pendulum (simulation, version 2): one run of
10 s from hanging at rest, with RK4 at 0.002 s and at most 6 N m. The costs are those of the torque
that the joint gets, so under a delay the step from 0 to the first torque counts as roughness.
"""

import argparse
import json
from pathlib import Path

import mujoco
import numpy as np
from plain_mujoco import ROBOTS, Controller

DRIVEN = {"pendubot": 0, "acrobot": 1}
TIMESTEP, STEPS, LIMIT, LINE = 0.002, 5000, 6, 0.45
SCALES = {"time": 20, "energy": 60, "torque": 20, "smoothness": 0.1, "velocity": 400}


def play(controller, joint, period_steps, delay_steps):
    """Return the states and the tip's heights from time 0 on, and the torque in each step."""
    model = mujoco.MjModel.from_xml_path(str(ROBOTS / "double_pendulum.xml"))
    data = mujoco.MjData(model)
    states, heights, torques = [], [], [0.0] * delay_steps
    controller.reset()
    for step in range(STEPS + 1):
        mujoco.mj_kinematics(model, data)
        states.append(np.r_[data.qpos, data.qvel])
        heights.append(data.site("tip").xpos[2])
        if step % period_steps == 0:
            torques += [float(np.clip(controller(states[-1], 1)[0], -LIMIT, LIMIT))] * period_steps
        data.qfrc_applied[joint] = torques[step]
        mujoco.mj_step(model, data)
    return np.array(states), np.array(heights), np.array(torques[:STEPS])


def measure_costs(states, heights, torques, joint):
    return {
        "time": TIMESTEP * (np.flatnonzero(heights <= LINE)[-1] + 1),
        "energy": np.abs(torques * np.diff(states[:, joint])).sum(),
        "torque": TIMESTEP * np.square(torques).sum(),
        "smoothness": np.diff(torques).std(),
        "velocity": TIMESTEP * np.square(states[:-1, 2:]).sum(),
    }


def score(costs):
    if costs["time"] >= STEPS * TIMESTEP:
        return 0.0
    return 1 - np.mean([np.tanh(np.pi * costs[name] / scale) for name, scale in SCALES.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("controller", type=Path)
    parser.add_argument("robot", choices=DRIVEN)
    parser.add_argument("--period", type=float, default=TIMESTEP, help="seconds between calls")
    parser.add_argument("--delay", type=float, default=0.0, help="seconds until a torque applies")
    options = parser.parse_args()
    steps = np.array([options.period, options.delay]) / TIMESTEP
    if not np.allclose(steps, steps.round()) or steps[0] < 0.5 or steps[1] < 0:
        parser.error(f"the period and the delay must be whole numbers of {TIMESTEP} s steps")
    joint = DRIVEN[options.robot]
    run = play(Controller(options.controller), joint, *steps.round().astype(int))
    costs = measure_costs(*run, joint)
    print(json.dumps({k: round(float(x), 4) for k, x in {"score": score(costs), **costs}.items()}))


if __name__ == "__main__":
    main()
