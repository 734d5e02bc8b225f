"""An action's bounds are those that reach the motor."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support.robots import arm_model, write_arm

import gpcompile
from gpcompile.runtime.tasks.brax.adapter import without_notices
from gpcompile.runtime.tasks.custom.declarations import read_declarations
from gpcompile.runtime.tasks.custom.motors import drives_of

with without_notices():
    from brax.envs import PipelineEnv, State
    from brax.io import mjcf


def declared(command, ctrlrange='ctrlrange="0 4"', **attributes):
    """For a class whose step gives its motor `command(action, observation)`."""

    class Robot(PipelineEnv):
        reset = None

        def step(self, state, action):
            return self.pipeline_step(state.pipeline_state, command(action, state.obs))

    robot = Robot(mjcf.loads(arm_model(f'<motor joint="j" {ctrlrange}/>')), n_frames=2)
    vars(robot).update(attributes)
    state = State(np.zeros(1, np.float32), np.zeros(1, np.float32), 0.0, 0.0)
    drives = drives_of(robot, jax.tree.map(jnp.asarray, state), robot.sys.actuator.ctrl_range)
    return read_declarations(robot, 1, drives).interface


@pytest.mark.parametrize(
    ("command", "attributes", "bounds", "noted"),
    [
        (lambda a, x: a, {}, (0, 4), False),
        (lambda a, x: (a + 1) * 2, {}, (-1, 1), True),
        (lambda a, x: 1 - a / 2, {}, (-6, 2), True),
        (lambda a, x: 10 * jnp.clip(a, -1, 0.2), {}, (0, 0.2), True),
        (lambda a, x: a, {"actions": [("m", "N", -1, 3)]}, (0, 3), False),
        (lambda a, x: 20 * (a - x), {"actions": [("m", "rad", -2, 2)]}, (-2, 2), False),
    ],
)
def test_they_follow_the_action_through_the_step(command, attributes, bounds, noted):
    interface = declared(command, **attributes)
    assert (interface.actions[0].low, interface.actions[0].high) == bounds
    assert bool(interface.notes) == noted


@pytest.mark.parametrize(
    ("command", "options", "said"),
    [
        (lambda a, x: a, {"ctrlrange": ""}, "its motor has no ctrlrange. Declare them"),
        (lambda a, x: 20 * (a - x), {}, "does not go straight to a motor. Declare them"),
        (lambda a, x: jnp.tanh(a), {}, "does not go straight to a motor"),
        (lambda a, x: a, {"actions": [("m", "", -2, -1)]}, "responds only from 0 to 4"),
    ],
)
def test_those_that_cannot_be_found_out_must_be_declared(command, options, said):
    with pytest.raises(gpcompile.InputError, match=said):
        declared(command, **options)


@pytest.mark.slow
def test_a_servos_range_reaches_the_task(here):
    (task,) = gpcompile.tasks(write_arm(motors='<position joint="j" kp="5" ctrlrange="-3 0.2"/>'))
    assert (task.backend, task.actions[0].low, task.actions[0].high) == ("generalized", -3, 0.2)
