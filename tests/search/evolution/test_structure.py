"""What the default search adds by itself: random shapes and integrators."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from support.command_line import cli, history
from support.task_files import task_on

import gpcompile
from gpcompile.search import methods
from gpcompile.search.evolution.grow_prune import selection
from gpcompile.search.evolution.grow_prune.method import default_method
from gpcompile.search.evolution.grow_prune.plan import Plan

pytestmark = pytest.mark.usefixtures("here", "unverified")
QUIET = {"progress": False, "fresh_episodes": 16}

_BODY = """<mujoco><option timestep="0.01"/><worldbody><body>
  <joint name="j" {}/><geom pos="0 0 -.1" size=".02" mass="1"/></body></worldbody>
  <actuator><motor name="u" joint="j" ctrlrange="{}"/></actuator></mujoco>"""


def task(joint, bounds, reward, seconds, rest):
    signals = '[observations]\nx = "j.qpos"\nv = "j.qvel"\n'
    path = Path(task_on(_BODY.format(joint, bounds), signals + rest))
    text = path.read_text().replace('reward = "1"', f'reward = "{reward}"')
    path.write_text(text.replace("seconds = 1", f"seconds = {seconds}"))
    return str(path)


def pendulum():
    """Its motor holds half of its weight, so it must swing to get up."""
    start = '[start]\n"j.qpos" = [-0.1, 0.1]'
    return task('axis="0 1 0"', "-0.5 0.5", "exp(-4 * (1 + cos(x)) - 0.02 * v^2)", 2.5, start)


@pytest.fixture
def from_nothing(monkeypatch):
    plan = Plan(derives=False, episodes_per_rival=3000)
    monkeypatch.setitem(methods.METHODS, "default", default_method(plan))


@pytest.mark.xdist_group("swing-up")
@pytest.mark.slow
def test_random_shapes_find_a_swing_up_and_a_linear_law_does_not(from_nothing):
    options = {"steps": 25_000_000, "max_operations": 24, "threads": 1, **QUIET}
    run = gpcompile.evolve(pendulum(), "run", **options)
    linear = gpcompile.evolve(pendulum(), "linear", structure="prune", **options)
    assert run.evidence.mean > 150 > 3 * linear.evidence.mean


@pytest.mark.xdist_group("swing-up")
def test_steps_give_one_result_on_any_threads_and_across_stops(monkeypatch):
    """One stop comes among the rivals, and one in a duel."""

    def interrupting(function):
        def interrupted(*arguments):
            monkeypatch.setattr(selection, function.__name__, function)
            os.kill(os.getpid(), signal.SIGINT)
            return function(*arguments)

        return interrupted

    command = f"evolve {pendulum()} --steps 4000000"
    assert cli(f"{command} --threads 1 --out whole").exit_code == 0
    for function, resume in [(selection.halve, ""), (selection.choose_move, "--resume")]:
        monkeypatch.setattr(selection, function.__name__, interrupting(function))
        assert cli(f"{command} --threads 2 --out broken {resume}").exit_code == 130
    assert cli(f"{command} --threads 3 --out broken --resume").exit_code == 0
    assert history("broken") == history("whole")
    assert gpcompile.load_policy("broken").source == gpcompile.load_policy("whole").source
    assert history("whole")[-2]["steps"] < 4_000_000 <= history("whole")[-1]["steps"]


@pytest.mark.slow
def test_an_unknown_load_gets_an_integrator():
    """Delay keeps the gain low, so without one the mass hangs too high or too low."""
    conditions = "[conditions]\nmass = [0.5, 1.5]\ndelay = 0.08"
    path = task('type="slide"', "0 25", "exp(-10 * abs(x))", 4, conditions)
    options = {"steps": 40_000_000, "threads": 1, **QUIET}
    run, without = (gpcompile.evolve(path, f"run{k}", memory=k, **options) for k in (None, 0))
    assert "integral(" in str(run.equations) and "integral(" not in str(without.equations)
    assert run.evidence.mean > 1.2 * without.evidence.mean


@pytest.mark.parametrize("genome", ["cgp", "lgp"])
def test_a_genetic_algorithm_uses_its_cells(genome):
    """The reward is for repeating the last reading, which no law without memory can know."""
    path = task('axis="0 1 0" stiffness="30"', "-1 1", "-(u - tanh(prev(prev(x))))^2", 0.3, "")
    text = Path(path).read_text().replace('v = "j.qvel"', '[start]\n"j.qpos" = [-1, 1]')
    Path(path).write_text(text)
    options = {"algorithm": "ga", "genome": genome, "generations": 150, "threads": 1, **QUIET}
    run, without = (gpcompile.evolve(path, f"run{k}", memory=k, **options) for k in (4, 0))
    assert "prev(" in str(run.equations) and np.isfinite(without.evidence.mean)
    assert run.evidence.mean > without.evidence.mean / 5
