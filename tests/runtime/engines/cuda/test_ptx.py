"""NVIDIA's assembler takes the kernels, and what it gets keeps a policy's arithmetic strict."""

import re
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from support.toys import toy

from gpcompile.runtime import tasks
from gpcompile.runtime.engines.cuda.engine import build
from gpcompile.runtime.kernel.build import build_kernel
from gpcompile.runtime.simulator import Outcome

pytest.importorskip("nvidia.cu13")
ROOT = Path(__file__).parents[4]
assembled = runpy.run_path(str(ROOT / "benchmarks/registers.py"))["assembled"]


def ptx_of(simulator):
    return build(build_kernel(simulator)).objects[0]


@pytest.mark.parametrize(
    "task",
    ["inverted_pendulum", "playground:PendulumSwingup", str(ROOT / "examples/robots/furuta.toml")],
    ids=["brax", "playground", "task file"],
)
def test_a_small_robot_assembles_and_lives_in_registers(task):
    ptx = ptx_of(tasks.resolve(task).simulator)
    assert b".extern" not in ptx  # a driver has nothing to link it with
    for architecture in ("sm_80", "sm_90"):
        usage = assembled(ptx, architecture)
        assert 30 < usage.registers <= 255 and usage.stores == usage.loads == 0


def test_a_policys_arithmetic_is_rounded_as_ieee_says():
    """The assembler never fuses what has a rounding mode. Only tanh and the like go without."""

    def step(observation, action):
        return observation, Outcome(jnp.float32(0), False, True)

    ptx = ptx_of(toy(2, 1, lambda key: jax.lax.bitcast_convert_type(key, jnp.float32), step))
    forms = set(re.findall(rb"^\s*((?:add|sub|mul|div|sqrt|rcp)\S*\.f32)", ptx, re.M))
    assert {b"add.rn.f32", b"mul.rn.f32", b"div.rn.f32", b"sqrt.rn.f32"} <= forms
    assert {x for x in forms if b".rn." not in x} <= {b"add.f32", b"sub.f32", b"mul.f32"}
    assert not re.search(rb"\.(ftz|approx|full)\b", ptx)
