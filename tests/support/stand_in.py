"""A stand-in for NVIDIA's driver, behind the real cuda-bindings.

It is a library named libcuda.so.1, whose functions call back into Python. A launch runs the
kernel's own source, compiled for the processor, for one thread after another. Work is done only
when it is waited for, fresh memory holds rubbish, and breaking a rule of the driver's API fails.
"""

import collections
import ctypes
import functools
import itertools
import re
import subprocess
import tempfile
import threading
import traceback
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p

import numpy as np
from llvmlite import ir

from gpcompile.runtime.engines.cuda import ptx, source
from gpcompile.runtime.engines.native import jit
from gpcompile.runtime.engines.native.emit import BOOL
from support.ptx_in_c import compile_ptx

SHIM = """
int (*find)(const char *, void **);
int cuGetProcAddress_v2(const char *name, void **found, int version, long flags, int *status)
{
    return find(name, found);
}
"""
OUT_OF_MEMORY, NO_DEVICE, INVALID_PTX, ILLEGAL_ADDRESS, UNKNOWN = 2, 100, 218, 700, 999
ERROR_LOG, ERROR_LOG_BYTES = 5, 6  # of CUjit_option
RUBBISH, GUARD = 0x7F, 4096
OUT_INT, OUT_HANDLE, HANDLE = POINTER(c_int), POINTER(c_void_p), c_void_p

PROTOTYPES = {}
SOURCES = {}  # by the PTX that was made of each


def takes(*types, context=True):
    """As cuda.h declares it. Most functions need a current context."""

    def note(function):
        PROTOTYPES[function.__name__] = types, context
        return function

    return note


def remembering(text, to_ptx=ptx.to_ptx):
    """In place of `to_ptx`."""
    SOURCES[(made := to_ptx(text)).encode()] = text
    return made


@functools.cache
def for_the_processor(text):
    """A thread is a warp by itself here, so its vote is its own."""
    vote = ir.Function(module := ir.Module(), ir.FunctionType(BOOL, [BOOL]), source.VOTE)
    ir.IRBuilder(vote.append_basic_block()).ret(*vote.args)
    library = jit.Library([jit.compile_object(x, False) for x in (text, module)], ["play"])
    types = [c_void_p] * len(source.POINTERS) + [c_int] * (len(source.COUNTS) + 1)
    return library, library.function("play", *types)


class Driver:
    def __init__(self):
        self.handles, self.objects, self.local = itertools.count(1000), {}, threading.local()
        # Collecting an engine frees its memory, also in the middle of another call.
        self.memory, self.retained, self.lock = {}, collections.Counter(), threading.RLock()
        self.started = False
        self.reset()

    def reset(self):
        self.gpus, self.version = [((9, 0), 2)], 13_000  # each's capability and multiprocessors
        self.room, self.full, self.launches_left = np.inf, set(), np.inf
        self.calls, self.launches, self.broken_rules = [], [], []
        self.faulted = False
        self.runs_ptx = False  # rather than the source that it was made of, which is faster
        self.complaint = b""  # of the assembler, which then fails

    def answer(self, name, *args):
        with self.lock:
            self.calls.append(name)
            try:
                assert self.started or name in ("cuInit", "cuDriverGetVersion"), "not initialised"
                assert self.stack or not PROTOTYPES[name][1], "no current context"
                if self.faulted and PROTOTYPES[name][1] and name != "cuCtxPopCurrent":
                    return ILLEGAL_ADDRESS
                return getattr(self, name)(*args) or 0
            except Exception:
                self.broken_rules.append(f"{name}: {traceback.format_exc()}")
                return UNKNOWN

    @property
    def stack(self):
        return self.local.__dict__.setdefault("stack", [])

    def new(self, out, kind, value=None):
        out[0] = handle = next(self.handles)
        self.objects[handle] = kind, self.stack[-1], value

    def get(self, handle, kind):
        assert self.objects[handle][:2] == (kind, self.stack[-1]), "of another kind or context"
        return self.objects[handle][2]

    def drop(self, handle, kind):
        self.get(handle, kind)
        del self.objects[handle]

    def check_within(self, address, size):
        allocations = (
            (at, len(x) - 2 * GUARD)
            for at, (gpu, x) in list(self.memory.items())
            if gpu == self.stack[-1]
        )
        assert any(at <= address and address + size <= at + length for at, length in allocations)

    @takes(OUT_INT, context=False)
    def cuDriverGetVersion(self, out):
        out[0] = self.version

    @takes(c_uint, context=False)
    def cuInit(self, flags):
        assert flags == 0
        self.started |= bool(self.gpus)
        return 0 if self.gpus else NO_DEVICE

    @takes(OUT_INT, context=False)
    def cuDeviceGetCount(self, out):
        out[0] = len(self.gpus)

    @takes(OUT_INT, c_int, context=False)
    def cuDeviceGet(self, out, number):
        out[0] = range(len(self.gpus))[number]

    @takes(OUT_INT, c_int, c_int, context=False)
    def cuDeviceGetAttribute(self, out, attribute, device):
        (major, minor), multiprocessors = self.gpus[device]
        out[0] = {75: major, 76: minor, 16: multiprocessors}[attribute]

    @takes(c_void_p, c_int, c_int, context=False)
    def cuDeviceGetName(self, out, length, device):
        ctypes.memmove(out, b"Stand-in\0rubbish".ljust(length), length)

    @takes(OUT_HANDLE, c_int, context=False)
    def cuDevicePrimaryCtxRetain(self, out, device):
        out[0] = device + 1
        self.retained[device] += device not in self.full
        return OUT_OF_MEMORY if device in self.full else 0

    @takes(c_int, context=False)
    def cuDevicePrimaryCtxRelease(self, device):
        self.retained[device] -= 1
        assert self.retained[device] >= 0

    @takes(HANDLE, context=False)
    def cuCtxPushCurrent(self, context):
        self.stack.append(context - 1)

    @takes(OUT_HANDLE)
    def cuCtxPopCurrent(self, out):
        out[0] = self.stack.pop() + 1

    @takes(c_uint, OUT_INT, OUT_HANDLE, OUT_HANDLE)
    def cuLinkCreate(self, count, options, values, out):
        self.new(out, "link", [])
        given = {options[k]: values[k] for k in range(count)}
        self.error_log = given[ERROR_LOG], given[ERROR_LOG_BYTES]

    @takes(HANDLE, c_int, c_void_p, c_size_t, c_char_p, c_uint, c_void_p, c_void_p)
    def cuLinkAddData(self, state, kind, data, size, *_):
        text = ctypes.string_at(data, size)
        assert kind == 1 and text.endswith(b"\0"), "PTX must end in a zero"
        if self.complaint:
            address, room = self.error_log
            ctypes.memmove(address, self.complaint + b"\0", min(room, len(self.complaint) + 1))
            return INVALID_PTX
        self.get(state, "link").append(ctypes.create_string_buffer(b"cubin" + text, 5 + size))

    @takes(HANDLE, OUT_HANDLE, POINTER(c_size_t))
    def cuLinkComplete(self, state, image, size):
        (cubin,) = self.get(state, "link")
        image[0], size[0] = ctypes.addressof(cubin), len(cubin)

    @takes(HANDLE)
    def cuLinkDestroy(self, state):
        for cubin in self.get(state, "link"):
            ctypes.memset(cubin, 0, len(cubin))
        self.drop(state, "link")

    @takes(OUT_HANDLE, c_char_p)
    def cuModuleLoadData(self, out, image):
        assert image.startswith(b"cubin")
        self.new(out, "module", image[5:])

    @takes(HANDLE)
    def cuModuleUnload(self, module):
        self.drop(module, "module")

    @takes(OUT_HANDLE, HANDLE, c_char_p)
    def cuModuleGetFunction(self, out, module, name):
        text = self.get(module, "module")
        parameters = re.search(rb"\.entry %s\((.*?)\)" % name, text, re.S)[1]
        sizes = [int(bits) // 8 for bits in re.findall(rb"\.param \.[ub](\d+)", parameters)]
        if self.runs_ptx or text not in SOURCES:  # as when another process has cached the kernel
            play = compile_ptx(text.decode())
        else:
            play = for_the_processor(SOURCES[text])[1]
        self.new(out, "function", (play, sizes))

    @takes(OUT_INT, HANDLE, c_int, c_size_t)
    def cuOccupancyMaxActiveBlocksPerMultiprocessor(self, out, function, block, shared):
        self.get(function, "function")
        out[0] = 1

    @takes(OUT_HANDLE, c_uint)
    def cuStreamCreate(self, out, flags):
        self.new(out, "stream", [])

    @takes(HANDLE)
    def cuStreamDestroy(self, stream):
        self.drop(stream, "stream")

    @takes(OUT_HANDLE, c_uint)
    def cuEventCreate(self, out, flags):
        self.new(out, "event", {})

    @takes(HANDLE)
    def cuEventDestroy(self, event):
        self.drop(event, "event")

    @takes(HANDLE, HANDLE)
    def cuEventRecord(self, event, stream):
        self.get(event, "event")["after"] = self.get(stream, "stream")

    @takes(HANDLE)
    def cuEventSynchronize(self, event):
        queue = self.get(event, "event")["after"]
        while queue and not self.faulted:
            queue.pop(0)()
        for _, buffer in list(self.memory.values()):
            assert (buffer[:GUARD] == RUBBISH).all() and (buffer[-GUARD:] == RUBBISH).all()
        return ILLEGAL_ADDRESS if self.faulted else 0

    @takes(OUT_HANDLE, c_size_t)
    def cuMemAlloc(self, out, size):
        assert size > 0
        if size > self.room:
            return OUT_OF_MEMORY
        buffer = np.full(size + 2 * GUARD, RUBBISH, np.uint8)
        out[0] = address = buffer.ctypes.data + GUARD
        self.memory[address] = self.stack[-1], buffer

    @takes(HANDLE)
    def cuMemFree(self, address):
        assert self.memory.pop(address)[0] == self.stack[-1]

    @takes(c_void_p, c_void_p, c_size_t, HANDLE)
    def cuMemcpyHtoDAsync(self, target, origin, size, stream):
        self.check_within(target, size)
        self.get(stream, "stream").append(lambda: ctypes.memmove(target, origin, size))

    @takes(c_void_p, c_void_p, c_size_t, HANDLE)
    def cuMemcpyDtoHAsync(self, target, origin, size, stream):
        self.check_within(origin, size)
        self.get(stream, "stream").append(lambda: ctypes.memmove(target, origin, size))

    @takes(HANDLE, *[c_uint] * 7, HANDLE, OUT_HANDLE, c_void_p)
    def cuLaunchKernel(self, function, blocks, *rest):
        *shape, shared, stream, parameters, extra = rest
        play, sizes = self.get(function, "function")
        assert blocks > 0 and shape == [1, 1, ptx.BLOCK, 1, 1] and not shared and not extra
        raw = (ctypes.string_at(parameters[k], size) for k, size in enumerate(sizes))
        arguments = [int.from_bytes(x, "little") for x in raw]
        named = dict(zip((*source.POINTERS, *source.COUNTS), arguments, strict=True))
        self.check_within(named["rows"], 4 * blocks * ptx.BLOCK * named["row_count"])
        self.launches.append(named | {"gpu": self.stack[-1], "stream": stream})

        def run():
            self.launches_left -= 1
            self.faulted = self.launches_left < 0
            for thread in np.random.default_rng(0).permutation(blocks * ptx.BLOCK).tolist():
                play(*arguments, thread)

        self.get(stream, "stream").append(run)


@functools.cache
def installed():
    """For good, since the bindings look up their functions only once."""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", f"{folder}/libcuda.so.1"]
        subprocess.run(["cc", "-xc", "-", *flags], input=SHIM, text=True, check=True)
        library = ctypes.CDLL(f"{folder}/libcuda.so.1")
    driver = Driver()
    driver.callbacks = {
        name.encode(): ctypes.CFUNCTYPE(c_int, *types)(functools.partial(driver.answer, name))
        for name, (types, _) in PROTOTYPES.items()
    }

    def find(name, out):
        is_itself = name == b"cuGetProcAddress"  # which the bindings of 13.0 look up again
        function = library.cuGetProcAddress_v2 if is_itself else driver.callbacks.get(name)
        out[0] = ctypes.cast(function, c_void_p).value
        return 0

    driver.find = ctypes.CFUNCTYPE(c_int, c_char_p, OUT_HANDLE)(find)
    c_void_p.in_dll(library, "find").value = ctypes.cast(driver.find, c_void_p).value
    driver.is_the_only_one = ctypes.CDLL("libcuda.so.1")._handle == library._handle
    return driver
