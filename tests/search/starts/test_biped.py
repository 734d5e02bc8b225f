"""The walk that is derived for a biped with position servos."""

import numpy as np
import pytest

from gpcompile.compiler.policy.laws import graph_of_law
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.tasks import resolve
from gpcompile.search.starts.derive import derive_starts

LEG = """
<body pos="0 {y} -0.05">
  <joint name="{side}_roll" axis="{sign} 0 0"/><joint name="{side}_hip" axis="0 1 0"/>
  <geom type="capsule" size="0.025" fromto="0 0 0 0.08 0 -0.18" mass="0.6"/>
  <body pos="0.08 0 -0.18">
    <joint name="{side}_knee" axis="0 1 0"/>
    <geom type="capsule" size="0.02" fromto="0 0 0 -0.08 0 -0.18" mass="0.3"/>
    <body pos="-0.08 0 -0.18">
      <joint name="{side}_ankle" axis="0 1 0"/>
      <geom type="box" size="0.06 0.02 0.01" pos="0 0 -0.02" mass="0.2" contype="1"/>
    </body>
  </body>
</body>
"""
MODEL = f"""
<mujoco>
  <option timestep="0.004" integrator="implicitfast"/>
  <default><joint armature="0.005"/><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <geom type="plane" size="9 9 1" conaffinity="1"/>
    <body name="trunk" pos="0 0 0.44">
      <freejoint/>
      <geom type="box" size="0.07 0.1 0.1" pos="0 0 0.05" mass="5"/>
      {LEG.format(side="left", y=0.06, sign=1)}
      {LEG.format(side="right", y=-0.06, sign=-1)}
    </body>
  </worldbody>
</mujoco>
"""
JOINTS = [f"{side}_{x}" for side in ("left", "right") for x in ("roll", "hip", "knee", "ankle")]
SENSORS = ("gx", "gy", "wx", "wy", "local_vx", "local_vy")


def write_task(folder, sensors=SENSORS):
    lines = [
        'model = "robot.xml"\nperiod = 0.02\nseconds = 4',
        'reward = "1 - (trunk.local_vx - 0.4)^2 - trunk.local_vy^2"\nfails = ["trunk.z < 0.25"]',
        "[observations]",
        *(f'{x} = "trunk.{x}"' for x in sensors),
        "[actions]",
        *(
            f'{x} = {{ joint = "{x}", kp = 30, kd = 1, torque = 20, low = -0.8, high = 0.8 }}'
            for x in JOINTS
        ),
    ]
    (folder / "robot.xml").write_text(MODEL)
    (folder / "task.toml").write_text("\n".join(lines))
    return resolve(str(folder / "task.toml"))


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    task = write_task(tmp_path_factory.mktemp("biped"))
    start = derive_starts(task)[0]
    return task, actor_of(graph_of_law(start.law, task.interface), len(SENSORS))


def test_the_untuned_walk_stays_up_and_goes_forward_on_alternating_legs(walk):
    task, act = walk
    (episode,) = open_engine(task, "mujoco", threads=1).record(act, np.array([0], np.uint64))
    assert not episode.ended
    assert episode.observations[50:, SENSORS.index("local_vx")].mean() > 0.05
    knees = episode.actions[50:, [JOINTS.index("left_knee"), JOINTS.index("right_knee")]]
    assert np.corrcoef(knees.T)[0, 1] < -0.8


def test_a_biped_that_does_not_sense_its_tilt_gets_no_walk(tmp_path):
    starts = derive_starts(write_task(tmp_path, SENSORS[2:]))
    assert "walk" not in [x.name for x in starts]
