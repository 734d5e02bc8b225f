"""The signals of a controller's named interface: the policy's own, or a robot's from a mapping."""

import hashlib
import math
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from gpcompile.compiler.codegen.units import factor_between, is_label, offset_between
from gpcompile.compiler.errors import InputError, located, plain_problem, unknown
from gpcompile.compiler.ir.angles import TURNS
from gpcompile.compiler.ir.identifiers import signal_identifiers
from gpcompile.compiler.policy.interface import Interface, Signal, names_of
from gpcompile.compiler.toml_files import TomlFile, normalize_keys

_EXAMPLE = 'height = { name = "z", unit = "mm" }'
_SIDES = ("observations", "actions")
_LEAST = 1e-20
_MOST = 1e20


class Port(NamedTuple):
    """An observation is gain * (reading - zero), and a command is gain * action + zero."""

    place: int  # of the policy's signal
    name: str
    word: str  # as an identifier
    unit: str
    gain: float = 1.0
    zero: float = 0.0


class Ports(NamedTuple):
    observations: list[Port]
    actions: list[Port]
    mapping: str = ""  # its digest, if there is one
    wraps: Mapping[int, bool] = {}  # by place, for the sensors of which the mapping says so


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    name: str | None = None
    unit: str | None = None
    sign: float = 1
    zero: float = 0
    scale: float | None = None
    wraps: bool | None = None


def own_ports(interface: Interface) -> Ports:
    """Return the ports without a mapping. Signals that share a name go by their identifiers."""

    def ports(signals: Sequence[Signal], words: list[str]) -> list[Port]:
        given = names_of(signals)
        names = given if len(set(given)) == len(given) else words
        return [Port(k, names[k], words[k], x.unit) for k, x in enumerate(signals)]

    words = signal_identifiers(names_of(interface.observations), names_of(interface.actions))
    return Ports(ports(interface.observations, words[0]), ports(interface.actions, words[1]))


def column_names(ports: Ports) -> tuple[list[str], list[str]]:
    """Return a log's names for the readings and the commands. One joint may be both."""
    readings = [x.name for x in ports.observations]
    taken = {x.casefold() for x in readings}
    suffixes = ["_command" if x.name.casefold() in taken else "" for x in ports.actions]
    return readings, [x.name + end for x, end in zip(ports.actions, suffixes, strict=True)]


def mapping_in(controller: str) -> str:
    """Return the digest of the mapping that a controller was exported with, if any."""
    found = re.search(r"(?m)^(?: \* )?The named functions .*sha256:(\w+)\):$", controller)
    return found[1] if found else ""


def read_mapping(path: Path, interface: Interface, used: Collection[int]) -> Ports:
    """Read a mapping file, which needs every action and the observations that are `used`."""
    file = TomlFile(path, _EXAMPLE)
    unmapped = own_ports(interface)
    with located(path):
        tables = normalize_keys(file.values)
        for key in (x for x in tables if x not in _SIDES):
            raise InputError(f"{unknown('table', key, _SIDES)} Signals go under one of those.")
        needs = used, range(len(interface.actions))
        (readings, wraps), (commands, _) = (
            _read_side(file, side, tables.get(side, {}), getattr(interface, side), ports, needed)
            for side, ports, needed in zip(_SIDES, unmapped[:2], needs, strict=False)
        )
    readings = [x._replace(gain=1 / x.gain) for x in readings] or unmapped.observations
    sides = [
        [
            x._replace(word=word, gain=float(np.float32(x.gain)), zero=float(np.float32(x.zero)))
            for x, word in zip(
                ports, signal_identifiers(tuple(x.name for x in ports), ())[0], strict=True
            )
        ]
        for ports in (readings, commands)
    ]
    digest = hashlib.sha256(f"{sides}{sorted(wraps.items()) or ''}".encode()).hexdigest()
    return Ports(sides[0], sides[1], digest[:12], wraps)


def _read_side(
    file: TomlFile,
    side: str,
    table: Any,
    signals: Sequence[Signal],
    unmapped: list[Port],
    needed: Collection[int],
) -> tuple[list[Port], dict[int, bool]]:
    """Return the ports, whose gains take the policy's values to the robot's, and which wrap."""
    if not isinstance(table, dict):
        raise InputError(f"write [{side}], and under it lines like: {_EXAMPLE}")
    found: dict[int, Port] = {}
    wraps: dict[int, bool] = {}
    for key, value in table.items():
        with file.at(side, key):
            if (k := _find_place(key, unmapped, side[:-1])) in found:
                raise InputError(f"the policy's {unmapped[k].name} is mapped twice.")
            with located(key):
                port = _make_port(unmapped[k], signals[k], entry := _read_entry(value))
                if entry.wraps is not None:
                    _check_wraps(entry, signals[k], side)
                    wraps[k] = entry.wraps
            for other in (x for x in found.values() if x.name.casefold() == port.name.casefold()):
                both = f"{unmapped[other.place].name} and {unmapped[k].name}"
                raise InputError(f"the robot's {port.name} is used twice, for {both}.")
            found[k] = port
    if missing := [unmapped[k].name for k in needed if k not in found]:
        raise InputError(f"[{side}] lacks {', '.join(missing)}, which the policy needs.")
    return [found[k] for k in sorted(found)], wraps


def _find_place(key: str, unmapped: list[Port], what: str) -> int:
    for spell in (str, str.casefold):
        found = [x.place for x in unmapped if spell(key.strip()) in (spell(x.name), spell(x.word))]
        if len(found) == 1:
            return found[0]
    error = unknown(what, key, [x.name for x in unmapped])
    raise InputError(f"{error} The policy's name goes on the left, and the robot's on the right.")


def _read_entry(value: Any) -> _Entry:
    values = normalize_keys(value) if isinstance(value, dict) else {"name": value}
    for key in (x for x in values if x not in _Entry.__struct_fields__):
        raise unknown("key", key, _Entry.__struct_fields__)
    try:
        return msgspec.convert(values, _Entry, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(plain_problem(error)) from None


def _check_wraps(entry: _Entry, signal: Signal, side: str) -> None:
    if side == "actions" or not (signal.wraps or signal.unit.lower() in TURNS):
        raise InputError("wraps is for an observation that the policy has as an angle.")
    if entry.wraps and entry.scale not in (None, 1):
        raise InputError("with scale, a turn is ambiguous. Write counts as in unit = 'turn/4096'.")


def _make_port(unmapped: Port, signal: Signal, entry: _Entry) -> Port:
    if not (name := (unmapped.name if entry.name is None else entry.name).strip()):
        raise InputError("the robot's signal needs a name.")
    if entry.sign not in (1, -1):
        raise InputError(f"sign is 1 or -1, not {entry.sign:g}. For another factor, give scale.")
    unit = (entry.unit or "").strip()
    is_labelled = bool(unit) and entry.scale is not None and is_label(signal, unit)
    scale = entry.sign * (1 if entry.scale is None else entry.scale)
    gain = scale
    zero = entry.zero
    if unit and not is_labelled:
        gain *= factor_between(signal, unit)
        zero += scale * offset_between(signal, unit)
    if not (_LEAST < abs(gain) < _MOST and math.fabs(zero) < _MOST):
        raise InputError(f"its factor must be from {_LEAST:g} to {_MOST:g}, and its zero finite.")
    if entry.scale not in (None, 1) and not is_labelled and (unit or signal.unit):
        unit = f"{unit or signal.unit} / {entry.scale:g}"
    return Port(unmapped.place, name, "", unit or signal.unit, gain, zero)
