"""A worse policy never looks better."""

import json
from pathlib import Path

import pytest
from support.command_line import cli
from support.robots import write_toy

import gpcompile

# Every step costs, and an action above a half breaks the simulation.
COSTS = """
class Costs(Track):
    def step(self, state, action):
        obs = jnp.where(action[0] > 0.5, jnp.nan, state.obs.at[1].add(0.1))
        return state.replace(obs=obs, reward=action[0] - 2)

class Fragile(Track):
    def step(self, state, action):
        obs = jnp.where(state.obs[0] > 0, jnp.nan, state.obs)
        return state.replace(obs=obs, reward=-1 - jnp.square(action[0] - 0.3))

class Offset(Track):
    def step(self, state, action):
        return (after := super().step(state, action)).replace(reward=after.reward + 100)

class Dead(Track):
    def step(self, state, action):
        return super().step(state, action).replace(obs=state.obs)
"""
pytestmark = pytest.mark.xdist_group("fairness")


@pytest.fixture(autouse=True)
def toys(here, unverified):
    write_toy(COSTS)


def imported(law, task):
    Path("law.txt").write_text(law)
    return gpcompile.import_policy("law.txt", task=task)


def test_diverging_does_not_pay_in_evidence_or_in_a_diff():
    idle, reckless = (imported(f"o0 = {x}", "toy.py:Costs") for x in (0, 1))
    scored, compared = gpcompile.evaluate(reckless), gpcompile.diff(idle, reckless)
    assert scored.diverged == 100 and scored.best <= scored.idle_mean == -20
    returns = compared.returns
    assert (returns.better, returns.worse, returns.new_diverged) == (0, 100, 100)
    assert returns.change < 0 and "diverged" in compared.text


@pytest.mark.parametrize("algorithm", ["default", "ga", "nsga2", "map-elites", "linear"])
def test_nor_in_a_search(algorithm):
    found = gpcompile.evolve("toy.py:Costs", "run", algorithm=algorithm, generations=40).evidence
    assert found.diverged == 0 and found.idle_mean + 2 < found.mean <= -15


def test_nor_in_a_study_which_names_them():
    Path("study.toml").write_text(
        'tasks="toy.py:Fragile"\nmethods="default"\nseeds=1\ngenerations=30'
    )
    result = cli("study study.toml --out out --workers 0 --trust --json")
    (run,) = json.loads(result.stdout)["runs"]
    assert run["mean"] <= -10 and 30 < run["diverged"] < 70  # no whole episode beats -10
    for said in (result.stderr, cli("report out").stderr, Path("out/report.html").read_text()):
        assert f"{run['diverged']} episodes" in said


def test_a_constant_in_the_reward_does_not_deliver_doing_nothing():
    found = gpcompile.evolve("toy.py:Offset", "run", generations=300).evidence
    assert found.idle_mean < 999.3 and found.mean > 999.95


@pytest.mark.parametrize("algorithm", ["default", "linear", "ga"])
def test_a_sensor_that_is_dead_in_simulation_gets_no_gain(algorithm):
    run = gpcompile.evolve("toy.py:Dead", "run", algorithm=algorithm, generations=60)
    assert run.evidence.mean > 0.2 * run.evidence.idle_mean  # both are negative
    for entry in run.front:
        assert "i1" not in gpcompile.show(entry.path).proved.actions[0].drivers


@pytest.mark.slow
def test_nor_does_reachers_height():
    for seed in (4, 5):
        run = gpcompile.evolve("reacher", str(seed), generations=25, seed=seed)
        assert run.operations > 0 and "_z" not in " ".join(run.equations)
