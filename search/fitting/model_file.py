"""The fitted model as one MJCF file, with all that the task file had added to the user's."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from gpcompile.compiler.files import relative_path
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.tasks.file.loader import draft_model
from gpcompile.runtime.tasks.file.model import URDF_LIMITS
from gpcompile.runtime.tasks.mujoco.names import NOMINAL_GAIN, actuator_names, as_word
from gpcompile.search.fitting.subject import Subject
from gpcompile.search.fitting.variants import Variants

_HEADING = "<!-- Fitted to logs by gpcompile. The delay and the sensors are in task.toml. -->\n"


def render_model(subject: Subject, variants: Variants, coordinates: Floats, folder: Path) -> str:
    """Return the text of a file in `folder`. It names the user's meshes where they are."""
    draft, model, _ = draft_model(subject.file, looks=True)
    spec = draft.spec
    motors = subject.scenario.motors
    variants.edit_spec(spec, coordinates)
    for actuator, name in zip(spec.actuators, actuator_names(model), strict=True):
        actuator.name = actuator.name or name  # a name by number would change with the order
    numerics: dict[str, Any] = {
        URDF_LIMITS + joint.name: draft.joint_limits.get(joint.name) for joint in spec.joints
    }
    for actuator, gain in zip(spec.actuators, model.actuator_gainprm[:, 0], strict=True):
        if actuator.gainprm[0] != gain and not model.actuator_biastype[actuator.id]:
            numerics[NOMINAL_GAIN + as_word(actuator.name)] = [gain]
    stated = {numeric.name for numeric in spec.numerics}  # by an earlier fit
    for name, values in numerics.items():
        if values and name not in stated:
            spec.add_numeric(name=name, data=list(values), size=len(values))
    draft.compile()
    root = ElementTree.fromstring(spec.to_xml())
    _order_actuators(root, model, motors.actuators, motors.rest)
    _move_assets(root, draft.path.parent / spec.meshdir, folder)
    ElementTree.indent(root)
    return _HEADING + ElementTree.tostring(root, "unicode") + "\n"


def _order_actuators(root: Element, model: Any, driven: list[int], rest: Floats) -> None:
    """Put the task's actions first. Of the other actuators, keep those that do something."""
    (section,) = root.findall("actuator")
    sensed = {sensor.get("actuator") for sensor in root.iterfind("sensor/*")}
    others = [
        k
        for k, element in enumerate(section)
        if k not in driven and (element.get("name") in sensed or _acts(model, k, rest[k]))
    ]
    order = [*driven, *others]
    section[:] = [section[k] for k in order]
    activations = [
        model.actuator_actadr[k] + j for k in order for j in range(model.actuator_actnum[k])
    ]
    for key in root.iterfind("keyframe/key"):
        for name, places in (("ctrl", order), ("act", activations)):
            if values := key.get(name, "").split():
                key.set(name, " ".join(values[k] for k in places))


def _acts(model: Any, k: int, rest: float) -> bool:
    fields = ("biastype", "dyntype", "damping", "armature")
    return bool(rest) or any(np.any(getattr(model, f"actuator_{field}")[k]) for field in fields)


def _move_assets(root: Element, source: Path, folder: Path) -> None:
    for compiler in root.iterfind("compiler"):
        for name in ("meshdir", "texturedir", "assetdir", "strippath"):
            compiler.attrib.pop(name, None)
    for asset in root.iterfind("asset/*[@file]"):
        asset.set("file", relative_path(source / asset.attrib["file"], folder))
