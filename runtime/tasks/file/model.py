"""From an MJCF or a URDF file to MuJoCo's model, with what a task file adds to it."""

import contextlib
import functools
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import mujoco

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import read_bytes
from gpcompile.compiler.log import notify
from gpcompile.runtime.tasks.file import urdf
from gpcompile.runtime.tasks.mujoco.looks import drop_looks
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings

_URDF_TIMESTEP = 0.002


class Draft(NamedTuple):
    """A model that can still be edited."""

    path: Path
    spec: Any
    files: list[Path]  # all that its physics depends on
    is_urdf: bool
    speed_limits: dict[str, float]

    def compile(self) -> Any:
        with _refusals(self.path):
            return self.spec.compile()


def read_model(
    path: Path, free: bool, floor: bool, self_collision: bool | None, looks: bool = False
) -> Draft:
    """With `looks`, it keeps the meshes that are only drawn."""
    root = _xml(path)
    if root.tag == "robot":
        with located(path):
            text, files = urdf.prepared(root, path.parent, floor or bool(self_collision))
            speeds = urdf.speed_limits(root)
        with _refusals(path):
            draft = Draft(path, mujoco.MjSpec.from_string(text), [path, *files], True, speeds)
    elif root.tag == "mujoco":
        with _refusals(path):
            spec = mujoco.MjSpec.from_file(str(path))
        folder = path.parent / spec.meshdir
        drop_looks(spec, lambda file: looks and (folder / file).is_file())
        assets = [folder / x.file for x in (*spec.meshes, *spec.hfields) if x.file]
        draft = Draft(path, spec, [*_included(path, path.parent, []), *assets], False, {})
    else:
        raise InputError(f"{path} is neither MJCF nor URDF: it opens with <{root.tag}>.")
    with _refusals(path):
        if free:
            _set_free(draft.spec)
        if self_collision is not None and not draft.is_urdf:
            raise InputError("self_collision is for a URDF. In MJCF, set contype and conaffinity.")
        if draft.is_urdf:
            _set_collisions(draft.spec, bool(self_collision))
        if floor:
            _add_floor(draft.spec)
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
def _warn(message: str) -> None:
    notify(f"Warning: MuJoCo says: {message}")


def _xml(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(read_bytes(path).lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{path} is not valid XML: {error}.") from None


def _included(path: Path, main: Path, found: list[Path]) -> list[Path]:
    found.append(path)
    for element in _xml(path).iter():
        if element.tag in ("include", "model", "flexcomp") and (name := element.get("file")):
            file = next((x / name for x in (main, path.parent) if (x / name).is_file()), None)
            if file and element.tag == "flexcomp":
                found.append(file)
            elif file and file not in found:
                _included(file, main, found)
    return found


def _set_free(spec: Any) -> None:
    bases = spec.worldbody.bodies
    if len(bases) != 1 or bases[0].joints:
        raise InputError("free = true needs a model with one base, which has no joint of its own.")
    bases[0].add_freejoint()


def _set_collisions(spec: Any, self_collision: bool) -> None:
    for geom in spec.geoms:
        geom.contype, geom.conaffinity = 1, int(self_collision)
    # MuJoCo spares a link and its parent, but not if that parent is fixed to the world.
    fixed = [spec.worldbody]
    for body in fixed:
        fixed += [child for child in body.bodies if not child.joints]
    for first in (child for body in fixed for child in body.bodies if child.joints):
        welded = [first]
        for body in welded:
            welded += [child for child in body.bodies if not child.joints]
        for one, other in ((x, y) for x in fixed for y in welded) if self_collision else ():
            spec.add_exclude(bodyname1=one.name, bodyname2=other.name)


def _add_floor(spec: Any) -> None:
    """With MuJoCo's own defaults, whatever the model's are."""
    floor = spec.worldbody.add_geom(default=mujoco.MjSpec().default)
    floor.type, floor.size = mujoco.mjtGeom.mjGEOM_PLANE, [0, 0, 1]
