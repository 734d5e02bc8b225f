import jax
from brax.envs import Env, State


class Dial(Env):
    observations = (("aim", "m", -1, 1), "spare")
    actions = (("dial", "V", 0, 6),)
    episode_steps = 4
    observation_size, action_size, backend = 2, 1, "own"

    def reset(self, rng):
        return State(None, jax.random.uniform(rng, (2,), minval=-1), 0.0, False)

    def step(self, state, action):
        return state.replace(reward=-abs(action[0] - 3 - 2 * state.obs[0]))
