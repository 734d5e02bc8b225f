"""LLVM's view of this processor: compiling IR to object code, and loading that."""

import ctypes
import functools
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import msgspec

from gpcompile.runtime.digests import digest
from gpcompile.runtime.engines.cache import load_or_build


@functools.cache
def host() -> tuple[str, str, str]:
    """Return the target triple, the processor's name and its features."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def host_lanes() -> int:
    features = host()[2].split(",")
    return 16 if "+avx512f" in features else 8 if "+avx" in features else 4


def host_registers() -> int:
    """Return how many vector registers the processor has."""
    triple, _, features = host()
    return 16 if triple.startswith("x86") and "+avx512f" not in features.split(",") else 32


def _target_machine() -> Any:
    triple, cpu, features = host()
    # The JIT's default code model spends an extra instruction on every constant.
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=cpu, features=features, opt=2, reloc="pic", codemodel="small"
    )


def compile_object(module: Any, optimise: bool) -> bytes:
    """Compile a module. Physics comes simplified, and LLVM's passes would only be slow on it."""
    text = str(module)
    # Machine code is kept by the IR itself, so tasks of one layout share their rollout loop, and
    # an edit that leaves a kernel as it was costs only the tracing.
    key = digest(text, optimise, host(), llvm.llvm_version_info, Path(__file__).read_bytes())
    return load_or_build(f"objects/{key}", _Object, lambda: _Object(_compile(text, optimise))).code


class _Object(msgspec.Struct):
    code: bytes


def _compile(text: str, optimise: bool) -> bytes:
    machine = _target_machine()
    parsed = llvm.parse_assembly(text)
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    parsed.verify()
    if optimise:
        options = llvm.create_pipeline_tuning_options(speed_level=1)
        passes = llvm.create_pass_builder(machine, options)
        passes.getModulePassManager().run(parsed, passes)
    return bytes(machine.emit_object(parsed))


class Library:
    """Object code linked into this process. It is unloaded when this object goes."""

    def __init__(self, objects: Sequence[bytes], names: Sequence[str]) -> None:
        self._jit = llvm.create_lljit_compiler(_target_machine(), use_jit_link=True)
        builder = llvm.JITLibraryBuilder().add_current_process()
        for code in objects:
            builder.add_object_img(code)
        for name in names:
            builder.export_symbol(name)
        self._linked = builder.link(self._jit, uuid.uuid4().hex)

    def function(self, name: str, *argument_types: Any) -> Any:
        """Return a callable that releases the GIL while it runs."""
        return ctypes.CFUNCTYPE(None, *argument_types)(self._linked[name])
