"""policy.json: versioned, checked when read, and laid out so that a git diff reads well."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from gpcompile.compiler.errors import InputError, check_version, located, unknown
from gpcompile.compiler.files import read_text, relative_path
from gpcompile.compiler.generated_files import append_checksum, write_generated
from gpcompile.compiler.limits import MAX_OPERATIONS
from gpcompile.compiler.migrations import policies as migrations
from gpcompile.compiler.policy.conditions import Condition
from gpcompile.compiler.policy.genomes import Cgp, Lgp
from gpcompile.compiler.policy.interface import Interface, Signal
from gpcompile.compiler.policy.policy import (
    Equations,
    Evidence,
    Fit,
    Margin,
    Opinion,
    Policy,
    Provenance,
    Visited,
)
from gpcompile.compiler.policy.prototypes import Prototype, Prototypes
from gpcompile.compiler.policy.validation import validate
from gpcompile.compiler.text import is_task_file, is_task_path, task_label

FORMAT_VERSION = 3

_STRUCTS = (
    Policy,
    Interface,
    Signal,
    Cgp,
    Lgp,
    Equations,
    Prototypes,
    Prototype,
    Evidence,
    Fit,
    Opinion,
    Margin,
    Visited,
    Condition,
    Provenance,
)
_KEYS = sorted({key for struct in _STRUCTS for key in struct.__struct_fields__})


def read_policy(path: Path) -> Policy:
    """Read and validate a policy. Evidence is dropped if the policy was edited since."""
    text = read_text(path)
    with located(path):
        document = _decode(text)
        version = _parse_version(document.pop("format_version", None))
        measured = document.pop("evidence_is_for", None)
        document.pop("checksum", None)
        policy = _convert(document)
        validate(policy)
    if (policy.evidence or policy.fit) and measured not in _accepted_digests(policy, version):
        policy = replace(policy, evidence=None, fit=None)
    if migrations.counts_from_current_folder(policy.interface.task, version):
        return policy
    return replace(
        policy, interface=rebase_task_path(policy.interface, path.resolve().parent, Path())
    )


def write_policy(policy: Policy, path: Path) -> None:
    """Write a policy whole or not at all. One that could not be read back is refused."""
    validate(policy)
    policy = replace(policy, interface=rebase_task_path(policy.interface, Path(), path.parent))
    document: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for key, value in msgspec.json.decode(msgspec.json.encode(policy)).items():
        if (key, value) not in (("comments", {}), ("fit", None)):
            document[key] = value
        if key in ("evidence", "fit") and value:
            document["evidence_is_for"] = _digest(policy, _wiring(policy.interface))
    text = append_checksum(_lay_out(document, "").removesuffix("\n}"), ',\n  "checksum": "{}"\n}\n')
    write_generated({path: text})


def with_task(policy: Policy, task: str) -> Policy:
    return replace(policy, interface=replace(policy.interface, task=task))


def rebase_task_path(interface: Interface, old: Path, new: Path) -> Interface:
    """Make the task's path, which counts from the folder `old`, count from `new`.

    On disk it counts from the policy, and in memory from the current folder. A class that was
    given by a relative path is the exception, and counts from the current folder on disk too.
    """
    task = str(interface.task)
    if is_task_file(task) or (is_task_path(task) and os.path.isabs(task) and not old.parts):
        return replace(interface, task=relative_path(old / task, new))
    file = task.rpartition(":")[0]
    if is_task_path(task) and old.parts and os.path.isfile(old / file):
        is_here = os.path.realpath(old / file) == os.path.realpath(file)
        return interface if is_here else replace(interface, task=os.path.normpath(old / task))
    return interface


def _accepted_digests(policy: Policy, version: int) -> list[str]:
    """Return the digests under which stored evidence still applies to the policy.

    Signals that had only numbers may have been given names since, each in its own place.
    """
    if version == 1:
        is_rewired = migrations.is_rewired(msgspec.to_builtins(policy.interface))
        return [] if is_rewired else [_digest(policy, [])]
    period, *named = _wiring(policy.interface)
    wirings = [[period]]
    for signals, letter in zip(named, "io", strict=True):
        numbered = [(f"{letter}{k}", "") for k in range(len(signals))]
        moved = any(
            re.fullmatch(r"[io]\d+", name) and name != number
            for (name, _), (number, _) in zip(signals, numbered, strict=True)
        )
        sides = [signals] if moved else [signals, numbered]
        wirings = [[*wiring, side] for wiring in wirings for side in sides]
    return [_digest(policy, wiring) for wiring in wirings]


def _wiring(interface: Interface) -> list[Any]:
    sides = (interface.observations, interface.actions)
    return [
        interface.period,
        *([(signal.name, signal.unit) for signal in signals] for signals in sides),
    ]


def _digest(policy: Policy, wiring: list[Any]) -> str:
    """Hash all that decides the returns, which leaves out notes and stated ranges."""
    interface = policy.interface
    bounds = [
        (action.low, action.high, *([action.rest] if action.rest else []))
        for action in interface.actions
    ]
    # A task file may move, since the evidence holds a digest of what is in it.
    task = task_label(str(interface.task)) if is_task_file(interface.task) else interface.task
    extras: list[Any] = [*interface.conditions]
    extras += [k for k, observation in enumerate(interface.observations) if observation.wraps]
    extras += [
        (k, observation.hold)
        for k, observation in enumerate(interface.observations)
        if observation.hold
    ]
    encoded = msgspec.json.encode(
        [policy.source, task, interface.backend, bounds, *wiring, *extras]
    )
    # Reading every number as a float makes 1 and 1.0 the same.
    canonical = json.dumps(json.loads(encoded, parse_int=float))
    return hashlib.sha256(canonical.encode()).hexdigest()[:16]


def _lay_out(value: Any, indent: str) -> str:
    """Format JSON with a line for each key, and for each signal, gene or the like in a list."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [
            f"{inner}{_dump_on_one_line(key)}: {_lay_out(item, inner)}"
            for key, item in value.items()
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and any(isinstance(item, dict | list | str) for item in value):
        return (
            "[\n" + ",\n".join(inner + _dump_on_one_line(item) for item in value) + f"\n{indent}]"
        )
    return _dump_on_one_line(value)


def _dump_on_one_line(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _decode(text: str) -> dict[str, Any]:
    # Each gene is a list. To count them is far faster than to build them.
    if text.count("[") + text.count("{") > 2 * MAX_OPERATIONS:
        raise InputError(f"it has more lists than any policy within {MAX_OPERATIONS:,} genes.")
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        hint = " JSON has no comments, and no comma after a last item."
        if "{" not in text:
            hint = (
                " To read equations, use `gpcompile import`." if text.strip() else " It is empty."
            )
        raise InputError(f"{place}: this is not valid JSON ({error.msg}).{hint}") from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError(
            "this is not a policy: it nests too deeply or a number is too long."
        ) from None
    if not isinstance(document, dict):
        raise InputError("this is not a policy: it should hold one JSON object.")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise InputError(f"the key {key!r} is given twice in one object. Remove one.")
        result[key] = value
    return result


def _parse_version(stated: object) -> int:
    try:
        version = msgspec.convert(stated, int, strict=False)
    except msgspec.ValidationError:
        version = 0
    if version < 1:
        raise InputError(f'this is not a policy: it needs "format_version": {FORMAT_VERSION}.')
    check_version(version, FORMAT_VERSION)
    return version


def _convert(document: dict[str, Any]) -> Policy:
    try:
        msgspec.json.encode(document)  # JSON can spell halves of characters that no file can hold
        return msgspec.convert(document, Policy, strict=False)  # 3.0 and "3" are 3
    except (UnicodeEncodeError, RecursionError):
        raise InputError("it holds a broken \\u escape, or nests too deeply.") from None
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        if key := re.search(r"unknown field `(.*)`", problem):
            problem = str(unknown("key", key[1], _KEYS)).partition(" Choose from")[0]
        raise InputError(f"{place.rstrip('`')}: {problem}" if place else problem) from None
