"""The xla engine's loop. The host queues each step's work, and stays a few steps ahead of it."""

import collections
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from gpcompile.runtime.bytecode import Programs
from gpcompile.runtime.engines.base import Engine, Rollouts
from gpcompile.runtime.engines.registers import with_registers_reused
from gpcompile.runtime.engines.xla.bytecode import CHUNK, Room, Tables, act, power_of_two, tables_of
from gpcompile.runtime.engines.xla.compiling import COMPILER_OPTIONS, in_float32, keep_compiled_code
from gpcompile.runtime.engines.xla.physics import Physics, Stepper, physics_of
from gpcompile.runtime.simulator import Simulator
from gpcompile.runtime.trajectories import Cases, waves

# Episodes at once. Padding costs a processor as much as work, and an accelerator nothing.
_ON_PROCESSOR, _FILLING, _MOST = 256, 8192, 65_536
_AHEAD = 4  # steps
_FEW, _MANY = 4, 50  # episodes side by side, when every step is recorded
_SPLIT, _WHOLE = PartitionSpec("episodes"), PartitionSpec()  # type: ignore[no-untyped-call]


def is_accelerator(device: Any) -> bool:
    return bool(device.platform != "cpu")


class XlaEngine(Engine):
    """For a job of `width` episodes at a time. On an accelerator, a batch grows to hold them all.

    They are shared among `devices`: by default, all of this machine's.
    """

    name = "xla"

    def __init__(
        self,
        simulator: Simulator,
        width: int,
        devices: Sequence[Any] = (),
        physics: Physics | None = None,
    ) -> None:
        self._simulator, self.interface = simulator, simulator.interface
        self.inputs = simulator.inputs
        self.episode_steps = simulator.episode_steps
        self._room = Room()
        self._mesh = Mesh(np.array(devices or jax.local_devices()), "episodes")
        count, wide = self._mesh.size, is_accelerator(self._mesh.devices[0])
        self.width = count * _FILLING if wide else 1
        self._each = -(-min(width, self.width if wide else _ON_PROCESSOR) // count)
        self._most = _MOST if wide else self._each  # for each device, too
        if wide:  # a processor's code would be loaded with a false alarm about its features
            keep_compiled_code()
        begin, advance = physics or physics_of(simulator)
        self._begin, self._advance = self._sharded(begin, _SPLIT), self._sharded(advance, _SPLIT)
        each = jax.vmap(act, (None, None, 0, 0, 0))
        self._act = self._sharded(each, (_WHOLE, _WHOLE, _SPLIT, _SPLIT, _SPLIT))

    def _sharded(self, function: Callable[..., Any], specs: Any) -> Callable[..., Any]:
        # Brax's loops start from constants, which check_vma refuses.
        sharded = jax.shard_map(
            function, mesh=self._mesh, in_specs=specs, out_specs=_SPLIT, check_vma=False
        )
        return jax.jit(sharded, compiler_options=COMPILER_OPTIONS)

    def run(self, programs: Programs, cases: Cases, steps: int, may_end: bool = True) -> Rollouts:
        policies, cases = np.broadcast_arrays(np.arange(len(programs.entries))[:, None], cases)
        shape, count, sizes = cases.shape, cases.size, self.interface
        programs = with_registers_reused(programs, len(sizes.observations))
        self._room = self._room.holding(programs)
        counts = len(sizes.observations), len(sizes.actions)
        code, tables = tables_of(programs, self._room, *counts, self.inputs.drops)
        if (wanted := -(-count // self._mesh.size)) > self._each:
            self._each = min(power_of_two(wanted), self._most)
        batch = self._each * self._mesh.size
        padded = count + -count % batch
        policies, cases = np.resize(policies, padded), np.resize(cases, padded)
        limits = np.where(np.arange(padded) < count, steps, 0).astype(np.float32)
        may_ends = np.full(batch, may_end)
        began = time.perf_counter()
        with in_float32():
            parts = [
                self._play(
                    code,
                    Tables(*(x[policies[wave]] for x in tables)),
                    (list(self.inputs.unpack(cases[wave])), limits[wave], may_ends),
                )
                for wave in waves(count, batch)
            ]
            fields = jax.tree.map(lambda *x: np.concatenate(x)[:count], *parts)
        self.kernel_seconds += time.perf_counter() - began
        fields = {name: x.reshape(*shape, *x.shape[1:]) for name, x in fields.items()}
        memories = fields["memory"][..., : programs.cells]
        return Rollouts.from_reported(self._simulator.metrics, fields, memories)

    def stepper(self, count: int, may_end: bool = True) -> Stepper:
        size = count + -count % self._mesh.size
        return Stepper(self._simulator, Physics(self._begin, self._advance), size, may_end)

    def recording_width(self, episodes: int) -> int:
        return _FEW if episodes <= 4 * _FEW else _MANY

    def _play(self, code: Any, tables: Tables, starts: tuple[Any, ...]) -> dict[str, jax.Array]:
        steps, firsts = int(starts[1].max()), range(0, (tables.stop - tables.entry).max(), CHUNK)
        split, whole = (NamedSharding(self._mesh, x) for x in (_SPLIT, _WHOLE))
        empty = np.zeros((len(tables.entry), self._room.cells), np.float32)
        code, offsets = jax.device_put((code, list(map(np.int32, firsts))), whole)
        tables, starts, memory, sampled = jax.device_put((tables, starts, empty, empty), split)
        state, named = self._begin(*starts)
        queued: collections.deque[jax.Array] = collections.deque()
        for _ in range(steps):
            for first in offsets:
                registers, actions, updates = self._act(
                    code, first, tables, named["observation"], memory
                )
                tables = tables._replace(registers=registers)
            memory, before = updates, named["steps_left"]
            state, named = self._advance(state, actions)
            if self._room.cells:
                sampled = _resampled(before, named["resampled"], memory, sampled)
            queued.append(named["steps_left"])
            if len(queued) > _AHEAD and not np.asarray(queued.popleft()).any():
                break
        return {**named, "memory": sampled}


@jax.jit
def _resampled(steps_left: jax.Array, flag: jax.Array, new: jax.Array, old: jax.Array) -> jax.Array:
    return jnp.where(((steps_left > 0) & (flag > 0))[:, None], new, old)
