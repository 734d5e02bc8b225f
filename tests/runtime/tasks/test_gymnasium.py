"""gymnasium:ID"""

import importlib.util
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from support.command_line import cli
from support.strategies import equations, plain_interface, policy_of
from support.toys import seeds

import gpcompile
from gpcompile.runtime import tasks
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Stream, constant_graph, fresh_seeds
from gpcompile.runtime.interpreter import interpret

pytestmark = pytest.mark.xdist_group("gymnasium")
TOY = "gymnasium:support.gym_toys:{}-v0".format
GALLERY = Path(__file__).parents[3] / "generated"


def by_hand(identifier, policy, episodes, gain=1):
    """The returns that a user's own loop gets from the same starts."""
    environment, returns = gymnasium.make(identifier), []
    for seed in fresh_seeds(episodes, 0, Stream.REPORTING).tolist():
        (seen, _), total, over = environment.reset(seed=seed), 0, False
        while not over:
            seen, reward, *ends, _ = environment.step(gain * interpret(policy, seen)[0])
            total, over = total + reward, any(ends)
        returns.append(total)
    return returns


def test_returns_are_those_of_a_plain_loop():
    policy = equations("o0 = -3 * i1 - 0.4 * i2 * sin(i0)", bound=2.0)
    scored = gpcompile.evaluate(policy, task="Gymnasium:pendulum-v1", episodes=20)
    assert scored.returns == pytest.approx(by_hand("Pendulum-v1", policy, 20))
    assert (scored.episode_steps, scored.ended_early, set(scored.lengths)) == (200, 0, {200})


def test_a_brax_policys_range_is_stretched_onto_the_other_simulators(capsys):
    policy = gpcompile.load_policy(GALLERY / "inverted_pendulum")
    scored = gpcompile.evaluate(policy, task="gymnasium:InvertedPendulum-v5", episodes=3)
    assert scored.returns == by_hand("InvertedPendulum-v5", policy, 3, gain=3)
    assert "stretched" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "length", "ended", "diverged"),
    [("Dial", 10, 0, 0), ("Ends", 3, 5, 0), ("Breaks", 3, 0, 5)],
)
def test_truncation_termination_and_divergence_are_told_apart(name, length, ended, diverged):
    off_by_one = equations("o0 = 2 * i0 + 4", observations=2)
    scored = gpcompile.evaluate(off_by_one, task=TOY(name), episodes=5)
    assert (set(scored.lengths), scored.ended_early, scored.diverged) == ({length}, ended, diverged)
    # An episode that diverged counts as a whole one at the same cost a step.
    assert scored.mean == pytest.approx(-10 if diverged else -length)


@pytest.mark.parametrize(("wild", "tame"), [("1e9", "6"), ("-5", "0"), ("sin(log(0 * i0))", "0")])
def test_the_environment_only_sees_actions_within_its_bounds(wild, tame):
    policies = (policy_of(f"o0 = {x}", plain_interface(2, 1, 1e12)) for x in (wild, tame))
    first, second = (gpcompile.evaluate(x, task=TOY("Dial"), episodes=3) for x in policies)
    assert first.returns == second.returns


@pytest.mark.slow
def test_evolve_finds_the_law_and_does_not_depend_on_the_cores(here):
    for threads in (1, 2):
        line = f"evolve {TOY('Dial')} --generations 40 --json --threads {threads} --out {threads}"
        result = cli(line)
        assert "Imported support.gym_toys" in result.stderr
    evidence = json.loads(result.stdout)["evidence"]
    assert evidence["mean"] > -2 and evidence["idle_mean"] < -25
    assert Path("1/policy.json").read_text() == Path("2/policy.json").read_text()


@pytest.mark.parametrize("name", ["SmallSeeds", "Nested"])
def test_an_environment_with_other_habits_runs_in_the_workers(name):
    engine = open_engine(tasks.resolve(TOY(name)), threads=2)
    played = engine.run(encode([constant_graph([0])], 2), seeds(8), 10)
    assert (played.lengths == 10).all() and len(np.unique(played.returns)) == 8


def test_reaching_the_goal_is_told_from_failing():
    scored = gpcompile.evaluate(equations("o0 = 3", 2), task=TOY("Goal"), episodes=40)
    assert scored.ended_early == 40 and 10 < scored.reached_goal < 30


def test_mujoco_leaves_no_log_behind(here):
    assert cli("tasks gymnasium:HalfCheetah-v5").exit_code == 0 and not any(here.iterdir())


def test_known_tasks_have_real_names_and_their_own_bounds():
    (task,) = gpcompile.tasks("gymnasium:Pendulum-v1")
    assert [(x.name, x.low, x.high) for x in task.actions] == [("torque", -2, 2)]
    assert task.periods == {"gymnasium": 0.05}
    pytest.importorskip("Box2D")
    assert "foot2_contact" in cli("tasks gymnasium:BipedalWalker-v3").stdout


@pytest.mark.parametrize(
    ("line", "config", "said"),
    [
        ("evolve gymnasium:CartPole-v1", "", "action space is Discrete, but gpcompile needs a Box"),
        ("learn gymnasium:FrozenLake-v1", "", "FlattenObservation"),
        ("learn gymnasium:Pendulm-v1", "", "Pendulum"),
        ("learn gymnasium:gone:Thing-v0", "", "No module named 'gone'"),
        ("evolve gymnasium:support.gym_toys:Camera-v0", "", "observations must be from 1 to 4,096"),
        (f"evolve {TOY('Unseeded')}", "", "gives different episodes for one seed"),
        (f"evolve {TOY('Notched')}", "", "its actions are int64"),
        ("evolve gymnasium:Pendulum-v1 --engine xla", "", "Leave out --engine"),
        ("learn gymnasium:Pendulum-v1 --backend spring", "", "Leave out --backend"),
        ("evolve gymnasium:Pendulum-v1", "early_termination = false", "must be true"),
    ],
)
def test_what_cannot_run_says_what_to_do(here, line, config, said):
    Path("my.toml").write_text(config)
    result = cli(f"{line} --config my.toml --out run")
    assert result.exit_code == 2 and said in result.stderr and not Path("run").exists()


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "pip install 'gpcompile[gymnasium]'" in cli("tasks gymnasium:Pendulum-v1").stderr


def test_an_error_in_a_worker_is_shown_with_the_environments_line():
    with pytest.raises(gpcompile.InputError, match=r"gym_toys.py, line \d+, in step:\n.*a slip"):
        gpcompile.evaluate(equations("o0 = 1", observations=2), task=TOY("Raises"))


def test_other_sizes_are_refused():
    result = cli("evaluate --task gymnasium:Ant-v5", GALLERY / "ant")
    assert result.exit_code == 2 and "has 105 observations" in result.stderr
