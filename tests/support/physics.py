"""One control step from the same states: on MuJoCo's C engine, on MJX, and as native code."""

import jax
import mujoco
import numpy as np
from mujoco import mjx

from gpcompile.runtime.tasks.mjx.collisions import put_model
from gpcompile.runtime.tasks.mjx.patches import shortcuts
from gpcompile.runtime.tasks.mujoco.reach import without_unreachable_pairs
from support.lowered import LANES, native

_FIELDS = ("qpos", "qvel", "act", "qacc_warmstart", "ctrl", "time")


def states_met(model, substeps, count, start=None):
    """Return states of rollouts under random actions, which are held for a few steps each.

    `start` is a `qpos` and a `ctrl`, in place of the model's first keyframe.
    """
    rng, data, states = np.random.default_rng(0), mujoco.MjData(model), []
    low, high = model.actuator_ctrlrange.T
    for step in range(2 * count):
        if step % 200 == 0:
            mujoco.mj_resetDataKeyframe(model, data, 0 if model.nkey else -1)
            if start:
                data.qpos, data.ctrl = start
            is_posed = model.nkey or start
            centre, reach = (data.ctrl.copy(), 0.2) if is_posed else ((low + high) / 2, 1)
        if step % 5 == 0:
            data.ctrl = centre + reach * (high - low) * rng.uniform(-0.5, 0.5, model.nu)
        mujoco.mj_step(model, data, substeps)
        states.append([np.array(getattr(data, name), np.float32) for name in _FIELDS])
    return [np.array(field) for field in zip(*states[1::2], strict=True)]


def on_c(model, substeps, states):
    data, results = mujoco.MjData(model), []
    for state in zip(*states, strict=True):
        mujoco.mj_resetData(model, data)
        for name, value in zip(_FIELDS, state, strict=True):
            setattr(data, name, value)
        mujoco.mj_step(model, data, substeps)
        results.append(np.hstack([data.qpos, data.qvel, data.act, data.sensordata]))
    return np.array(results)


def _step(model, converted, substeps):
    def substep(state, _):
        fields = dict(zip(_FIELDS, state[0], strict=True))
        data = mjx.step(converted, mjx.make_data(model, impl="jax").replace(**fields))
        return (tuple(getattr(data, name) for name in _FIELDS), data.sensordata), None

    def step(*state):
        first = (state, np.zeros(model.nsensordata, np.float32))
        state, sensors = jax.lax.scan(substep, first, length=substeps)[0]
        return jax.numpy.hstack([*state[:3], sensors])

    return step


def on_mjx(model, substeps, states):
    step = _step(model, mjx.put_model(model, impl="jax"), substeps)
    return np.array(jax.jit(jax.vmap(step))(*states))


def on_native(model, substeps, states):
    model = without_unreachable_pairs(model)
    step = _step(model, put_model(model), substeps)
    with shortcuts():
        call = native(step, *(field[0] for field in states))
    places = np.resize(np.arange(count := len(states[0])), (-(-count // LANES), LANES))
    return np.vstack([call(*(field[rows] for field in states)) for rows in places])[:count]


def errors(results, truth):
    """Return each state's largest error of any number, over that number's standard deviation."""
    return (np.abs(results - truth) / (truth.std(axis=0) + 1e-2)).max(axis=1)
