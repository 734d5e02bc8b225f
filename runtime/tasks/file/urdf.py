"""Reading a URDF as its specification means it, where MuJoCo's importer would not."""

import math
import re
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from gpcompile.compiler.errors import InputError, located

NO_LIMIT = 1e9  # finite, so that products with it are numbers
_MESH_TYPES = (".stl", ".obj", ".msh")
_TRACE = 1e-9  # kg and kg m^2: MuJoCo needs a moving body to have some of each
_INERTIA = ([0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2])  # the order of MuJoCo's fullinertia


class JointLimits(NamedTuple):
    """What MuJoCo does not keep: a joint's `velocity`, and its <safety_controller>."""

    speed: Any = NO_LIMIT
    soft_lower: Any = -NO_LIMIT
    soft_upper: Any = NO_LIMIT
    k_position: Any = 1.0
    k_velocity: Any = NO_LIMIT


def read_urdf(
    robot: Element, folder: Path, collides: bool
) -> tuple[Any, list[Path], dict[str, JointLimits]]:
    """Return MuJoCo's spec, the meshes that it needs, and the limits of each joint."""
    for link in robot.findall("link"):
        link[:] = [element for element in link if element.tag != "visual"]
    _check_expanded(robot)
    roots = {link.get("name") for link in robot.findall("link")}
    roots -= {child.get("link") for child in robot.findall("joint/child")}
    if len(roots) != 1:
        names = " and ".join(sorted(map(str, roots))[:5]) or "none"
        raise InputError(f"exactly one link must be no joint's child. Here that is: {names}.")
    limits = {}
    for joint in robot.findall("joint"):
        with located(f"joint {joint.get('name')}"):
            limits[joint.get("name", "")] = _read_joint(joint)
    compiler = _child(_child(robot, "mujoco"), "compiler")
    folders = [folder / compiler.attrib.pop("meshdir", ""), folder]
    compiler.attrib |= {"fusestatic": "false", "strippath": "false"}
    compiler.attrib.setdefault("inertiafromgeom", "false")
    files = _rename_meshes(robot, folders, collides)
    try:
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, "unicode"))
    except ValueError as error:  # whose line is one of the edited text, and not of the user's
        raise ValueError(re.sub(r", line \d+", "", str(error))) from None
    for mesh in spec.meshes:
        mesh.file = str(files[mesh.name].parent.resolve() / files[mesh.name].name)
    if compiler.get("inertiafromgeom") == "false":
        _weigh_massless_links(spec)
    return spec, list(files.values()), limits


def open_endless_joints(robot: Element) -> list[str]:
    """Make continuous each revolute joint whose <limit> has neither end, and return their names.

    The specification would lock such a joint at 0. Its authors mean a wheel, as MuJoCo reads it.
    """
    opened = []
    for joint in robot.findall("joint[@type='revolute'][limit]"):
        if not {"lower", "upper"} & _child(joint, "limit").attrib.keys():
            joint.set("type", "continuous")
            opened.append(joint.get("name", ""))
    return opened


def repair_inertias(spec: Any) -> list[str]:
    """Raise the moments that no rigid body can have, and return the names of those links."""
    repaired = []
    for body in spec.bodies:
        if body.mass <= 0 or not body.explicitinertial:
            continue
        upper = np.zeros((3, 3))
        upper[_INERTIA] = np.nan_to_num(body.fullinertia)  # NaN marks a point mass
        stated, axes = np.linalg.eigh(upper, "U")
        if stated[0] > 0 and stated[0] + stated[1] >= stated[2]:
            continue
        moments = np.maximum(stated, 0)
        moments[:2] += max(moments[2] - moments[:2].sum(), 0) / 2 + 1e-6 * moments[2]
        if not np.allclose(moments, stated, rtol=0, atol=1e-4 * moments[2]):
            repaired.append(body.name)
        body.fullinertia = (axes * (moments + _TRACE) @ axes.T)[_INERTIA]
        body.inertia = [0, 0, 0]
    return repaired


def _check_expanded(robot: Element) -> None:
    parts = [element for part in robot if part.tag in ("link", "joint") for element in part.iter()]
    has_variables = any(
        re.search(r"\$[{(](?!find )", text) for part in parts for text in part.attrib.values()
    )
    if has_variables or any("xacro" in element.tag for element in robot.iter()):
        raise InputError(
            "it is a xacro file. Expand it first, as in: xacro robot.xacro > robot.urdf"
        )


def _read_joint(joint: Element) -> JointLimits:
    """Write out the range that the specification implies, and return the other limits."""
    kind = joint.get("type")
    limit = _child(joint, "limit")
    if kind == "floating" and _child(joint, "parent").get("link") != "world":
        raise InputError("a floating joint needs a parent link that is called world.")
    lower, upper = _number(limit, "lower"), _number(limit, "upper")
    if kind in ("revolute", "prismatic"):
        if lower >= upper:
            raise InputError(
                f"its range is {lower:g} to {upper:g}. Give its <limit> a lower below its upper, "
                "or make the joint continuous or fixed."
            )
        limit.attrib |= {"lower": repr(lower), "upper": repr(upper)}
    elif kind == "continuous":
        limit.attrib |= {"lower": "0", "upper": "0"}  # which MuJoCo reads as no range
    else:
        joint.remove(limit)
        return JointLimits()
    # Exporters write 0 for a velocity or a gain that nobody has filled in.
    safety = _child(joint, "safety_controller")
    limits = JointLimits(
        speed=abs(_number(limit, "velocity")) or NO_LIMIT,
        k_velocity=abs(_number(safety, "k_velocity")) or NO_LIMIT,
    )
    lower, upper = _number(safety, "soft_lower_limit"), _number(safety, "soft_upper_limit")
    if kind == "continuous" or not (gain := abs(_number(safety, "k_position"))):
        return limits
    if lower >= upper:
        raise InputError("its soft_lower_limit must be below its soft_upper_limit.")
    return limits._replace(soft_lower=lower, soft_upper=upper, k_position=gain)


def _number(element: Element, key: str) -> float:
    try:
        if not math.isnan(value := float(element.get(key, 0))):
            return min(max(value, -NO_LIMIT), NO_LIMIT)
    except ValueError:
        pass
    raise InputError(f"its {key} is {element.get(key)!r}, which is no number.")


def _rename_meshes(robot: Element, folders: list[Path], collides: bool) -> dict[str, Path]:
    """Give each mesh a name of its own, since MuJoCo takes two files of one name for one mesh."""
    names: dict[tuple[Path, str | None], str] = {}
    for link in robot.findall("link"):
        for collision in link.findall("collision"):
            if (mesh := collision.find("geometry/mesh")) is None:
                continue
            name = mesh.get("filename", "")
            file = _find(name, folders)
            if file and file.suffix.lower() in _MESH_TYPES:
                unique = names.setdefault((file, mesh.get("scale")), f"{len(names)}_{file.stem}")
                mesh.set("filename", unique + file.suffix)
            elif not collides:
                link.remove(collision)
            else:
                problem = "is not STL or OBJ, which MuJoCo reads" if file else "cannot be found"
                raise InputError(
                    f"the collision mesh {name} of the link {link.get('name')} {problem}."
                )
    return {unique: file for (file, _), unique in names.items()}


def _weigh_massless_links(spec: Any) -> None:
    """Give a trace of mass to each link that only lies between two joints."""
    for body in spec.bodies:
        if body.joints and body.mass == 0:
            if not any(below.mass > 0 for below in body.find_all("body")):
                raise InputError(f"the link {body.name} moves, but has no mass. Add an <inertial>.")
            if not any(child.mass > 0 and not child.joints for child in body.bodies):
                body.explicitinertial = True
                body.mass = _TRACE
                body.ipos = [0, 0, 0]


def _child(parent: Element, tag: str) -> Element:
    child = parent.find(tag)
    return ElementTree.SubElement(parent, tag) if child is None else child


def _find(name: str, folders: list[Path]) -> Path | None:
    """Find a mesh's file. A package may lie in any folder above the model, under any name."""
    scheme, _, rest = name.replace("\\", "/").rpartition("://")
    candidates = [folder / rest for folder in folders]
    if scheme in ("package", "model"):
        upwards = [folders[-1], *folders[-1].resolve().parents]
        candidates += [
            upward / path for path in (rest, rest.partition("/")[2]) for upward in upwards
        ]
    return next((path for path in candidates if path.is_file()), None)
