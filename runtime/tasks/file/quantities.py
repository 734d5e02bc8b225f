"""Names such as pole.qpos: which part of the model they mean, and their formulas."""

import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.law.expressions import ExpressionReader
from gpcompile.runtime.tasks.mujoco.names import (
    joint_frame,
    joint_unit,
    label_of,
    sensor_frame,
    sensor_unit,
)

_AXES = "xyz"
_VECTORS = {"": "m", "v": "m/s", "local_v": "m/s", "w": "rad/s", "g": ""}
ANGLES = ("roll", "pitch", "yaw")
_OF_FRAMES = {prefix + axis: unit for prefix, unit in _VECTORS.items() for axis in _AXES}
_OF_FRAMES |= dict.fromkeys(ANGLES, "rad")
_FRAMES = {
    "": "in the world's frame",
    "v": "in the world's frame",
    "local_v": "along its own axis",
    "w": "about its own axis",
    "g": "the direction of gravity along its own axis",
}
_COUNTS = {"joint": "njnt", "body": "nbody", "site": "nsite", "sensor": "nsensor"}


class Quantity(NamedTuple):
    kind: str
    owner: int  # its number in the model
    part: str
    unit: str


class Quantities:
    def __init__(self, model: Any) -> None:
        self.model = model
        self._owners: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for kind, count in _COUNTS.items():
            for k in range(getattr(model, count)):
                self._owners[label_of(model, kind, k)].append((kind, k))

    def find(self, name: str) -> Quantity:
        *path, part = name.replace("[", ".[").split(".")
        kind = path[0].lower() if len(path) == 2 else ""
        owner = path[-1] if path else ""
        spellings = (
            [owner]
            if owner in self._owners
            else [word for word in self._owners if word.lower() == owner.lower()]
        )
        owners = [
            entry for word in spellings for entry in self._owners[word] if kind in ("", entry[0])
        ]
        matches = [
            Quantity(*entry, part.lower(), parts[part.lower()])
            for entry in owners
            if part.lower() in (parts := self._parts(*entry))
        ]
        if len(matches) == 1 and len(path) < 3:
            return matches[0]
        if len({match.kind for match in matches}) > 1:
            options = " or ".join(f"{match.kind}.{name}" for match in matches)
            raise InputError(f"{name} means two things in the model. Write {options}.")
        if len(matches) > 1:
            raise InputError(f"two of the model's names are written {owner}. Rename one of them.")
        raise self._unknown(name, owners, part.lower())

    def spelling(self, kind: str, index: int, part: str) -> str:
        """Return the shortest name that means only this."""
        word = label_of(self.model, kind, index)
        rivals = [entry for entry in self._owners[word] if part in self._parts(*entry)]
        prefix = f"{kind}." if len(rivals) > 1 or word[0].isdigit() else ""
        return prefix + _join(word, part)

    def frame(self, quantity: Quantity) -> str:
        """Say in words what a quantity is measured against."""
        kind, index, part, _ = quantity
        if kind == "joint":
            return joint_frame(self.model, index, part)
        if kind == "sensor":
            return sensor_frame(self.model, index)
        if part in ANGLES:
            return "a Z-Y-X angle from the world's frame"
        return "1 in contact and else 0" if part == "touches" else _FRAMES[part[:-1]]

    def spellings(self, word: str) -> list[str]:
        """Return the names of all that can be read of the parts with this name."""
        return [
            self.spelling(*entry, part)
            for entry in self._owners.get(word, ())
            for part in self._parts(*entry)
        ]

    def _parts(self, kind: str, index: int) -> dict[str, str]:
        """Return the quantities of one of the model's parts, with their units."""
        if kind == "joint":
            unit = joint_unit(self.model, index)
            return {"qpos": unit, "qvel": f"{unit}/s"} if unit else {}
        if kind == "sensor":
            size = self.model.sensor_dim[index]
            named = {1: ["value"], 3: list(_AXES)}.get(size, [])
            return dict.fromkeys(
                [*named, *(f"[{k}]" for k in range(size))], sensor_unit(self.model, index)
            )
        return _OF_FRAMES | ({"touches": ""} if kind == "body" else {})

    def _unknown(self, name: str, owners: list[tuple[str, int]], part: str) -> InputError:
        if part in ("qpos", "qvel") and any(kind == "joint" for kind, _ in owners):
            body = label_of(self.model, "body", self.model.jnt_bodyid[dict(owners)["joint"]])
            return InputError(f"{name} is no single number. Read its body, as in {body}.pitch.")
        everyone = [entry for group in self._owners.values() for entry in group]
        choices = [(*owner, known) for owner in owners for known in self._parts(*owner)]
        choices = choices or [(*entry, part) for entry in everyone if part in self._parts(*entry)]
        choices = choices or [
            (*entry, known) for entry in everyone[:200] for known in self._parts(*entry)
        ]
        return unknown("name", name, [self.spelling(*choice) for choice in choices])


def _join(word: str, part: str) -> str:
    return word + part if part.startswith("[") else f"{word}.{part}"


def node_of(
    quantity: Quantity, model: Any, reader: ExpressionReader, read: Callable[[str, int], int]
) -> int:
    """Return the node that computes a quantity.

    `read` gives the node for an entry of one of MjData's arrays, as if that were flat.
    """
    kind, index, part, _ = quantity
    if kind == "joint":
        return read(part, (model.jnt_qposadr if part == "qpos" else model.jnt_dofadr)[index])
    if kind == "sensor":
        offset = int(part[1:-1]) if part.startswith("[") else max(_AXES.find(part), 0)
        return read("sensordata", model.sensor_adr[index] + offset)
    if part == "touches":
        return read(part, index)
    prefix, body = ("site_", model.site_bodyid[index]) if kind == "site" else ("", index)
    apply = reader.apply

    def mat(row: int, column: int) -> int:
        return read(f"{prefix}xmat", 9 * index + 3 * row + column)

    def velocity(k: int) -> int:
        """Return one component of the frame's velocity. MuJoCo's is at the whole tree's centre."""
        i = (k + 1) % 3
        j = (k + 2) % 3
        arm = {
            n: apply(
                "sub",
                read(f"{prefix}xpos", 3 * index + n),
                read("subtree_com", 3 * model.body_rootid[body] + n),
            )
            for n in (i, j)
        }
        turning = [apply("mul", read("cvel", 6 * body + a), arm[b]) for a, b in ((i, j), (j, i))]
        return apply("add", read("cvel", 6 * body + 3 + k), apply("sub", *turning))

    if part == "pitch":
        level = apply("sqrt", apply("add", *(apply("mul", mat(2, k), mat(2, k)) for k in (1, 2))))
        return apply("atan2", apply("neg", mat(2, 0)), level)
    if part in ANGLES:
        return apply(
            "atan2", *((mat(2, 1), mat(2, 2)) if part == "roll" else (mat(1, 0), mat(0, 0)))
        )
    vector = part[:-1]
    axis = _AXES.index(part[-1])
    if vector in ("", "v"):
        return velocity(axis) if vector else read(f"{prefix}xpos", 3 * index + axis)
    gravity = model.opt.gravity if model.opt.gravity.any() else np.array([0, 0, -1])
    in_world: Callable[[int], int] = {
        "local_v": velocity,
        "w": lambda k: read("cvel", 6 * body + k),
        "g": lambda k: reader.const(gravity[k] / np.linalg.norm(gravity)),
    }[vector]
    terms = [apply("mul", mat(k, axis), in_world(k)) for k in range(3)]
    return functools.reduce(functools.partial(apply, "add"), terms)
