"""What a model's parts are called in equations, and the units of its joints and motors."""

import re
from collections import Counter
from typing import Any

import mujoco

_TRANSMISSIONS = {"JOINT": "joint", "JOINTINPARENT": "joint", "TENDON": "tendon", "SITE": "site"}


def as_word(name: str) -> str:
    return re.sub(r"\W", "_", name)


def name_of(model: Any, kind: str, index: int) -> str:
    """Empty if it has none."""
    found = mujoco.mj_id2name(model, getattr(mujoco.mjtObj, f"mjOBJ_{kind.upper()}"), index)
    return as_word(found or "")


def label_of(model: Any, kind: str, index: int) -> str:
    """One without a name is called as in joint_3."""
    return name_of(model, kind, index) or f"{kind}_{index}"


def actuator_names(model: Any) -> list[str]:
    """One without a name takes that of what it drives, or else its number."""
    own = [name_of(model, "actuator", k) for k in range(model.nu)]
    names = [name or _driven(model, k) for k, name in enumerate(own)]
    counts = Counter(names)
    return [own[k] or (x if x and counts[x] == 1 else f"actuator_{k}") for k, x in enumerate(names)]


def part_names(model: Any) -> dict[str, list[str]]:
    counts = {"body": model.nbody, "joint": model.njnt}
    names = {kind: [label_of(model, kind, k) for k in range(n)] for kind, n in counts.items()}
    return names | {"actuator": actuator_names(model)}


def _driven(model: Any, actuator: int) -> str:
    kind = _TRANSMISSIONS.get(mujoco.mjtTrn(model.actuator_trntype[actuator]).name[6:])
    return label_of(model, kind, model.actuator_trnid[actuator, 0]) if kind else ""


def joint_unit(model: Any, joint: int) -> str:
    """Empty for a ball joint or a free one."""
    kinds = {int(mujoco.mjtJoint.mjJNT_SLIDE): "m", int(mujoco.mjtJoint.mjJNT_HINGE): "rad"}
    return kinds.get(int(model.jnt_type[joint]), "")
