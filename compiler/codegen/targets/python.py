"""The JAX and NumPy targets: one Python file that needs only its array library."""

import math
import runpy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.codegen.expressions import Language, float_literal
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.targets.base import ControllerOutput, Target, template_context
from gpcompile.compiler.errors import CheckError
from gpcompile.compiler.policy.policy import Interface, names_of
from gpcompile.compiler.templating import fill


def _literal(xp: str, value: float) -> str:
    if not math.isfinite(value):
        return f"{'-' * (value < 0)}{xp}.{abs(value)}"
    if xp == "np" and abs(value) > 3e38:
        return f"np.float32({float_literal(value)})"  # NumPy 1 would widen the arithmetic for it
    return float_literal(value)


def _render(name: str, xp: str, listing: Listing, file_name: str) -> dict[str, str]:
    import black  # a third of the time of an export, which C does not need

    language = Language(lambda x: x.array.replace("jnp.", f"{xp}."), partial(_literal, xp))
    source = fill(f"controllers/{name}.py.jinja", **template_context(listing, language))
    mode = black.Mode(target_versions={black.mode.TargetVersion.PY310})
    return {file_name: black.format_str(source, mode=mode)}


def _run(path: Path, interface: Interface, observations: NDArray[np.float32]) -> ControllerOutput:
    try:
        return _run_module(runpy.run_path(str(path)), interface, observations)
    except CheckError:
        raise
    except (Exception, SystemExit) as error:  # an edited file can raise anything
        raise CheckError(f"it does not run: {type(error).__name__}: {error}") from None


def _run_module(
    module: dict[str, Any], interface: Interface, observations: NDArray[np.float32]
) -> ControllerOutput:
    for name in ("act", "act_checked", "self_test"):
        if name not in module:
            raise CheckError(f"it has no function {name}.")

    def both(batch: Any) -> Any:
        return module["act"](batch), module["act_checked"](batch)

    if "jnp" in module:
        import jax

        plain, (actions, ok) = jax.jit(jax.vmap(both))(observations)
    else:
        plain, (actions, ok) = both(observations)
    plain, actions, ok = map(np.asarray, (plain, actions, ok))
    shape = (len(observations), len(interface.actions))
    if actions.shape != shape or actions.dtype != np.float32 or ok.shape != shape[:1]:
        raise CheckError(f"it returns {actions.dtype} {actions.shape}, not float32 {shape}.")
    # Where the two differ, act is the one to judge: it is what drives the robot.
    agree = np.array_equal(plain, actions)
    return ControllerOutput(plain, ok, _first_fault(module, interface, agree))


def _first_fault(module: dict[str, Any], interface: Interface, agree: bool) -> str | None:
    expected = {
        "OBSERVATIONS": names_of(interface.observations),
        "ACTIONS": names_of(interface.actions),
        "PERIOD": interface.period,
    }
    for name, value in expected.items():
        if module.get(name) != value:
            return f"its {name} is {module.get(name)!r}, but the policy's is {value!r}."
    if not agree:
        return "act and act_checked return different actions."
    try:
        module["self_test"]()
    except AssertionError as error:
        return f"its self-test fails: {error}"
    return None


def _target(name: str, xp: str) -> Target:
    render, signature = partial(_render, name, xp), rf"^import \S+ as {xp}$"
    return Target(
        name, ".py", "# {}", render, _run, signature=signature, libraries=("jax", "numpy")
    )


JAX, NUMPY = _target("jax", "jnp"), _target("numpy", "np")
