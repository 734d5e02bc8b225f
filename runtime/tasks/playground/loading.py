"""Making one of Playground's environments, on JAX and without its downloads."""

from contextlib import AbstractContextManager
from pathlib import Path, PurePath
from typing import Any

import jax
import mujoco
from mujoco_playground import registry
from mujoco_playground._src import mjx_env

from gpcompile.compiler.errors import InputError, located, unknown
from gpcompile.runtime.patching import patched
from gpcompile.runtime.tasks.mujoco.looks import drop_looks
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.playground.adapter import AsBrax

_DOWNLOAD = (
    "It needs files of the MuJoCo Menagerie, which Playground can download: python -c "
    "'from mujoco_playground._src import mjx_env; mjx_env.ensure_menagerie_exists()'"
)


def load(name: str) -> AsBrax:
    spellings = {known.lower(): known for known in registry.ALL_ENVS}
    if name.lower() not in spellings:
        raise unknown("Playground task", name, registry.ALL_ENVS)
    name = spellings[name.lower()]
    # The model must be made of real arrays, even if we are first called during a trace.
    with offline(), mujoco_warnings(), jax.ensure_compile_time_eval(), jax.enable_x64(False):
        try:
            environment = registry.load(name, config_overrides={"impl": "jax"})
        except (ValueError, OSError, NotImplementedError) as error:
            advice = "" if mjx_env.MENAGERIE_PATH.exists() else f" {_DOWNLOAD}"
            cause = " ".join(str(error).split()).rstrip(".")
            raise InputError(f"Playground cannot make {name}: {cause}.{advice}") from None
    with located(name):
        return AsBrax(environment, name)


def offline() -> AbstractContextManager[None]:
    return patched(
        ensure_menagerie_exists=lambda: None,
        from_xml_string=_without_missing_looks,
        find_body=mujoco.MjSpec.body,
    )


def _without_missing_looks(xml: str, assets: dict[str, Any] | None = None) -> Any:
    assets = assets or {}
    included = {name: text for name, text in assets.items() if name.endswith(".xml")}
    spec = mujoco.MjSpec.from_string(xml, included, assets)
    drop_looks(spec, lambda file: PurePath(file).name in assets or Path(file).is_file())
    return spec.compile()
