"""NVIDIA's driver, through cuda-bindings. No other module calls it."""

import contextlib
import ctypes
import importlib
import importlib.util
import os
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from gpcompile.compiler.errors import DeviceError, InputError
from gpcompile.runtime.digests import digest
from gpcompile.runtime.engines.cache import load_or_build

BLOCK = 64  # threads. Small blocks spread a narrow job over many multiprocessors.
ENTRY = "rollout"
OLDEST = (7, 5)  # the compute capability that kernels ask for: Turing, as CUDA 13 does
_OLDEST_DRIVER = 13_000  # as the driver counts: CUDA 13.0, which came with release 580
_UPDATE = "Install release 580 or later."
_NO_DEVICE = "NVIDIA's driver finds no GPU. See what nvidia-smi says, and CUDA_VISIBLE_DEVICES."
_PCI_DEVICES, _NVIDIA = Path("/sys/bus/pci/devices"), "0x10de"
_LOG_BYTES = 4096


class NoGpuError(InputError):
    """There is no GPU that the engine can use."""


class NotEquippedError(NoGpuError):
    """The machine was never meant to use one, so only a user who asks for a GPU is told."""


class GpuMemoryError(NoGpuError):
    """The GPU lacks the memory for this job."""


class Gpu(NamedTuple):
    number: int
    name: str
    capability: tuple[int, int]
    multiprocessors: int


def is_installed() -> bool:
    return all(importlib.util.find_spec(x) for x in ("cuda", "cuda.bindings"))


def _api() -> Any:
    return importlib.import_module("cuda.bindings.driver")


def call(name: str, *args: object) -> Any:
    """Call the driver, and return what it gives besides its status: one value, or a list."""
    status, *results = getattr(_api(), name)(*args)
    if status.name == "CUDA_ERROR_OUT_OF_MEMORY":
        raise GpuMemoryError("the GPU has too little free memory. See in nvidia-smi what holds it.")
    if status.name == "CUDA_ERROR_NO_DEVICE":
        raise NoGpuError(_NO_DEVICE)
    if status.name != "CUDA_SUCCESS":
        raise DeviceError(f"the GPU failed: {name} gave {status.name}.")
    return results[0] if len(results) == 1 else results


def find_gpus() -> list[Gpu]:
    """Return the GPUs that are new enough. Raises NoGpuError, with the cause, if none is."""
    if not is_installed():
        raise NotEquippedError(
            "the cuda extra is missing. Install it with: pip install 'gpcompile[cuda]'"
        )
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        raise NotEquippedError("CUDA_VISIBLE_DEVICES hides every GPU.")
    try:
        call("cuInit", 0)
        found = list(map(_gpu, range(call("cuDeviceGetCount"))))
        version = call("cuDriverGetVersion")
    except DeviceError as error:
        raise NoGpuError(f"NVIDIA's driver does not start: {error}") from None
    except RuntimeError:  # the bindings look for its library on their first call
        if not any(x.read_text().strip() == _NVIDIA for x in _PCI_DEVICES.glob("*/vendor")):
            raise NotEquippedError("no NVIDIA GPU was found on this machine.") from None
        raise NoGpuError(f"NVIDIA's driver is not installed. {_UPDATE}") from None
    usable = [gpu for gpu in found if gpu.capability >= OLDEST]
    if not usable:
        raise NoGpuError(
            f"the {found[0].name} is older than Turing (2018)." if found else _NO_DEVICE
        )
    if version < _OLDEST_DRIVER:
        release = f"{version // 1000}.{version % 1000 // 10}"
        raise NoGpuError(f"NVIDIA's driver is too old: it runs CUDA {release}. {_UPDATE}")
    return usable


def _gpu(number: int) -> Gpu:
    device, attributes = call("cuDeviceGet", number), _api().CUdevice_attribute
    major, minor, count = (
        call("cuDeviceGetAttribute", getattr(attributes, f"CU_DEVICE_ATTRIBUTE_{x}"), device)
        for x in ("COMPUTE_CAPABILITY_MAJOR", "COMPUTE_CAPABILITY_MINOR", "MULTIPROCESSOR_COUNT")
    )
    name = call("cuDeviceGetName", 256, device).partition(b"\0")[0].decode()
    return Gpu(number, name, (major, minor), count)


class _Cubin(Struct):
    image: bytes


class Stream:
    """One kernel on one GPU, with a queue and memory of its own. It shares JAX's context there."""

    def __init__(self, gpu: Gpu, ptx: bytes) -> None:
        api, device = _api(), call("cuDeviceGet", gpu.number)
        self.gpu, self._context = gpu, call("cuDevicePrimaryCtxRetain", device)
        self._owned: dict[str, Any] = {}  # by the function that gives each back
        self._memory = self._size = 0
        weakref.finalize(self, _release, device, self._context, self._owned).atexit = False
        with _current(self._context):
            key = digest(ptx, gpu.capability, call("cuDriverGetVersion"))
            cubin = load_or_build(key, _Cubin, lambda: _assembled(ptx))
            module = self._own("cuModuleUnload", "cuModuleLoadData", cubin.image)
            self._function = call("cuModuleGetFunction", module, ENTRY.encode())
            blocks = call("cuOccupancyMaxActiveBlocksPerMultiprocessor", self._function, BLOCK, 0)
            flags = int(api.CUstream_flags.CU_STREAM_NON_BLOCKING)
            self._queue = self._own("cuStreamDestroy", "cuStreamCreate", flags)
            flags = int(api.CUevent_flags.CU_EVENT_BLOCKING_SYNC)  # or a wait would spin on a core
            self._event = self._own("cuEventDestroy", "cuEventCreate", flags)
        self.width: int = blocks * BLOCK * gpu.multiprocessors  # threads that it holds at once

    def _own(self, release: str, name: str, argument: object) -> Any:
        self._owned[release] = call(name, argument)
        return self._owned[release]

    def reserve(self, sizes: Sequence[int]) -> list[int]:
        """Replace the buffers by one of each size in bytes, and return their addresses."""
        *offsets, total = np.cumsum([0, *(size + -size % 256 for size in sizes)]).tolist()
        if total > self._size:
            with _current(self._context):
                self._size = 0
                if "cuMemFree" in self._owned:
                    call("cuMemFree", self._owned.pop("cuMemFree"))
                # Allocating waits for the whole GPU, so there is room for a little more.
                self._memory = int(self._own("cuMemFree", "cuMemAlloc", total + total // 4))
                self._size = total + total // 4
        return [self._memory + offset for offset in offsets]

    def upload(self, address: int, array: NDArray[Any]) -> None:
        """Queue a copy to the GPU. The array must stay as it is until the next `wait`."""
        self._copy("cuMemcpyHtoDAsync", address, array.ctypes.data, array.nbytes)

    def download(self, array: NDArray[Any], address: int) -> None:
        self._copy("cuMemcpyDtoHAsync", array.ctypes.data, address, array.nbytes)
        self.wait()

    def _copy(self, name: str, target: int, source: int, size: int) -> None:
        if size:
            with _current(self._context):
                call(name, target, source, size, self._queue)

    def launch(self, threads: int, arguments: Sequence[int]) -> None:
        # The driver reads as many bytes as each parameter has, and the low ones come first.
        values = np.array(arguments, np.uint64)
        places = values.ctypes.data + 8 * np.arange(len(values), dtype=np.uint64)
        shape = (threads // BLOCK, 1, 1, BLOCK, 1, 1)
        with _current(self._context):
            call("cuLaunchKernel", self._function, *shape, 0, self._queue, places.ctypes.data, 0)

    def wait(self) -> None:
        with _current(self._context):
            call("cuEventRecord", self._event, self._queue)
            call("cuEventSynchronize", self._event)


@contextlib.contextmanager
def _current(context: Any) -> Iterator[None]:
    call("cuCtxPushCurrent", context)
    try:
        yield
    finally:
        _api().cuCtxPopCurrent()  # after a fault this fails too, and would hide the cause


def _assembled(ptx: bytes) -> _Cubin:
    option, log = _api().CUjit_option, bytearray(_LOG_BYTES)
    options = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
    state = call("cuLinkCreate", len(options), options, [log, len(log)])
    kind = _api().CUjitInputType.CU_JIT_INPUT_PTX
    try:
        call("cuLinkAddData", state, kind, ptx + b"\0", len(ptx) + 1, b"gpcompile", 0, [], [])
        image, size = call("cuLinkComplete", state)
        return _Cubin(ctypes.string_at(int(image), size))
    except DeviceError as error:
        said = log.partition(b"\0")[0].decode(errors="replace")
        raise DeviceError(f"{error} {said}".strip()) from None
    finally:
        _api().cuLinkDestroy(state)


def _release(device: Any, context: Any, owned: dict[str, Any]) -> None:
    with contextlib.suppress(DeviceError), _current(context):  # a fault leaves nothing to free
        for name, handle in reversed(owned.items()):
            call(name, handle)
    _api().cuDevicePrimaryCtxRelease(device)
