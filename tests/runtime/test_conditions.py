"""Each condition against a plain MuJoCo loop that applies it by hand."""

from pathlib import Path

import mujoco
import numpy as np
import pytest
from support.task_files import cart, task_on

import gpcompile
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.policy.conditions import KINDS, OF_SENSORS, read_conditions
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Stream, fresh_seeds
from gpcompile.runtime.tasks import resolve

pytestmark = pytest.mark.usefixtures("here")
SEEDS = fresh_seeds(200, 0, Stream.REPORTING)
STEPS = 60

SLED = """
<mujoco>
  <option timestep="0.0025"/>
  <default><geom friction="0.1"/></default>
  <worldbody>
    <geom type="plane" size="1 1 1"/>
    <body name="sled" pos="0 0 .0499">
      <freejoint/><geom type="box" size=".3 .3 .05" mass="2"/>
      <body name="arm" pos="0 0 .2">
        <joint name="arm" axis="0 1 0" damping="0.05" frictionloss="0.02" range="-40 20"/>
        <geom type="capsule" fromto="0 0 0 .2 0 0" size=".02" mass=".3" conaffinity="0"
          contype="0"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="servo" joint="arm" kp="2" ctrlrange="-1 1" forcerange="-1 1"/>
  </actuator>
</mujoco>
"""
SEEN = '[observations]\nangle = "arm.qpos"\nspin = "arm.qvel"\nvx = "sled.vx"\nvy = "sled.vy"'
FIXED = {
    "delay": 0.0175,
    "mass": 1.4,
    "arm.mass": 0.8,
    "arm.added_mass": 0.25,
    "damping": 2,
    "joint_friction": 3,
    "strength": 0.7,
    "friction": 1.8,
    "push": {"speed": 0.4, "every": 0.25},
    "angle.bias": 0.05,
    "vx.resolution": 0.0731,
}


def law(seen):
    return 0.6 - 2 * seen[..., :1] - 0.05 * seen[..., 1:2]


def play(conditions, engine, model=SLED, count=1, act=law):
    task = resolve(task_on(model, SEEN)).under(read_conditions(conditions))
    played = open_engine(task, engine, threads=1).record(act, SEEDS[:count])
    return np.array([episode.observations[:STEPS] for episode in played])


def kicks():
    """Their directions are the episode's own, so they are read off a sled that floats freely."""
    floating = SLED.replace("<option ", '<option gravity="0 0 0" ').replace(".0499", "1")
    seen = play({"push": FIXED["push"]}, "mujoco", floating, act=lambda x: 0 * x[:, :1])[0]
    jumps = np.diff(seen[:, 2:], axis=0, append=seen[-1:, 2:])
    sizes = np.linalg.norm(jumps, axis=1)
    np.testing.assert_allclose(sizes, 0.4 * np.isin(np.arange(STEPS), [25, 50]), atol=1e-6)
    assert np.abs(jumps[25] - jumps[50]).max() > 0.05
    return jumps


def by_hand(given):
    get, spec = given.get, mujoco.MjSpec.from_string(SLED)
    for geom in spec.geoms:
        geom.friction = geom.friction * get("friction", 1)
        geom.mass *= get(f"{geom.parent.name}.mass", get("mass", 1))
        geom.mass += get(f"{geom.parent.name}.added_mass", 0)
    spec.joint("arm").damping *= get("damping", 1)
    spec.joint("arm").frictionloss *= get("joint_friction", 1)
    servo, strength = spec.actuator("servo"), get("strength", 1)
    servo.set_to_position(kp=2 * strength)
    servo.forcerange = -strength, strength
    data, readings = mujoco.MjData(model := spec.compile()), []
    queue, jumps = [0.0] * round(get("delay", 0) / 0.0025), kicks() * ("push" in given)
    for step in range(STEPS):
        seen = np.array([data.qpos[7] + get("angle.bias", 0), data.qvel[6], *data.qvel[:2]])
        if quantum := get("vx.resolution"):
            seen[2] = np.round(seen[2] / quantum) * quantum
        readings.append(seen)
        data.qvel[:2] += jumps[step]
        queue += [np.clip(law(seen)[0], -1, 1)] * 4
        for _ in range(4):
            data.ctrl = queue.pop(0)
            mujoco.mj_step(model, data)
    return np.array(readings)


@pytest.mark.parametrize("key", FIXED)
def test_each_condition_alone(key):
    # Friction and the speed's quantum show only on a sled that moves.
    others = {"push": FIXED["push"]} if key in ("friction", "vx.resolution") else {}
    expected = by_hand(combined := others | {key: FIXED[key]})
    np.testing.assert_allclose(play(combined, "mujoco")[0], expected, atol=1e-4)
    assert np.abs(expected - by_hand(others)).max() > 0.02


@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_all_conditions_together(engine):
    np.testing.assert_allclose(play(FIXED, engine)[0], by_hand(FIXED), atol=2e-3)


@pytest.mark.slow
def test_a_seed_draws_the_same_conditions_on_every_engine():
    ranges = {"delay": [0, 0.025], "mass": [0.7, 1.3], "strength": [0.5, 1], "noise": 0.01}
    task = resolve(cart("> 0.8", "> 99")).under(read_conditions(ranges | {"bias": [-0.1, 0.1]}))
    truth, *others = (
        [
            x.observations[:50]
            for x in open_engine(task, name, threads=1).record(lambda x: 2 + x[:, :1], SEEDS[:8])
        ]
        for name in ("mujoco", "native", "xla")
    )
    for ours in others:
        np.testing.assert_allclose(ours, truth, atol=2e-4)


_SLIDERS = """<mujoco><option timestep="0.005"/>
  <default><geom contype="0" size=".1" mass="1"/></default>
  <worldbody><body name="a"><joint name="a" type="slide" axis="1 0 0"/><geom/></body>
  <body name="b"><joint name="b" type="slide" axis="1 0 0"/><geom/></body></worldbody>
  <actuator><motor joint="a" ctrlrange="-1 1"/><motor joint="b" ctrlrange="-1 1"/></actuator>
</mujoco>"""


def pushed_sliders(conditions):
    """[episode, step, signal], under a force of 1 on each."""
    seen = '[observations]\nva = "a.qvel"\nvb = "b.qvel"\nstill = "0.25"'
    task = resolve(task_on(_SLIDERS, seen)).under(read_conditions(conditions))
    played = open_engine(task, "mujoco", threads=1).record(lambda x: np.ones((len(x), 2)), SEEDS)
    return np.array([episode.observations for episode in played])


def assert_even(values, low, high):
    np.testing.assert_allclose(
        np.sort(values), np.linspace(low, high, len(values)), atol=0.12 * (high - low)
    )
    assert low - 1e-4 <= values.min() and values.max() <= high + 1e-4


def test_ranges_are_drawn_evenly_once_an_episode_and_apart_for_each_part():
    seen = pushed_sliders({"mass": [0.5, 2], "still.bias": [-0.1, 0.3], "still.noise": 0.02})
    masses, readings = 1 / seen[:, 100, :2], seen[..., 2] - 0.25
    np.testing.assert_allclose(0.5 / seen[:, 50, :2], masses, rtol=1e-4)
    assert_even(masses[:, 0], 0.5, 2)
    assert abs(np.corrcoef(masses.T)[0, 1]) < 0.2
    biases = readings.mean(axis=1)
    assert_even(np.clip(biases, -0.1, 0.3), -0.1, 0.3)
    noise = (readings - biases[:, None]) / 0.02
    assert noise.std() == pytest.approx(1, abs=0.02) and (noise**4).mean() == pytest.approx(
        3, abs=0.2
    )
    assert (
        abs((noise[:, 1:] * noise[:, :-1]).mean()) < 0.04
        and abs((noise[1:] * noise[:-1]).mean()) < 0.04
    )


def test_a_delay_is_drawn_evenly_among_whole_time_steps():
    steps = (1 - pushed_sliders({"delay": [0.005, 0.025]})[:, 100, 0]) / 0.005
    np.testing.assert_allclose(steps, np.round(steps), atol=1e-3)
    counts = np.bincount(np.round(steps).astype(int))
    assert counts[0] == 0 and len(counts) == 6 and counts[1:].min() > 25


def test_bias_comes_before_noise_and_the_quantum_last():
    readings = pushed_sliders({"bias": 0.03, "noise": 0.1, "still.resolution": 0.1})[..., 2]
    np.testing.assert_allclose(readings * 10, np.round(readings * 10), atol=1e-5)
    assert readings.mean() == pytest.approx(0.28, abs=0.004)


@pytest.mark.parametrize("key", ["noise", "bias", "resolution"])
def test_a_derived_observation_carries_the_sensors_error_and_the_reward_does_not(key):
    derived = 'cm = "100 * speed"\nmm = "10 * cm"\nchange = "rate(mm)"\ntruth = "slide.qvel"'
    edits = 'command = "want_speed"', derived, "exp(-miss) - 0.1 * (force / 10)^2", "mm"
    task = resolve(cart(*edits)).under(read_conditions({f"speed.{key}": 0.05}))
    (episode,) = open_engine(task, "mujoco", threads=1).record(lambda x: [[1.0]], SEEDS[:1])
    speed, cm, mm, change, truth = episode.observations[:, 1:].T
    assert np.abs(speed - truth).max() > 0.01
    np.testing.assert_allclose([cm, mm], [100 * speed, 1000 * speed], rtol=1e-5)
    np.testing.assert_allclose(change[1:], np.diff(mm) / 0.01, rtol=1e-3)
    np.testing.assert_allclose(episode.rewards, 1000 * truth[1:], rtol=1e-5)


_ARM = """<mujoco><option timestep="0.005" gravity="0 0 {gravity}"/><worldbody>
  <body gravcomp="{gravcomp}"><joint name="j" type="slide" axis="0 0 1" {joint}/>
  <geom size=".1" mass="1"/></body></worldbody>
  <tendon><fixed name="t" {tendon}><joint joint="j" coef="1"/></fixed></tendon>
  <actuator><motor name="u" ctrlrange="-9 9" {motor}/></actuator></mujoco>"""
_LIMIT = 'actuatorfrcrange="-1 1"'


@pytest.mark.parametrize(
    ("parts", "condition", "speed"),
    [
        ({"joint": _LIMIT}, {"strength": 0.25}, 0.25),
        ({"joint": _LIMIT}, {"strength": 2}, 2),
        ({"joint": _LIMIT, "motor": 'tendon="t"'}, {"u.strength": 2}, 2),
        (
            {"tendon": _LIMIT + ' actuatorfrclimited="true"', "motor": 'tendon="t"'},
            {"strength": 2},
            2,
        ),
        ({"motor": 'joint="j" forcerange="-1 1"'}, {"strength": 2}, 2),
        ({"gravity": -10, "gravcomp": 1}, {"mass": 4}, (9 + 10 - 40) / 4),
        ({"motor": 'joint="j" damping="10"'}, {"damping": 2}, 9 / 20),
        ({"joint": 'damping="0 5"'}, {"j.damping": 2}, (9 / 10) ** 0.5),
    ],
)
def test_a_factor_reaches_every_place_where_the_model_states_its_quantity(parts, condition, speed):
    """The speed is that after a second under a command of 9."""
    usual = {"gravity": 0, "gravcomp": 0, "joint": "", "tendon": "", "motor": 'joint="j"'}
    task = resolve(task_on(_ARM.format(**usual | parts), '[observations]\nv = "j.qvel"'))
    engine = open_engine(task.under(read_conditions(condition)), "mujoco", threads=1)
    assert engine.rollout(SEEDS[:1], np.full((100, 1), 9))[0, -1] == pytest.approx(speed, rel=1e-3)


_SLIPPERY = SLED.replace('friction="0.1"', 'condim="1"')
_UNPOWERED = SLED.replace(
    '"0.0025"/>', '"0.0025"><flag actuation="disable" frictionloss="disable"/></option>'
)
_UNDAMPED = SLED.replace('"0.0025"/>', '"0.0025"><flag damper="disable"/></option>')


@pytest.mark.parametrize(
    ("model", "refused"),
    [
        (SLED, ()),
        (_SLIPPERY, ("friction",)),
        (_UNPOWERED, ("strength", "joint_friction", "delay")),
        (_UNDAMPED, ("damping",)),
        (SLED.replace('type="plane"', 'type="plane" contype="2" conaffinity="2"'), ("friction",)),
    ],
    ids=["plain", "slippery", "unpowered", "undamped", "apart"],
)
def test_every_kind_of_condition_changes_the_episodes_or_is_refused(model, refused):
    task = resolve(task_on(model, SEEN + '\n[start]\n"sled.vx" = 1'))
    values = {"delay": 0.02, "push": {"speed": 1, "every": 0.5}} | dict.fromkeys(OF_SENSORS, 0.1)
    values |= {"jitter": 0.001, "added_mass": {"arm": 1}}

    def observations(conditions):
        engine = open_engine(task.under(read_conditions(conditions)), "mujoco", threads=1)
        return engine.rollout(SEEDS[:1], np.sin(np.arange(100) / 5)[:, None])

    usual = observations({})
    for kind in KINDS:
        if kind in refused:
            with pytest.raises(InputError, match=f"{kind}: this task cannot take it"):
                observations({kind: values.get(kind, 2)})
        else:
            assert np.abs(observations({kind: values.get(kind, 2)}) - usual).max() > 1e-3, kind


@pytest.mark.parametrize("every", [1, 0.996, 5])
def test_a_push_that_would_never_come_is_refused(every):
    with pytest.raises(InputError, match=r"push: .*an episode ends after 1 s"):
        play({"push": {"speed": 1, "every": every}}, "mujoco")


def test_the_reward_reads_true_values():
    task = resolve(cart("exp(-miss) - 0.1 * (force / 10)^2", "angle - pole.qpos"))
    noisy = task.under(read_conditions({"bias": 1, "noise": 1}))
    (episode,) = open_engine(noisy, "mujoco", threads=1).record(lambda x: 0 * x[:, :1], SEEDS[:1])
    assert not episode.rewards.any() and episode.observations[:, 0].mean() > 0.5


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("mass = [0, 1.1]", "must be positive"),
        ('"pole.mass" = -1', "must be positive"),
        ("mass = [1.2, 1.1]", "above high"),
        ("delay = 1.5", "longer than an episode"),
        ("delay = [0, 0.001]", "whole time steps"),
        ("dealy = 0.01", "delay"),
        ('"poel.mass" = 2', "pole"),
        ("damping = [1, 2]", "no damping"),
        ("friction = 2", "no contacts"),
        ("push = { speed = 1, every = 0.5 }", "no free body"),
        ("noise = { angel = 0.1 }", "angle"),
        ("added_mass = 2", "needs a body"),
        ('"pole.added_mass" = [-1, 1]', "0 or more"),
        ('"world.added_mass" = 1', "fixed to the world"),
        ("dropout = { angle = 5 }", "0.05 for 5%"),
        ("every = { angle = 0.01 }", "new at each call"),
        ("jitter = 0.005", "less than half"),
        ("hold = { angle = 3 }", "beside an observation"),
        ('mass = "heavy"', "a number, or a range"),
    ],
)
def test_bad_conditions_are_refused_with_their_line(line, cause):
    name = cart("[start]", f"[conditions]\n{line}\n\n[start]")
    with pytest.raises(InputError, match=f"task.toml.*line 16\\b.*{cause}"):
        gpcompile.evolve(name, "run", minutes=0.01)
    Path("rough.toml").write_text(f"# Rough.\n\n{line}")
    with pytest.raises(InputError, match=f"rough.toml.*line 3\\b.*{cause}"):
        gpcompile.evolve(cart(), "run", minutes=0.01, conditions="rough.toml")
    assert not Path("run").exists()
