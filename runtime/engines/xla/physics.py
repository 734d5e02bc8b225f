"""A simulator's episodes in batches."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from gpcompile.runtime import episodes
from gpcompile.runtime.engines.xla.compiling import COMPILER_OPTIONS, in_float32
from gpcompile.runtime.simulator import Simulator
from gpcompile.runtime.trajectories import Seeds, Step, key_words


class Physics(NamedTuple):
    """Both give the episodes as a list of arrays, and their fields as a Layout names them."""

    begin: Callable[..., Any]  # from keys, steps, and whether each may end early
    advance: Callable[..., Any]  # from that list and actions


def physics_of(simulator: Simulator) -> Physics:
    structures = []  # MJX's is slow to take apart, which every call would do

    def shown(episode: episodes.Episode) -> tuple[list[jax.Array], dict[str, jax.Array]]:
        leaves, structure = jax.tree.flatten(episode)
        structures.append(structure)
        named = {"steps_left": episode.steps_left, "observation": episode.state.observation}
        # A weak type would firm up in the first step, and the second be compiled again.
        return jax.tree.map(_firm, (leaves, named | episode.stats._asdict()))  # type: ignore[no-any-return]

    def advance(leaves: list[jax.Array], raw_action: jax.Array) -> Any:
        return shown(_if_live(simulator, jax.tree.unflatten(structures[0], leaves), raw_action))

    return Physics(jax.vmap(lambda *x: shown(episodes.begin(simulator, *x))), jax.vmap(advance))


def _firm(x: Any) -> Any:
    return jnp.asarray(x, jnp.result_type(x)) if jax.typeof(x).weak_type else x


def _if_live(simulator: Simulator, episode: episodes.Episode, raw_action: jax.Array) -> Any:
    moved = episodes.advance(simulator, episode, raw_action)
    return jax.tree.map(functools.partial(jnp.where, episode.steps_left > 0), moved, episode)


class Stepper:
    """For at most `size` episodes, which is the one shape that it compiles for."""

    def __init__(self, simulator: Simulator, size: int) -> None:
        def restart(old: Any, chosen: jax.Array, key: jax.Array, steps: jax.Array) -> Any:
            new = episodes.begin(simulator, key, steps, jnp.array(True))
            return jax.tree.map(functools.partial(jnp.where, chosen), new, old)

        def advance(episode: episodes.Episode, raw_action: jax.Array) -> tuple[Any, Step]:
            episode = episode._replace(stats=episode.stats._replace(total=jnp.float32(0)))
            after = _if_live(simulator, episode, raw_action)
            stats, over = after.stats, after.steps_left <= 0
            flags = (x > 0 for x in (stats.ended, stats.succeeded, stats.diverged))
            return after, Step(after.state.observation, stats.total, over, *flags)

        self._size, self._restart = size, jax.jit(jax.vmap(restart, (0, 0, 0, None)))
        self._begin = jax.jit(jax.vmap(functools.partial(episodes.begin, simulator), (0, 0, None)))
        self._advance = jax.jit(jax.vmap(advance), compiler_options=COMPILER_OPTIONS)

    @in_float32()
    def reset(self, seeds: Seeds, steps: int) -> NDArray[np.float32]:
        self._count, self._steps = len(seeds), np.float32(steps)
        limits = np.where(np.arange(self._size) < len(seeds), steps, 0).astype(np.float32)
        self._episodes = self._begin(key_words(np.resize(seeds, self._size)), limits, True)
        return np.asarray(self._episodes.state.observation)[: self._count]

    @in_float32()
    def restart(self, which: NDArray[np.intp], seeds: Seeds) -> NDArray[np.float32]:
        chosen, keys = np.zeros(self._size, bool), np.zeros((self._size, 2), np.uint32)
        chosen[which], keys[which] = True, key_words(seeds)
        self._episodes = self._restart(self._episodes, chosen, keys, self._steps)
        return np.asarray(self._episodes.state.observation)[which]

    @in_float32()
    def step(self, raw_action: NDArray[np.float32]) -> Step:
        raw_action = np.resize(raw_action, (self._size, raw_action.shape[1]))
        self._episodes, step = self._advance(self._episodes, raw_action)
        return Step(*(np.asarray(field)[: self._count] for field in step))
