"""gpcompile fit, on a pendulum whose true parameters are known."""

import json
import re
from pathlib import Path

import mujoco
import numpy as np
import pytest
from support.command_line import cli
from support.rigs import (
    PENDULUM,
    PENDULUM_TASK,
    TRUTH,
    record,
    swing_pendulum,
    write_log,
    write_pendulum,
)

import gpcompile
from gpcompile.runtime.tasks import resolve
from gpcompile.search.fitting.mistakes import find_lost_logs

FIT = "fit pendulum.toml log.csv --out fitted --engine mujoco --threads 1"
LOSSES = "--parameters damping,friction,strength,delay"
TRUE_VALUES = {
    "pivot.damping": TRUTH["damping"],
    "pivot.joint_friction": TRUTH["friction"],
    "torque.strength": TRUTH["strength"],
    "delay": 0.02,
}


@pytest.fixture(scope="module")
def swing():
    return swing_pendulum()


@pytest.fixture
def project(here, swing):
    write_pendulum(here)
    write_log(here / "log.csv", swing)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, swing):
    """A fit to a log with a glitch and a missing reading, under a name that looks like markup."""
    folder, table = tmp_path_factory.mktemp("fit"), swing.copy()
    table[100, 0], table[200, 0] = 0.9, np.nan
    log = write_log(folder / "<b>.csv", table)
    options = f"--engine mujoco --threads 1 --json {LOSSES}"
    done = cli(f"fit {options}", write_pendulum(folder), log, "--out", folder / "fitted")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def test_the_true_parameters_are_identified_and_within_their_intervals(fitted):
    found = {x["name"]: x for x in fitted["parameters"]}
    assert found.keys() == TRUE_VALUES.keys()
    for name, true in TRUE_VALUES.items():
        assert found[name]["identified"] and found[name]["low"] <= true <= found[name]["high"]
        assert found[name]["value"] == pytest.approx(true, rel=0.1)
    assert fitted["delay"] == pytest.approx(0.02, abs=0.001)
    assert fitted["after"]["angle"] < 0.004 < 0.04 < fitted["before"]["angle"]


def test_plain_mujoco_loads_the_fitted_model(fitted):
    model = mujoco.MjModel.from_xml_path(fitted["model"])
    assert model.actuator("torque").gainprm[0] == pytest.approx(TRUTH["strength"], rel=0.01)
    assert model.joint("pivot").damping[0] == pytest.approx(TRUTH["damping"], rel=0.1)


def test_the_task_has_the_users_comments_and_signals_and_the_conditions_found(fitted):
    text, task = Path(fitted["task"]).read_text(), resolve(fitted["task"])
    assert all(comment in text for comment in re.findall("#.*", PENDULUM_TASK))
    original = resolve(str(Path(fitted["task"]).parents[1] / "pendulum.toml"))
    assert task.interface.actions == original.interface.actions  # still in N m
    assert task.interface.observations == original.interface.observations
    ranges = {x.key: (x.low, x.high) for x in task.conditions}
    assert ranges["delay"] == (0.02, 0.02)
    assert ranges["angle.noise"] == pytest.approx((0.002, 0.002), rel=0.3)
    assert 0.99 < ranges["torque.strength"][0] < 1 < ranges["torque.strength"][1] < 1.01


def test_the_report_needs_no_other_file_and_keeps_names_as_text(fitted):
    page = Path(fitted["report"]).read_text()
    assert "&lt;b&gt;.csv" in page and "<b>" not in page and "://" not in page
    assert "nan" not in page and all(name in page for name in TRUE_VALUES)
    assert page.count("<polyline") == 9


def test_a_model_that_is_right_already_exits_1(project, here, swing):
    write_pendulum(here, TRUTH, PENDULUM_TASK.replace("[0, 0.08]", "0.02"))
    write_log(Path("log.csv"), swing[:140])
    done = cli(f"{FIT} --parameters damping")
    assert done.exit_code == 1 and "no better than your model" in done.stdout


@pytest.mark.parametrize(
    ("factors", "cause"),
    [
        ((180 / np.pi, 1), "the column angle is in degrees, not rad"),
        pytest.param((1, -1), "the column torque has the wrong sign", marks=pytest.mark.slow),
        pytest.param((1, 0.01), "the column torque has another unit", marks=pytest.mark.slow),
        ((1, 1000), "the column torque runs from"),
        ((0, 1), "no motion: angle"),
    ],
)
def test_a_wrong_column_is_named_with_its_cause(project, swing, factors, cause):
    write_log(Path("log.csv"), swing[:140] * factors)
    done = cli(f"{FIT} --parameters strength")
    assert done.exit_code == 2 and cause in done.stderr and not Path("fitted").exists()


def test_a_log_of_noise_alone_holds_no_motion(project, swing):
    noise = 0.4 + 0.002 * np.random.default_rng(0).normal(size=len(swing))
    write_log(Path("log.csv"), np.column_stack([noise, swing[:, 1]]))
    assert "no motion: angle" in cli(FIT).stderr


@pytest.mark.parametrize(
    ("columns", "rows", "more", "message"),
    [
        (("theta", "torque"), None, "", "angle"),
        (("angle", "current"), None, "", "torque"),
        (("angle", "torque"), 60, "", "too short"),
        (("angle", "torque"), None, "--parameters dampng", "Did you mean 'damping'"),
        (("angle", "torque"), None, "--parameters mass,-pole", "nothing to fit"),
    ],
)
def test_bad_input_is_refused(project, swing, columns, rows, more, message):
    write_log(Path("log.csv"), swing[:rows], columns)
    done = cli(f"{FIT} {more}")
    assert done.exit_code == 2 and message in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("name", ["model.xml", "task.toml", "report.html"])
def test_a_fit_replaces_no_file_of_the_user(project, name):
    Path("fitted").mkdir()
    Path("fitted", name).write_text("mine")
    done = cli(FIT)
    assert done.exit_code == 2 and name in done.stderr
    assert [x.read_text() for x in Path("fitted").iterdir()] == ["mine"]


def test_a_fit_does_not_replace_the_earlier_fit_that_it_starts_from(fitted, project):
    with pytest.raises(gpcompile.InputError, match="which it reads"):
        gpcompile.fit(fitted["task"], "log.csv", Path(fitted["task"]).parent)


@pytest.mark.slow
def test_what_only_a_combination_shows_is_left_open(project):
    """Twice the mass with twice the motor and the losses moves in the same way."""
    result = gpcompile.fit("pendulum.toml", "log.csv", "fitted")
    found = {x.name: x for x in result.parameters}
    assert result.engine == "native" and result.after["angle"] < 0.004
    assert not found["pole.mass"].identified and not found["torque.strength"].identified
    assert found["delay"].identified and "pole.com_y" not in found
    assert found["torque.strength"].low < TRUTH["strength"] < found["torque.strength"].high
    low, high = result.conditions["pole.mass"]  # with the motor as fitted, the mass is known
    assert 0.98 < low < 1 < high < 1.02


@pytest.mark.slow
def test_a_log_at_another_rate_than_the_task_with_offsets_that_differ(here):
    write_pendulum(here, task=PENDULUM_TASK.replace("0.04", "0.02"))
    logs = [
        write_log(here / f"{k}.csv", swing_pendulum(seed=k) + np.array([offset, 0]))
        for k, offset in enumerate([-0.02, 0.03])
    ]
    result = gpcompile.fit("pendulum.toml", logs, "fitted", parameters="-mass,-com,-inertia")
    assert result.conditions["angle.bias"] == pytest.approx([-0.02, 0.03], abs=0.001)
    assert result.delay == pytest.approx(0.02, abs=0.001)


@pytest.mark.slow
@pytest.mark.parametrize("swapped", [("speed", "angle", "torque"), ("torque", "speed", "angle")])
def test_swapped_columns_are_named_whatever_their_units(here, swapped):
    write_pendulum(here, task=PENDULUM_TASK.replace("[cond", 'speed = "pivot.qvel"\n[cond'))
    model, rng = mujoco.MjModel.from_xml_string(PENDULUM.format(**TRUTH)), np.random.default_rng(0)
    torques = rng.uniform(-2, 2, (40, 1)).repeat(6, axis=0)

    def read(data):
        return np.r_[data.qpos, data.qvel] + 0.002 * rng.normal(size=2)

    write_log(Path("log.csv"), record(model, read, lambda k, _: torques[k], 200, 2, 1), swapped)
    done = cli(FIT)
    assert done.exit_code == 2 and f"angle and {swapped[0]} are swapped" in done.stderr


def test_a_delay_beyond_the_range_that_is_tried_is_no_usable_fit(here):
    write_pendulum(here, TRUTH)
    write_log(Path("log.csv"), swing_pendulum(late_steps=11, rows=160))
    done = cli(f"{FIT} --parameters delay")
    assert done.exit_code == 1 and "do not use this fit" in done.stdout


@pytest.mark.slow
def test_a_model_that_does_not_move_as_the_log_does_is_no_usable_fit(project, swing):
    unrelated = 0.2 * np.sin(0.6 * np.arange(200))
    write_log(Path("log.csv"), np.column_stack([unrelated, swing[:200, 1]]))
    done = cli(f"{FIT} --parameters damping")
    assert done.exit_code == 1 and "does not move as the logs do" in done.stdout


def test_a_log_that_is_given_twice_is_refused(project):
    done = cli(f"{FIT} log.csv")
    assert done.exit_code == 2 and "Give each log once" in done.stderr


@pytest.mark.parametrize("error, is_lost", [(0.5, False), (1.9, True)])
def test_a_gentle_log_is_not_refused_for_the_errors_of_a_lively_one(error, is_lost):
    motion = np.array([[0.9], [4.0], [0.08]])
    errors = np.array([[error], [0.25], [0.09]])
    lost = [found[:3] for found in find_lost_logs(errors, motion, np.array([0.02]))]
    assert lost == ([(0, 0, 1)] if is_lost else [])


@pytest.mark.slow
def test_a_log_whose_sign_differs_from_the_others_is_named(project):
    write_log(Path("other.csv"), swing_pendulum(seed=1, rows=150) * [1, -1])
    done = cli(f"{FIT} other.csv {LOSSES}")
    assert done.exit_code == 2 and "the column angle of other.csv" in done.stderr
