"""MJX as the native engine runs it is MuJoCo."""

from pathlib import Path

import mujoco
import numpy as np
import pytest
from support.models import MODELS
from support.physics import errors, on_c, on_mjx, on_native, states_met

from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.tasks.mujoco.obstacles import obstacle_of

ROBOTS = Path(__file__).parents[3] / "examples/robots"
TASKS = [f"{ROBOTS}/{name}.toml" for name in ("furuta", "quadrotor", "balancer")] + [
    f"playground:{name}"
    for name in (
        "CartpoleSwingup", "AcrobotSwingup", "ReacherHard", "FingerSpin", "CheetahRun", "HopperHop",
        "WalkerWalk", "Go1JoystickFlatTerrain",
    )
]  # fmt: skip
# MuJoCo finds these contacts by another search, so a step agrees less closely.
SEARCHED = ("a capsule and a cylinder", "an ellipsoid and a cylinder")
APPROXIMATE = ("a capsule and a box", *SEARCHED)
SLOW = ("two boxes", "a mesh on a plane")
SHARES = [0.5, 0.9, 0.99]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW))
        for name in MODELS
        if name not in APPROXIMATE
    ],
)
def test_a_step_is_that_of_the_c_engine(name):
    model = mujoco.MjModel.from_xml_string(MODELS[name])
    assert not obstacle_of(model, range(model.nsensor))
    states = states_met(model, 5, 1000)
    truth, ours = on_c(model, 1, states), on_native(model, 1, states)
    moving = model.nq + model.nv + model.na
    # A contact within a rounding of its margin may begin one step sooner.
    assert np.quantile(errors(ours[:, :moving], truth[:, :moving]), 0.99) < 1e-3
    assert np.quantile(errors(ours, truth), 0.9) < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("name", SEARCHED)
def test_a_control_step_with_searched_contacts_is_near_the_c_engine(name):
    """MJX misses by over 0.1 in half of these states, and takes half a minute to compile."""
    model = mujoco.MjModel.from_xml_string(MODELS[name])
    states = states_met(model, 5, 1000)
    missed = errors(on_native(model, 5, states), on_c(model, 5, states))
    assert (np.quantile(missed, [0.5, 0.9]) < [1e-3, 5e-2]).all()


@pytest.mark.slow
def test_no_state_depends_on_its_neighbours():
    """Whether a branch is taken depends on all lanes."""
    model = mujoco.MjModel.from_xml_string(MODELS["a sphere and a box"])
    states = states_met(model, 5, 400)
    order = np.random.default_rng(0).permutation(400)
    both = on_native(model, 3, [np.concatenate([x, x[order]]) for x in states])
    np.testing.assert_array_equal(both[:400][order], both[400:])


@pytest.mark.slow
@pytest.mark.usefixtures("optimised")
@pytest.mark.parametrize(
    "name", [x for x in (*MODELS, *TASKS) if x not in SEARCHED], ids=lambda name: Path(name).name
)
def test_a_control_step_is_as_close_to_the_c_engine_as_mjx_is(name):
    if name in MODELS:
        model, substeps = mujoco.MjModel.from_xml_string(MODELS[name]), 5
    else:
        model = (task := resolve(name)).simulator.model()
        substeps = round(task.interface.period / model.opt.timestep)
    states = states_met(model, substeps, 1000)
    truth = on_c(model, substeps, states)
    ours, theirs = (
        np.quantile(errors(engine(model, substeps, states), truth), SHARES)
        for engine in (on_native, on_mjx)
    )
    print(f"\n| {Path(name).name} |", *(f"{x:.0e} |" for x in (*ours, *theirs)))
    # Both round in their own way, and a quantile of 1,000 states is itself uncertain.
    assert (ours < 2 * theirs + 1e-5).all()
