"""The C99 target: a source file and its header."""

import math
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.codegen.expressions import Language, float_literal
from gpcompile.compiler.codegen.line_breaks import break_signature, break_statement
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.targets.base import ControllerOutput, Target, template_context
from gpcompile.compiler.codegen.targets.c_interface import field_remark, signatures
from gpcompile.compiler.codegen.targets.named import MISWIRED, first_fault, readings_for
from gpcompile.compiler.errors import CheckError, InputError
from gpcompile.compiler.files import read_text
from gpcompile.compiler.ir.identifiers import ascii_word, signal_identifiers
from gpcompile.compiler.ir.operators import Spelling
from gpcompile.compiler.law.tree import Expr, call, name
from gpcompile.compiler.limits import MAX_CONTROLLER_BYTES
from gpcompile.compiler.policy.interface import Interface, names_of
from gpcompile.compiler.templating import fill

_SIGNATURE = re.compile(r"^(static \w+ (\w+)\([^)]*\))", re.MULTILINE)
_PATIENCE = 600  # seconds for a compiler or a compiled controller
# What each library function must give for an x that is not finite. The Pico SDK's tanhf, for one,
# takes NaN for an infinity.
_NOT_FINITE = {
    "tanhf": "x > 0.0f ? 1.0f : x < 0.0f ? -1.0f : x",
    "sinf": "NAN",
    "cosf": "NAN",
    "expf": "x < 0.0f ? 0.0f : x",
    "logf": "x",
    "sqrtf": "x",
    "fmodf": "NAN",
    "atan2f": "",  # only a NaN is kept from it
}


def _spell(spelling: Spelling) -> str:
    return re.sub(rf"\b({'|'.join(_NOT_FINITE)})\(", r"checked_\1(", spelling.c)


def _literal(value: float) -> str:
    if not math.isfinite(value):
        return str(value).replace("inf", "INFINITY").replace("nan", "NAN")
    return float_literal(value) + "f"


def _render(listing: Listing, file_name: str) -> dict[str, str]:
    if re.search(r"""["'\\?]""", file_name) or not file_name.isprintable():
        raise InputError(f"{file_name!r}: C cannot include a header so named. Use a plainer name.")
    stem = PurePath(file_name).stem
    prefix = ascii_word(stem, "controller")
    state = listing.plan.words.get("state")
    language = Language(
        _spell, _literal, f"{prefix}_", pass_cells=lambda cells: [f"&{state}->{x}" for x in cells]
    )
    context = template_context(listing, language, "clip")
    calls = str([context["helpers"], context["code"]])
    context |= {
        "header": f"{stem}.h",
        "prefix": prefix,
        "signatures": signatures(listing, prefix),
        "library": {x: y for x, y in _NOT_FINITE.items() if f"checked_{x}(" in calls},
        "field_remark": partial(field_remark, set(listing.used)),
        "statement": lambda *parts: "\n".join(break_statement(*parts)),
        "signature": break_signature,
        "as_value": name,
        "as_call": _as_call,
    }
    # The law comes first, so the functions that it calls are declared above it.
    context["support"] = fill("controllers/support.c.jinja", **context)
    defined = _SIGNATURE.findall(context["support"])
    called = set(re.findall(r"(\w+)\(", str([context["code"], context["updates"]])))
    context["declarations"] = [signature for signature, word in defined if word in called]
    return {
        file_name: fill("controllers/controller.c.jinja", **context),
        f"{stem}.h": fill("controllers/controller.h.jinja", **context),
    }


def _as_call(function: str, *args: Expr | str) -> Expr:
    return call(function, *(name(arg) if isinstance(arg, str) else arg for arg in args))


def c_compiler() -> list[str]:
    """Return the command in $CC, or else the first usual compiler that is installed."""
    chosen = shlex.split(os.environ.get("CC", ""))
    for command in [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]:
        if shutil.which(command[0]):
            return command
    tried = f"CC is {chosen[0]!r}" if chosen else "looked for cc, gcc and clang"
    raise InputError(f"no C compiler was found ({tried}). Install one, or set CC to its path.")


def _run(path: Path, interface: Interface, observations: NDArray[np.float32]) -> ControllerOutput:
    return _run_controller(path, interface, [], observations)


def _run_steps(
    path: Path, interface: Interface, cells: list[str], singles: Any, sequences: Any
) -> ControllerOutput:
    """Run single calls and sequences. A row ends in 0 to keep the state, 1 to reset, 2 to set."""
    calls, count, size = sequences.shape
    rows = np.zeros((count, calls, size + len(cells) + 1), np.float32)
    rows[..., :size] = sequences.swapaxes(0, 1)
    rows[:, 0, -1] = 1
    table = np.vstack([np.pad(singles, ((0, 0), (0, 1)), constant_values=2), *rows])
    actions, ok, fault = _run_controller(path, interface, cells, table)
    order = np.r_[
        : len(singles), len(singles) + np.arange(count * calls).reshape(count, calls).T.ravel()
    ]
    return ControllerOutput(actions[order], ok[order], fault)


def _names_in(path: Path, has_cells: bool) -> dict[str, str]:
    """Return a controller's prefix and its header's name."""
    text = read_text(path, MAX_CONTROLLER_BYTES)
    function = "step" if has_cells else "act"
    entry = re.search(rf"\bbool\s+(\w+)_{function}\s*\(", text)
    header = re.search(r'^#include "(.+)"', text, re.MULTILINE)
    if not entry or not header:
        raise CheckError(f"it has no function NAME_{function}, or does not include its header.")
    return {"prefix": entry[1], "header": header[1]}


def _run_harness(path: Path, harness: str, rows: NDArray[np.float32], level: str) -> Any:
    """Build and run a harness, and return the floats that it writes for these rows."""
    with tempfile.TemporaryDirectory() as folder:
        main, program, given, got = (Path(folder, x) for x in ("main.c", "main.exe", "in", "out"))
        main.write_text(harness, encoding="utf-8")
        rows.tofile(given)
        source = path.absolute()
        options: list[str | Path] = ["-std=c99", level, "-iquote", source.parent, "-o", program]
        _call("it does not compile", [*c_compiler(), *options, source, main, "-lm"])
        _call("it crashes", [program, given, got])
        return np.fromfile(got, np.float32)


def _check_named(path: Path, listing: Listing, rows: NDArray[np.float32]) -> str | None:
    readings, seen, called = readings_for(listing, rows)
    facts = {"ports": listing.ports, "cells": listing.cells, "size": rows.shape[1]}
    names = _names_in(path, bool(listing.cells))
    harness = fill("controllers/named_harness.c.jinja", **facts, **names)
    got = _run_harness(path, harness, np.hstack([seen, called, readings]), "-O0")
    got = got.reshape(len(rows), -1)
    if not got[:, 0].all():
        return MISWIRED
    return first_fault(listing, seen, got[:, 3::2], got[:, 4::2], got[:, 1], got[:, 2])


def _run_controller(
    path: Path, interface: Interface, cells: list[str], observations: NDArray[np.float32]
) -> ControllerOutput:
    inputs, outputs = signal_identifiers(
        names_of(interface.observations), names_of(interface.actions)
    )
    n = len(inputs)
    m = len(outputs)
    constants = [f"observation_{word}" for word in inputs] + [f"action_{word}" for word in outputs]
    harness = fill(
        "controllers/harness.c.jinja",
        **_names_in(path, bool(cells)),
        observations=n,
        actions=m,
        constants=constants,
        cells=cells,
    )
    facts, rows = np.split(_run_harness(path, harness, observations, "-O2"), [4 + n + m])
    expected = np.array([n, m, interface.period or 0, 1, *range(n), *range(m)], np.float32)
    fault = None
    if not np.array_equal(np.delete(facts, 3), np.delete(expected, 3)):
        fault = "the sizes, indices or period in its header are not the policy's."
    elif not facts[3]:
        fault = "its self-test fails."
    table = rows.reshape(len(observations), -1)
    return ControllerOutput(table[:, :-1], table[:, -1] == 1, fault)


def _call(failure: str, command: list[str | Path]) -> None:
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=_PATIENCE)
    except subprocess.TimeoutExpired:
        raise CheckError(f"{failure}: no result within {_PATIENCE} s.") from None
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "error" in line]
        raise CheckError(f"{failure}: {errors[0] if errors else f'exit status {done.returncode}'}")


C = Target(
    "c",
    ".c",
    "/* {} */",
    _render,
    _run,
    _run_steps,
    c_compiler,
    libraries=("float", "math", "stdbool"),
    check_named=_check_named,
)
