"""Collision functions with the contact points and frames of MuJoCo's C engine.

MJX has other points for most pairs, and its frames hide a planar robot's zeros. This file has the
pairs with a closed form, and the table of all pairs.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from mujoco import mjx
from mujoco.mjx._src import collision_convex, collision_driver

from gpcompile.runtime.kernel.expr import Exprs, where_each
from gpcompile.runtime.kernel.scalar_call import scalar_call
from gpcompile.runtime.patching import patched
from gpcompile.runtime.tasks.mjx import boxes, solids
from gpcompile.runtime.tasks.mjx.geometry import (
    Contact,
    Geom,
    frame_of,
    largest,
    nearest_on_segments,
    sign,
    touch_plane,
)
from gpcompile.runtime.tasks.mjx.hulls import Hull, hull_of, plane_mesh
from gpcompile.runtime.tasks.mjx.linalg import constants, cross, identity, unit


class Collider(NamedTuple):
    """Has the interface of MJX's collision functions."""

    function: Callable[..., list[Contact]]
    ncon: int

    def __call__(self, m: Any, d: Any, key: Any, geoms: Any) -> Any:
        function = self.function
        if function is plane_mesh:
            hull = m._impl.mesh_convex[key.data_ids[1]]
            if not isinstance(hull, Hull):  # an environment's own model, which lacks MuJoCo's faces
                return collision_convex.plane_convex(m, d, key, geoms)
            function = functools.partial(function, hull)
        margins = m.geom_margin + jnp.max(m.pair_margin, initial=0) / 2
        fields = d.geom_xpos, d.geom_xmat, m.geom_size, m.geom_rbound + margins, margins
        count = self.ncon * len(geoms)
        shapes = [(count,), (count, 3), (count, 3, 3)]
        return scalar_call(functools.partial(_collide, function), shapes, geoms, *fields)


def put_model(model: Any) -> Any:
    """Return MJX's model for these collision functions, with a `Hull` for each solid mesh."""
    with patched(geom_pairs=lambda model: ()):  # MJX would refuse the pairs that it lacks
        converted = mjx.put_model(model, impl="jax")
    is_solid = (model.geom_contype | model.geom_conaffinity) != 0
    is_solid[[*model.pair_geom1, *model.pair_geom2]] = True
    meshes = model.geom_dataid[is_solid & (model.geom_type == mjx.GeomType.MESH)]
    hulls = tuple(hull_of(model, k) if k in meshes else None for k in range(model.nmesh))
    return converted.tree_replace({"_impl.mesh_convex": hulls})


def are_in_use() -> bool:
    """Return whether these functions replace MJX's now, as they do while a kernel is traced."""
    functions = collision_driver._COLLISION_FUNC.values()
    return any(isinstance(function, Collider) for function in functions)


def _collide(function: Callable[..., list[Contact]], pairs: Exprs, *fields: Exprs) -> list[Any]:
    geoms = [[Geom(*(x[geom.value] for x in fields)) for geom in pair] for pair in pairs]
    return list(zip(*(contact for pair in geoms for contact in function(*pair)), strict=True))


def _downwards(plane: Geom, vector: Exprs) -> Exprs:
    return where_each(plane.mat[:, 2] @ vector > 0, -vector, vector)


def _plane_capsule(plane: Geom, capsule: Geom) -> list[Contact]:
    axis = capsule.mat[:, 2]
    radius, half, _ = capsule.size
    lowest = capsule.pos - plane.mat[:, 2] * radius
    return touch_plane(plane, [lowest + axis * half, lowest - axis * half], axis)


def _plane_box(plane: Geom, box: Geom) -> list[Contact]:
    """Return a contact for the lower end of each diagonal."""
    x, y, z = (box.mat * box.size).T
    diagonals = (x + y + z, x + y - z, x - y + z, x - y - z)
    return touch_plane(plane, [box.pos + _downwards(plane, diagonal) for diagonal in diagonals])


def _plane_cylinder(plane: Geom, cylinder: Geom) -> list[Contact]:
    """Return the lowest point of each rim, and two more that make a triangle on the lower rim."""
    radius, half, _ = cylinder.size
    axis = _downwards(plane, cylinder.mat[:, 2])
    # In the cylinder's axes, so that the direction stays on the rim when it stands upright.
    across = cylinder.mat[:, :2]
    down = across @ unit(-(plane.mat[:, 2] @ across), constants(radius, 1, 0)) * radius
    side = cross(down, axis) * 0.75**0.5
    lower = cylinder.pos + axis * half
    rims = [lower + down, cylinder.pos - axis * half + down]
    return touch_plane(plane, [*rims, lower - down * 0.5 + side, lower - down * 0.5 - side])


def _capsule_capsule(first: Geom, second: Geom) -> list[Contact]:
    a, b = first.mat[:, 2], second.mat[:, 2]
    apart = second.pos - first.pos
    along_a, along_b = nearest_on_segments(a, first.size[1], b, second.size[1], apart)
    gap = apart + b * along_b - a * along_a
    radius = first.size[0]
    distance = (gap @ gap).op("sqrt") - (radius + second.size[0])
    normal = unit(gap, constants(radius, 1, 0, 0))
    pos = first.pos + a * along_a + normal * (radius + distance * 0.5)
    return [Contact(distance, pos, frame_of(normal))]


def _sphere_solid(sphere: Geom, solid: Geom, beyond: Exprs, outwards: Exprs) -> list[Contact]:
    """Return the contact of a sphere whose centre is `beyond` each of a solid's faces.

    The faces' normals, `outwards`, are at right angles.
    """
    outside = np.array([x.op("max", 0) for x in beyond])
    nearest, normal = largest(beyond, outwards)
    normal = -(solid.mat @ unit(outside @ outwards, normal))
    distance = (outside @ outside).op("sqrt") + nearest.op("min", 0) - sphere.size[0]
    pos = sphere.pos + normal * (sphere.size[0] + distance * 0.5)
    return [Contact(distance, pos, frame_of(normal))]


def _faces(centre: Exprs) -> Exprs:
    return np.array([sign(x) for x in centre]) * identity(centre[0])


def _sphere_box(sphere: Geom, box: Geom) -> list[Contact]:
    centre = (sphere.pos - box.pos) @ box.mat
    return _sphere_solid(sphere, box, abs(centre) - box.size, _faces(centre))


def _sphere_cylinder(sphere: Geom, cylinder: Geom) -> list[Contact]:
    centre = (sphere.pos - cylinder.pos) @ cylinder.mat
    flat = centre * constants(centre[0], 1, 1, 0)
    beyond = np.array([(flat @ flat).op("sqrt"), abs(centre[2])]) - cylinder.size[:2]
    outwards = np.array([unit(flat, identity(centre[0])[0]), _faces(centre)[2]])
    return _sphere_solid(sphere, cylinder, beyond, outwards)


def _solids(*kinds: Any) -> tuple[Any, Collider]:
    count = solids.most_contacts(kinds)
    return kinds, Collider(functools.partial(solids.solid_solid, kinds, count), count)


COLLIDERS = {
    ("PLANE", "CAPSULE"): Collider(_plane_capsule, 2),
    ("PLANE", "BOX"): Collider(_plane_box, 4),
    ("PLANE", "CYLINDER"): Collider(_plane_cylinder, 4),
    ("PLANE", "MESH"): Collider(plane_mesh, 4),
    ("SPHERE", "BOX"): Collider(_sphere_box, 1),
    ("SPHERE", "CYLINDER"): Collider(_sphere_cylinder, 1),
    ("CAPSULE", "CAPSULE"): Collider(_capsule_capsule, 1),
    ("BOX", "BOX"): Collider(boxes.box_box, boxes.MOST_CONTACTS),
} | dict(
    [_solids(kind, "ELLIPSOID") for kind in ("SPHERE", "CAPSULE", "ELLIPSOID")]
    + [_solids(kind, "CYLINDER") for kind in ("CAPSULE", "ELLIPSOID", "CYLINDER")]
    + [_solids(kind, "BOX") for kind in ("ELLIPSOID", "CYLINDER")]
)
