"""What docs/architecture.md says: each extension is one module and one line, or one row."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
from support.command_line import cli
from support.strategies import equations, policy_of
from support.toys import as_task, imitation, linear_graph

import gpcompile
from gpcompile.compiler.codegen.targets import TARGETS
from gpcompile.compiler.codegen.targets.base import BANNER, ControllerOutput, Target
from gpcompile.runtime import tasks
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.evaluation import draw_seeds
from gpcompile.runtime.interpreter import interpret
from gpcompile.runtime.tasks.task import TaskKind
from gpcompile.search.history import Record
from gpcompile.search.laws.to_genome import source_of
from gpcompile.search.method import Generations, Method, RunSettings
from gpcompile.search.methods import METHODS

ROOT = Path(__file__).parents[1]


def resolve_gain(name, backend, trust):
    task = as_task(imitation(lambda x: float(name.removeprefix("gain:")) * x[0], observations=1))
    return dataclasses.replace(task, interface=msgspec.structs.replace(task.interface, task=name))


@pytest.fixture
def gains(here, monkeypatch):
    kind = TaskKind("gain:NUMBER", lambda x: x if x.startswith("gain:") else None, resolve_gain)
    monkeypatch.setattr(tasks, "KINDS", [*tasks.KINDS, kind])


def test_a_kind_of_task(gains):
    assert gpcompile.evolve("gain:0.7", "run", generations=60).evidence.mean > -0.1
    for line in (
        "tasks gain:2",
        "evaluate run",
        "diff run run",
        "replay run -o x.html",
        "show run",
    ):
        assert cli(line).exit_code == 0, line
    assert "gain:NUMBER" in cli("tasks nothing").stderr


class GuessSettings(RunSettings, frozen=True, kw_only=True):
    generations: Generations | None = None
    spread: float = 1.0
    notes: str = ""


class Guesses(msgspec.Struct):
    gain: float = 0.0
    score: float = -np.inf


class Guessing:
    def __init__(self, task, engine, settings, start):
        self.engine, self.settings, self.state = engine, settings, Guesses()

    def step(self, rng, progress, last):
        gain = rng.normal(0, self.settings.spread)
        played = self.engine.run(encode([linear_graph([[gain]], [0])], 1), draw_seeds(rng, 64), 1)
        self.state = max(
            self.state, Guesses(gain, played.returns.mean().item()), key=lambda x: x.score
        )
        return Record(best=self.state.score, steps=last.steps + 64)

    def contenders(self):
        return [source_of(linear_graph([[self.state.gain]], [0]), "cgp", self.engine.interface)]


def test_a_search_method(gains, monkeypatch, unverified):
    method = Method("guess", "evolve", GuessSettings, Guessing, lambda *_: {"generations": 50})
    monkeypatch.setitem(METHODS, "guess", method)
    Path("my.toml").write_text('spread = 0.5\nnotes = "Runs/PPO"')
    for again in ("", "--resume"):
        result = cli(f"evolve gain:0.7 --algorithm guess --config my.toml --json --out run {again}")
        assert json.loads(result.stdout)["evidence"]["mean"] > -1
    assert gpcompile.load_policy("run").provenance.settings["notes"] == "Runs/PPO"
    Path("study.toml").write_text('tasks = "gain:0.7"\nmethods = "guess"\nseeds = 2')
    assert all(x.mean > -1 for x in gpcompile.study("study.toml", "out", workers=0).runs)
    assert gpcompile.report("out").groups[0].runs == 2


def render_text(listing, name):
    return {name: "\n".join([f"# {BANNER}", *listing.equation_texts(), ""])}


def run_text(path, interface, observations):
    return ControllerOutput(*interpret(policy_of(path.read_text(), interface), observations), None)


def test_a_target(here, monkeypatch):
    monkeypatch.setitem(TARGETS, "text", Target("text", ".txt", "# {}", render_text, run_text))
    policy = equations("o0 = tanh(2 * i0 - i1)")
    assert gpcompile.export(policy, "law.txt").target == "text"
    assert gpcompile.export(policy, "law.txt", check=True).passed
    assert gpcompile.verify(policy, "law.txt").passed
    assert not gpcompile.verify(equations("o0 = tanh(2 * i0 + i1)"), "law.txt").passed


ROW = """
    Operator(
        "floor", 1, lambda xp, x: xp.floor(x), intervals.rising(np.floor), lambda s, x: s.floor(x),
        _function("floor", "floorf"), "floor", growth_odds=1,
    ),
"""
USES_IT = """
import gpcompile
open("law.txt", "w").write("slide = 0.1 * floor(50 * hinge_angle + 9 * hinge_velocity)")
policy = gpcompile.import_policy("law.txt", task="inverted_pendulum")
assert r"\\lfloor" in gpcompile.show(policy, format="latex").text
assert gpcompile.verify(policy).passed

from support.strategies import equations
from support.toys import as_task, exactly, imitation, seeds
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime.bytecode import encode
import jax.numpy as jnp
programs = encode([graph_of(equations("o0 = tanh(floor(3 * i0))", 1))], 1)
for name in ("native", "xla"):
    engine = exactly(name, imitation(lambda x: jnp.floor(3 * x[0]), observations=1))
    assert engine.run(programs, seeds(20), 1).returns.min() > -1e-6
"""


def test_an_operator(here):
    """In a copy of the source, since tables are made from the rows when modules load."""
    shutil.copytree(ROOT / "src/gpcompile", "gpcompile")
    table = Path("gpcompile/compiler/ir/operators.py")
    table.write_text(table.read_text().replace("\n)\n# fmt: on", f"{ROW})\n# fmt: on"))
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    done = subprocess.run(
        [sys.executable, "-c", USES_IT], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
