"""What only a real GPU can show. These need neither Brax nor MuJoCo: see `make gpu`."""

import dataclasses
import os
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ks_2samp
from support.echoes import check_at_the_edges, echo
from support.springs import assert_alike, mixed_programs, springs
from support.toys import exactly, random_linear_graphs, seeds

from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.cuda import engine as cuda
from gpcompile.runtime.engines.cuda.sharing import side_by_side

pytestmark = pytest.mark.gpu
TRACED = sorted(Path(os.environ.get("KERNELS", "kernels")).glob("*.pickle"))


def opened(name):
    """A copy has no fingerprint, whose digest would look for Brax."""
    return exactly(name, dataclasses.replace(springs()))


@pytest.fixture(scope="module")
def engine():
    return opened("cuda")


@pytest.mark.parametrize("waves", [0.001, 1, 2.3])
def test_it_agrees_with_the_native_engine_at_any_width(engine, waves):
    starts = seeds(int(1 + waves * engine.width / 5))
    ours, theirs = (x.run(mixed_programs(), starts, 20) for x in (engine, opened("native")))
    assert_alike(ours, theirs, share=0.999)


def test_no_result_depends_on_the_launches_or_on_other_runs(engine, monkeypatch):
    def play(player):
        return player.run(mixed_programs(), seeds(engine.width // 4), 20)

    first = play(engine)
    for again in side_by_side(play, [engine, opened("cuda"), opened("cuda")]):
        np.testing.assert_equal(again, first)
    monkeypatch.setattr(cuda, "_LAUNCH_SECONDS", 0)
    np.testing.assert_equal(play(engine), first)


@pytest.mark.parametrize("name", ["cuda", "xla"])
def test_each_operator_matches_the_interpreter_at_the_edges(name):
    for operator in OPERATORS:
        check_at_the_edges(echo(name), operator)


def test_xla_agrees_and_repeats_itself():
    once, again, native = (
        opened(x).run(mixed_programs(), seeds(200), 20) for x in ("xla", "xla", "native")
    )
    np.testing.assert_equal(once, again)
    assert_alike(once, native, share=0.995)


@pytest.mark.parametrize("path", TRACED, ids=[path.stem for path in TRACED])
def test_a_robots_returns_are_distributed_as_on_the_native_engine(path):
    traced = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/gpu_kernels.py"))["load"](
        path
    )
    graphs = random_linear_graphs(traced.interface, 4)
    programs, engine = encode(graphs, len(traced.interface.observations)), traced.engine("cuda")
    ours, theirs = (x.run(programs, seeds(250), 100) for x in (engine, engine.on_cpu))
    assert theirs.returns.std() > 0
    for a, b in ((ours.returns, theirs.returns), (ours.lengths, theirs.lengths)):
        assert ks_2samp(a.ravel(), b.ravel(), method="asymp").statistic < 0.05
