"""The XLA engine: all episodes as one jitted, vmapped rollout. It is the one for a GPU."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from numpy.typing import NDArray

from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.runtime import episodes
from gpcompile.runtime.bytecode import LOAD, OPCODES, OUTPUT, Programs, settled, stops_of
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.runtime.simulator import Simulator
from gpcompile.runtime.trajectories import Actor, Seeds, Step, Trajectory, key_words, play_in_waves

# On a processor, XLA's older emitters compile Brax in half the time, to code that is as fast.
COMPILER_OPTIONS = {"xla_cpu_use_fusion_emitters": False}
_STEPPED = 4  # episodes side by side, when they are played one step at a time


class XlaEngine:
    """Episodes run `width` at a time, in arrays of fixed shapes, so that a run compiles once.

    They are shared among `devices`: by default, all of this machine's.
    """

    name = "xla"

    def __init__(self, simulator: Simulator, width: int, devices: Sequence[Any] = ()) -> None:
        self.interface, self.feet = simulator.interface, simulator.feet
        self.episode_steps, self.kernel_seconds = simulator.episode_steps, 0.0
        self._stepper = _Stepper(simulator)
        devices = devices or jax.local_devices()
        self._rollout = _sharded(simulator, Mesh(np.array(devices), "episodes"))
        self._width = width + -width % len(devices)
        self._room = 1024  # for the instructions and the registers of one policy
        self._cells = 0

    def run(self, programs: Programs, seeds: Seeds, steps: int, may_end: bool = True) -> Rollouts:
        policies, seeds = np.broadcast_arrays(np.arange(len(programs.entries))[:, None], seeds)
        shape, count = seeds.shape, seeds.size
        tables, lengths = self._tables(programs)
        padding = -count % self._width
        policies = np.pad(policies.ravel(), (0, padding)).reshape(-1, self._width)
        keys = key_words(np.pad(seeds.ravel(), (0, padding))).reshape(-1, self._width, 2)
        limits = np.pad(np.full(count, steps, np.float32), (0, padding)).reshape(-1, self._width)
        began = time.perf_counter()
        with in_float32():
            parts = [
                self._rollout(_Tables(*(x[p] for x in tables)), lengths.max(), key, limit, may_end)
                for p, key, limit in zip(policies, keys, limits, strict=True)
            ]
            stats = jax.tree.map(lambda *columns: np.concatenate(columns)[:count], *parts)
        self.kernel_seconds += time.perf_counter() - began
        return Rollouts.from_stats(stats | {"memory": stats["memory"][:, : programs.cells]}, shape)

    def record(self, act: Actor, seeds: Seeds, noise: Any = None) -> list[Trajectory]:
        began = time.perf_counter()
        with in_float32():
            played = play_in_waves(self._stepper, _STEPPED, act, seeds, self.episode_steps, noise)
        self.kernel_seconds += time.perf_counter() - began
        return played

    def _tables(self, programs: Programs) -> tuple["_Tables", Any]:
        """Also each policy's length. The last registers are a 0, a spare one, and the cells."""
        observations, actions = len(self.interface.observations), len(self.interface.actions)
        while self._room <= max(
            (stops_of(programs) - programs.entries).max(), programs.registers - observations
        ):
            self._room *= 4
        while self._cells < programs.cells:
            self._cells = 2 * self._cells or 4
        stops, zero = stops_of(programs), observations + self._room
        rows = np.minimum(programs.entries[:, None] + np.arange(self._room), stops[:, None])
        code, outputs = programs.code[rows], np.full((len(stops), actions + self._cells), zero)
        policy, at = np.nonzero(code[..., 0] == OUTPUT)
        outputs[policy, code[policy, at, 1]] = code[policy, at, 2]
        lengths = np.count_nonzero(code[..., 0] < OUTPUT, axis=1)
        loads = code[..., 0] == LOAD
        code[loads, 2:] = code[loads, 2:3] * [1, 0] + [zero + 2, zero]
        code[loads, 0] = OPCODES["add"]
        # Past its end a short program repeats a harmless write.
        code[code[..., 0] >= OUTPUT] = (0, zero + 1, 0, 0)
        registers = np.zeros((len(stops), zero + 2), np.float32)
        registers[:, observations:][:, : programs.constants.shape[1]] = programs.constants
        return _Tables(code, registers, outputs, programs.code[stops, 1] > 0), lengths.astype(
            np.int32
        )


class _Tables(NamedTuple):
    """With a row for each policy."""

    code: Any
    registers: Any  # as a call begins
    outputs: Any  # the register of each action, and then of each cell
    has_cells: Any


def _sharded(simulator: Simulator, mesh: Mesh) -> Callable[..., dict[str, jax.Array]]:
    """Each device runs a loop of its own. One loop for all would make them talk at every step."""
    split, whole = PartitionSpec("episodes"), PartitionSpec()  # type: ignore[no-untyped-call]
    return jax.jit(
        jax.shard_map(
            functools.partial(_rollout, simulator),
            mesh=mesh,
            in_specs=(split, whole, split, split, whole),
            out_specs=split,
            check_vma=False,  # Brax's loops start from constants, which this check refuses
        ),
        compiler_options=COMPILER_OPTIONS,
    )


@contextlib.contextmanager
def in_float32() -> Iterator[None]:
    """A GPU would otherwise multiply matrices with 10-bit mantissas, and change the physics."""
    with jax.enable_x64(False), jax.default_matmul_precision("highest"):
        yield


class _Stepper:
    def __init__(self, simulator: Simulator) -> None:
        def advance(episode: episodes.Episode, raw_action: jax.Array) -> tuple[Any, Step]:
            episode = episode._replace(stats=episode.stats._replace(total=jnp.float32(0)))
            moved = episodes.advance(simulator, episode, raw_action)
            after = jax.tree.map(
                functools.partial(jnp.where, episode.steps_left > 0), moved, episode
            )
            stats, over = after.stats, after.steps_left <= 0
            flags = (x > 0 for x in (stats.ended, stats.succeeded, stats.diverged))
            return after, Step(after.state.observation, stats.total, over, *flags)

        self._begin = jax.jit(jax.vmap(functools.partial(episodes.begin, simulator), (0, 0, None)))
        self._advance = jax.jit(jax.vmap(advance), compiler_options=COMPILER_OPTIONS)

    def reset(self, seeds: Seeds, steps: int) -> NDArray[np.float32]:
        self._count = len(seeds)
        limits = np.where(np.arange(_STEPPED) < len(seeds), steps, 0).astype(np.float32)
        self._episodes = self._begin(key_words(np.resize(seeds, _STEPPED)), limits, True)
        return np.asarray(self._episodes.state.observation)[: self._count]

    def step(self, raw_action: NDArray[np.float32]) -> Step:
        raw_action = np.resize(raw_action, (_STEPPED, raw_action.shape[1]))
        self._episodes, step = self._advance(self._episodes, raw_action)
        return Step(*(np.asarray(field)[: self._count] for field in step))


def _act(own: _Tables, length: Any, observation: jax.Array, memory: jax.Array) -> tuple[Any, Any]:
    def execute(k: jax.Array, registers: jax.Array) -> jax.Array:
        opcode, target, first, second = own.code[k]
        operands = registers[first], registers[second]
        results = [x.formula(jnp, *operands[: x.arity]) for x in OPERATORS.values()]
        return registers.at[target].set(jax.lax.select_n(opcode, *results))

    registers = jnp.hstack([own.registers.at[: len(observation)].set(observation), memory])
    outputs = jax.lax.fori_loop(0, length, execute, registers)[own.outputs]
    actions, updates = jnp.split(outputs, [len(outputs) - len(memory)])
    return settled(jnp, actions, updates, own.has_cells)


def _rollout(
    simulator: Simulator,
    tables: _Tables,
    length: jax.Array,
    keys: jax.Array,
    steps: jax.Array,
    may_end: jax.Array,
) -> dict[str, jax.Array]:
    def play(own: _Tables, key: jax.Array, steps: jax.Array) -> dict[str, jax.Array]:
        def step(carry: tuple[episodes.Episode, Any, Any]) -> tuple[episodes.Episode, Any, Any]:
            episode, memory, sampled = carry
            raw_action, memory = _act(own, length, episode.state.observation, memory)
            episode = episodes.advance(simulator, episode, raw_action)
            return episode, memory, jnp.where(episode.stats.resampled > 0, memory, sampled)

        empty = jnp.zeros(len(own.outputs) - len(simulator.interface.actions))
        first = episodes.begin(simulator, key, steps, may_end), empty, empty
        # Under vmap this runs until the last episode is over, and holds the others still.
        last, _, sampled = jax.lax.while_loop(lambda carry: carry[0].steps_left > 0, step, first)
        return last.stats._asdict() | {"observation": last.state.observation, "memory": sampled}

    return jax.vmap(play)(tables, keys, steps)
