"""Taking out of a model the files that are only for looks, so that they may be missing."""

from collections.abc import Callable
from typing import Any

import mujoco


def drop_looks(spec: Any, is_kept: Callable[[str], bool]) -> None:
    """Drop all textures and skins, and each mesh that moves nothing, unless its file is kept."""
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for light in spec.lights:
        light.texture = ""
    for element in (*spec.textures, *spec.skins):
        spec.delete(element)
    named = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    named |= {name for sensor in spec.sensors for name in (sensor.objname, sensor.refname)}
    users: dict[str, list[Any]] = {}
    for geom in spec.geoms:
        users.setdefault(geom.meshname, []).append(geom)
    for mesh in spec.meshes:
        geoms = users.get(mesh.name, [])
        if mesh.file and not is_kept(mesh.file) and all(_is_idle(spec, x, named) for x in geoms):
            for element in (*geoms, mesh):
                spec.delete(element)


def _is_idle(spec: Any, geom: Any, named: set[str]) -> bool:
    """Return whether a geom has no contacts, mass or drag, and no pair or sensor names it."""
    compiler = spec.compiler
    first, last = compiler.inertiagrouprange
    weighs = (
        geom.parent.name != "world"
        and (geom.mass > 0 or (geom.mass != 0 and geom.density > 0))  # an unset mass is NaN
        and first <= geom.group <= last
        and compiler.inertiafromgeom != int(mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE)
        and (
            compiler.inertiafromgeom == int(mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE)
            or not geom.parent.explicitinertial
        )
    )
    acts = geom.contype or geom.conaffinity or geom.fluid_ellipsoid or weighs
    return not (acts or (geom.name and geom.name in named))
