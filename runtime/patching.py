"""The one place where parts of other libraries are replaced, for as long as a block runs.

`PARTS` is the list to check when one of those libraries is upgraded.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any
from unittest import mock

_MJX = "mujoco.mjx._src"
# A key is the name that `patched` takes.
PARTS = {
    # Faster or truer physics, while a kernel is traced.
    "safe_norm": "brax.math.safe_norm",
    "inv_approximate": "brax.math.inv_approximate",
    "constraint_force": "brax.generalized.constraint.force",
    "colliders": f"{_MJX}.collision_driver._COLLISION_FUNC",
    "geom_pairs": f"{_MJX}.collision_driver.geom_pairs",
    "contact_limit": f"{_MJX}.collision_driver._numeric",
    "kinematics": f"{_MJX}.smooth.kinematics",
    "com_pos": f"{_MJX}.smooth.com_pos",
    "crb": f"{_MJX}.smooth.crb",
    "rne": f"{_MJX}.smooth.rne",
    "factor_m": f"{_MJX}.smooth.factor_m",
    "solve_m": f"{_MJX}.smooth.solve_m",
    "euler": f"{_MJX}.forward.euler",
    "implicit": f"{_MJX}.forward.implicit",
    "solve": f"{_MJX}.solver.solve",
    "norm": f"{_MJX}.math.norm",
    # Where an environment calls its physics or draws noise.
    "pipeline_step": "brax.envs.PipelineEnv.pipeline_step",
    "playground_step": "mujoco_playground._src.mjx_env.step",
    "mjx_step": "mujoco.mjx.step",
    "mjx_forward": "mujoco.mjx.forward",
    "uniform": "jax.random.uniform",
    # Loading a model.
    "load_mjmodel": "brax.io.mjcf.load_mjmodel",
    "loads": "brax.io.mjcf.loads",
    "fuse_bodies": "brax.io.mjcf._fuse_bodies",
    "ensure_menagerie_exists": "mujoco_playground._src.mjx_env.ensure_menagerie_exists",
    "from_xml_string": "mujoco.MjModel.from_xml_string",
    "find_body": "mujoco.MjSpec.find_body",
    # The ways in which a user's task opens a file.
    "open": "builtins.open",
    "io_open": "io.open",
    "numpy_open": "numpy.lib._datasource.open",
}
ADDED = {"find_body"}  # Playground 0.2 still calls it, but MuJoCo has renamed it


@contextlib.contextmanager
def patched(**replacements: Any) -> Iterator[None]:
    """Replace these `PARTS`."""
    with contextlib.ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(mock.patch(PARTS[name], replacement, create=name in ADDED))
        yield


def patched_attribute(instance: object, name: str, value: Any) -> Any:
    """Return a context in which one environment has another value for an attribute."""
    return mock.patch.object(instance, name, value)


def patched_environ(variables: Mapping[str, str]) -> Any:
    """Return a context in which these environment variables are set."""
    return mock.patch.dict(os.environ, variables)
