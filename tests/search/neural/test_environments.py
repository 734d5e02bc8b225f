"""The episodes that PPO and SAC learn from."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from support.toys import counter

from gpcompile.runtime.tasks.brax.adapter import without_notices

with without_notices():
    from gpcompile.search.neural.environments import VectorEnv


def transitions(simulator, steps, worst=0.0):
    """Arrays [step, environment]."""
    env = VectorEnv(dataclasses.replace(simulator, episode_steps=5), 4, discount=1.0)

    def step(state, key):
        return env.step(state, lambda seen, key: (jnp.zeros((4, 1)), {}), key, worst)

    keys = jax.random.split(jax.random.PRNGKey(0), steps + 1)
    return jax.jit(lambda: jax.lax.scan(step, env.reset(keys[0]), keys[1:])[1])()


def test_each_episode_has_a_start_of_its_own_and_only_a_time_limit_is_a_truncation():
    for simulator, length, truncated in [(counter(ends_on=2), 2, 0), (counter(), 5, 1)]:
        seen = transitions(simulator, 20)
        assert len(np.unique(seen.observation[..., 1])) == 4 * 20 // length
        assert (seen.discount[length - 1 :: length] == 0).all()
        assert seen.extras["state_extras"]["truncation"].sum() == truncated * 4 * 20 // length


def test_diverging_costs_as_much_as_the_worst_of_all_the_steps_that_it_escapes():
    seen = transitions(counter(breaks_on=2), 4, worst=-3.0)
    assert seen.reward[:, 0].tolist() == [1, -12, 1, -12]
    assert np.isfinite(seen.next_observation).all()
