"""The native engine's Python side: buffers, starts and threads."""

import ctypes
import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.log import working
from gpcompile.runtime.bytecode import Programs, check_programs
from gpcompile.runtime.engines.base import Engine, Rollouts, usable_cores
from gpcompile.runtime.engines.cache import Compiled, kernel_for
from gpcompile.runtime.engines.native import jit
from gpcompile.runtime.engines.native.functions import NativeFunction
from gpcompile.runtime.engines.native.physics import write_physics
from gpcompile.runtime.engines.native.rollout import ARGUMENT_TYPES, ARGUMENTS, write_rollout
from gpcompile.runtime.kernel.build import Kernel, Trace, build_kernel, pause_collector
from gpcompile.runtime.simulator import Simulator
from gpcompile.runtime.trajectories import Actor, Cases, Step, waves

_WORTH_THREADS = 1e-3  # seconds of one step of them all


@working("Compiling the physics")
@pause_collector()
def build(kernel: Kernel, lanes: int) -> Compiled:
    physics, rollout = ir.Module(), ir.Module()
    write_physics(physics, kernel, lanes)
    write_rollout(rollout, kernel.layout, lanes)
    objects = [jit.compile_object(physics, False), jit.compile_object(rollout, True)]
    return Compiled(kernel.layout, objects)


class NativeEngine(Engine):
    name = "native"

    def __init__(
        self,
        simulator: Simulator,
        *,
        threads: int | None = None,
        lanes: int | None = None,
        trace: Trace = build_kernel,
    ) -> None:
        self.simulator, self.interface = simulator, simulator.interface
        self.threads = threads or usable_cores()
        self.lanes = lanes or jit.host_lanes()
        self.inputs = simulator.inputs
        self.episode_steps = simulator.episode_steps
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

    def run(self, programs: Programs, cases: Cases, steps: int, may_end: bool = True) -> Rollouts:
        flat = np.ascontiguousarray(cases).ravel()
        # Records are compared by their bytes, since those with a NaN are never equal.
        keys = flat.view(f"V{flat.itemsize}") if flat.dtype.names else flat
        _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
        starts = self.starts(flat[firsts], steps, may_end)
        return self._run_from(programs, starts, which.reshape(cases.shape))

    def stepper(self, count: int, may_end: bool = True) -> "_Stepper":
        return _Stepper(self, may_end)

    def make_function(self, graph: Graph, size: int, rows: int) -> Actor:
        return NativeFunction(graph, size, rows)

    def starts(self, cases: Cases, steps: int, may_end: bool) -> NDArray[np.float32]:
        """Return the slots of each episode after its reset, as [episode, slot]."""
        words = self.inputs.unpack(cases).as_words()
        arguments, slots = self.vectors(self.layout.arguments), self.vectors(self.layout.slots)
        arguments[:-2] = np.nan  # so that spare lanes draw harmless values
        arguments[-2], arguments[-1] = steps, may_end
        starts = np.empty((len(cases), len(slots)), np.float32)
        for wave in waves(len(cases), self.lanes):
            count = len(words[wave])
            arguments.view(np.uint32)[:-2, :count] = words[wave].T
            self._begin(arguments.ctypes.data, slots.ctypes.data)
            starts[wave] = slots.T[:count]
        return starts

    def _run_from(
        self, programs: Programs, starts: NDArray[np.float32], which: NDArray[np.intp]
    ) -> Rollouts:
        """Play from the rows of `starts` that `which` picks, as [episode] or [policy, episode]."""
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
        return Rollouts.from_reported(self.simulator.metrics, self.layout.named(stats), memories)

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
        """Return zeros shaped [count, lane], on cache lines that nothing else shares."""
        size = count * self.lanes
        padded = np.zeros(size + 32, np.float32)
        first = -padded.ctypes.data % 64 // 4
        return padded[first : first + size].reshape(count, self.lanes)


class _Stepper:
    """Calls the kernel's `advance` directly, on blocks with one episode in each lane."""

    def __init__(self, engine: NativeEngine, may_end: bool) -> None:
        self.engine, self.layout = engine, engine.layout
        self.may_end = may_end
        self.seconds = 0.0  # of the last step

    def reset(self, cases: Cases, steps: int) -> NDArray[np.float32]:
        self.count, self.steps, lanes = len(cases), steps, self.engine.lanes
        blocks = -(-self.count // lanes)
        self.slots, self.actions = (
            self.engine.vectors(blocks * size).reshape(blocks, size, lanes)
            for size in (self.layout.slots, self.layout.actions)
        )
        pairs = zip(self.slots, self.actions, strict=True)
        self.addresses = [(slots.ctypes.data, actions.ctypes.data) for slots, actions in pairs]
        # A lane without an episode still computes, so it gets a harmless start.
        seen = self.restart(np.arange(blocks * lanes), np.resize(cases, blocks * lanes))
        self.slots[-1, self.layout.first("steps_left"), (self.count - 1) % lanes + 1 :] = 0
        self.places = np.divmod(np.arange(self.count), lanes)
        return seen[: self.count]

    def restart(self, which: NDArray[np.intp], cases: Cases) -> NDArray[np.float32]:
        block, lane = np.divmod(which, self.engine.lanes)
        self.slots[block, :, lane] = starts = self.engine.starts(cases, self.steps, self.may_end)
        return self.layout.named(starts)["observation"]

    def step(self, raw_action: NDArray[np.float32]) -> Step:
        (block, lane), threads = self.places, self.engine.threads
        self.actions[block, :, lane] = raw_action
        running = self.slots[:, self.layout.first("steps_left")] > 0
        live = np.flatnonzero(running.any(axis=1))
        began = time.perf_counter()
        if threads > 1 and len(live) > 1 and self.seconds > _WORTH_THREADS:
            list(self.engine.pool.map(self._advance, np.array_split(live, threads)))
        else:
            self._advance(live)
        self.seconds = time.perf_counter() - began
        fields = self.layout.named(self.slots[block, : self.layout.reported, lane])
        over = fields["steps_left"][:, 0] <= 0
        metrics = self.engine.simulator.metrics.name(fields["metrics"])
        return Step.after(running[block, lane], fields["observation"], over, metrics)

    def _advance(self, blocks: NDArray[np.intp]) -> None:
        for block in blocks.tolist():
            self.engine.advance(*self.addresses[block])
