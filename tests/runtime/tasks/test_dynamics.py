"""The kernel's mass matrix and bias forces are MuJoCo's, for every way to join two bodies."""

import mujoco
import numpy as np
import pytest
from mujoco import mjx
from mujoco.mjx._src import smooth, support
from support.lowered import LANES, native

from gpcompile.runtime.tasks.mjx.patches import shortcuts

MODEL = """<mujoco><option gravity="1 -2 -9" jacobian="{}"/>
<default><geom type="box" size=".1 .2 .05" pos=".1 0 .2" euler="10 20 30" contype="0"/>
  <joint armature=".01" pos=".05 .1 0"/></default>
<worldbody>
  <body pos="0 0 1" euler="0 40 0"><freejoint/><geom/>
    <body pos=".2 0 0" euler="30 0 45"><geom/>
      <body pos="0 .3 0" euler="0 90 0"><joint type="ball"/><geom/>
        <body pos="0 0 .2"><joint type="slide" axis="1 1 0" ref=".1"/><geom/></body></body></body>
    <body pos="-.2 0 0"><joint axis="0 1 2" ref="20"/><joint type="slide"/><joint axis="1 0 0"/>
      <geom/></body></body>
  <body mocap="true" pos="1 0 0" euler="50 0 20">
    <body pos="0 .1 0"><joint axis="0 1 0"/><geom/></body></body>
</worldbody></mujoco>"""


@pytest.mark.slow
@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_they_are_those_of_the_c_engine(storage):
    model = mujoco.MjModel.from_xml_string(MODEL.format(storage))
    on_mjx, data = mjx.put_model(model, impl="jax"), mujoco.MjData(model)

    def dynamics(qpos, qvel):
        state = mjx.make_data(model, impl="jax").replace(qpos=qpos, qvel=qvel)
        state = state.replace(mocap_quat=np.float32(data.mocap_quat))
        for stage in (smooth.kinematics, smooth.crb, smooth.rne):
            state = stage(on_mjx, state)
        return support.full_m(on_mjx, state), state.qfrc_bias

    rng = np.random.default_rng(0)
    qpos, qvel = (np.float32(rng.normal(size=(LANES, size))) for size in (model.nq, model.nv))
    with shortcuts():
        masses, biases = native(dynamics, qpos[0], qvel[0])(qpos, qvel)
    for k in range(LANES):
        data.qpos, data.qvel = qpos[k], qvel[k]
        mujoco.mj_forward(model, data)
        mass = np.zeros_like(masses[k], float)
        for row, unit in zip(mass, np.eye(model.nv), strict=True):
            mujoco.mj_mulM(model, data, row, unit)
        for ours, truth in ((masses[k], mass), (biases[k], data.qfrc_bias)):
            np.testing.assert_allclose(ours, truth, atol=1e-5 * np.abs(truth).max())
