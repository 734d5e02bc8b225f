"""A pole that stays upright by spinning a wheel at its tip."""

from pathlib import Path

import jax
import jax.numpy as jnp
from brax.envs import PipelineEnv, State
from brax.io import mjcf


class Wheel(PipelineEnv):
    observations = (("lean", "rad"), ("lean_rate", "rad/s"), ("wheel_speed", "rad/s"))
    episode_steps = 500

    def __init__(self, backend="generalized"):
        model = mjcf.load(Path(__file__).with_name("robot.xml"))
        super().__init__(model, backend=backend, n_frames=2)

    def reset(self, rng):
        lean = jax.random.uniform(rng, minval=-0.15, maxval=0.15)
        physics = self.pipeline_init(jnp.array([lean, 0.0]), jnp.zeros(2))
        return State(physics, self.observe(physics), reward=0.0, done=0.0)

    def step(self, state, action):
        physics = self.pipeline_step(state.pipeline_state, action)
        lean, _, wheel_speed = observation = self.observe(physics)
        # Staying up pays 1. A fast wheel costs a little, since a real motor has a top speed.
        reward = 1 - 0.5 * jnp.tanh(jnp.abs(wheel_speed) / 50) - 0.1 * action[0] ** 2
        fallen = jnp.abs(lean) > 0.5
        return state.replace(pipeline_state=physics, obs=observation, reward=reward, done=fallen)

    def observe(self, physics):
        return jnp.array([physics.q[0], physics.qd[0], physics.qd[1]])
