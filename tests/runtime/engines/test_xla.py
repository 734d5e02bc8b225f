"""What the xla engine does for an accelerator's sake."""

import os
import re
import subprocess
import sys

import pytest
from support.springs import assert_alike, mixed_programs, springs
from support.toys import counter, exactly, seeds

from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.xla import engine as xla
from gpcompile.runtime.evaluation import constant_graph


def watched(engine, name):
    """The arguments of each call of one of its jitted functions."""
    calls, function = [], getattr(engine, name)
    setattr(engine, name, lambda *arguments: calls.append(arguments) or function(*arguments))
    return calls, function


@pytest.mark.xdist_group("springs")
def test_an_accelerator_gets_whole_generations_in_loops_that_never_ask_the_host(monkeypatch):
    monkeypatch.setattr(xla, "is_accelerator", lambda device: True)
    monkeypatch.setattr(xla, "keep_compiled_code", lambda: None)
    engine = xla.XlaEngine(springs(), 8)
    (begun, _), (acts, act) = watched(engine, "_begin"), watched(engine, "_act")
    for episodes in (70, 3):
        ours, native = (
            x.run(mixed_programs(), seeds(episodes), 30)
            for x in (engine, exactly("native", springs()))
        )
        assert_alike(ours, native)
    assert [len(keys) for (keys, *_), *_ in begun] == [512, 512]
    loops = re.findall(r" while\(.*", act.lower(*acts[0]).compile().as_text())
    assert loops and all("known_trip_count" in x for x in loops)


def test_it_stops_a_few_steps_after_the_last_episode():
    engine = exactly("xla", counter(ends_on=3))
    steps, _ = watched(engine, "_advance")
    assert (engine.run(encode([constant_graph([0])], 2), seeds(5), 1000).lengths == 3).all()
    assert 3 < len(steps) < 10


KEEPING = """
import os
from support.toys import *
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.xla import engine as xla

jnp.ones(3) + 1  # as loading a task compiles before there is an engine
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
xla.is_accelerator = lambda device: True
xla.XlaEngine(counter(), 4).run(encode([linear_graph([[1, 2]], [3])], 2), seeds(4), 2)
print(os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"])
"""


def test_it_keeps_its_code_and_reserves_no_memory(tmp_path):
    variables = {"GPCOMPILE_CACHE": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    usual = {k: x for k, x in os.environ.items() if not k.startswith(("XLA_", "JAX_COMPILATION"))}
    said = subprocess.check_output(
        [sys.executable, "-c", KEEPING], env=usual | variables, text=True
    )
    assert said == "false\n" and len(list(tmp_path.glob("xla/*"))) >= 3
