"""Search from a derived start keeps its structure, whatever the task's offsets and units."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.memory import timed
from support.slider import slider

import gpcompile
from gpcompile.compiler.policy.equations import parse_for
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.interpreter import interpret_calls
from gpcompile.search import methods
from gpcompile.search.evolution.grow_prune import lineage as descent
from gpcompile.search.evolution.grow_prune.lineage import Derived
from gpcompile.search.evolution.grow_prune.method import default_method
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.evolution.grow_prune.search import DefaultSearch
from gpcompile.search.laws.derived import DerivedFrame
from gpcompile.search.laws.model import tuned, with_terms

INTERFACE = timed("", 3, 2, bound=100.0).interface
START = """
pd(error, speed) = 2 * error + 0.5 * speed
total = integral(clip(i0, -0.2, 0.2), 5)
drive = pd(i0, i1) + 0.3 * total + 4
steer = 0.7 * i2 * i1 - 0.1 * lowpass(i2, 0.05)
o0 = drive - steer
o1 = drive + steer
"""
MIXER = ("o0 = drive - steer", "o1 = drive + steer")
SAMPLES = np.random.default_rng(0).normal(size=(50, 3)).astype("f")


def opened():
    frame = DerivedFrame(INTERFACE, parse_for(START, INTERFACE), ("steer",))
    return frame, *frame.start(SAMPLES, ())


def test_an_untouched_start_comes_back_with_its_own_terms():
    frame, model, weights = opened()
    lines = START.replace("i2 * i1", "(i2 * i1)").strip().splitlines()
    assert list(frame.source(model, weights).lines) == lines
    assert sorted(np.abs(weights)) == pytest.approx([0.05, 0.1, 0.2, 0.2, 0.3, 0.5, 0.7, 2, 4, 5])


@pytest.mark.parametrize(
    ("cut", "expected"),
    [
        ([0.3], ("drive = pd(i0, i1) + 4", "steer", *MIXER)),
        ([0.7, -0.1], ("total", "drive", "o0 = drive", "o1 = drive")),
    ],
)
def test_a_cut_takes_the_lines_that_only_it_read(cut, expected):
    frame, model, weights = opened()
    stays = ~np.isclose(weights[:, None], cut).any(axis=1)
    model = with_terms(model, [x for x, kept in zip(tuned(model), stays, strict=True) if kept])
    _, *lines = frame.source(model, weights[stays]).lines
    assert all(line.startswith(x) for line, x in zip(lines, expected, strict=True))


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_only_a_mode_grows_and_the_text_is_the_law_that_search_played(seed):
    (frame, model, weights), rng = opened(), np.random.default_rng(seed)
    samples = rng.normal(size=(50, len(frame.signals))).astype("f")
    lineage = descent.begin(model, weights, samples, 0.1, 0.3, Derived("", START, ()))
    lineage = descent.grow(lineage, rng, 6, ["mul", "abs"])
    moved = lineage.distribution.mean * rng.lognormal(0, 0.2, len(lineage.distribution.mean)) + 0.01
    source = frame.source(lineage.model, moved)
    assert source.lines[-2:] == MIXER and source.lines[2].count("*") == 1
    calls = rng.normal(size=(6, 4, 3)).astype("f")
    actor = actor_of(frame.graph(lineage.model, moved), 3)
    written = interpret_calls(timed(source, 3, 2, bound=100.0), calls)[0]
    np.testing.assert_allclose([actor(call) for call in calls], written, rtol=1e-4, atol=1e-4)


REQUIREMENTS = """overshoot = "overshoot(rail.qpos, goal) < 0.02"
settles = "settling_time(rail.qpos - goal, 0.01) < 0.45"
"""
QUIET = {"threads": 1, "progress": False}


@pytest.mark.slow
@pytest.mark.usefixtures("here", "unverified")
def test_requirements_alone_are_met_from_a_start_that_can_be_given_back():
    run = gpcompile.evolve(slider(REQUIREMENTS), "run", steps=1_000_000, **QUIET)
    assert run.evidence.pass_rate > 0.99 and gpcompile.load_policy("run").comments
    again = gpcompile.evolve("slider.toml", "again", sketch="run/start.txt", generations=2, **QUIET)
    assert again.operations > 0 and not Path("again/start.txt").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("here", "unverified")
def test_a_phase_margin_steers_tuning_away_from_the_best_return():
    head = 'reward = "-abs(rail.qpos - goal)"'
    margins = []
    for name, requirement in [("free", "phase_margin > 1"), ("held", "phase_margin > 60")]:
        gpcompile.evolve(slider(f'robust = "{requirement}"', head), name, steps=600_000, **QUIET)
        margins.append(gpcompile.check(name).loop.phase_margin_deg)
    assert margins[0] < 50 and margins[1] > 60


@pytest.mark.slow
@pytest.mark.usefixtures("here", "unverified")
@pytest.mark.parametrize("derives", [True, False], ids=["derived", "from nothing"])
@pytest.mark.parametrize(("offset", "unit"), [(-100, "m"), (100, "m"), (0, "mm")])
def test_a_constant_in_the_reward_and_a_sensors_unit_change_nothing(
    monkeypatch, derives, offset, unit
):
    """An episode can fail, and under a negative reward that would pay. No sensor gives a speed."""
    monkeypatch.setitem(methods.METHODS, "default", default_method(Plan(derives=derives)))

    def evolve(offset, unit):
        head = f'reward = "{offset} + exp(-20 * abs(rail.qpos - goal))"\nfails = "rail.qpos > 0.5"'
        path = Path(slider("", head))
        reading = f'x = {{ value = "{1000 if unit == "mm" else 1} * rail.qpos", unit = "{unit}" }}'
        path.write_text(path.read_text().replace('x = "rail.qpos"\nv = "rail.qvel"', reading))
        out = f"run{offset}{unit}"
        evidence = gpcompile.evolve(str(path), out, steps=3_000_000, **QUIET).evidence
        assert not evidence.ended_early
        return evidence.mean - offset * evidence.episode_steps

    plain = evolve(0, "m")
    assert plain > 35 and evolve(offset, unit) == pytest.approx(plain, rel=0.03)


def test_a_check_up_plays_the_short_constants_that_a_run_delivers(monkeypatch, tmp_path):
    """An exactly tuned swing-up can fail once its constants are rounded."""
    check_up, constants = DefaultSearch.check_up, []

    def watch(search, rng):
        trial = check_up(search, rng)
        constants.extend(trial.programs.constants.ravel())
        return trial

    monkeypatch.setattr(DefaultSearch, "check_up", watch)
    gpcompile.evolve("inverted_pendulum", tmp_path, generations=20, population=16, progress=False)
    assert len(set(constants)) > 10
    assert constants == [np.float32(f"{x:.4g}") for x in constants]
