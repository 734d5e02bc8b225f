"""A cylinder or an ellipsoid against another primitive shape.

As in MuJoCo, the normal is the direction of least overlap, and a face that lies on an edge or on
another face gives several contacts. MuJoCo searches by GJK and EPA, whose lists and branches do
not suit vector lanes. Here each shape is a sum of segments, discs and ellipsoids, so the overlap
along a direction is a sum of norms, and a primal-dual Newton method minimises that.
"""

from typing import NamedTuple

import numpy as np

from gpcompile.runtime.kernel.expr import Expr, Exprs, repeat, where, where_each
from gpcompile.runtime.tasks.mjx.geometry import (
    ABSENT,
    Contact,
    Geom,
    are_near,
    choose,
    contacts_where,
    frame_of,
    largest,
    narrow,
    only_where,
    sign,
)
from gpcompile.runtime.tasks.mjx.linalg import constants, cross, identity, unit

# For each part of a shape: the geom's axes that it spans, and its size's entry along each.
_PARTS = {
    "SPHERE": [],
    "CAPSULE": [([2], [1])],
    "ELLIPSOID": [([0, 1, 2], [0, 1, 2])],
    "CYLINDER": [([0, 1], [0, 0]), ([2], [1])],
    "BOX": [([0], [0]), ([1], [1]), ([2], [2])],
}
_ITERATIONS = 24
# Edges are rounded by this share of the geoms' size at first, and then by half as much each time.
_FIRST_ROUNDING, _LAST_ROUNDING = 0.1, 2e-5
_LONGEST_TURN = 0.5  # rad, of the normal in one iteration
_LEVEL = np.sin(0.0889)  # MuJoCo takes an edge or a face within this angle to lie flat


class _Part(NamedTuple):
    """A segment, a disc or an ellipsoid."""

    axes: Exprs  # as rows
    radii: Exprs

    @property
    def matrix(self) -> Exprs:
        return self.axes * self.radii[:, None]


class _Solid(NamedTuple):
    """The sum of its parts and of a sphere."""

    pos: Exprs
    parts: list[_Part]
    radius: Expr


def most_contacts(kinds: tuple[str, str]) -> int:
    if {"SPHERE", "ELLIPSOID"} & {*kinds}:
        return 1
    return 2 if "CAPSULE" in kinds else 4


def solid_solid(kinds: tuple[str, str], count: int, first: Geom, second: Geom) -> list[Contact]:
    """Return `count` contacts between two geoms of these kinds."""
    near = are_near(first, second)
    # In the first geom's axes, which makes that geom's parts constants.
    offset = (second.pos - first.pos) @ first.mat
    pose = only_where(near, np.array([offset, *second.mat.T @ first.mat]))
    one = _solid(kinds[0], offset * 0, identity(offset[0]), first.size)
    other = _solid(kinds[1], pose[0], pose[1:], second.size)
    margin = first.margin + second.margin
    touches, normal, weights = _least_overlap(one, other, near, margin, first.reach + second.reach)

    points, parts = [], iter(weights)
    for solid, way in ((one, 1), (other, -1)):
        outwards = sum((next(parts) @ x.matrix for x in solid.parts), normal * solid.radius)
        points.append(solid.pos + outwards * way)
    frame = frame_of(first.mat @ normal)
    contacts = []
    for exists, *shifts in _spread(one, other, points, normal, count)[:count]:
        on_one, on_other = points[0] + shifts[0], points[1] + shifts[1]
        distance = where(exists, (on_other - on_one) @ normal, ABSENT)
        contacts.append(Contact(distance, first.pos + first.mat @ (on_one + on_other) * 0.5, frame))
    return contacts_where(touches, contacts)


def _solid(kind: str, pos: Exprs, axes: Exprs, size: Exprs) -> _Solid:
    parts = [_Part(axes[spanned], size[entries]) for spanned, entries in _PARTS[kind]]
    return _Solid(pos, parts, size[0] * (kind in ("SPHERE", "CAPSULE")))


def _length(vector: Exprs) -> Expr:
    length: Expr = (vector @ vector).op("sqrt")
    return length


def _least_overlap(
    one: _Solid, other: _Solid, near: Expr, margin: Expr, scale: Expr
) -> tuple[Expr, Exprs, list[Exprs]]:
    """Return whether the solids touch, the normal, and a point of each part's unit ball.

    Those points, times the parts' matrices, add up to the deepest point of each solid.
    """
    matrices = [part.matrix for part in (*one.parts, *other.parts)]
    ends = np.cumsum([len(matrix) for matrix in matrices])
    apart = other.pos - one.pos
    radii = one.radius + other.radius

    def overlap_along(normal: Exprs) -> Expr:
        overlap: Expr = sum(_length(x @ normal) for x in matrices) + radii - normal @ apart
        return overlap

    def iterate(touches: Expr, rounding: Expr, *values: Expr) -> list[Expr]:
        normal, weights = np.array(values[:3]), np.split(np.array(values[3:]), ends[:-1])
        overlap = overlap_along(normal)
        touches &= overlap + margin > 0  # else this direction parts them
        curvature = (radii - overlap).op("max", scale * 1e-3)
        stepped = _newton_step(matrices, apart, normal, weights, rounding, curvature)
        finer = (rounding * 0.5).op("max", scale * _LAST_ROUNDING)
        return [touches, *where_each(touches, [finer, *stepped], [rounding, *values])]

    guesses = _likely_normals(one, other)
    gap, normal = largest([-overlap_along(guess) for guess in guesses], guesses)
    close = narrow(near, gap < margin)
    rounding = abs(gap).clip(scale * _LAST_ROUNDING * 100, scale * _FIRST_ROUNDING)
    start = [close, *only_where(close, [rounding, *normal], 1), *[scale.like(0)] * ends[-1]]
    result = repeat(iterate, start, _ITERATIONS)
    return result[0], result[2:5], np.split(result[5:], ends[:-1])


def _likely_normals(one: _Solid, other: _Solid) -> list[Exprs]:
    """Return first guesses. Each face and each pair of edges may hold a local minimum."""
    apart = other.pos - one.pos
    edges = [[x.axes[0] for x in solid.parts if len(x.axes) == 1] for solid in (one, other)]
    ways = [apart, *(cross(a, b) for a in edges[0] for b in edges[1])]
    ways += [(x.axes @ apart) @ x.axes for x in (*one.parts, *other.parts) if len(x.axes) < 3]
    return [unit(way * sign(way @ apart), constants(apart[0], 0, 0, 1)) for way in ways]


def _newton_step(
    matrices: list[Exprs],
    apart: Exprs,
    normal: Exprs,
    weights: list[Exprs],
    rounding: Expr,
    curvature: Expr,
) -> list[Expr]:
    """Return the next normal and the next weights, in one list.

    A weight estimates the direction of `matrix @ normal`. Because it is a variable of its own, a
    step does not overshoot the kink of a norm, as a plain Newton step would.
    """
    tangents = frame_of(normal)[1:]
    gradient = -(tangents @ apart)
    hessian = identity(rounding)[:2, :2] * curvature
    responses = []
    for matrix, weight in zip(matrices, weights, strict=True):
        shadow, rates = matrix @ normal, matrix @ tangents.T
        inverse = 1 / _length(np.array([*shadow, rounding]))
        direction = shadow * inverse
        response = (rates - np.outer(weight, direction @ rates)) * inverse
        gradient = gradient + direction @ rates
        hessian = hessian + rates.T @ response
        responses.append((direction, response))
    a, d = hessian.diagonal()
    b = (hessian[0, 1] + hessian[1, 0]) * 0.5
    determinant = (a * d - b * b).op("max", a * d * 1e-6)
    turn = np.array([b * gradient[1] - d * gradient[0], b * gradient[0] - a * gradient[1]])
    turn = turn * (1 / determinant.op("max", _length(turn) / _LONGEST_TURN))
    normal = normal + turn @ tangents
    stepped = list(normal * (1 / _length(normal)))
    for direction, response in responses:
        weight = direction + response @ turn
        stepped += list(weight * (1 / _length(weight).op("max", 1)))
    return stepped


class _Patch(NamedTuple):
    """The parts of a solid that lie flat in the plane of contact: none, an edge, or a face."""

    solid: _Solid
    point: Exprs  # the deepest one
    is_flat: list[Expr]  # for each part

    def dimension(self) -> Expr:
        parts = zip(self.is_flat, self.solid.parts, strict=True)
        zero: Expr = self.point[0].like(0)
        return sum((where(flat, zero + len(x.axes), 0) for flat, x in parts), zero)

    def project(self, way: Exprs, is_bounded: bool = False) -> Exprs:
        """Return the share of a vector along the patch, if asked no longer than the patch is."""
        total = way * 0
        for flat, part in zip(self.is_flat, self.solid.parts, strict=True):
            along = part.axes @ way
            if is_bounded:
                along = along * (1 / _length(along / part.radii).op("max", 1))
            total = total + choose(flat, along @ part.axes, way * 0)
        return total

    def edge(self) -> Exprs:
        """Return the direction of the patch, if that is an edge."""
        parts = zip(self.is_flat, self.solid.parts, strict=True)
        return sum(choose(flat, part.axes[0], part.axes[0] * 0) for flat, part in parts)

    def room(self, shift: Exprs, way: Exprs) -> Expr:
        """Return how many times `way` fits in the patch, from the deepest point plus `shift`."""
        room: Expr = way[0].like(ABSENT)
        for flat, part in zip(self.is_flat, self.solid.parts, strict=True):
            at = part.axes @ (self.point + shift - self.solid.pos) / part.radii
            rate = part.axes @ way / part.radii
            square, ahead = (rate @ rate).op("max", 1e-12), at @ rate
            root = (ahead * ahead + square * (1 - at @ at).op("max", 1e-5)).op("sqrt")
            room = where(flat, room.op("min", (root - ahead) / square), room)
        return room


def _spread(
    one: _Solid, other: _Solid, points: list[Exprs], normal: Exprs, count: int
) -> list[tuple[Expr, Exprs, Exprs]]:
    """Return whether each contact exists, and its offset from each solid's deepest point.

    An edge on a face has a contact at each end of their overlap. Two faces have the ends of two
    chords at right angles, where MuJoCo has four corners of the overlap of two polygons.
    """
    always, nowhere = normal[0].like(0) < 1, normal * 0
    if count == 1:
        return [(always, nowhere, nowhere)]
    patches = [
        _Patch(solid, point, [_length(part.axes @ normal) < _LEVEL for part in solid.parts])
        for solid, point in zip((one, other), points, strict=True)
    ]
    dimensions = [patch.dimension() for patch in patches]
    are_several, are_faces = (dimensions[0] + dimensions[1] > least for least in (2.5, 3.5))

    def chord(shift: Exprs, way: Exprs) -> list[Exprs]:
        return [
            shift + x * patches[0].room(shift, x).op("min", patches[1].room(shift, x))
            for x in (way, -way)
        ]

    # The first chord leads towards the smaller face's centre, moved into the larger face.
    centres = [
        patch.solid.pos + patch.project(inner.pos - patch.solid.pos, is_bounded=True) - patch.point
        for patch, inner in zip(patches, (other, one), strict=True)
    ]
    sizes: Exprs = [sum(x.radii @ x.radii for x in solid.parts) for solid in (one, other)]
    inwards = choose(sizes[0] > sizes[1], *centres)
    edge = choose(dimensions[0] < dimensions[1], patches[0].edge(), patches[1].edge())
    way = choose(are_faces, inwards, edge)
    way = unit(way - normal * (normal @ way), frame_of(normal)[1])
    ends = [choose(are_several, end, nowhere) for end in chord(nowhere, way)]
    ends += chord((ends[0] + ends[1]) * 0.5, cross(normal, way))
    return [
        (exists, patches[0].project(end), patches[1].project(end))
        for exists, end in zip((always, are_several, are_faces, are_faces), ends, strict=True)
    ]
