"""A simulator's episodes in batches."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from gpcompile.runtime import episodes
from gpcompile.runtime.cases import Given
from gpcompile.runtime.engines.xla.compiling import in_float32
from gpcompile.runtime.simulator import Simulator
from gpcompile.runtime.trajectories import Cases, Step


class Physics(NamedTuple):
    """Both give the episodes as a list of arrays, and their fields as a Layout names them."""

    begin: Callable[..., Any]  # from a Given as a list, steps, and whether each may end early
    advance: Callable[..., Any]  # from that list and actions


def physics_of(simulator: Simulator) -> Physics:
    structures = []  # MJX's is slow to take apart, which every call would do

    def shown(episode: episodes.Episode) -> tuple[list[jax.Array], dict[str, jax.Array]]:
        leaves, structure = jax.tree.flatten(episode)
        structures.append(structure)
        # A weak type would firm up in the first step, and the second be compiled again.
        return jax.tree.map(_firm, (leaves, episode.reported()))  # type: ignore[no-any-return]

    def advance(leaves: list[jax.Array], raw_action: jax.Array) -> Any:
        return shown(_if_live(simulator, jax.tree.unflatten(structures[0], leaves), raw_action))

    def begin(vectors: list[jax.Array], steps: jax.Array, may_end: jax.Array) -> Any:
        return shown(episodes.begin(simulator, Given(*vectors), steps, may_end))

    return Physics(jax.vmap(begin), jax.vmap(advance))


def _firm(x: Any) -> Any:
    return jnp.asarray(x, jnp.result_type(x)) if jax.typeof(x).weak_type else x


def _if_live(simulator: Simulator, episode: episodes.Episode, raw_action: jax.Array) -> Any:
    moved = episodes.advance(simulator, episode, raw_action)
    return jax.tree.map(functools.partial(jnp.where, episode.steps_left > 0), moved, episode)


@jax.jit
def _choose(chosen: jax.Array, new: Any, old: Any) -> Any:
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(chosen, a, b), new, old)


class Stepper:
    """For at most `size` episodes, which is the one shape that it compiles for."""

    def __init__(self, simulator: Simulator, physics: Physics, size: int, may_end: bool) -> None:
        self._simulator, self._physics = simulator, physics
        self._size = size
        self._may_end = np.full(size, may_end)

    @in_float32()
    def reset(self, cases: Cases, steps: int) -> NDArray[np.float32]:
        self._count = len(cases)
        self._limits = np.where(np.arange(self._size) < len(cases), steps, 0).astype(np.float32)
        self._state, self._fields = self._begin(np.resize(cases, self._size))
        return self._read("observation")

    @in_float32()
    def restart(self, which: NDArray[np.intp], cases: Cases) -> NDArray[np.float32]:
        placed = np.resize(cases, self._size)
        placed[which] = cases
        chosen = np.isin(np.arange(self._size), which)
        old = self._state, self._fields
        self._state, self._fields = _choose(chosen, self._begin(placed), old)
        return self._read("observation")[which]

    @in_float32()
    def step(self, raw_action: NDArray[np.float32]) -> Step:
        live = self._read("steps_left") > 0
        raw_action = np.resize(raw_action, (self._size, raw_action.shape[1]))
        self._state, self._fields = self._physics.advance(self._state, raw_action)
        metrics = self._simulator.metrics.name(self._read("metrics"))
        return Step.after(live, self._read("observation"), self._read("steps_left") <= 0, metrics)

    def _begin(self, cases: Cases) -> Any:
        given = self._simulator.inputs.unpack(cases)
        return self._physics.begin(list(given), self._limits, self._may_end)

    def _read(self, field: str) -> NDArray[np.float32]:
        return np.asarray(self._fields[field])[: self._count]
