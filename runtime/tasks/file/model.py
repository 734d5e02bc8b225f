"""From an MJCF or a URDF file to MuJoCo's model, with what a task file adds to it."""

import contextlib
import functools
import itertools
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import mujoco

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import read_bytes
from gpcompile.compiler.limits import MAX_BODIES, MAX_CHAIN, MAX_MODEL_ELEMENTS
from gpcompile.compiler.log import notify
from gpcompile.runtime.tasks.file.urdf import (
    JointLimits,
    open_endless_joints,
    read_urdf,
    repair_inertias,
)
from gpcompile.runtime.tasks.mujoco.looks import drop_looks
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.mujoco.reach import MASK_BITS

URDF_LIMITS = "urdf_limits/"  # before a joint's name, in an MJCF file that was made from a URDF
_URDF_TIMESTEP = 0.002
_IMPOSSIBLE = "no rigid body has those that the URDF states"


class Draft(NamedTuple):
    """A model that can still be edited."""

    path: Path
    spec: Any
    files: list[Path]  # all that its physics depends on
    is_urdf: bool
    joint_limits: dict[str, JointLimits]  # of a URDF, or of a model that was fitted from one

    def compile(self) -> Any:
        with _refusals(self.path):
            return self.spec.compile()


def read_model(
    path: Path, free: bool, floor: bool, self_collision: bool | None, looks: bool = False
) -> Draft:
    """Read an MJCF or a URDF file. With `looks`, keep the meshes that are only drawn."""
    root = _xml(path)
    sources = _survey(path, root)
    if root.tag == "robot":
        with _refusals(path):
            if joints := ", ".join(open_endless_joints(root)):
                _say(f"Note: {joints} can turn without end, since the URDF states no range.")
            spec, meshes, limits = read_urdf(root, path.parent, floor or bool(self_collision))
            if links := ", ".join(repair_inertias(spec)):
                _say(f"Note: raised the two smaller moments of inertia of {links}: {_IMPOSSIBLE}.")
        draft = Draft(path, spec, [path, *meshes], True, limits)
    elif root.tag == "mujoco":
        with _refusals(path):
            # MuJoCo drops each .. together with the folder before it, even if that is a link.
            spec = mujoco.MjSpec.from_file(str(path.parent.resolve() / path.name))
        folder = path.parent / spec.meshdir
        drop_looks(spec, lambda file: looks and (folder / file).is_file())
        assets = [folder / asset.file for asset in (*spec.meshes, *spec.hfields) if asset.file]
        limits = {
            numeric.name.removeprefix(URDF_LIMITS): JointLimits(*numeric.data)
            for numeric in spec.numerics
            if numeric.name.startswith(URDF_LIMITS) and len(numeric.data) == len(JointLimits())
        }
        draft = Draft(path, spec, [*sources, *assets], False, limits)
    else:
        raise InputError(f"{path} is neither MJCF nor URDF: it opens with <{root.tag}>.")
    with _refusals(path):
        _check_size(len(draft.spec.bodies) - 1, 0)  # a flex from a mesh shows its bodies only now
        _check_chains(draft.spec)
        if free:
            _set_free(draft.spec)
        if self_collision and not draft.is_urdf:
            raise InputError(
                "self_collision = true is for a URDF. In MJCF, set contype and conaffinity."
            )
        if draft.is_urdf:
            _set_collisions(draft.spec, bool(self_collision))
        if floor:
            _add_floor(draft.spec)
        if self_collision is False and not draft.is_urdf:
            _drop_self_collisions(draft.spec)
    return draft


def timestep_for(draft: Draft, period: float) -> float:
    if draft.is_urdf:
        return period / math.ceil(period / _URDF_TIMESTEP - 1e-9)
    return float(draft.spec.option.timestep)


@contextlib.contextmanager
def _refusals(path: Path) -> Iterator[None]:
    with located(path), mujoco_warnings(_warn), warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            yield
        except InputError:
            raise
        except (ValueError, mujoco.FatalError) as error:
            cause = " ".join(str(error).removeprefix("Error: ").split()).rstrip(".")
            raise InputError(f"MuJoCo refuses it: {cause}.") from None
    for warning in said:
        _warn(str(warning.message))


@functools.cache
def _say(message: str) -> None:
    """Notify the user once, however often the model is read."""
    notify(message)


def _warn(message: str) -> None:
    _say(f"Warning: MuJoCo says: {message}")


def _xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(read_bytes(path).lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{path} is not valid XML: {error}.") from None


def _survey(main: Path, root: ElementTree.Element) -> list[Path]:
    """Return the files that a model includes. Refuse a huge model, on which MuJoCo would hang."""
    read_xml = functools.cache(_xml)
    files = [main]
    assets = {}
    bodies = elements = 0
    stack = [(root, main, 1)]  # each element with its file and its number of copies
    while stack:
        element, source, copies = stack.pop()
        tag = element.tag
        name = element.get("file", "")
        inside = list(element)
        if tag in ("replicate", "composite", "flexcomp"):
            counts = [
                int(word[:20]) for word in element.get("count", "").split() if word.isdecimal()
            ]
            copies *= max(math.prod(counts), 1)
        file = next(
            (
                including.parent / name
                for including in (main, source)
                if (including.parent / name).is_file()
            ),
            None,
        )
        if file and tag in ("include", "model", "flexcomp"):
            files.append(file)
        if file and tag == "model":
            assets[element.get("name") or read_xml(file).get("model")] = file
        file = assets.get(element.get("model")) if tag == "attach" else file
        if file and tag in ("include", "attach"):
            source = file
            inside = list(read_xml(file))
        has_few = element.get("rigid") == "true" or element.get("dof") in ("trilinear", "quadratic")
        bodies += copies if tag in ("body", "link", "composite", "flexcomp") and not has_few else 0
        elements += copies
        with located(main):
            _check_size(bodies, elements)
        inside.sort(key=lambda child: child.tag != "asset")  # so that <attach> finds its model
        stack += [(child, source, copies) for child in reversed(inside)]
    return list(dict.fromkeys(files))


def _check_size(bodies: int, elements: int) -> None:
    if bodies > MAX_BODIES:
        raise InputError(f"the model has more than the limit of {MAX_BODIES:,} bodies.")
    if elements > MAX_MODEL_ELEMENTS:
        raise InputError(f"the model has more than the limit of {MAX_MODEL_ELEMENTS:,} elements.")


def _check_chains(spec: Any) -> None:
    level = spec.worldbody.bodies
    for _ in range(MAX_CHAIN):
        level = [child for body in level for child in body.bodies]
    if level:
        raise InputError(f"the model has a chain of more than the limit of {MAX_CHAIN} bodies.")


def _set_free(spec: Any) -> None:
    bases = spec.worldbody.bodies
    if len(bases) != 1 or bases[0].joints:
        raise InputError("free = true needs a model with one base, which has no joint of its own.")
    bases[0].add_freejoint()


def _set_collisions(spec: Any, self_collision: bool) -> None:
    for geom in spec.geoms:
        geom.contype = 1
        geom.conaffinity = int(self_collision)
    # MuJoCo spares a link and its parent, but not if that parent is fixed to the world.
    fixed = [spec.worldbody]
    for body in fixed:
        fixed += [child for child in body.bodies if not child.joints]
    for first in (child for body in fixed for child in body.bodies if child.joints):
        welded = [first]
        for body in welded:
            welded += [child for child in body.bodies if not child.joints]
        if self_collision:
            for one, other in itertools.product(fixed, welded):
                spec.add_exclude(bodyname1=one.name, bodyname2=other.name)


def _drop_self_collisions(spec: Any) -> None:
    """Keep the geoms of each robot from colliding with each other, and all other pairs as they are.

    A robot is a child of the world that has a joint somewhere below it.
    """
    robots = [
        body
        for body in spec.worldbody.bodies
        if any(below.joints for below in body.find_all("body"))
    ]
    owners = {geom: k for k, robot in enumerate(robots) for geom in robot.find_all("geom")}
    named = {geom.name: owner for geom, owner in owners.items()}
    for pair in spec.pairs:
        if named.get(pair.geomname1, -1) == named.get(pair.geomname2):
            spec.delete(pair)
    # Parts with one owner and the same masks get one bit, which each of their partners accepts.
    solids = [part for part in (*spec.geoms, *spec.flexes) if part.contype or part.conaffinity]
    kinds = [(owners.get(solid), solid.contype, solid.conaffinity) for solid in solids]
    bits = {kind: 1 << k for k, kind in enumerate(dict.fromkeys(kinds))}
    if len(bits) > MASK_BITS:
        raise InputError(
            "the model has too many robots for self_collision. Set contype and conaffinity instead."
        )
    for solid, (owner, contype, conaffinity) in zip(solids, kinds, strict=True):
        solid.contype = bits[owner, contype, conaffinity]
        solid.conaffinity = sum(
            bit
            for (other, other_type, other_affinity), bit in bits.items()
            if (owner is None or owner != other)
            and (contype & other_affinity or conaffinity & other_type)
        )


def _add_floor(spec: Any) -> None:
    """Add a plane that leaves friction, condim and softness to each geom that touches it."""
    priority = min((geom.priority for geom in spec.geoms), default=0) - 1
    floor = spec.worldbody.add_geom(default=mujoco.MjSpec().default, priority=priority, condim=1)
    floor.type = mujoco.mjtGeom.mjGEOM_PLANE
    floor.size = [0, 0, 1]
