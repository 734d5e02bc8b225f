"""Loading and running controller files, the way their users would."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.codegen.targets import target_of
from gpcompile.compiler.codegen.vendoring import read_controller
from gpcompile.compiler.errors import CheckError, InputError
from gpcompile.compiler.ir.identifiers import identifiers
from gpcompile.compiler.policy.policy import Interface, names_of
from gpcompile.compiler.templating import fill

_PATIENCE = 600  # seconds for a compiler or a compiled controller


class ControllerOutput(NamedTuple):
    """What a controller returned, and the first fault in the rest of its file."""

    actions: NDArray[np.float32]
    ok: NDArray[np.bool_]
    fault: str | None


def run_controller(
    path: Path, interface: Interface, observations: NDArray[np.float32]
) -> ControllerOutput:
    """Run a file on observations (cases, n). Raises CheckError if it does not build or run."""
    text = read_controller(path)
    if target_of(path.name, text) == "c":
        return _run_c(path, text, interface, observations)
    try:
        return _run_python(runpy.run_path(str(path)), interface, observations)
    except CheckError:
        raise
    except (Exception, SystemExit) as error:  # an edited file can raise anything
        raise CheckError(f"it does not run: {type(error).__name__}: {error}") from None


def c_compiler() -> list[str]:
    """The command in $CC, or else the first usual compiler that is installed."""
    chosen = shlex.split(os.environ.get("CC", ""))
    for command in [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]:
        if shutil.which(command[0]):
            return command
    tried = f"CC is {chosen[0]!r}" if chosen else "looked for cc, gcc and clang"
    raise InputError(f"no C compiler was found ({tried}). Install one, or set CC to its path.")


def _run_python(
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
    return ControllerOutput(plain, ok, _python_fault(module, interface, agree))


def _python_fault(module: dict[str, Any], interface: Interface, agree: bool) -> str | None:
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


def _run_c(
    path: Path, text: str, interface: Interface, observations: NDArray[np.float32]
) -> ControllerOutput:
    compiler = c_compiler()
    entry = re.search(r"\bbool\s+(\w+)_act\s*\(", text)
    header = re.search(r'^#include "(.+)"', text, re.MULTILINE)
    if not entry or not header:
        raise CheckError("it has no function NAME_act, or does not include its header.")
    inputs, outputs = identifiers(names_of(interface.observations), names_of(interface.actions))
    n, m = len(inputs), len(outputs)
    constants = [f"observation_{name}" for name in inputs] + [f"action_{name}" for name in outputs]
    harness = fill(
        "controllers/harness.c.jinja",
        header=header[1],
        prefix=entry[1],
        observations=n,
        actions=m,
        constants=constants,
    )
    with tempfile.TemporaryDirectory() as folder:
        main, program, given, got = (Path(folder, x) for x in ("main.c", "main.exe", "in", "out"))
        main.write_text(harness, encoding="utf-8")
        observations.tofile(given)
        source = path.absolute()
        options: list[str | Path] = ["-std=c99", "-O2", "-iquote", source.parent, "-o", program]
        _call("it does not compile", [*compiler, *options, source, main, "-lm"])
        _call("it crashes", [program, given, got])
        facts, rows = np.split(np.fromfile(got, np.float32), [4 + n + m])
    expected = np.array([n, m, interface.period or 0, 1, *range(n), *range(m)], np.float32)
    fault = None
    if not np.array_equal(np.delete(facts, 3), np.delete(expected, 3)):
        fault = "the sizes, indices or period in its header are not the policy's."
    elif not facts[3]:
        fault = "its self-test fails."
    table = rows.reshape(-1, m + 1)
    return ControllerOutput(table[:, :m], table[:, m] == 1, fault)


def _call(failure: str, command: list[str | Path]) -> None:
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=_PATIENCE)
    except subprocess.TimeoutExpired:
        raise CheckError(f"{failure}: no result within {_PATIENCE} s.") from None
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "error" in line]
        raise CheckError(f"{failure}: {errors[0] if errors else f'exit status {done.returncode}'}")
