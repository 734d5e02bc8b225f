"""The PTX itself: NVIDIA's assembler takes it, and it computes what the native engine does."""

import re
import runpy
from pathlib import Path

import pytest
from support.echoes import check_at_the_edges, echo
from support.ptx_in_c import compile_ptx
from support.springs import assert_alike, mixed_programs, springs
from support.toys import exactly, random_linear_graphs, seeds

from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.runtime import tasks
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.accelerated import open_cuda
from gpcompile.runtime.engines.cuda import driver

ROOT = Path(__file__).parents[4]
ROBOTS = {
    "brax": "inverted_pendulum",
    "playground": "playground:PendulumSwingup",
    "task file": str(ROOT / "examples/robots/furuta.toml"),
}


@pytest.fixture
def loaded(stand_in, monkeypatch):
    """The PTX of each engine that is opened. The stand-in then runs that."""

    def noting(stream, gpu, ptx, open_stream=driver.Stream.__init__):
        texts.append(ptx)
        open_stream(stream, gpu, ptx)

    texts = []
    stand_in.runs_ptx = True
    monkeypatch.setattr(driver.Stream, "__init__", noting)
    return texts


@pytest.mark.parametrize("kind", ROBOTS)
def test_a_small_robot_agrees_with_the_native_engine_and_lives_in_registers(loaded, kind):
    engine = open_cuda(tasks.resolve(ROBOTS[kind]).simulator, threads=1)
    graphs = random_linear_graphs(engine.interface, 3, scale=0.5)
    programs = encode(graphs, len(engine.interface.observations))
    assert_alike(*(x.run(programs, seeds(10), 12) for x in (engine, engine.on_cpu)))
    (ptx,) = loaded
    assert b".extern" not in ptx  # a driver has nothing to link it with
    pytest.importorskip("nvidia.cu13")
    assembled = runpy.run_path(str(ROOT / "benchmarks/registers.py"))["assembled"]
    for architecture in ("sm_80", "sm_90"):
        usage = assembled(ptx, architecture)
        assert 30 < usage.registers <= 255 and usage.stores == usage.loads == 0


@pytest.mark.xdist_group("springs")
def test_memory_and_episodes_of_any_length_agree_with_the_native_engine(loaded):
    engine = exactly("cuda", springs())
    assert_alike(*(x.run(mixed_programs(), seeds(30), 40) for x in (engine, engine.on_cpu)))


def test_a_policys_arithmetic_is_the_interpreters_and_is_rounded_as_ieee_says(loaded):
    engine = echo.__wrapped__("cuda")
    for operator in OPERATORS:
        check_at_the_edges(engine, operator)
    # The assembler never fuses what has a rounding mode. Only tanh and the like go without.
    (ptx,) = loaded
    forms = set(re.findall(rb"^\s*((?:add|sub|mul|div|sqrt|rcp)\S*\.f32)", ptx, re.M))
    assert {b"add.rn.f32", b"mul.rn.f32", b"div.rn.f32", b"sqrt.rn.f32"} <= forms
    assert {x for x in forms if b".rn." not in x} <= {b"add.f32", b"sub.f32", b"mul.f32"}
    assert not re.search(rb"\.(ftz|approx|full)\b", ptx)


def test_a_wrong_instruction_shows(loaded, monkeypatch):
    def planted(ptx):
        return compile_ptx(ptx.replace("add.rn.f32", "sub.rn.f32"))

    monkeypatch.setattr("support.stand_in.compile_ptx", planted)
    with pytest.raises(AssertionError, match="add"):
        check_at_the_edges(echo.__wrapped__("cuda"), "add")
