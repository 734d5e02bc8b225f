"""The commonest pairs of geoms, with the contact points and frames of MuJoCo's C engine.

MJX has other points for a box or a cylinder on a plane, and its frames hide a planar robot's zeros.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from gpcompile.runtime.kernel.expr import Expr, Exprs, where, where_each
from gpcompile.runtime.kernel.scalar_call import scalar_call
from gpcompile.runtime.tasks.mjx.linalg import constants, cross, identity, unit


class _Geom(NamedTuple):
    pos: Exprs
    mat: Exprs
    size: Exprs


_Contacts = Iterator[tuple[Expr, Exprs, Exprs]]  # each with its distance, position and frame


class Collider(NamedTuple):
    """Has the interface of MJX's collision functions."""

    function: Callable[[_Geom, _Geom], _Contacts]
    ncon: int

    def __call__(self, m: Any, d: Any, key: Any, geoms: Any) -> list[Any]:
        count, fields = self.ncon * len(geoms), (d.geom_xpos, d.geom_xmat, m.geom_size)
        shapes = [(count,), (count, 3), (count, 3, 3)]
        return scalar_call(functools.partial(_collide, self.function), shapes, geoms, *fields)


def _collide(function: Callable[..., _Contacts], pairs: Exprs, *fields: Exprs) -> list[Any]:
    geoms = [[_Geom(*(x[geom.value] for x in fields)) for geom in pair] for pair in pairs]
    return list(zip(*(contact for pair in geoms for contact in function(*pair)), strict=True))


def _frame(normal: Exprs, along: Exprs | None = None) -> Exprs:
    x, y, z = identity(normal[0])
    along = where_each(abs(normal[1]) < 0.5, y, z) if along is None else along
    tangent = unit(along - normal * (normal @ along), x)
    return np.array([normal, tangent, cross(normal, tangent)])


def _on_plane(plane: _Geom, points: list[Exprs], along: Exprs | None = None) -> _Contacts:
    normal = plane.mat[:, 2]
    for point in points:
        distance = normal @ (point - plane.pos)
        yield distance, point - normal * (distance * 0.5), _frame(normal, along)


def _downwards(plane: _Geom, vector: Exprs) -> Exprs:
    return where_each(plane.mat[:, 2] @ vector > 0, -vector, vector)


def _plane_capsule(plane: _Geom, capsule: _Geom) -> _Contacts:
    axis, (radius, half, _) = capsule.mat[:, 2], capsule.size
    lowest = capsule.pos - plane.mat[:, 2] * radius
    return _on_plane(plane, [lowest + axis * half, lowest - axis * half], axis)


def _plane_box(plane: _Geom, box: _Geom) -> _Contacts:
    """The lower end of each diagonal."""
    x, y, z = (box.mat * box.size).T
    diagonals = (x + y + z, x + y - z, x - y + z, x - y - z)
    return _on_plane(plane, [box.pos + _downwards(plane, diagonal) for diagonal in diagonals])


def _plane_cylinder(plane: _Geom, cylinder: _Geom) -> _Contacts:
    """The lowest point of each rim, and two more that make a triangle on the lower one."""
    normal, (radius, half, _) = plane.mat[:, 2], cylinder.size
    axis = _downwards(plane, cylinder.mat[:, 2])
    # In its own axes, so that the direction stays on the rim when the cylinder stands upright.
    across = cylinder.mat[:, :2]
    down = across @ unit(-(normal @ across), constants(radius, 1, 0)) * radius
    side, lower = cross(down, axis) * 0.75**0.5, cylinder.pos + axis * half
    rims = [lower + down, cylinder.pos - axis * half + down]
    return _on_plane(plane, [*rims, lower - down * 0.5 + side, lower - down * 0.5 - side])


def _capsule_capsule(first: _Geom, second: _Geom) -> _Contacts:
    a, b, apart = first.mat[:, 2], second.mat[:, 2], second.pos - first.pos
    (radius, half), (other_radius, other_half) = first.size[:2], second.size[:2]
    cosine, on_a, on_b = a @ b, a @ apart, b @ apart
    # The nearest points of two lines, and then of each segment to the point on the other.
    across = a - b * cosine  # its square keeps digits that 1 - cosine^2 would lose
    s = ((across @ apart) / (across @ across).op("max", 1e-12)).clip(-half, half)
    t = (cosine * s - on_b).clip(-other_half, other_half)
    s = (cosine * t + on_a).clip(-half, half)
    gap = apart + b * t - a * s
    distance = (gap @ gap).op("sqrt") - (radius + other_radius)
    normal = unit(gap, constants(radius, 1, 0, 0))
    yield distance, first.pos + a * s + normal * (radius + distance * 0.5), _frame(normal)


def _sphere_solid(sphere: _Geom, solid: _Geom, beyond: Exprs, outwards: Exprs) -> _Contacts:
    """The centre is `beyond` each of the solid's faces, whose normals are at right angles."""
    outside = np.array([x.op("max", 0) for x in beyond])
    nearest, normal = beyond[0], outwards[0]
    for own, way in zip(beyond[1:], outwards[1:], strict=True):
        nearest, normal = nearest.op("max", own), where_each(own > nearest, way, normal)
    normal = -(solid.mat @ unit(outside @ outwards, normal))
    distance = (outside @ outside).op("sqrt") + nearest.op("min", 0) - sphere.size[0]
    yield distance, sphere.pos + normal * (sphere.size[0] + distance * 0.5), _frame(normal)


def _faces(centre: Exprs) -> Exprs:
    return np.array([where(x < 0, x.like(-1), 1) for x in centre]) * identity(centre[0])


def _sphere_box(sphere: _Geom, box: _Geom) -> _Contacts:
    centre = (sphere.pos - box.pos) @ box.mat
    return _sphere_solid(sphere, box, abs(centre) - box.size, _faces(centre))


def _sphere_cylinder(sphere: _Geom, cylinder: _Geom) -> _Contacts:
    centre = (sphere.pos - cylinder.pos) @ cylinder.mat
    flat = centre * constants(centre[0], 1, 1, 0)
    beyond = np.array([(flat @ flat).op("sqrt"), abs(centre[2])]) - cylinder.size[:2]
    outwards = np.array([unit(flat, identity(centre[0])[0]), _faces(centre)[2]])
    return _sphere_solid(sphere, cylinder, beyond, outwards)


COLLIDERS = {
    ("PLANE", "CAPSULE"): Collider(_plane_capsule, 2),
    ("PLANE", "BOX"): Collider(_plane_box, 4),
    ("PLANE", "CYLINDER"): Collider(_plane_cylinder, 4),
    ("SPHERE", "BOX"): Collider(_sphere_box, 1),
    ("SPHERE", "CYLINDER"): Collider(_sphere_cylinder, 1),
    ("CAPSULE", "CAPSULE"): Collider(_capsule_capsule, 1),
}
