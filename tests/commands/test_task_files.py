"""Every command takes a task file."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support.command_line import SMALL_BATCHES, cli
from support.task_files import cart, robots, task_on

import gpcompile
from gpcompile.runtime.engines.native import engine as native
from gpcompile.runtime.kernel.graph import UnsupportedError
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.tasks.file import on_mjx

pytestmark = pytest.mark.usefixtures("here", "unverified")
QUICK = {"generations": 20, "fresh_episodes": 8, "threads": 1, "progress": False}
SHORT = "seconds = 1", "seconds = 0.1"  # for runs on the mujoco engine


def test_a_policy_finds_its_task_from_anywhere_and_notices_an_edit():
    cart("<actuator>", '<include file="more.xml"/><actuator>', name="robot/task.toml")
    Path("robot/more.xml").write_text("<mujoco><option/></mujoco>")
    run = gpcompile.evolve("robot/task.toml", "runs/a", **QUICK)
    gpcompile.export("runs/a", "law.c")
    assert (
        run.evidence.second_opinion.agrees and "mujoco engine agrees" in Path("law.c").read_text()
    )
    stored = [json.loads(Path(x).read_text()) for x in (run.policy, run.front[0].path)]
    assert [x["interface"]["task"] for x in stored] == [
        f"../../{x}robot/task.toml" for x in ("", "../")
    ]

    for name in ("robot", "runs", "law.c", "law.h"):
        Path("moved").mkdir(exist_ok=True)
        shutil.move(name, "moved")
    os.chdir("moved/runs")
    assert gpcompile.evaluate("a", episodes=8).mean == run.evidence.mean
    assert gpcompile.export("a", "../law.c", check=True).passed
    assert gpcompile.diff("a", f"../{run.front[0].path}", episodes=4).returns is not None
    Path("../robot/more.xml").write_text('<mujoco><option gravity="0 0 -1"/></mujoco>')
    assert gpcompile.load_policy("a").evidence.edited_since == ("more.xml",)


def test_where_mujoco_disagrees_its_figure_is_the_evidence(monkeypatch):
    """A kernel that simulates another robot: one on the moon."""
    real = on_mjx._adapt_to_mjx

    def on_the_moon(scenario):
        (model := real(scenario)).opt.gravity[2] = -1.6
        return model

    monkeypatch.setattr(on_mjx, "_adapt_to_mjx", on_the_moon)
    cart("> 0.8", "> 0.2", "exp(-miss)", "1 + 0 * miss", "seconds = 1", "seconds = 0.9")
    Path("few.toml").write_text("fresh_episodes = 16\ngenerations = 1")
    done = cli("evolve task.toml --max-operations 0 --config few.toml --threads 1 --out run")
    evidence = gpcompile.load_policy("run").evidence
    assert "in MuJoCo, whose figure is the evidence" in done.stderr
    assert (evidence.engine, evidence.second_opinion.engine) == ("mujoco", "native")
    assert not evidence.second_opinion.agrees and evidence.second_opinion.mean > evidence.mean
    assert gpcompile.evaluate("run", engine="mujoco", episodes=16).mean == evidence.mean


@pytest.mark.parametrize(
    ("old", "new", "obstacle"),
    [
        ('ctrlrange="-10 10"', 'ctrlrange="-10 10" delay=".02" nsample="5"', "of actuator 'force'"),
        ("<option", '<option noslip_iterations="3"', "the option noslip_iterations"),
        ("<option", '<option integrator="implicit"', "the implicit integrator"),
        (
            "<worldbody>",
            '<asset><hfield name="h" nrow="2" ncol="2" size="1 1 1 1"/></asset><worldbody>'
            '<body pos="0 0 5"><freejoint/><geom size=".1" contype="1"/></body>'
            '<geom type="hfield" hfield="h" conaffinity="1"/>',
            "collisions of a height field with a sphere",
        ),
        (
            "<worldbody>",
            "<worldbody>"
            + "".join(
                f'<body pos="{k} 3 0"><freejoint/><geom type="box" size=".1 .1 .1" contype="1" '
                'conaffinity="1"/></body>'
                for k in range(6)
            ),
            "too many possible contacts (120)",
        ),
    ],
    ids=range(5),
)
def test_what_mjx_cannot_take_runs_on_mujoco(old, new, obstacle, monkeypatch):
    monkeypatch.setattr(native, "build", None)
    Path("law.txt").write_text("force = 30 * angle")
    gpcompile.import_policy("law.txt", "law.json", task=cart(old, new, *SHORT))
    done = cli("evaluate law.json --episodes 1 --json")
    assert json.loads(done.stdout)["engine"] == "mujoco"
    assert done.stderr.count("\n") == 1 and obstacle in done.stderr
    refused = cli("evaluate law.json --engine native")
    assert refused.exit_code == 2 and obstacle in refused.stderr


def test_what_cannot_be_lowered_runs_on_mujoco(monkeypatch):
    def refuse(*arguments):
        raise UnsupportedError("the JAX primitive 'odd'")

    monkeypatch.setattr(native, "kernel_for", refuse)
    run = gpcompile.evolve(cart(*SHORT), "run", **QUICK | {"generations": 1})
    assert run.evidence.engine == "mujoco"


def test_two_thousand_bodies_are_sent_to_mujoco():
    bodies = "".join(
        f'<body pos="{k} 0 0"><joint name="j{k}"/><geom size=".1" pos=".1 0 0"/></body>'
        for k in range(2000)
    )
    lines = '[observations]\nx = "j7.qpos"\n[actions]\nm = { joint = "j7", torque = 1 }'
    task = resolve(task_on(f"<mujoco><worldbody>{bodies}</worldbody></mujoco>", lines))
    assert task.simulator is None and "2,000 degrees of freedom" in task.mujoco.obstacle


@pytest.mark.slow
def test_the_mujoco_engine_gives_one_result_on_any_number_of_cores():
    settings = QUICK | {"generations": 2, "engine": "mujoco", "early_termination": False}
    task = cart(*SHORT)
    one, two = (gpcompile.evolve(task, f"run{k}", **settings | {"threads": k}) for k in (1, 2))
    assert (one.equations, one.evidence, one.steps) == (two.equations, two.evidence, two.steps)


@pytest.mark.slow
def test_learn_replay_and_study():
    learnt = cli(
        f"learn {cart()} --prototypes 2 --steps 2000 --threads 1 --out rules --config",
        SMALL_BATCHES,
    )
    assert learnt.exit_code == 0 and "The mujoco engine agrees" in learnt.stdout
    played = gpcompile.replay("rules", "page.html")
    assert '"poses"' in Path("page.html").read_text()
    assert played.steps == gpcompile.evaluate("rules", episodes=1, engine="mujoco").lengths[0]

    lines = 'tasks = "task.toml"\nseeds = 1\nepisodes = 4\n[methods.default]\ngenerations = 3\n'
    Path("study.toml").write_text(lines + "fresh_episodes = 4")
    (run,) = gpcompile.study("study.toml", "deep/study", workers=1, progress=False).runs
    again = gpcompile.evaluate(run.folder, episodes=4, seed=1_000_000, engine="mujoco")
    assert again.mean == pytest.approx(run.mean) and gpcompile.load_policy(run.folder).evidence


@pytest.mark.parametrize(
    ("model", "options", "actions"),
    [
        ("furuta.xml", "", ["torque"]),
        ("quadrotor.xml", "", ["front_left", "front_right", "rear_left", "rear_right"]),
        ("balancer.urdf", "", ["left_wheel_motor", "right_wheel_motor"]),
        ("balancer.urdf", "--free", ["left_wheel_motor", "right_wheel_motor"]),
    ],
)
def test_init_writes_a_task_that_runs(model, options, actions):
    robots()
    task = json.loads(cli(f"init {model} -o tasks/first.toml --json {options}").stdout)
    assert [x["name"] for x in task["actions"]] == actions
    assert task["engine"] == "native" and 0 < task["rest_return"] < 500
    written = Path("tasks/first.toml").read_text()
    assert f'model = "../{model}"' in written and ("\nfree = true" in written) == bool(options)
    assert cli(f"init {model} -o tasks/first.toml").exit_code == 2
    assert Path("tasks/first.toml").read_text() == written
