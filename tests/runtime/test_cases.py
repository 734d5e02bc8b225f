"""Episodes that are given their parameters, their start or their actions, on every engine."""

import functools

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from support.task_files import task_on
from support.toys import counter, exactly, seeds

from gpcompile.compiler.errors import InputError
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.cases import make_cases
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import constant_graph
from gpcompile.runtime.metrics import Metric
from gpcompile.runtime.tasks import resolve

pytestmark = pytest.mark.usefixtures("here")
NAN = np.nan
# A mass of 1 kg under a force of `push`. Its state has a lag that nothing else reads.
SLIDER = """<mujoco><option timestep="0.005"/>
  <worldbody><body name="a"><joint name="a" type="slide" axis="1 0 0"/><geom size=".1" mass="1"/>
  </body></worldbody>
  <actuator><motor name="push" joint="a" ctrlrange="-1 1"/>
  <general name="lag" joint="a" dyntype="integrator" ctrlrange="-1 1"/></actuator>
</mujoco>"""
REST = """[observations]
x = "a.qpos"
v = "a.qvel"
[actions]
push = {}
[start]
"a.qpos" = [-0.1, 0.1]
[conditions]
mass = [0.5, 2]
"""
PUSH = encode([constant_graph([1])], 2)
every = pytest.mark.parametrize("name", ["native", "cuda", "xla", "mujoco"], indirect=True)


@functools.cache
def slider():
    return resolve(task_on(SLIDER, REST, 'fails = "x > 50"'))


@functools.cache
def kept_engine(name):
    return open_engine(slider(), name, width=8, threads=1)


def slider_on(name):
    return exactly(name, slider().simulator) if name == "cuda" else kept_engine(name)


@every
def test_given_parameters_act_and_a_nan_leaves_the_seeds_draw(name):
    engine, some = slider_on(name), seeds(5)
    drawn = engine.run(PUSH, some, 100).finals[0]
    given = {
        "mass": [NAN, 4, 1, 1, 1],
        "strength": [NAN, 1, 3, 1, 1],
        "push.strength": [NAN, NAN, 0.5, NAN, NAN],
        "delay": [NAN, 0, 0, 0.015, 0.315],
    }
    finals = engine.run(PUSH, make_cases(some, given), 100).finals[0]
    np.testing.assert_array_equal(finals[0], drawn[0])
    np.testing.assert_allclose(finals[1:, 1], [0.25, 0.5, 0.985, 0.685], rtol=1e-4)
    assert len(set(drawn[:, 1])) == 5


@every
def test_a_given_start_replaces_the_drawn_one(name):
    engine, some = slider_on(name), seeds(2)
    start = {"qpos": [[3], [NAN]], "qvel": [[2], [0]], "act": [[0], [0.5]], "mass": 1}
    played, drawn = (engine.run(PUSH, x, 1) for x in (make_cases(some, start), some))
    np.testing.assert_array_equal(played.samples[0], [[3, 2], drawn.samples[0, 1]])
    np.testing.assert_allclose(played.finals[0, :, 1], [2.01, 0.015], rtol=1e-5)


@every
def test_given_actions_are_replayed_past_a_failure_and_an_episodes_length(name):
    actions = np.random.default_rng(0).uniform(-1, 1, (3, 150, 1))
    masses = np.array([1, 2, 4])
    cases = make_cases(seeds(3), {"mass": masses, "qpos": [60], "delay": 0.05})
    seen = slider_on(name).rollout(cases, actions)
    speeds = 0.01 * np.cumsum(actions[..., 0], axis=1) / masses[:, None]
    assert seen.shape == (3, 151, 2) and not seen[:, :6, 1].any()
    np.testing.assert_allclose(seen[:, 6:, 1], speeds[:, :-5], atol=1e-6)


@every
def test_an_episode_can_last_ten_times_the_tasks(name):
    engine, cases = slider_on(name), make_cases(seeds(1), {"mass": 2})
    played = engine.run(PUSH, cases, 1000)
    (recorded,) = engine.record(lambda seen: np.ones((1, 1)), cases, steps=1000)
    assert played.metrics[0, 0] == recorded.metrics and played.returns.item() == 1000
    assert played.finals[0, 0, 1] == pytest.approx(5, rel=1e-3)


def test_a_task_files_kernel_serves_the_short_margins_too():
    task = slider()
    assert task.taking(["delay", "mass", "strength"]) is task
    assert "v.noise" in task.taking(["noise"]).setup.inputs.parameters


def test_gymnasium_takes_parameters_and_actions_past_its_time_limit():
    task = resolve("gymnasium:Pendulum-v1").taking(["delay"])
    actions = np.sin(np.arange(250, dtype=np.float32))[:, None]
    cases = make_cases(np.array([7], np.uint64), {"delay": 0.1})
    (seen,) = open_engine(task, threads=1).rollout(cases, actions)
    (plain := gymnasium.make("Pendulum-v1").unwrapped).reset(seed=7)
    expected = [plain.step(action)[0] for action in [*0 * actions[:2], *actions[:-2]]]
    np.testing.assert_array_equal(seen[1:], expected)


@pytest.mark.parametrize(
    ("task", "values", "cause"),
    [
        ("inverted_pendulum", {"qpos": [0, 0]}, "a start state"),
        ("gymnasium:Pendulum-v1", {"qvel": [0]}, "a start state"),
        (None, {"qpos": [0, 0]}, "1 numbers, not 2"),
        (None, {"v.noise": 0.1}, "v.noise"),
        (None, {"mass": 0}, "mass = 0"),
        (None, {"delay": 0.33}, "delay = 0.33"),
    ],
)
def test_what_an_episode_cannot_be_given_is_refused(task, values, cause):
    inputs = (resolve(task) if task else slider()).setup.inputs
    with pytest.raises(InputError, match=cause):
        inputs.unpack(make_cases(seeds(1), values))


@pytest.mark.parametrize("name", ["native", "xla"])
def test_a_task_adds_metrics_with_their_reductions(name):
    plain = counter(ends_on=4)
    reductions = ("sum", "max", "min", "last")

    def step(state, action):
        state, outcome = plain.step(state, action)
        value = jnp.array([1, -1]) * (1 + (state.observation[0] - 2) ** 2)  # 2, 1, 2, 5
        return state, outcome._replace(metrics=dict.fromkeys(reductions, value))

    added = tuple(Metric(x, x, (2,)) for x in reductions)
    engine = exactly(name, plain.derive("measured", step=step, added_metrics=added), 8)
    metrics = engine.run(PUSH, seeds(1), 9).metrics[0, 0]
    assert [metrics[x].tolist() for x in reductions] == [[10, -10], [5, -1], [1, -5], [5, -5]]
