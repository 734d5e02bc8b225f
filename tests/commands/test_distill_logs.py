"""`distill` from a robot's log."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from support.command_line import cli
from support.task_files import cart

import gpcompile
from gpcompile.search.distillation.logs import read_log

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
    assert [terms["gap"], terms["integral"], terms["rate"]] == pytest.approx(GAINS, rel=0.05)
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


def stamped(k, line):
    time, rest = line.split(",", 1)
    return f"2026-05-01 12:00:{float(time):06.3f},{rest}" if k else line


@pytest.mark.parametrize(
    "saved",
    [
        lambda x: x.replace(",", ";").replace(".", ","),
        lambda x: "\ufeff" + x.replace(",", "\t").replace("\n", "\r\n\r\n"),
        lambda x: "Run 7, force\n,,,\n" + x.replace("\n", "\n,,,\n"),
        lambda x: "# " + x.replace(" (m)", "[m]").replace(" (N)", "[N]").replace(",", "  "),
        lambda x: x.replace(x.split("\n")[0], "TIME,setpoint,position,force\ns,m,m,N"),
        lambda x: x.replace("\n5.30", f"\n{x.splitlines()[0]}\n5.30"),
        in_lines(lambda k, x: f"{k or ''},{k or 'sample'},{x},{'auto' if k else 'mode'}"),
        in_lines(lambda k, x: f"{10 * k if k else 'time_ms'},{x.partition(',')[2]}"),
        in_lines(stamped),
        lambda x: x.replace("\n5.30", "\n# 1, 2\n5.30"),
    ],
)
def test_a_log_as_people_save_it_reads_as_a_clean_one(saved):
    Path("a.csv").write_text(text := text_of(pid_rows()[:60]))
    Path("b.csv").write_bytes(saved(text).encode())
    clean, other = (read_log(Path(x), ["force"], None) for x in ("a.csv", "b.csv"))
    assert other.interface == clean.interface and other[3:] == (0, 0)
    assert all(map(np.array_equal, other.data, clean.data))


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
        (lambda x: x + "1,1,1,1\n" * 1_100_000, "--actions force", "4,000,000 cells"),
    ],
)
def test_a_bad_log_gets_one_message_and_leaves_nothing_behind(saved, options, message):
    Path("log.csv").write_text(saved(text_of(pid_rows()[:60])))
    result = cli(f"distill log.csv --out run {options}")
    assert result.exit_code == 2 and message in result.stderr and not Path("run").exists()
