"""Simulated rigs whose true parameters are known, and their logs from plain MuJoCo."""

import mujoco
import numpy as np

PENDULUM = """\
<mujoco>
  <option timestep="0.02"/>
  <worldbody>
    <body name="pole">
      <joint name="pivot" axis="0 1 0" damping="{damping}" frictionloss="{friction}"/>
      <geom type="capsule" fromto="0 0 0 0 0 -0.5" size="0.02" mass="1"/>
    </body>
  </worldbody>
  <actuator><motor name="torque" joint="pivot" gear="{strength}" ctrlrange="-2 2"/></actuator>
</mujoco>
"""
GUESS = {"damping": 0.05, "friction": 0.1, "strength": 1}
TRUTH = {"damping": 0.08, "friction": 0.06, "strength": 0.7}
PENDULUM_TASK = """\
# My pendulum.
model = "pendulum.xml"  # from the drawing
period = 0.04
seconds = 2
reward = "-pivot.qpos^2"

[observations]
angle = { value = "pivot.qpos", noise = 0.01 }  # the encoder

[conditions]
delay = [0, 0.08]  # a guess
push = 0
"""


def write_pendulum(folder, values=GUESS, task=PENDULUM_TASK):
    (folder / "pendulum.xml").write_text(PENDULUM.format(**values))
    (path := folder / "pendulum.toml").write_text(task)
    return path


def record(model, read, act, rows, substeps, late_steps):
    """Return a row of readings and actions for each call. `act` takes the row and its readings."""
    data, table = mujoco.MjData(model), []
    queue = [np.zeros(model.nu)] * late_steps
    for row in range(rows):
        mujoco.mj_forward(model, data)
        readings = read(data)
        action = act(row, readings)
        table.append(np.r_[readings, action])
        queue += [action] * substeps
        for _ in range(substeps):
            data.ctrl = queue.pop(0)
            mujoco.mj_step(model, data)
    return np.array(table)


def swing_pendulum(values=TRUTH, seed=0, late_steps=1, noise=0.002, rows=300):
    """Return the angle and the torque under random steps of torque."""
    rng = np.random.default_rng(seed)
    torques = rng.uniform(-2, 2, rows).repeat(6)
    model = mujoco.MjModel.from_xml_string(PENDULUM.format(**values))

    def read(data):
        return data.qpos + noise * rng.normal()

    return record(model, read, lambda row, _: torques[row : row + 1], rows, 2, late_steps)


def write_log(path, table, columns=("angle", "torque"), period=0.04):
    rows = np.column_stack([period * np.arange(len(table)), table])
    np.savetxt(path, rows, "%.7g", ",", header=",".join(["time", *columns]), comments="")
    return path
