"""`distill` from a robot's log."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from support.command_line import cli
from support.task_files import cart

import gpcompile

pytestmark = pytest.mark.usefixtures("here")
GAINS = np.array([8, 3, 0.9])


def pid_rows(seed=0):
    """A mass under a changing load, from a while after the start. Both signals are noisy."""
    rng, position, speed, integral, last, rows = np.random.default_rng(seed), 0, 0, 0, 0, []
    for call in range(4500):
        if call % 250 == 0:
            setpoint, load = rng.uniform(-1, 1, 2)
        measured = position + rng.normal(0, 0.002)
        error = setpoint - measured
        integral += 0.01 * error
        force, last = np.clip(GAINS @ [error, integral, (error - last) / 0.01], -10, 10), error
        speed += 0.01 * (force - 0.5 * speed + load)
        position += 0.01 * speed
        rows.append((0.01 * call, setpoint, measured, force + rng.normal(0, 0.2)))
    return np.array(rows[500:])


def text_of(rows, header="time,setpoint (m),position (m),force (N)"):
    return "\n".join([header, *(",".join(f"{x:.5f}" for x in row) for row in rows)]) + "\n"


def test_the_gains_of_a_pid_loop_are_recovered_as_three_terms():
    rows = np.delete(pid_rows(), [*range(1000, 1300), 2222], axis=0)
    rows[[7, 1500, 1501], 2] = np.nan
    Path("log.csv").write_text(text_of(rows))
    result = cli("distill log.csv --actions Force --out run --json")
    run = json.loads(result.stdout)
    *named, law = run["equations"]
    assert run["operations"] == 8 and named[0].endswith("= setpoint - position"), run["equations"]
    terms = {name.rpartition("_")[2]: float(x) for x, name in re.findall(r"(\S+) \* (\w+)", law)}
    assert [terms["error"], terms["integral"], terms["rate"]] == pytest.approx(GAINS, rel=0.05)
    assert (run["fit"]["dropped"], run["fit"]["gaps"], run["evidence"]) == (3, 2, None)
    assert run["fit"]["errors"] == pytest.approx([0.2], rel=0.1)
    assert "has never been in a loop" in " ".join(Path(run["controller"]).read_text().split())
    assert gpcompile.load_policy("run").interface.period == 0.01
    Path("edited.json").write_text(Path(run["policy"]).read_text().replace(" * ", " * 2 * "))
    assert gpcompile.load_policy("edited.json").fit is None


def test_the_last_stretch_has_no_part_in_the_law(unverified):
    x = np.random.default_rng(0).uniform(-1, 1, 500)
    Path("log.csv").write_text(
        text_of(zip(x, np.where(np.arange(500) < 400, 2, -2) * x, strict=True), "x,u")
    )
    run = gpcompile.distill("log.csv", "run", actions=["u"])
    assert run.equations == ["u = 2 * x"]
    assert run.fit.errors[0] == pytest.approx(2 * run.fit.deviations[0], rel=0.05)


def test_with_a_task_columns_are_found_by_name_and_the_law_is_run(unverified):
    angle, other = np.random.default_rng(0).uniform(-0.1, 0.1, (2, 300))
    Path("log.csv").write_text(
        text_of(zip(50 * angle, other, angle, strict=True), "Force,volts,Angle")
    )
    run = gpcompile.distill("log.csv", "run", task=cart(), generations=1, threads=1)
    assert gpcompile.show("run/start.json").equations == ["force = 50 * angle"]
    assert run.evidence.episodes == 100 and run.fit is None


def in_lines(change):
    return lambda text: "\n".join(change(k, x) for k, x in enumerate(text.splitlines()))


def servo_rows(tau=0.0):
    """A servo under u = 2 e + 1.5 integral(e) - 0.05 rate(y), with that rate filtered over tau."""
    rng, y, speed, integral, last, rate, rows = np.random.default_rng(1), 0, 0, 0, 0, 0, []
    for call in range(1300):
        goal = rng.uniform(-1, 1) if call % 50 == 0 else rows[-1][1]
        measured = y + rng.normal(0, 0.002)
        integral += 0.01 * (goal - measured)
        rate += 0.01 / (tau + 0.01) * ((measured - last) / 0.01 - rate)
        u, last = np.clip(2 * (goal - measured) + 1.5 * integral - 0.05 * rate, -3, 3), measured
        speed += 0.01 * (20 * u - 2 * speed)
        y += 0.01 * speed
        rows.append((0.01 * call, goal, measured, u))
    return np.array(rows[130:])


SERVO = servo_rows()
NOISE = np.random.default_rng(2).normal(size=(len(SERVO), 3))
TRUE_LAW = r"u = 2 \* y_error \+ 1.5 \* integral\(y_error, \S+\) - "


def with_glitches(rows):
    rows = rows.copy()
    rows[[200, 555], 2] = 32767, 0
    return rows


@pytest.mark.parametrize(
    ("rows", "header", "rate"),
    [
        (SERVO, "time,goal,y,u", r"0.05 \* rate\(y\)"),
        (servo_rows(0.035), "time,goal,y,u", r"0.05 \* lowpass\(rate\(y\), 0.035\)"),
        (np.hstack([SERVO, NOISE]), "time,goal,y,u,a,b,c", r"0.05 \* rate\(y\)"),
        (np.hstack([SERVO, -SERVO[:, 3:]]), "time,goal,y,u,u_right", r"0.05 \* rate\(y\)"),
        (with_glitches(SERVO), "time,goal,y,u", r"0.05 \* rate\(y\)"),
        (
            np.column_stack([SERVO[:, 0], np.degrees(SERVO[:, 1:3]) % 360, SERVO[:, 3]]),
            "time,goal (deg),y (deg),u",
            r"0.000872\d* \* rate\(y\)",
        ),
    ],
    ids=["plain", "filtered", "spare", "twin", "glitches", "heading"],
)
def test_the_true_law_comes_back_with_no_other_term(unverified, rows, header, rate):
    Path("log.csv").write_text(text_of(rows, header))
    gpcompile.distill("log.csv", "run", actions="u")
    error, law = gpcompile.load_policy("run").source.lines
    assert "goal - y" in error and re.fullmatch(TRUE_LAW + rate, law), law


def test_two_decimals_neither_shrink_the_rates_gain_nor_add_a_filter(unverified):
    Path("log.csv").write_text(text_of(SERVO.round(2), "time,goal,y,u"))
    gpcompile.distill("log.csv", "run", actions="u")
    pattern = r"u = (\S+) \* y_error \+ (\S+) \* integral\(y_error, \S+\) - (\S+) \* rate\(y\)"
    gains = re.fullmatch(pattern, gpcompile.load_policy("run").source.lines[1]).groups()
    assert list(map(float, gains)) == pytest.approx([2, 1.5, 0.05], rel=0.06)


def test_a_law_reads_only_the_observations_that_are_named(unverified):
    rows = np.column_stack([SERVO, 2 * SERVO[:, 3]])
    Path("log.csv").write_text(text_of(rows, "time,goal,y,u,current"))
    run = gpcompile.distill("log.csv", "run", actions="u", observations="current")
    assert run.equations == ["u = 0.5 * current"]
    assert [x.name for x in gpcompile.load_policy("run").interface.observations] == ["current"]


@pytest.mark.parametrize(
    ("saved", "options", "message"),
    [
        (str, "", "with --actions"),
        (str, "--actions forse", "Did you mean 'force'?"),
        (str, "--actions time", "the log's clock"),
        (str, "--actions force --period 0.02", "0.01 s apart, not 0.02 s"),
        (str, "--actions force --minutes 1", "minutes is for a search on a task"),
        (
            lambda x: x.replace("setpoint (m)", "Force"),
            "--actions force",
            "two columns named force",
        ),
        (lambda x: x.replace(".", ","), "--actions force", "line 2 has more cells"),
        (lambda x: x.replace("5.03000,", "5.03000,x"), "--actions force", "line 5: the value 'x"),
        (
            lambda x: x.replace("0000,", "0,").replace("\n5.", "\n5"),
            "--actions force",
            "time_s or time_ms",
        ),
        (in_lines(lambda k, x: f"{x},{'3 V' if k else 'u'}"), "--actions force", "'3 v' is not"),
        (lambda x: x[:900], "--actions force", "It needs 50"),
        (lambda x: x.splitlines()[0], "--actions force", "no rows"),
        (lambda x: "", "--actions force", "needs a header"),
        (str, "--actions force --observations speed", "unknown column 'speed'"),
        (str, "--actions force --mapping map.toml", "Give --task too"),
        (in_lines(lambda k, x: f"{x},{1 if k else 'u'}"), "--actions u", "u never changes"),
        (
            in_lines(lambda k, x: f"{x},{1 if k else 'z'}"),
            "--actions force --observations z",
            "no reading ever changes (z)",
        ),
    ],
)
def test_a_bad_log_gets_one_message_and_leaves_nothing_behind(saved, options, message):
    Path("log.csv").write_text(saved(text_of(pid_rows()[:60])))
    result = cli(f"distill log.csv --out run {options}")
    assert result.exit_code == 2 and message in result.stderr and not Path("run").exists()
