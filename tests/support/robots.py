"""Users' own robots, as the text of their files."""

from pathlib import Path

# No physics, so that it compiles at once. A test adds its own class, or replaces some text.
TOY = """\
from pathlib import Path
import jax, jax.numpy as jnp, numpy as np
from brax.envs import Env, State

Path("ran").touch()
GAIN = 0.5

class Track(Env):
    episode_steps, observation_size, action_size, backend = 10, 2, 1, "own"

    def reset(self, rng):
        return State(None, jnp.array([jax.random.uniform(rng, minval=-1), 0.0]), 0.0, 0.0)

    def step(self, state, action):
        reward = -jnp.square(action[0] - GAIN * state.obs[0])
        return state.replace(obs=state.obs.at[1].add(0.1), reward=reward)
"""

ARM = """\
from pathlib import Path
import jax, jax.numpy as jnp
from brax.envs import PipelineEnv, State
from brax.io import mjcf

class Arm(PipelineEnv):
    episode_steps = 100

    def __init__(self, backend="generalized"):
        system = mjcf.load(Path(__file__).with_name("arm.xml"))
        super().__init__(system, backend=backend, n_frames=4)

    def reset(self, rng):
        physics = self.pipeline_init(self.sys.init_q, jnp.zeros(self.sys.qd_size()))
        return State(physics, jnp.hstack([physics.q, physics.qd]), 0.0, 0.0)

    def step(self, state, action):
        physics = self.pipeline_step(state.pipeline_state, action)
        obs = jnp.hstack([physics.q, physics.qd])
        return state.replace(pipeline_state=physics, obs=obs, reward=-jnp.abs(physics.q).sum())
"""
_MODEL = """\
<mujoco>
  <option timestep="0.005" gravity="0 0 0" {option}>{flags}</option>
  <worldbody>
    {world}
    <body name="a" {body}>
      <joint name="j" axis="0 1 0" damping="0.3" armature="0.01" {joint}/>
      <geom name="g" type="capsule" fromto="0 0 0 0 0 0.2" size="0.02" mass="0.5" {geom}/>
      <site name="tip" pos="0 0 0.2"/>
      {inside}
    </body>
  </worldbody>
  <actuator>{motors}</actuator>
  {more}
</mujoco>
"""
_PARTS = ("option", "flags", "world", "body", "joint", "geom", "inside", "more")


def arm_model(motors='<motor name="m" joint="j" ctrlrange="-1 1"/>', **parts):
    return _MODEL.format(motors=motors, **dict.fromkeys(_PARTS, "") | parts)


def write_arm(source=ARM, **parts):
    Path("arm.py").write_text(source)
    Path("arm.xml").write_text(arm_model(**parts))
    return "arm.py:Arm"


def write_toy(more="", name="Track"):
    Path("toy.py").write_text(TOY + more)
    return f"toy.py:{name}"
