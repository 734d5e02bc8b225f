"""A task that tracing would freeze, or that is edited between two commands."""

from pathlib import Path

import numpy as np
import pytest
from support.command_line import cli
from support.robots import TOY, write_toy
from support.strategies import equations

import gpcompile
from gpcompile.runtime import tasks

EVOLVE = "evolve toy.py:Track --generations 3 --out run"
STUDY = 'tasks = "toy.py:Track"\nmethods = "default"\ngenerations = 3\nseeds = '


def edit(old, new):
    text = Path("toy.py").read_text()
    assert old in text
    Path("toy.py").write_text(text.replace(old, new))


def with_step(*lines):
    body = "".join(f"        {line}\n" for line in lines)
    head = "import random\nLOG = []\nclass Other(Track):\n    queue = [0.0, 0.0]\n    count = 0\n"
    head += "    inner = Track()\n    inner.count = 0\n    rng = np.random.default_rng(0)\n"
    return write_toy(f"{head}    def step(self, state, action):\n{body}", "Other")


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (["self.queue.append(action[0])", "paid = self.queue.pop(0)"], "changes Other.queue"),
        (["self.count += 1", "paid = 1.0 * (self.count > 5)"], "changes self.count"),
        (["LOG.append(1)", "paid = 1.0 * (len(LOG) > 5)"], "LOG"),
        (["self.inner.count += 1", "paid = 1.0 * (self.inner.count > 5)"], "changes Other.inner"),
        (["paid = 1.0 * (self.rng.random() < 1e-9)"], "changes Other.rng"),
        (["paid = np.random.uniform()"], "the state of np.random"),
        (["paid = np.random.default_rng().uniform()"], "something else on each call"),
        (["paid = random.random()"], "something else on each call"),
    ],
)
def test_state_or_chance_in_python_is_refused(here, lines, said):
    result = cli("tasks", with_step(*lines, "return state.replace(reward=paid)"))
    assert result.exit_code == 2 and said in result.stderr and "State.info" in result.stderr


def test_a_step_may_print(here):
    task = with_step("jax.debug.print('{}', action)", "return state")
    assert cli("tasks", task).exit_code == 0


@pytest.mark.parametrize(
    "reading",
    [
        "np.loadtxt('table')",
        "np.fromfile('table', sep=' ')",
        "np.array(Path('table').read_text().split(), 'f')",
    ],
)
def test_one_number_in_a_long_table_that_it_reads_is_part_of_its_version(here, reading):
    paid = "jax.jit(lambda k: jnp.asarray(TABLE)[k])(action[0].astype(int))"
    task = with_step("open('log', 'w').close()", f"return state.replace(reward={paid})")
    edit("LOG = []", f"TABLE = {reading}")
    versions = []
    for middle in (1, 2):
        np.savetxt("table", np.insert(np.zeros(5000), 2500, middle))
        versions.append(tasks.resolve(task).version)
    first, second = versions
    assert set(first.files) == {"toy.py", "table"}
    assert first.files != second.files and first.trace != second.trace


def test_a_start_drawn_by_numpy_is_refused(here):
    write_toy()
    edit("jax.random.uniform(rng, minval=-1)", "np.random.uniform(-1, 1)")
    assert "its reset changes the state of np.random" in cli("tasks toy.py:Track").stderr


def test_a_delay_in_the_state_is_simulated(here):
    task = with_step(
        "queue = state.info['queue']",
        "state.info['queue'] = jnp.append(queue[1:], action)",
        "return state.replace(reward=queue[0])",
    )
    edit("0.0, 0.0)", "0.0, 0.0, info={'queue': jnp.zeros(2)})")
    assert gpcompile.evaluate(equations("o0 = 1", 2), task=task).mean == 8


def test_an_edit_to_only_the_first_observation_never_meets_a_stale_kernel(here):
    task = with_step("return state.replace(obs=jnp.zeros(2), reward=action[0])")
    assert gpcompile.evaluate(equations("o0 = i1", 2), task=task).mean == 0
    edit("minval=-1), 0.0]", "minval=-1), 0.25]")
    assert gpcompile.evaluate(equations("o0 = i1", 2), task=task).mean == 0.25


def test_a_run_resumes_after_a_comment_but_not_after_a_change(here, unverified):
    write_toy()
    assert cli(EVOLVE).exit_code == 0
    edit("GAIN = 0.5", "GAIN = 0.5  # of the law")
    assert cli(f"{EVOLVE} --resume").exit_code == 0
    assert "edited" not in cli("show run").stdout
    edit("GAIN = 0.5", "GAIN = 0.7")
    result = cli(f"{EVOLVE} --resume")
    assert result.exit_code == 2 and "has changed since the run" in result.stderr
    assert gpcompile.load_policy("run").evidence.edited_since == ("toy.py",)
    assert "toy.py" in cli("show run").stdout.partition("Mean return")[2]


def test_a_study_never_holds_two_versions_of_a_task(here, unverified):
    write_toy()
    Path("study.toml").write_text(f"{STUDY}1")
    assert gpcompile.study("study.toml", "out", workers=0, trust=True).performed == 1
    Path("study.toml").write_text(f"{STUDY}2")
    Path("toy.py").write_text(TOY.replace("0.5", "0.7"))
    with pytest.raises(gpcompile.InputError, match="from before its task was edited"):
        gpcompile.study("study.toml", "out", workers=0, trust=True)
    write_toy()
    assert gpcompile.study("study.toml", "out", workers=0).performed == 1


def test_no_path_of_this_machine_goes_into_a_controller(here):
    write_toy()
    Path("law.txt").write_text("o0 = i0")
    gpcompile.export(gpcompile.import_policy("law.txt", task=f"{here}/toy.py:Track"), "law.c")
    for text in (Path(name).read_text() for name in ("law.c", "law.h")):
        assert "toy.py:Track" in text and here.name not in text
