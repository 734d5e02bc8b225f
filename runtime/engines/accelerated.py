"""Engines on a GPU or a TPU: opening one, and whether it would beat the processor."""

import functools
import importlib.util

from gpcompile.compiler.errors import DeviceError
from gpcompile.compiler.log import notify, working
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.engines.cuda import driver
from gpcompile.runtime.engines.cuda.engine import CudaEngine
from gpcompile.runtime.engines.cuda.sharing import decided_once, runs_sharing
from gpcompile.runtime.engines.native.engine import NativeEngine
from gpcompile.runtime.engines.trials import first_disagreement, speed_of
from gpcompile.runtime.kernel.build import Trace, build_kernel
from gpcompile.runtime.kernel.graph import UnsupportedError
from gpcompile.runtime.simulator import Simulator

NARROW = 1024  # episodes at a time. With fewer, a GPU is not worth a compile.
_TIMED = 256  # episodes for each core


def open_cuda(simulator: Simulator, threads: int | None, trace: Trace = build_kernel) -> Engine:
    gpus, once = driver.find_gpus(), _share_trace(trace, simulator)
    return _open_checked_cuda(
        simulator, gpus, NativeEngine(simulator, threads=threads, trace=once), once
    )


def fastest(simulator: Simulator, width: int, threads: int | None) -> Engine:
    """Open the native engine, or an engine that is faster on `width` episodes at a time."""
    once, together = _share_trace(build_kernel, simulator), width * runs_sharing()
    native = NativeEngine(simulator, threads=threads, trace=once)
    if together < NARROW:
        return native
    try:
        other = _open_accelerator(simulator, width, native, once)
        if decided_once(lambda: _name_faster(other, together, native, width)) == other.name:
            return other
    except driver.NotEquippedError:
        pass
    except UnsupportedError as error:
        notify(f"Note: running on the native engine, since cuda cannot take {error}.")
    except (driver.NoGpuError, DeviceError) as error:
        notify(f"Note: running on the native engine, since {error}")
    return native


def _open_accelerator(simulator: Simulator, width: int, native: Engine, trace: Trace) -> Engine:
    if _has_tpu():
        from gpcompile.runtime.engines.xla.engine import XlaEngine

        return XlaEngine(simulator, width)
    return _open_checked_cuda(simulator, driver.find_gpus(), native, trace)


@working("Timing the engines")
def _name_faster(other: Engine, together: int, native: NativeEngine, width: int) -> str:
    lead = speed_of(other, min(together, other.width))
    lead /= speed_of(native, min(width, _TIMED * native.threads))
    best, worst = (other.name, native.name) if lead > 1 else (native.name, other.name)
    times = max(lead, 1 / lead)
    notify(f"Running on the {best} engine: {times:.1f} times as fast as {worst} on this job.")
    return best


def _share_trace(trace: Trace, simulator: Simulator) -> Trace:
    """Cache a trace for two engines to share, since tracing takes most of a compile."""
    kernel = functools.cache(lambda: trace(simulator))
    return lambda _: kernel()


@working("Preparing the GPU")
def _open_checked_cuda(
    simulator: Simulator, gpus: list[driver.Gpu], native: Engine, trace: Trace
) -> Engine:
    engine = CudaEngine(simulator, gpus, native, trace)
    if field := first_disagreement(engine, native):
        raise DeviceError(f"the cuda engine and the native engine differ in {field!r}.")
    return engine


def has_gpu() -> bool:
    try:
        return bool(driver.find_gpus())
    except driver.NoGpuError:
        return False


def note_missing_gpu() -> None:
    """Tell the user of the xla engine why it has no GPU."""
    try:
        if not _has_tpu():
            driver.find_gpus()
    except driver.NotEquippedError:
        pass
    except driver.NoGpuError as error:
        notify(f"Note: xla runs on the processor, since {error}")


def _has_tpu() -> bool:
    if importlib.util.find_spec("libtpu") is None:
        return False
    import jax

    return jax.default_backend() == "tpu"
