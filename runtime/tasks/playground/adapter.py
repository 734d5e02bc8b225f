"""A Playground `MjxEnv` behind Brax's interface."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from gpcompile.compiler.errors import InputError

_WHOLE = "playground_obs"  # where `info` keeps all of the observations, which a step may read


class AsBrax:
    backend = "mjx"
    observations: Any

    def __init__(self, environment: Any, name: str = "") -> None:
        self.unwrapped = self.playground = environment
        self.name = name
        config = environment._config
        if config.get("action_repeat", 1) != 1 or config.get("vision", False):
            raise InputError(
                "its config asks for action_repeat or vision, which are not supported."
            )
        if environment.mjx_model.impl.value != "jax":
            raise InputError('its model is for Warp. Make it with mjx.put_model(.., impl="jax").')
        if "episode_length" in config and not hasattr(environment, "episode_steps"):
            self.episode_steps = config.episode_length

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self.unwrapped, attribute)

    def reset(self, key: jax.Array) -> Any:
        return _as_brax(self.unwrapped.reset(key))

    def step(self, state: Any, action: jax.Array) -> Any:
        from mujoco_playground import State

        # A step changes its state's dictionaries in place.
        metrics, info = jax.tree.map(lambda leaf: leaf, (state.metrics, state.info))
        inner = State(
            state.pipeline_state, info.pop(_WHOLE), state.reward, state.done, metrics, info
        )
        return _as_brax(self.unwrapped.step(inner, action))


def _as_brax(state: Any) -> Any:
    from brax.envs import State

    if isinstance(state.obs, Mapping) and "state" not in state.obs:
        raise InputError(
            f"its observations are {', '.join(state.obs)}, but a policy reads 'state'."
        )
    seen = state.obs["state"] if isinstance(state.obs, Mapping) else state.obs
    reward, done = (jnp.asarray(value, jnp.float32) for value in (state.reward, state.done))
    info = state.info | {_WHOLE: state.obs}
    return jax.tree.map(jnp.asarray, State(state.data, seen, reward, done, state.metrics, info))
