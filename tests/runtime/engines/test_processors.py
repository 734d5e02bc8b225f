"""The native engine for other processors than this one."""

import functools
import pickle

import llvmlite.binding as llvm
import numpy as np
import pytest
from support.toys import brax_engine, random_linear_graphs, seeds

from gpcompile.runtime import tasks
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.native import jit
from gpcompile.runtime.engines.native.engine import NativeEngine, build
from gpcompile.runtime.kernel.build import build_kernel

TASK = "inverted_double_pendulum"
AARCH64 = 183  # ELF's number for it


pytestmark = pytest.mark.xdist_group(TASK)


@functools.cache
def kernel():
    """It knows no target, so one serves them all."""
    return build_kernel(tasks.resolve(TASK).simulator)


def test_a_kernel_can_be_pickled_for_a_machine_without_brax():
    assert pickle.loads(pickle.dumps(kernel())).layout == kernel().layout


def play(engine):
    programs = encode(random_linear_graphs(engine.interface, 3), len(engine.interface.observations))
    return engine.run(programs, seeds(7), 5)


@pytest.mark.parametrize(
    ("lanes", "processor", "features"),
    [(4, "x86-64", "+sse2"), (8, "haswell", "+avx,+avx2,+fma"), (16, "haswell", "+avx,+avx2,+fma")],
)
def test_every_vector_width_gives_the_same_episodes(monkeypatch, lanes, processor, features):
    usual, (triple, _, host_features) = play(brax_engine(TASK)), jit.host()
    # With all of its features, this machine can run that one's code.
    if set(features.split(",")) <= set(host_features.split(",")):
        monkeypatch.setattr(jit, "host", lambda: (triple, processor, features))
    other = play(NativeEngine(tasks.resolve(TASK).simulator, lanes=lanes, trace=lambda _: kernel()))
    np.testing.assert_array_equal(other.lengths, usual.lengths)
    np.testing.assert_allclose(other.finals, usual.finals, atol=1e-4)


def test_a_kernel_compiles_for_aarch64(monkeypatch):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    monkeypatch.setattr(jit, "host", lambda: ("aarch64-unknown-linux-gnu", "generic", "+neon"))
    assert jit.host_lanes() == 4
    for code in build(kernel(), 4).objects:
        assert code[:4] == b"\x7fELF" and int.from_bytes(code[18:20], "little") == AARCH64
        assert len(code) > 2000
