"""Full disks, and files that were damaged or edited between a stop and a resume."""

import errno
import functools
import itertools
import os
import shutil
from pathlib import Path

import pytest
from support.command_line import cli, history, results
from support.strategies import equations
from support.toys import brax_engine, seeds

from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime import tasks
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.native import engine as native
from gpcompile.runtime.engines.native.engine import NativeEngine
from gpcompile.runtime.kernel.build import build_kernel
from gpcompile.search.runs import checkpoints

pytestmark = pytest.mark.xdist_group("disks")
EVOLVE = "evolve inverted_pendulum --generations 3 --preset paper"
NEWEST, EARLIER = Path("run/checkpoint.msgpack"), Path("run/checkpoint.earlier.msgpack")


@pytest.fixture(autouse=True)
def saving_every_generation(here, monkeypatch, unverified):
    monkeypatch.setattr(checkpoints, "_SAVE_EVERY", 0)
    monkeypatch.setattr(checkpoints, "_SAVING_SHARE", 1e9)


@pytest.fixture
def whole():
    assert cli(f"{EVOLVE} --out run").exit_code == 0
    return results("run")


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("line", [EVOLVE, "study study.toml --workers 0"])
def test_a_disk_that_fills_at_any_write_loses_nothing(monkeypatch, line):
    Path("study.toml").write_text(
        'tasks="inverted_pendulum"\nmethods="cgp"\nseeds=1\ngenerations=2'
    )
    assert cli(f"{line} --out whole").exit_code == 0
    for room in itertools.count():
        writes = itertools.count()

        def filling(descriptor, room=room, writes=writes):
            if next(writes) >= room:
                os.ftruncate(descriptor, os.fstat(descriptor).st_size - 5)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", filling)
            stopped = cli(f"{line} --out run{room}")
        if stopped.exit_code == 0:
            break
        assert stopped.exit_code == 2 and "No space left" in stopped.stderr
        assert cli(f"{line} --resume --out run{room}").exit_code == 0
        assert results(f"run{room}") == results("whole")
    assert room > 8


@pytest.mark.parametrize("damage", [flip_a_bit, lambda path: path.write_bytes(b"")])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(whole, damage):
    damage(NEWEST)
    resumed = cli(f"{EVOLVE} --resume --out run")
    assert "is damaged. Going on from the one before, at generation 2" in resumed.stderr
    assert results("run") == whole


def test_two_damaged_checkpoints_are_refused_unharmed(whole):
    flip_a_bit(NEWEST)
    flip_a_bit(EARLIER)
    refused = cli(f"{EVOLVE} --resume --out run")
    assert refused.exit_code == 2 and "Remove both" in refused.stderr and results("run") == whole
    EARLIER.unlink()
    assert "from the beginning" in cli(f"{EVOLVE} --resume --out run").stderr
    assert results("run") == whole


def test_a_history_that_was_cut_short_is_reported(whole):
    os.truncate("run/history.jsonl", 200)
    assert "lost generations 2 to 3" in cli(f"{EVOLVE} --resume --out run").stderr
    assert history("run") == whole["history.jsonl"][:1]


def test_an_edited_config_or_another_runs_checkpoint_is_named(whole):
    config = Path("run/config.toml")
    config.write_text(config.read_text().replace("nodes = 50", "nodes = 9"))
    assert "nodes = 50, but now has 9" in cli(f"{EVOLVE} --resume --out run").stderr
    assert cli(f"{EVOLVE} --genome lgp --out other").exit_code == 0
    shutil.copy(NEWEST, "other")
    assert "genome = 'cgp', but now has 'lgp'" in cli(f"{EVOLVE} --resume --out other").stderr


def test_a_kill_before_the_settings_were_saved_leaves_a_usable_folder(whole):
    line = f"{EVOLVE} --from run --resume --out"
    assert "starts from the beginning" in cli(line, "unbroken").stderr
    Path("broken").mkdir()
    shutil.copy("unbroken/start.json", "broken")
    Path("broken/.gpcompile-0123abcd.part").write_text("task = ")
    assert cli(line, "broken").exit_code == 0 and results("broken") == results("unbroken")


def test_a_damaged_or_unwritable_kernel_cache_costs_only_a_rebuild(here, monkeypatch):
    simulator, builds = tasks.resolve("inverted_pendulum").simulator, []
    compiled = native.build(build_kernel(simulator), brax_engine("inverted_pendulum").lanes)
    monkeypatch.setattr(native, "build", lambda *_: builds.append(1) or compiled)
    monkeypatch.setenv("GPCOMPILE_CACHE", "cache")
    engine = functools.partial(NativeEngine, simulator, trace=lambda _: None)
    engine()
    flip_a_bit(next(here.glob("cache/*.kernel")))
    engine()
    engine()
    assert len(builds) == 2
    Path("file").touch()
    monkeypatch.setenv("GPCOMPILE_CACHE", "file/cache")  # even root cannot write there
    engine()
    assert len(builds) == 3


@pytest.mark.parametrize("place", [(0, 0), (0, 1), (0, 2), (0, 3), (1, 1), (2, 0)])
@pytest.mark.parametrize("value", [-1, 1000])
def test_an_instruction_out_of_range_never_reaches_the_kernel(place, value):
    programs = encode([graph_of(equations("o0 = i0 * i1", 4))], 4)
    programs.code[place] = value
    with pytest.raises(ValueError, match="reach outside"):
        brax_engine("inverted_pendulum").run(programs, seeds(1), 1)


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS])
def test_a_disk_without_locks_can_be_used_again_and_again(monkeypatch, number):
    def refuse(*arguments):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", refuse)
    assert "has no locks" in cli(f"{EVOLVE} --out run").stderr
    Path("run/.lock").write_text("as another host's killed process would leave it")
    assert cli(f"{EVOLVE} --resume --out run").exit_code == 0
