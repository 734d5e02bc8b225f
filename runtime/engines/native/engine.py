"""The native engine's Python side: buffers, starts and threads."""

import ctypes
import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from gpcompile.runtime.bytecode import Programs, check_programs
from gpcompile.runtime.engines.base import Rollouts, usable_cores
from gpcompile.runtime.engines.cache import Compiled, kernel_for
from gpcompile.runtime.engines.native import jit
from gpcompile.runtime.engines.native.physics import write_physics
from gpcompile.runtime.engines.native.rollout import ARGUMENT_TYPES, ARGUMENTS, write_rollout
from gpcompile.runtime.kernel.build import Kernel, Trace, build_kernel
from gpcompile.runtime.simulator import Simulator
from gpcompile.runtime.trajectories import Actor, Seeds, Step, Trajectory, key_words, play_in_waves

_RECORDED = 256  # episodes at a time
_WORTH_THREADS = 1e-3  # seconds of one step of them all


def build(kernel: Kernel, lanes: int) -> Compiled:
    physics, rollout = ir.Module(), ir.Module()
    write_physics(physics, kernel, lanes)
    write_rollout(rollout, kernel.layout, lanes)
    objects = [jit.compile_object(physics, False), jit.compile_object(rollout, True)]
    return Compiled(kernel.layout, objects)


class NativeEngine:
    name, width = "native", 1

    def __init__(
        self,
        simulator: Simulator,
        *,
        threads: int | None = None,
        lanes: int | None = None,
        trace: Trace = build_kernel,
    ) -> None:
        self.interface, self.feet = simulator.interface, simulator.feet
        self.threads = threads or usable_cores()
        self.lanes = lanes or jit.host_lanes()
        self.episode_steps, self.kernel_seconds = simulator.episode_steps, 0.0
        compiled = kernel_for(
            simulator,
            (self.lanes, jit.host()),
            "this processor",
            lambda: build(trace(simulator), self.lanes),
        )
        self.layout = compiled.layout
        self._library = jit.Library(compiled.objects, ["begin", "advance", "rollout"])
        self._begin = self._library.function("begin", ctypes.c_void_p, ctypes.c_void_p)
        self.advance = self._library.function("advance", ctypes.c_void_p, ctypes.c_void_p)
        self._rollout = self._library.function("rollout", *ARGUMENT_TYPES)
        # With a thread for every core, each keeps to its own. Generations are so short that a
        # scheduler may otherwise leave two on one core, and another core idle.
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
        pin = (
            (lambda: os.sched_setaffinity(0, [cores.pop()])) if len(cores) == self.threads else None
        )
        self.pool = ThreadPoolExecutor(self.threads, initializer=pin)

    def run(self, programs: Programs, seeds: Seeds, steps: int, may_end: bool = True) -> Rollouts:
        distinct, which = np.unique(seeds, return_inverse=True)
        starts = self.starts(distinct, steps, may_end)
        return self.run_from(programs, starts, which.reshape(seeds.shape))

    def record(self, act: Actor, seeds: Seeds, noise: Any = None) -> list[Trajectory]:
        began = time.perf_counter()
        played = play_in_waves(_Stepper(self), _RECORDED, act, seeds, self.episode_steps, noise)
        self.kernel_seconds += time.perf_counter() - began
        return played

    def stepper(self, count: int) -> "_Stepper":
        return _Stepper(self)

    def starts(self, seeds: Seeds, steps: int, may_end: bool) -> NDArray[np.float32]:
        """[start, slot]"""
        arguments, slots = self.vectors(4), self.vectors(self.layout.slots)
        arguments[2], arguments[3] = steps, may_end
        starts = np.empty((len(seeds), len(slots)), np.float32)
        for first in range(0, len(seeds), self.lanes):
            words = key_words(seeds[first : first + self.lanes])
            arguments.view(np.uint32)[:2, : len(words)] = words.T
            self._begin(arguments.ctypes.data, slots.ctypes.data)
            starts[first : first + self.lanes] = slots.T[: len(words)]
        return starts

    def run_from(
        self, programs: Programs, starts: NDArray[np.float32], which: NDArray[np.intp]
    ) -> Rollouts:
        """`which` is [episode] or [policy, episode], and picks rows of `starts`."""
        check_programs(programs, self.layout.observations, self.layout.actions)
        policies = np.arange(len(programs.entries))[:, None]
        jobs = np.stack(np.broadcast_arrays(policies, which), axis=-1).astype(np.int32)
        stats = np.zeros((*jobs.shape[:2], self.layout.reported), np.float32)
        memories = np.zeros((*jobs.shape[:2], programs.cells), np.float32)
        shared = {
            "taken": np.zeros(1, np.int32),
            "jobs": np.ascontiguousarray(jobs),
            "starts": np.ascontiguousarray(starts, np.float32),
            "code": np.ascontiguousarray(programs.code, np.int32),
            "entries": np.ascontiguousarray(programs.entries, np.int32),
            "constants": np.ascontiguousarray(programs.constants, np.float32),
            "stats": stats,
            "memories": memories,
            "cell_count": programs.cells,
            "job_count": jobs.size // 2,
            "constant_count": programs.constants.shape[1],
        }
        threads = min(self.threads, -(-jobs.size // 2 // self.lanes))
        work = [shared | self._scratch(programs) for _ in range(threads)]
        began = time.perf_counter()
        list(self.pool.map(self._work, work))
        self.kernel_seconds += time.perf_counter() - began
        return Rollouts.from_stats(self.layout.named(stats) | {"memory": memories}, jobs.shape[:2])

    def _work(self, arguments: dict[str, Any]) -> None:
        values = [arguments[name] for name in ARGUMENTS]
        self._rollout(*(x.ctypes.data if isinstance(x, np.ndarray) else x for x in values))

    def _scratch(self, programs: Programs) -> dict[str, Any]:
        return {
            "slots": self.vectors(self.layout.slots),
            "registers": self.vectors(programs.registers),
            "actions": self.vectors(self.layout.actions + 2 * programs.cells),
        }

    def vectors(self, count: int) -> NDArray[np.float32]:
        """Zeros shaped [count, lane], on cache lines of their own."""
        size = count * self.lanes
        padded = np.zeros(size + 32, np.float32)
        first = -padded.ctypes.data % 64 // 4
        return padded[first : first + size].reshape(count, self.lanes)


class _Stepper:
    """Calls the kernel's `advance` directly, on blocks with one episode in each lane."""

    def __init__(self, engine: NativeEngine) -> None:
        self.engine, self.layout, self.seconds = engine, engine.layout, 0.0

    def reset(self, seeds: Seeds, steps: int) -> NDArray[np.float32]:
        self.count, self.steps, lanes = len(seeds), steps, self.engine.lanes
        blocks = -(-self.count // lanes)
        self.slots, self.actions = (
            self.engine.vectors(blocks * size).reshape(blocks, size, lanes)
            for size in (self.layout.slots, self.layout.actions)
        )
        pairs = zip(self.slots, self.actions, strict=True)
        self.addresses = [(slots.ctypes.data, actions.ctypes.data) for slots, actions in pairs]
        # A lane without an episode still computes, so it gets a harmless start.
        seen = self.restart(np.arange(blocks * lanes), np.resize(seeds, blocks * lanes))
        self.slots[-1, self.layout.first("steps_left"), (self.count - 1) % lanes + 1 :] = 0
        self.places = np.divmod(np.arange(self.count), lanes)
        return seen[: self.count]

    def restart(self, which: NDArray[np.intp], seeds: Seeds) -> NDArray[np.float32]:
        block, lane = np.divmod(which, self.engine.lanes)
        self.slots[block, :, lane] = starts = self.engine.starts(seeds, self.steps, True)
        return self.layout.named(starts)["observation"]

    def step(self, raw_action: NDArray[np.float32]) -> Step:
        (block, lane), threads = self.places, self.engine.threads
        self.actions[block, :, lane] = raw_action
        self.slots[:, self.layout.first("total")] = 0  # so that the total is this step's reward
        live = np.flatnonzero((self.slots[:, self.layout.first("steps_left")] > 0).any(axis=1))
        began = time.perf_counter()
        if threads > 1 and len(live) > 1 and self.seconds > _WORTH_THREADS:
            list(self.engine.pool.map(self._advance, np.array_split(live, threads)))
        else:
            self._advance(live)
        self.seconds = time.perf_counter() - began
        own = self.layout.named(self.slots[block, : self.layout.reported, lane])
        flags = (own[name][:, 0] > 0 for name in ("ended", "succeeded", "diverged"))
        return Step(own["observation"], own["total"][:, 0], own["steps_left"][:, 0] <= 0, *flags)

    def _advance(self, blocks: NDArray[np.intp]) -> None:
        for block in blocks.tolist():
            self.engine.advance(*self.addresses[block])
