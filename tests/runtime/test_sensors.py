"""Slow sensors, lost readings and uneven calls, on a mass that slides freely."""

from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from support.task_files import task_on

import gpcompile
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.policy.interface import guard
from gpcompile.compiler.policy.policy import Equations, Policy, Provenance, graph_of
from gpcompile.runtime.bytecode import actor_of, encode
from gpcompile.runtime.cases import make_cases
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Stream, fresh_seeds
from gpcompile.runtime.interpreter import interpret_calls
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.transfer import graph_for

pytestmark = pytest.mark.usefixtures("here")
SEEDS = fresh_seeds(24, 0, Stream.REPORTING)
SLIDER = """<mujoco><option timestep="0.005"/>
  <worldbody><body name="load">
    <joint name="x" type="slide" axis="1 0 0"/><geom contype="0" size=".1" mass="1"/>
  </body></worldbody>
  <actuator>
    <motor name="push" joint="x" ctrlrange="-9 9"/><motor name="trim" joint="x" ctrlrange="-9 9"/>
  </actuator>
</mujoco>"""


def slider(beside="", conditions="", more=""):
    """It starts at 0 with a speed of 1, so that its place tells the time while it coasts."""
    signals = f'[observations]\nplace = {{ value = "x.qpos"{beside} }}\nspeed = "x.qvel"\n{more}'
    return resolve(task_on(SLIDER, f'{signals}\n[start]\n"x.qvel" = 1\n[conditions]\n{conditions}'))


def coast(task, cases=SEEDS):
    """Return the readings as [episode, call, observation]."""
    played = open_engine(task, "mujoco", threads=1).record(lambda x: np.zeros((len(x), 2)), cases)
    assert not any(episode.diverged for episode in played)
    return np.array([episode.readings for episode in played])


@pytest.mark.parametrize(
    ("every", "renewed"),
    [(0.03, [0, 0, 0, 3, 3, 3, 6, 6, 6, 9, 9]), (0.025, [0, 0, 0, 3, 3, 5, 5, 5, 8, 8, 10])],
)
def test_a_slow_sensor_is_renewed_at_the_first_call_after_each_interval(every, renewed):
    task = slider(f", every = {every}", more='change = "rate(place)"')
    place, _, change = coast(task, SEEDS[:1])[0].T
    np.testing.assert_allclose(place[:11], 0.01 * np.array(renewed), atol=1e-6)
    assert len(set(place)) == 1 + int(1 / every)
    np.testing.assert_allclose(change[1:], np.diff(place) / 0.01, atol=1e-4)


def test_a_dropout_is_nan_as_often_as_its_chance_and_ends_no_episode():
    readings = coast(slider(", dropout = 0.2", more='change = "rate(place)"'))
    missing = np.isnan(readings)
    assert readings.shape[1] == 101 and not missing[:, 0].any() and not missing[..., 1:].any()
    assert missing[..., 0].mean() == pytest.approx(0.2, abs=0.025)


def test_a_slow_sensors_lost_reading_stays_missing_until_the_next():
    missing = np.isnan(coast(slider(", dropout = 0.3, every = 0.04"))[:, :100, 0]).reshape(-1, 4)
    assert (missing == missing[:, :1]).all() and missing.mean() == pytest.approx(0.3, abs=0.06)


def test_a_nan_of_the_simulations_own_still_ends_the_episode():
    task = slider(", dropout = 0.2", more='odd = "where(time > 0.5, nan, 0)"')
    (episode,) = open_engine(task, "mujoco", threads=1).record(
        None, SEEDS[:1], np.zeros((1, 100, 2))
    )
    assert episode.diverged and len(episode.rewards) == 51


def test_jitter_below_the_time_step_moves_each_call_and_does_not_add_up():
    offsets = coast(slider(conditions="jitter = 0.001"))[:, 1:, 0] - 0.01 * np.arange(1, 101)
    assert 0.00099 < np.abs(offsets).max() < 0.001001
    assert offsets.std() == pytest.approx(0.001 / 3**0.5, rel=0.05)


def test_a_case_can_give_each_of_them():
    task = slider().taking(["jitter", "dropout", "every", "added_mass"])
    given = {"jitter": [0, 0.002, 0, 0], "place.every": [0, 0, 0.5, 0], "dropout": [0, 0, 0, 0.5]}
    plain, uneven, slow, lossy = coast(task, make_cases(SEEDS[:4], given))[..., 0]
    np.testing.assert_allclose(plain, 0.01 * np.arange(101), atol=1e-6)
    assert 0.0015 < np.abs(uneven - plain).max() < 0.0021
    assert len(set(slow)) == 3 and 30 < np.isnan(lossy).sum() < 70
    for key, value in {"jitter": 0.005, "dropout": 1, "load.added_mass": -1}.items():
        with pytest.raises(InputError, match="cannot be given"):
            coast(task, make_cases(SEEDS[:1], {key: value}))


LAWS = [
    "push = -4 * place - 2 * rate(place) - integral(place, 1)\ntrim = prev(1) - 0.1 * speed",
    "push = where(place > 0.1, -3, 0)\ntrim = 0.5",
    "push = -slew(speed, 2)\ntrim = 0.5",
]
ROUGH = 'jitter = 0.002\n"load.added_mass" = [0, 2]\nevery = { speed = [0.02, 0.05] }'


def policy_for(task, law):
    source = Equations(tuple(law.splitlines()))
    return Policy(interface=task.interface, source=source, provenance=Provenance(command=""))


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("hold", [0, 2])
def test_a_simulated_policy_does_what_its_controller_does_with_missing_readings(law, hold):
    missing = np.isnan(coast(slider(", dropout = 0.4"), SEEDS[:3]))
    task = slider(f", dropout = 0.4, hold = {hold}")
    policy = policy_for(task, law)
    played = open_engine(task, "mujoco", threads=1).record(actor_of(graph_of(policy), 2), SEEDS[:3])
    readings = np.where(missing, np.nan, [episode.observations for episode in played])
    expected, ok = interpret_calls(policy, readings.swapaxes(0, 1)[:-1])
    sent = guard(np, np.stack([x.actions for x in played], axis=1), task.interface.actions)
    np.testing.assert_allclose(sent, expected, atol=1e-5)
    assert (~ok).mean() == pytest.approx(0.4 ** (hold + 1) * ("place" in law), abs=0.06)


@pytest.mark.parametrize("algorithm", ["prototypes", "ppo"])
def test_learn_refuses_dropouts(algorithm):
    with pytest.raises(InputError, match=r"place\.dropout: learn cannot train"):
        gpcompile.learn(slider(", dropout = 0.1").name, "run", algorithm=algorithm, steps=100)
    assert not Path("run").exists()


def test_a_policy_with_other_rests_is_refused_under_dropouts():
    task = slider(", dropout = 0.1")
    actions = tuple(replace(x, rest=1.0) for x in task.interface.actions)
    policy = replace(policy_for(task, LAWS[0]), interface=replace(task.interface, actions=actions))
    with pytest.raises(InputError, match=r"gives push = 1, but task\.toml rests at 0"):
        graph_for(policy, task)


def test_a_tasks_own_slew_comes_before_the_filter():
    path = Path(slider().name)
    path.write_text(path.read_text().replace('"1"', '"slew(a, b) = a + b; reward = slew(time, 2)"'))
    (episode,) = open_engine(resolve(str(path)), "mujoco", threads=1).record(
        lambda x: 0 * x, SEEDS[:1]
    )
    assert episode.rewards[-1] == pytest.approx(3)


def test_a_policy_with_another_hold_is_refused_under_dropouts():
    policy = policy_for(slider(), LAWS[0])
    with pytest.raises(InputError, match=r"holds place for 0 calls, but task\.toml for 2"):
        graph_for(policy, slider(", dropout = 0.1, hold = 2"))


@pytest.mark.slow
def test_stress_finds_the_margins_of_those_that_were_trained_for():
    task = slider(", dropout = 0.1, hold = 1", ROUGH)
    text = Path("task.toml").read_text()
    Path("task.toml").write_text(text.replace('reward = "1"', 'reward = "abs(x.qpos) < 0.25"'))
    policy = policy_for(task, "push = -30 * place - 14 * speed\ntrim = 0")
    found = gpcompile.stress(policy, episodes=8, engine="mujoco").margins
    highs = {margin.condition: margin.high for margin in found}
    assert highs["jitter"] is None and 0.1 < highs["speed.dropout"] < 0.9
    assert 0.05 <= highs["speed.every"] < 0.32 and 2 <= highs["load.added_mass"] < 16


@pytest.mark.slow
@pytest.mark.parametrize("name", ["native", "cuda", "xla"], indirect=True)
def test_every_engine_plays_the_same_episodes(name):
    task = slider(", dropout = 0.4, hold = 1", ROUGH)
    programs = encode([graph_of(policy_for(task, law)) for law in LAWS], 2)
    ours, truth = (
        open_engine(task, x, threads=1).run(programs, SEEDS, 100) for x in (name, "mujoco")
    )
    assert not ours.diverged.any() and np.isfinite(ours.samples).all()
    np.testing.assert_allclose(ours.changes, truth.changes, rtol=2e-3, atol=1e-3)
