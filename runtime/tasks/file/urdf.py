"""A URDF as robot software writes it, made into one that MuJoCo reads as it was meant."""

from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from gpcompile.compiler.errors import InputError

_MESH_TYPES = (".stl", ".obj", ".msh")


def prepared(robot: Element, folder: Path, collides: bool) -> tuple[str, list[Path]]:
    """Its text, and the meshes that it still needs."""
    if any("xacro" in element.tag for element in robot.iter()):
        raise InputError(
            "it is a xacro file. Expand it first, as in: xacro robot.xacro > robot.urdf"
        )
    compiler = _child(_child(robot, "mujoco"), "compiler")
    folders = [folder / compiler.attrib.pop("meshdir", ""), folder]
    compiler.attrib |= {"fusestatic": "false", "strippath": "false"}
    files = []
    for link in robot.findall("link"):
        for visual in link.findall("visual"):
            link.remove(visual)
        for collision in link.findall("collision"):
            if (mesh := collision.find("geometry/mesh")) is None:
                continue
            name = mesh.get("filename", "")
            file = _find(name, folders)
            if file and file.suffix.lower() in _MESH_TYPES:
                mesh.set("filename", str(file.absolute()))
                files.append(file)
            elif not collides and link.find("inertial") is not None:
                link.remove(collision)
            else:
                problem = "is not STL or OBJ, which MuJoCo reads" if file else "cannot be found"
                raise InputError(
                    f"the collision mesh {name} of the link {link.get('name')} {problem}."
                )
    return ElementTree.tostring(robot, "unicode"), files


def speed_limits(robot: Element) -> dict[str, float]:
    """By joint. MuJoCo does not keep them."""
    limits = ((joint.get("name", ""), joint.find("limit")) for joint in robot.findall("joint"))
    try:
        return {name: float(x.get("velocity", 0)) for name, x in limits if x is not None}
    except ValueError as error:
        raise InputError(f"a joint's velocity limit is no number: {error}.") from None


def _child(parent: Element, tag: str) -> Element:
    found = parent.find(tag)
    return ElementTree.SubElement(parent, tag) if found is None else found


def _find(name: str, folders: list[Path]) -> Path | None:
    """A package is looked for from the model's folder upwards, under its own name or another."""
    scheme, _, rest = name.replace("\\", "/").rpartition("://")
    candidates = [folder / rest for folder in folders]
    if scheme in ("package", "model"):
        upwards = [folders[-1], *folders[-1].resolve().parents]
        candidates += [x / path for path in (rest, rest.partition("/")[2]) for x in upwards]
    return next((path for path in candidates if path.is_file()), None)
