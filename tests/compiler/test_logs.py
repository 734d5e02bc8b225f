"""The log reader, on files as loggers and people save them."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.logs import clock, table
from gpcompile.compiler.logs.header import read_title
from gpcompile.compiler.logs.reading import read_columns, read_log
from gpcompile.compiler.policy.interface import Interface, Signal

pytestmark = pytest.mark.usefixtures("here")
ROWS = np.column_stack([0.01 * np.arange(300), np.sin(np.outer(range(300), [0.1, 0.13, 0.2]))])
ROWS = ROWS.round(5)
HEADER = "time,goal (m),x (m),force (N)"
TEXT = "\n".join([HEADER, *(",".join(f"{x:.5f}" for x in row) for row in ROWS)]) + "\n"
TASK = Interface(
    period=0.01,
    observations=(Signal("goal", "m"), Signal("x", "m"), Signal("angle", "rad")),
    actions=(Signal("force", "N", -1, 1),),
)


def saved(text):
    Path("log.csv").write_bytes(text.encode(errors="surrogateescape"))
    return Path("log.csv")


def in_lines(change):
    return lambda text: "\n".join(change(k, x) for k, x in enumerate(text.splitlines()))


def with_clock(title, tell):
    return in_lines(lambda k, x: f"{tell(k - 1) if k else title},{x.partition(',')[2]}")


def labelled(k, line):
    pairs = zip(HEADER.split(","), line.split(","), strict=True)
    return ",".join(f"{title.split()[0]}:{x}" for title, x in pairs) if k else "policy 3f: ready"


def by_topic(k, line):
    time, goal, x, force = line.split(",")
    return f"{time},{goal},{x},\n{float(time) + 3e-4:.5f},,,{force}" if k else line


@pytest.mark.parametrize("block", [700, 1 << 18])
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.replace(",", ";").replace(".", ","),
        lambda x: "\ufeff" + x.replace(",", "\t").replace("\n", "\r\n\r\n"),
        lambda x: "Run 7, force\n,,,\n" + x.replace("\n", "\n,,,\n"),
        lambda x: "# " + x.replace(" (m)", "[m]").replace(" (N)", "[N]").replace(",", "  "),
        lambda x: x.replace(HEADER, "TIME,/goal,X,Force\ns,m,m,N"),
        lambda x: x.replace("\n1.30", f"\n{HEADER}\n# 1, 2\nIMU ready\n1.30"),
        lambda x: "\udcff\udcfe\x01boot\n" + x + "3.00",
        in_lines(lambda k, x: f"{k or ''},{k or 'sample'},{x},{'auto' if k else 'mode'}"),
        in_lines(lambda k, x: f"12:00:01.{k:03} -> {x}"),
        in_lines(labelled),
        in_lines(by_topic),
        with_clock("millis", lambda k: 1500 + 10 * k),
        with_clock("TimeUS", lambda k: 10_000 * k + 3000 * (k % 3 == 1)),
        with_clock("Zeit (ms)", lambda k: 10 * k),
        with_clock("%time", lambda k: 1_700_000_000 * 10**9 + 10**7 * k),
        with_clock("timestamp,timestamp_sample", lambda k: f"{8 * 10**7 + 10**4 * k},{10**4 * k}"),
        with_clock("stamp", lambda k: f"2026-05-01 12:00:{k / 100:06.3f}"),
    ],
)
def test_a_log_as_it_is_really_saved_reads_as_a_clean_one(change, block, monkeypatch, capsys):
    monkeypatch.setattr(table, "_BLOCK", block)
    path = saved(change(TEXT))
    for log in (read_columns(path, ["force"], [], None), read_log(path, TASK, needed=[0, 1])):
        assert np.array_equal(np.hstack([log.observations[:, :2], log.actions]), ROWS[:, 1:])
        assert log.period == 0.01 and log.stretches == [slice(0, 300)]
    assert len(log.columns) == 3 and "one every 0.01 s" in capsys.readouterr().err


@settings(max_examples=60)
@given(
    period=st.sampled_from([0.0005, 0.001, 0.00125, 0.0025, 1 / 300, 0.01, 0.02]),
    tick=st.sampled_from([1e-3, 1e-6]),
    jitter=st.sampled_from([0, 0.3]),
    lost=st.sets(st.integers(1, 30), max_size=4),
    seed=st.integers(0, 99),
)
def test_the_period_and_the_gaps_survive_a_coarse_clock_and_jitter(
    period, tick, jitter, lost, seed
):
    calls = np.delete(np.arange(2000), [60 * k + j for k in lost for j in range(5)])
    late = np.random.default_rng(seed).uniform(-jitter, jitter, len(calls))
    times = np.floor((calls + late) * period / tick + 1e-6)
    timing = clock.read_timing(times, read_title("t"), tick, None, None)
    assert timing.period == pytest.approx(period, rel=1e-3)
    gaps = np.flatnonzero(np.diff(calls) > 1) + 1
    found = np.flatnonzero(timing.gaps)  # a step just beside a gap may be taken for a part of it
    assert {*gaps} <= {*found} and all(np.abs(gaps - x).min() < 8 for x in found)


def test_a_lost_row_a_reset_and_an_episode_each_begin_a_stretch():
    lines = TEXT.splitlines()
    episodes = [f"{x},{k // 200}" for k, x in enumerate(lines[1:])]
    text = "\n".join([f"{HEADER},episode", *episodes[:50], *episodes[51:], *episodes[200:220]])
    log = read_log(saved(text.replace(episodes[99], "0.99,1,1,nan,0")), TASK)
    assert [x.start for x in log.stretches] == [0, 50, 98, 198, 298]
    assert (log.dropped, log.gaps) == (1, 2) and np.isnan(log.observations[:, 2]).all()


def test_units_are_converted_a_glitch_is_missing_and_an_angle_is_unwrapped():
    angle = np.linspace(-2, 9, 300)
    x = 1000 * ROWS[:, 2]
    x[40] = 32767
    rows = np.column_stack([ROWS[:, 0], x, np.degrees(angle) % 360, ROWS[:, 3]])
    np.savetxt("log.csv", rows, delimiter=",", header="t,x [mm],angle (deg),force")
    log = read_log(Path("log.csv"), TASK)
    assert np.flatnonzero(~np.isclose(log.observations[:, 1], ROWS[:, 2])).tolist() == [40]
    assert np.isnan(log.observations[40, 1])
    assert np.allclose(log.observations[:, 2], angle - math.tau)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.replace("x (m)", "xx (m)"), "unknown column 'x'. Did you mean 'xx'"),
        (lambda x: x.replace("x (m)", "x (V)"), "x in V, which cannot become m"),
        (lambda x: x.replace("goal (m)", "x (m)"), "two columns named x"),
        (with_clock("time", lambda k: 0.5 * k), "goes up by 0.5 a row.*--period"),
        (with_clock("time", lambda k: 0.05 * k), "goes up by 0.05 a row.*time_ms"),
        (with_clock("time", lambda k: k), "goes up by 1 a row"),
        (with_clock("time", lambda k: -k), "runs backwards"),
        (with_clock("time_s", lambda k: k // 100), "stands still"),
        (lambda x: x.encode("utf-16").decode(errors="surrogateescape"), "not UTF-8"),
        (lambda x: x + "1" * 600_000, "a line of over"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused_with_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        read_log(saved(change(TEXT)), TASK, needed=[1])


def test_too_many_cells_are_refused_before_any_is_parsed(monkeypatch):
    monkeypatch.setattr(table, "MAX_READ_CELLS", 1000)
    monkeypatch.delattr(table, "_Parser")
    with pytest.raises(InputError, match="1,000 cells at most"):
        read_log(saved(TEXT), TASK)
