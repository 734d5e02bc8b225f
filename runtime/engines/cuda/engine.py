"""The cuda engine's Python side: shares for each GPU, buffers and launches."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph
from gpcompile.runtime.bytecode import Programs, check_programs
from gpcompile.runtime.engines.base import Engine, Rollouts
from gpcompile.runtime.engines.cache import Compiled, kernel_for
from gpcompile.runtime.engines.cuda import ptx, source
from gpcompile.runtime.engines.cuda.driver import BLOCK, Gpu, GpuMemoryError, Stream
from gpcompile.runtime.engines.cuda.sharing import giving_way
from gpcompile.runtime.engines.registers import with_registers_reused
from gpcompile.runtime.kernel.build import Kernel, Trace, build_kernel
from gpcompile.runtime.simulator import Simulator
from gpcompile.runtime.trajectories import Actor, Cases, Stepper

_LAUNCH_SECONDS = 0.2  # a desktop's watchdog allows 2
_FIRST_PASSES = 2  # fewer than the start-up check plays, so that it resumes a launch
_GROWTH = 4


def build(kernel: Kernel) -> Compiled:
    return Compiled(kernel.layout, [ptx.to_ptx(source.write_source(kernel)).encode()])


class CudaEngine(Engine):
    """`on_cpu` plays the episodes that are wanted step by step, which would only wait for a GPU."""

    name = "cuda"

    def __init__(
        self,
        simulator: Simulator,
        gpus: Sequence[Gpu],
        on_cpu: Engine,
        trace: Trace = build_kernel,
    ) -> None:
        self.simulator, self.interface = simulator, simulator.interface
        self.inputs = simulator.inputs
        self.episode_steps = simulator.episode_steps
        self.on_cpu = on_cpu
        compiled = kernel_for(simulator, "ptx", "NVIDIA's GPUs", lambda: build(trace(simulator)))
        self.layout, self.streams = compiled.layout, _streams(gpus, compiled.objects[0])
        self.width = sum(stream.width for stream in self.streams)
        self._passes, self._timed = _FIRST_PASSES, (0, 0)

    def run(self, programs: Programs, cases: Cases, steps: int, may_end: bool = True) -> Rollouts:
        layout = self.layout
        check_programs(programs, layout.observations, layout.actions)
        programs = with_registers_reused(programs, layout.observations)
        policies, cases = np.broadcast_arrays(np.arange(len(programs.entries))[:, None], cases)
        words = self.inputs.unpack(cases.ravel()).as_words()
        jobs = np.column_stack([policies.ravel().astype(np.uint32), words])
        stats = np.empty((len(jobs), layout.reported + programs.cells), np.float32)
        began = time.perf_counter()
        self._play(programs, jobs, stats, {"steps": steps, "may_end": int(may_end)})
        self.kernel_seconds += time.perf_counter() - began
        stats = stats.reshape(*cases.shape, -1)
        memories = stats[..., layout.reported :]
        return Rollouts.from_reported(self.simulator.metrics, layout.named(stats), memories)

    def stepper(self, count: int, may_end: bool = True) -> Stepper:
        return self.on_cpu.stepper(count, may_end)

    def make_function(self, graph: Graph, size: int, rows: int) -> Actor:
        return self.on_cpu.make_function(graph, size, rows)

    def _play(
        self, programs: Programs, jobs: NDArray[Any], stats: NDArray[Any], counts: dict[str, int]
    ) -> None:
        """Play jobs and fill in `stats`. What does not fit into memory is played in halves."""
        rows = source.rows_of(self.layout, programs.cells, programs.registers)
        ends = np.cumsum([0, *(x.width for x in self.streams)]) * len(jobs) // self.width
        try:
            shares = [
                _Share(stream, programs, jobs[a:b], stats[a:b], counts | {"row_count": rows})
                for stream, a, b in zip(self.streams, ends, ends[1:], strict=False)
                if a < b
            ]
        except GpuMemoryError:
            if len(jobs) <= BLOCK:
                raise
            for half in (slice(len(jobs) // 2), slice(len(jobs) // 2, None)):
                self._play(programs, jobs[half], stats[half], counts)
            return
        # More threads or a longer program may make a pass take longer by any factor.
        size = (
            max(x.threads for x in shares),
            int(programs.constants.shape[1] + len(programs.code)),
        )
        if any(new > 2 * old for new, old in zip(size, self._timed, strict=True)):
            self._passes = _FIRST_PASSES
        self._timed = size
        for share in shares:
            share.upload()
        while shares:
            shares = self._launch(shares)

    def _launch(self, shares: list["_Share"]) -> list["_Share"]:
        """Launch once, and return the shares that have work left."""
        with giving_way():
            began = time.perf_counter()
            for share in shares:
                share.launch(self._passes)
            left = [share for share in shares if not share.collect()]
            seconds = time.perf_counter() - began
        # A launch that ended early does not tell how long all of its passes would have taken.
        factor = min(_LAUNCH_SECONDS / seconds, _GROWTH if left else 1)
        self._passes = max(1, int(self._passes * factor))
        return left


def _streams(gpus: Sequence[Gpu], ptx: bytes) -> list[Stream]:
    """Open a stream on each GPU. One whose memory is full is left out, unless it is the last."""
    streams: list[Stream] = []
    for gpu in gpus:
        try:
            streams.append(Stream(gpu, ptx))
        except GpuMemoryError:
            if not streams and gpu is gpus[-1]:
                raise
    return streams


class _Share:
    """The jobs of one GPU, and their buffers there."""

    def __init__(
        self,
        stream: Stream,
        programs: Programs,
        jobs: NDArray[np.uint32],
        stats: NDArray[np.float32],
        counts: dict[str, int],
    ) -> None:
        self.stream, self.stats = stream, stats
        self.threads = min(stream.width, len(jobs) + -len(jobs) % BLOCK)
        first, last = int(jobs[0, 0]), int(jobs[-1, 0])
        jobs = jobs.copy()
        jobs[:, 0] -= first
        self.inputs = {
            "counters": np.zeros(2, np.int32),
            "jobs": jobs,
            "code": np.ascontiguousarray(programs.code, np.int32),
            "entries": np.ascontiguousarray(programs.entries[first : last + 1], np.int32),
            "constants": np.ascontiguousarray(programs.constants[first : last + 1], np.float32),
        }
        sizes = {name: x.nbytes for name, x in self.inputs.items()}
        sizes |= {"stats": stats.nbytes, "rows": 4 * self.threads * counts["row_count"]}
        self.arg = dict(zip(sizes, stream.reserve(list(sizes.values())), strict=True)) | counts
        self.arg |= {"job_count": len(jobs), "cell_count": programs.cells, "first": 1}
        self.arg |= {"constant_count": programs.constants.shape[1]}

    def upload(self) -> None:
        for name, array in self.inputs.items():
            self.stream.upload(self.arg[name], array)

    def launch(self, passes: int) -> None:
        values = self.arg | {"passes": passes}
        self.stream.launch(self.threads, [values[x] for x in (*source.POINTERS, *source.COUNTS)])
        self.arg["first"] = 0

    def collect(self) -> bool:
        """Wait for the launch, and fetch the stats if every episode is over."""
        counters = np.zeros(2, np.int32)
        self.stream.wait()
        self.stream.download(counters, self.arg["counters"])
        if done := bool(counters[1] == len(self.stats)):
            self.stream.download(self.stats, self.arg["stats"])
        return done
