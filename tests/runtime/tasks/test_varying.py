"""Conditions on the tasks of Brax, Playground and Gymnasium, against the same applied by hand."""

import copy

import gymnasium
import mujoco
import numpy as np
import pytest
from support.robots import arm_model, write_arm

import gpcompile
from gpcompile.compiler.policy.conditions import read_conditions
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Stream, fresh_seeds
from gpcompile.runtime.tasks import resolve

pytestmark = pytest.mark.usefixtures("here")
SEEDS = fresh_seeds(1, 0, Stream.REPORTING)
ROUGH = {"mass": 1.5, "damping": 0.6, "strength": 0.8}


def played(name, conditions, act, backend=None):
    task = resolve(name, backend, conditions=read_conditions(conditions))
    return open_engine(task, threads=1).record(act, SEEDS)[0].observations[:30]


def by_hand(model, data, substeps, delay, sense, act, factors):
    model.body_mass *= factors["mass"]
    model.body_inertia *= factors["mass"]
    model.dof_damping *= factors["damping"]
    model.actuator_gear *= factors["strength"]
    queue, seen = [0.0] * delay, []
    for _ in range(30):
        seen.append(sense(data))
        queue += [np.clip(act(seen[-1][None])[0, 0], -1, 1)] * substeps
        for _ in range(substeps):
            data.ctrl = queue.pop(0)
            mujoco.mj_step(model, data)
    return np.array(seen)


@pytest.mark.parametrize("backend", ["generalized", pytest.param("mjx", marks=pytest.mark.slow)])
def test_a_brax_class(backend):
    def act(seen):
        return 0.5 - seen[:, :1]

    def expected(delay=5, **changes):
        data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(arm_model()))
        if backend == "generalized":  # whose damping is explicit
            model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_EULERDAMP)
        return by_hand(
            model, data, 4, delay, lambda x: np.hstack([x.qpos, x.qvel]) + 0.1, act, ROUGH | changes
        )

    seen = played(write_arm(), ROUGH | {"delay": 0.025, "bias": 0.1}, act, backend)
    np.testing.assert_allclose(seen, expected(), atol=1e-4)
    for other in (expected(4), *(expected(**{key: 1}) for key in ROUGH)):
        assert np.abs(seen - other).max() > 0.01


def test_playground():
    def act(seen):
        return 0.5 - seen[:, :1] + 0.1 * seen[:, 4:]

    def sense(data):
        return np.array([data.qpos[0], *data.xmat[2, [8, 2]], *data.qvel])

    seen = played(name := "playground:CartpoleSwingup", ROUGH | {"delay": 0.02}, act)
    data = mujoco.MjData(model := copy.copy(resolve(name).simulator.model()))
    data.qpos, data.qvel = (seen[0, 0], np.arctan2(seen[0, 2], seen[0, 1])), seen[0, 3:]
    mujoco.mj_kinematics(model, data)
    np.testing.assert_allclose(seen, by_hand(model, data, 1, 2, sense, act, ROUGH), atol=1e-4)


def test_gymnasium():
    def act(seen):
        return np.sin(5 * seen[:, 2:])

    seen = played("gymnasium:Pendulum-v1", {"delay": 0.1, "angular_velocity.bias": 0.3}, act)
    (pendulum := gymnasium.make("Pendulum-v1").unwrapped).reset()
    pendulum.state = np.array([np.arctan2(seen[0, 1], seen[0, 0]), seen[0, 2] - 0.3])
    truths = [pendulum.step(action)[0] for action in [[0], [0], *act(seen)][:29]]
    np.testing.assert_allclose(seen[1:] - [0, 0, 0.3], truths, atol=1e-4)


@pytest.mark.parametrize(
    ("task", "key", "cause"),
    [
        ("ant", "mass", "the spring backend"),
        ("hopper", "joint_friction", "the generalized backend"),
        ("gymnasium:Pendulum-v1", "strength", "cannot take it"),
    ],
)
def test_what_a_task_cannot_take_is_refused_by_name(task, key, cause):
    with pytest.raises(gpcompile.InputError, match=f"{key}: .*{cause}"):
        gpcompile.evolve(task, "run", conditions={key: 1.1})
