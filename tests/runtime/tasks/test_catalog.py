"""The catalog against Brax's models: sizes, periods, and what each name stands for."""

import functools
from unittest import mock

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from support.toys import brax_engine, seeds

from gpcompile.runtime import tasks
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.evaluation import constant_graph
from gpcompile.runtime.tasks.brax.adapter import make_environment
from gpcompile.runtime.tasks.brax.catalog import BACKENDS, TASKS

environment = functools.cache(make_environment)

# Where the catalog's name is plainer than the model's.
RENAMED = {"rootx": "forward", "rootz": "upward", "rooty": "torso", "rot": "torso"}


def joint_name(model, joint):
    name = mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_JOINT, joint)
    return RENAMED.get(name, name.removesuffix("_joint").removeprefix("r_"))


@pytest.mark.parametrize("task", TASKS)
def test_backends_and_periods_are_brax_s(task):
    for backend in BACKENDS:
        if backend in TASKS[task].periods:
            period = tasks.resolve(task, backend).interface.period
            assert float(environment(task, backend).dt) == pytest.approx(period)
        else:
            with pytest.raises(ValueError, match="backend"):
                environment(task, backend)


@pytest.mark.parametrize("task", TASKS)
def test_each_action_is_named_after_the_joint_that_its_motor_turns(task):
    model = environment(task, "generalized").sys.mj_model
    turned = [joint_name(model, joint) for joint in model.actuator_trnid[:, 0]]
    assert [x.replace("slider", "slide") for x in turned] == [x.name for x in TASKS[task].actions]


@pytest.mark.parametrize(
    "task", [pytest.param(x, marks=pytest.mark.slow) if "humanoid" in x else x for x in TASKS]
)
def test_moving_one_joint_changes_the_observation_of_its_name(task):
    brax_env = environment(task, "generalized")
    model, names = brax_env.sys.mj_model, [signal.name for signal in TASKS[task].observations]
    extra = [jnp.zeros(brax_env.action_size)] if task.startswith("humanoid") else []

    @jax.jit
    def observe(q, qd):
        from brax import base, kinematics

        posed = base.State(q, qd, *kinematics.forward(brax_env.sys, q, qd), None)
        return brax_env._get_obs(brax_env.pipeline_init(q, qd) if extra else posed, *extra)

    q, qd = brax_env.sys.init_q, jnp.zeros(model.nv)
    rest, checked = observe(q, qd), set()
    assert len(rest) == len(names)
    for joint in np.flatnonzero(model.jnt_type != mujoco.mjtJoint.mjJNT_FREE):
        moved = observe(q.at[model.jnt_qposadr[joint]].add(0.25), qd) - rest
        sped = observe(q, qd.at[model.jnt_dofadr[joint]].add(0.25)) - rest
        effects = {
            "angle": (moved, 0.25),
            "position": (moved, 0.25),
            "sin": (moved, np.sin(0.25)),
            "cos": (moved, np.cos(0.25) - 1),
            "velocity": (sped, 0.25),
        }
        for ending, (change, expected) in effects.items():
            if (name := f"{joint_name(model, joint)}_{ending}") in names:
                assert change[names.index(name)] == pytest.approx(expected, abs=1e-5), name
                checked.add(name)
    assert checked == {name for name in names if name.rpartition("_")[2] in effects}


@pytest.mark.parametrize("task", TASKS)
def test_minus_one_to_one_is_each_motors_whole_range(task):
    brax_env, commands = environment(task, "generalized"), []

    def stop(state, ctrl):
        commands.append(ctrl)
        raise StopIteration

    with mock.patch.object(brax_env, "pipeline_step", stop):
        for end in (-1, 1):
            with pytest.raises(StopIteration):
                brax_env.step(mock.MagicMock(), end * np.ones(brax_env.action_size))
    np.testing.assert_allclose(np.transpose(commands), brax_env.sys.actuator.ctrl_range, atol=1e-6)


@pytest.mark.parametrize("task", [name for name, task in TASKS.items() if task.feet])
def test_feet_are_the_last_links_of_the_legs(task):
    system = environment(task, "generalized").sys
    ends = set(range(system.num_links())) - set(system.link_parents)
    assert set(TASKS[task].feet) == {k for k in ends if "arm" not in system.link_names[k]}


@pytest.mark.parametrize(
    ("task", "backend", "engine"),
    [
        ("inverted_double_pendulum", "generalized", "native"),
        ("reacher", "positional", "native"),
        pytest.param("pusher", "spring", "native", marks=pytest.mark.slow),
        pytest.param("humanoid", "spring", "native", marks=pytest.mark.slow),
        pytest.param("inverted_pendulum", "mjx", "xla", marks=pytest.mark.slow),
    ],
)
def test_other_tasks_and_backends_run(task, backend, engine):
    opened = brax_engine(task, backend, engine)
    idle = encode([constant_graph([0] * len(TASKS[task].actions))], len(TASKS[task].observations))
    played = opened.run(idle, seeds(4), 3)
    assert not played.diverged.any() and (played.lengths == 3).all()


@pytest.mark.parametrize(
    ("task", "backend"), [(x, y) for x in TASKS for y in TASKS[x].periods if y != "mjx"]
)
def test_each_gear_is_the_models(task, backend):
    motors = environment(task, backend).sys.actuator
    stated = [float(x.gear.split()[0]) for x in tasks.resolve(task, backend).interface.actions]
    np.testing.assert_allclose(stated, motors.gear * motors.ctrl_range[:, 1], 1e-6)
