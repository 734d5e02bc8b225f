"""The cuda engine's own host code and kernel, behind a stand-in for the driver."""

import functools
import gc
import inspect
import re
import uuid
from pathlib import Path

import numpy as np
import pytest
from support.springs import assert_alike, mixed_programs, springs
from support.toys import brax_engine, exactly, random_linear_graphs, seeds

from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines import registers
from gpcompile.runtime.engines.cuda import driver
from gpcompile.runtime.engines.cuda import engine as cuda
from gpcompile.runtime.engines.trials import first_disagreement

pytestmark = [pytest.mark.usefixtures("stand_in"), pytest.mark.xdist_group("springs")]


def played(name, episodes, steps=40):
    return exactly(name, springs()).run(mixed_programs(), seeds(episodes), steps)


@pytest.mark.parametrize("episodes", [1, 13, 64, 77], ids="{} of 5 policies".format)
def test_it_agrees_with_the_native_engine_however_full_the_last_block_is(episodes):
    ours, theirs = played("cuda", episodes), played("native", episodes)
    assert_alike(ours, theirs)
    assert episodes == 1 or (len(np.unique(theirs.lengths)) > 5 and theirs.memories.any())


def test_it_agrees_on_a_robot():
    native = brax_engine("inverted_pendulum")
    ours = brax_engine("inverted_pendulum", name="cuda")
    programs = encode(random_linear_graphs(native.interface, 3, scale=1), 4)
    assert_alike(*(x.run(programs, seeds(50), 30) for x in (ours, native)))
    assert first_disagreement(ours, native) is None


def test_the_check_at_the_start_resumes_a_launch(stand_in):
    engine = exactly("cuda", springs())
    assert first_disagreement(engine, engine.on_cpu) is None
    assert [x["first"] for x in stand_in.launches][:2] == [1, 0]


def test_all_gpus_share_a_generation_by_their_sizes(stand_in):
    alone = played("cuda", 100)
    stand_in.gpus, stand_in.launches = [((9, 0), 3), ((6, 1), 9), ((8, 0), 1)], []
    np.testing.assert_equal(played("cuda", 100), alone)
    assert {(x["gpu"], x["job_count"]) for x in stand_in.launches} == {(0, 375), (2, 125)}


def test_launches_are_as_long_as_the_clock_allows_and_change_no_result(stand_in, monkeypatch):
    monkeypatch.setattr(cuda, "_LAUNCH_SECONDS", np.inf)
    engine, programs = exactly("cuda", springs()), mixed_programs()
    for _ in range(6):  # here the first thread takes one episode after another
        stand_in.launches.clear()
        whole = engine.run(programs, seeds(20), 40)
    assert len(stand_in.launches) == 1
    monkeypatch.setattr(cuda, "_LAUNCH_SECONDS", 1e-9)
    engine.run(programs, seeds(20), 40)
    stand_in.launches.clear()
    np.testing.assert_equal(engine.run(programs, seeds(20), 40), whole)
    assert [x["passes"] for x in stand_in.launches] == [1] * 40


def test_a_batch_that_does_not_fit_is_played_in_parts(stand_in):
    whole, (size,) = played("cuda", 60), {x["row_count"] for x in stand_in.launches}
    stand_in.room, stand_in.launches = 4 * size * 128, []
    np.testing.assert_equal(played("cuda", 60), whole)
    assert max(x["job_count"] for x in stand_in.launches) <= 64


def test_a_gpu_that_is_full_is_left_out(stand_in):
    stand_in.gpus, stand_in.full = [((9, 0), 1)] * 2, {0}
    assert_alike(played("cuda", 9), played("native", 9))
    assert {x["gpu"] for x in stand_in.launches} == {1}


@pytest.fixture
def unassembled(monkeypatch):
    """No cubin is found, even in a cache that an earlier run of the tests has filled."""
    monkeypatch.setattr(driver, "digest", functools.partial(driver.digest, uuid.uuid4()))


def test_the_assembled_kernel_is_kept_for_each_kind_of_device(stand_in, unassembled):
    def assembles(capability, version):
        stand_in.gpus, stand_in.version, stand_in.calls = [(capability, 1)], version, []
        exactly("cuda", springs())
        return "cuLinkComplete" in stand_in.calls

    kinds = [((12, 0), 13_000), ((12, 0), 13_000), ((10, 0), 13_000), ((12, 0), 13_010)]
    assert [assembles(*kind) for kind in kinds] == [True, False, True, True]


def test_a_long_sum_needs_two_registers():
    programs = mixed_programs()
    first = 40 + programs.constants.shape[1]
    assert programs.registers > first + 80
    assert registers.with_registers_reused(programs, 40).registers == first + 2


def test_every_driver_call_is_made_as_documented_and_all_is_given_back(stand_in, unassembled):
    """The bindings themselves convert each argument, and refuse a wrong number or type."""
    from cuda.bindings import driver as bindings

    gc.collect()
    stand_in.calls = []
    held = len(stand_in.memory), stand_in.retained.total(), set(stand_in.objects)
    played("cuda", 3)
    gc.collect()
    kinds = {stand_in.objects[x][0] for x in stand_in.objects.keys() - held[2]}
    assert (len(stand_in.memory), stand_in.retained.total(), kinds) == (*held[:2], {"function"})
    named = set(re.findall(r"\bcu[A-Z]\w+", Path(driver.__file__).read_text()))
    assert named == set(stand_in.calls)
    for name in named:
        function = getattr(bindings, name)
        assert "deprecated" not in function.__doc__.split("\n\n")[1].lower()
        documented = re.findall(r"^ *\w+ : ", function.__doc__, re.M)
        taken = len(inspect.signature(getattr(stand_in, name)).parameters)
        assert taken == len(documented) or name in ("cuLinkAddData", "cuLaunchKernel"), name
