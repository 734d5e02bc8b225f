"""A user's model is simulated as described, or not at all."""

from pathlib import Path
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from support.command_line import cli
from support.robots import ARM, arm_model, write_arm
from support.strategies import equations

import gpcompile
from gpcompile.runtime.tasks.brax import physics
from gpcompile.runtime.tasks.brax.adapter import without_notices
from gpcompile.runtime.tasks.mujoco.coverage import ignored_parts

with without_notices():
    from brax import kinematics
    from brax.io import mjcf

SECOND = '<body name="b" pos="0 1 0"><joint name="k" armature="0.01"/><geom size="0.05"/></body>'
TENDON = '<tendon><fixed name="t" stiffness="2"><joint joint="j" coef="1"/></fixed></tendon>'
COUPLING = '<equality><joint joint1="k" joint2="j"/></equality>'
ON_SITE = '<motor name="m" site="tip" gear="1 0 0" ctrlrange="0 4"/>'


def ignored(backend, **parts):
    return ignored_parts(mujoco.MjModel.from_xml_string(arm_model(**parts)), backend)


def test_a_plain_model_keeps_its_backend_whatever_only_draws_or_describes_it():
    extras = (
        '<light/><camera/><geom size="1" contype="0" conaffinity="0" condim="6" rgba="1 0 0 1"/>'
    )
    servo = '<position joint="j" kp="5" kv="1" ctrlrange="-3 3" forcerange="-1 1" group="2"/>'
    sensors = '<sensor><jointpos joint="j"/><gyro site="tip"/></sensor>'
    for backend in ("generalized", "mjx"):
        assert ignored(backend, world=extras, motors=servo, more=sensors) == []


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ({"joint": 'actuatorfrcrange="-0.1 0.1"'}, "actuatorfrcrange of joint 'j'"),
        ({"joint": 'frictionloss="2"'}, "frictionloss of joint 'j'"),
        ({"joint": 'stiffness="2" springref="30"'}, "springref of joint 'j'"),
        ({"joint": 'range="-9 9" margin="0.1"'}, "margin of joint 'j'"),
        ({"body": 'gravcomp="1"'}, "gravcomp of body 'a'"),
        ({"geom": 'condim="1"'}, "condim of geom 'g'"),
        ({"geom": 'priority="1"'}, "priority of geom 'g'"),
        ({"geom": 'margin="0.01"'}, "margin of geom 'g'"),
        ({"motors": '<general joint="j" dyntype="filter" dynprm="1"/>'}, "dyntype of actuator 0"),
        ({"motors": '<damper joint="j" kv="1" ctrlrange="0 1"/>'}, "gaintype of actuator 0"),
        ({"motors": '<general joint="j" biastype="affine" biasprm="1"/>'}, "the constant bias"),
        ({"motors": ON_SITE}, "transmission of actuator 'm'"),
        ({"more": TENDON}, "tendon 't'"),
        ({"world": SECOND, "more": COUPLING}, "equality"),
        ({"option": 'wind="1 0 0" density="1"'}, "the option wind"),
        ({"option": 'integrator="RK4"'}, "the option integrator"),
        ({"flags": '<flag gravity="disable"/>'}, "the flag gravity"),
        ({"flags": '<flag limit="disable"/>'}, "the flag limit"),
    ],
)  # fmt: skip
def test_what_only_mjx_simulates_is_named(parts, said):
    assert said in "; ".join(ignored("generalized", **parts))
    assert ignored("mjx", **parts) == []


@pytest.mark.parametrize("backend", ["spring", "positional"])
def test_the_simpler_backends_also_drop_damping_and_armature(backend):
    assert set(ignored(backend)) == {"armature of joint 'j'", "damping of joint 'j'"}


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ({"option": 'noslip_iterations="3"'}, "the option noslip_iterations"),
        ({"option": 'density="1"', "geom": 'fluidshape="ellipsoid"'}, "fluidshape of geom 'g'"),
        ({"motors": '<general joint="j" dyntype="filter" actearly="true"/>'}, "actearly"),
    ],
)
def test_what_no_backend_simulates_is_refused(here, parts, said):
    result = cli("tasks", write_arm(**parts))
    assert result.exit_code == 2 and "No backend" in result.stderr and said in result.stderr


@pytest.mark.slow
def test_by_default_it_earns_what_it_would_in_mujoco(here, capsys):
    """Effort limit, dry friction, a lagging motor and a coupled joint, of which Brax knows none."""
    task = write_arm(
        joint='actuatorfrcrange="-0.6 0.6" frictionloss="0.2"',
        world=SECOND,
        geom='contype="0" conaffinity="0"',
        motors='<general joint="j" dyntype="filter" dynprm="0.5" ctrlrange="-1 1"/>',
        more=COUPLING,
    )
    scored = gpcompile.evaluate(equations("o0 = 1", 4), task=task, episodes=2)
    model = mujoco.MjModel.from_xml_path("arm.xml")
    data, total = mujoco.MjData(model), 0
    data.ctrl = 1
    for _ in range(100):
        mujoco.mj_step(model, data, 4)
        total -= np.abs(data.qpos).sum()
    assert (scored.backend, scored.engine) == ("mjx", "native")
    assert scored.mean == pytest.approx(total, rel=1e-3) and total < -50
    assert "runs on mjx, since generalized would ignore" in capsys.readouterr().err


FIXED = ARM.replace(', backend="generalized"', "").replace("=backend", '="generalized"')
EDITED = ARM.replace("(system,", '(system.tree_replace({"opt.gravity": jnp.ones(3)}),')


@pytest.mark.parametrize(
    ("source", "parts", "options", "said"),
    [
        (ARM, {"joint": 'frictionloss="2"'}, "--backend generalized", "frictionloss of joint 'j'"),
        (FIXED, {"joint": 'frictionloss="2"'}, "", "frictionloss of joint 'j'"),
        (FIXED, {"motors": ON_SITE}, "", "transmission of actuator 'm'"),
        (EDITED, {}, "--backend generalized", "the class's change to sys.opt.gravity"),
    ],
    ids=["flag", "class", "site", "edit"],
)
def test_where_a_flag_or_the_class_insists_the_part_is_named(here, source, parts, options, said):
    result = cli(f"evolve {write_arm(source, **parts)} {options} --out run")
    assert result.exit_code == 2 and said in result.stderr and not Path("run").exists()
    assert "its own code" not in result.stderr


def test_a_body_that_brax_s_loader_would_lose_is_refused(here):
    load = '<body euler="0 90 0"><inertial pos="0 0 0.3" mass="2" diaginertia="1 1 1"/></body>'
    result = cli("tasks", write_arm(inside=load))
    assert result.exit_code == 2 and "changes the model's inertia" in result.stderr


@pytest.mark.parametrize(
    "floor", ['type="plane" size="1 1 1"', 'type="box" size="1 1 1" pos="0 0 -1"']
)
def test_a_foot_touches_a_floor_of_any_shape(floor):
    system = mjcf.loads(
        f"""<mujoco><worldbody><geom {floor}/>
        <body><joint type="slide"/><geom size="0.1"/></body></worldbody></mujoco>"""
    )

    def touches(height):
        x, _ = kinematics.forward(system, jnp.array([height]), jnp.zeros(1))
        return physics.touching(system, SimpleNamespace(x=x), (0,))[0]

    assert jax.jit(jax.vmap(touches))(jnp.array([0.099, 0.3])).tolist() == [True, False]
