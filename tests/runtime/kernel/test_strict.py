"""The maths functions of the native and cuda engines keep within what the operator table allows."""

import ctypes
import functools

import numpy as np
import pytest
from llvmlite import ir

from gpcompile.compiler.ir.intervals import TURN
from gpcompile.compiler.ir.operators import OPERATORS, TINY
from gpcompile.runtime.engines.cuda.source import Thread
from gpcompile.runtime.engines.native import jit
from gpcompile.runtime.engines.native.control_flow import count_to
from gpcompile.runtime.engines.native.emit import FLOAT, INT, POINTER, Vectors, emit_formula
from gpcompile.runtime.kernel.strict import FORMULAS

EXACT = ("sin", "cos", "exp", "log", "tanh", "arctan2")


def call(out, name, *operands):
    return emit_formula(out, FORMULAS[name].function, *operands, strict=FORMULAS[name].strict)


def computed(name, *operands):
    out = Vectors(module := ir.Module(), "run", [INT, *[POINTER] * (len(operands) + 1)], 1)
    count, results, *arrays = out.function.args
    with count_to(out, count) as k:
        out.store(call(out, name, *(out.load(x, out.floats, k) for x in arrays)), results, k)
    out.builder.ret_void()
    library = jit.Library([jit.compile_object(module, False)], ["run"])
    arrays = [np.empty_like(operands[0]), *operands]
    run = library.function("run", ctypes.c_int, *[ctypes.c_void_p] * len(arrays))
    run(len(operands[0]), *(x.ctypes.data for x in arrays))
    return arrays[0]


@functools.cache
def floats():
    """Of every size, of the usual sizes, and where a wave or a logarithm is all but 0."""
    rng, edges = np.random.default_rng(0), [0, np.inf, -np.inf, np.nan, 1, -1, TURN, 3.4e38]
    anything = rng.integers(2**32, size=200_000, dtype=np.uint32).view(np.float32)
    nearest = [16367173 * 2.0**72, 10741887 * 2.0**11]  # to a multiple of pi / 2, of all floats
    parts = rng.normal(0, 30, 100_000), np.arange(100_000) * np.pi / 2, rng.normal(1, 0.1, 50_000)
    return np.hstack([np.float32([*edges, *nearest]), anything, *map(np.float32, parts)])


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_a_wave_uses_float64_only_in_the_branch_for_huge_angles(name):
    out = Thread(ir.Module(), "run", [ir.VectorType(FLOAT, 1)])
    call(out, name, *out.function.args)
    assert ["double" in str(block) for block in out.function.blocks] == [False, True, False, False]
    assert "undef" not in str(out.function)  # which ptxas would keep alive, and spill


def test_every_function_is_held_against_numpy():
    assert set(FORMULAS) == {*EXACT, "fmod"}


@pytest.mark.parametrize("name", EXACT)
@np.errstate(all="ignore")
def test_it_is_within_the_operators_ulps(name):
    operator = OPERATORS[name.replace("arc", "a")]
    operands = [floats(), np.roll(floats(), 1)][: operator.arity]
    if operator.flushes:  # as its formula does first
        operands = [np.where(np.abs(x) < TINY, np.float32(0), x) for x in operands]
    ours, exact = computed(name, *operands), getattr(np, name)(*(x.astype(float) for x in operands))
    finite = np.isfinite(np.float32(exact))
    np.testing.assert_array_equal(ours[~finite], np.float32(exact[~finite]))
    ulps = np.abs(ours - exact)[finite] / np.spacing(np.abs(np.float32(exact[finite])))
    assert ulps.max() <= operator.ulps


@np.errstate(all="ignore")
def test_a_remainder_is_exact():
    others = np.roll(floats(), 7)
    for divisors in (np.full_like(others, TURN), np.where(np.isinf(others), np.float32(3), others)):
        ours = computed("fmod", floats(), divisors)
        np.testing.assert_array_equal(ours, np.fmod(floats(), divisors))
