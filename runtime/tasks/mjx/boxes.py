"""Two boxes, with the contact points of MuJoCo's C engine.

The axis of least overlap decides. Across two edges, that gives one contact. Across a face, each
corner of the overlap of the two faces is a contact.
"""

import functools
import itertools
import operator
from collections.abc import Iterator

import numpy as np

from gpcompile.runtime.kernel.expr import Expr, Exprs, where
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
    nearest_on_segments,
    sign,
)
from gpcompile.runtime.tasks.mjx.linalg import constants, cross, identity

MOST_CONTACTS = 8
_PARALLEL = 1e-7  # the squared sine of an angle at which two edges give no axis
_SLACK = 1e-5  # of a face's size: points that are closer count as one
_CORNERS = [(1, 1), (-1, 1), (-1, -1), (1, -1)]


def box_box(first: Geom, second: Geom) -> list[Contact]:
    """Return the contacts of two boxes. All the work is done in the first box's axes."""
    origin = constants(first.size[0], 0, 0, 0)
    # A box is its centre, its three axes and its size, as rows.
    one = np.array([origin, *identity(origin[0]), first.size])
    other = np.array([(second.pos - first.pos) @ first.mat, *second.mat.T @ first.mat, second.size])
    face_gap, (reference, incident, (order, *_)) = _best_face(one, other)
    edge_gap, edges = _best_edges(one, other)
    outwards = reference[3] * sign(reference[3] @ (incident[0] - reference[0]))
    # MuJoCo prefers a face to a pair of edges that has nearly the same axis and overlap.
    is_alike = (abs(edges[0] @ outwards) > 0.99) & (edge_gap < face_gap + abs(face_gap) * 0.05)
    on_edges = (edge_gap > face_gap) & ~is_alike

    points = _face_contacts(reference, incident, outwards)
    crossing = np.full_like(points, origin[0].like(ABSENT))
    crossing[:, 1:] = points[:, 1:]
    crossing[0] = _edge_contact(one, other, edges)
    normal = first.mat @ choose(on_edges, edges[0], outwards * order[0])
    contacts = [
        Contact(point[0], first.pos + first.mat @ point[1:], frame_of(normal))
        for point in choose(on_edges, crossing, points)
    ]
    overlaps = face_gap.op("max", edge_gap) < first.margin + second.margin
    return contacts_where(narrow(are_near(first, second), overlaps), contacts)


def _gap(one: Exprs, other: Exprs, axis: Exprs) -> Expr:
    """Return how far apart the boxes' shadows on an axis are."""
    reach = sum(abs(box[1:4] @ axis) @ box[4] for box in (one, other))
    gap: Expr = abs(axis @ (other[0] - one[0])) - reach
    return gap


def _turned(box: Exprs, last: int) -> Exprs:
    """Return the same box, with its axes in an order that ends with `last`."""
    order = [(last + 1) % 3, (last + 2) % 3, last]
    return np.array([box[0], *box[1:4][order], box[4][order]])


def _best_face(one: Exprs, other: Exprs) -> tuple[Expr, Exprs]:
    """Return the largest gap along a face's normal, and a choice of three arrays.

    They are the box with that normal as its last axis, the remaining box, and -1 if those swapped.
    """
    gaps, options = [], []
    for reference, incident, order in ((one, other, 1), (other, one, -1)):
        for k in range(3):
            gaps.append(_gap(one, other, reference[1 + k]))
            orders = np.full_like(one, one[0, 0].like(order))
            options.append(np.array([_turned(reference, k), incident, orders]))
    return largest(gaps, options)


def _best_edges(one: Exprs, other: Exprs) -> tuple[Expr, Exprs]:
    """Return the largest gap across two edges, with its axis, the edges and their half lengths."""
    gaps, options = [], []
    for i, j in itertools.product(range(3), repeat=2):
        axis = cross(one[1 + i], other[1 + j])
        square = axis @ axis
        axis = axis * (sign(axis @ other[0]) / square.op("max", _PARALLEL).op("sqrt"))
        gaps.append(where(square > _PARALLEL, _gap(one, other, axis), -ABSENT))
        halves = [one[4, i], other[4, j], square.like(0)]
        options.append(np.array([axis, one[1 + i], other[1 + j], halves]))
    return largest(gaps, options)


def _edge_contact(one: Exprs, other: Exprs, edges: Exprs) -> Exprs:
    """Return the distance and the position of the contact between two crossing edges."""
    axis, a, b, (half_a, half_b, _) = edges

    def middle(box: Exprs, towards: Exprs, along: Exprs) -> Exprs:
        corner = (np.array([sign(x) for x in box[1:4] @ towards]) * box[4]) @ box[1:4]
        return box[0] + corner - along * (along @ corner)

    on_one, on_other = middle(one, axis, a), middle(other, -axis, b)
    along_a, along_b = nearest_on_segments(a, half_a, b, half_b, on_other - on_one)
    on_one, on_other = on_one + a * along_a, on_other + b * along_b
    return np.array([(on_other - on_one) @ axis, *(on_one + on_other) * 0.5])


def _face_contacts(reference: Exprs, incident: Exprs, outwards: Exprs) -> Exprs:
    """Return a row for each contact on the reference face, with its distance and its position."""
    axes = np.array([*reference[1:3], outwards])
    centre = reference[0] + outwards * reference[4, 2]
    slopes = incident[1:4] @ outwards
    _, incident = largest(abs(slopes), [_turned(incident, k) for k in range(3)])
    sides = incident[1:4] * incident[4][:, None]
    middle = incident[0] - sides[2] * sign(sides[2] @ outwards)
    # From here on, x and y lie in the reference face, and z is the height above that face.
    face = axes @ (middle - centre), axes @ sides[0], axes @ sides[1]
    limits = reference[4, :2]
    candidates = [*_clipped_edges(face, limits), *_covered_corners(face, limits)]
    points = _distinct(candidates, (limits @ limits) * _SLACK**2)
    halfway: Exprs = [where(height < ABSENT, height * 0.5, 0) for height in points[:, 2]]
    positions = centre + np.column_stack([points[:, :2], halfway]) @ axes
    return np.column_stack([points[:, 2], positions])


def _clipped_edges(face: Exprs, limits: Exprs) -> Iterator[tuple[Expr, Exprs]]:
    """Yield the ends of each edge's part above the reference face, with whether that exists."""
    middle, u, v = face
    corners = [middle + u * a + v * b for a, b in _CORNERS]
    for start, end in zip(corners, corners[1:] + corners[:1], strict=True):
        way = end - start
        enters, leaves = way[0].like(0), way[0].like(1)
        for at, rate, limit in zip(start, way, limits * (1 + _SLACK / 10), strict=False):
            inverse = 1 / abs(rate).op("max", 1e-12)
            enters = enters.op("max", (-limit - at * sign(rate)) * inverse)
            leaves = leaves.op("min", (limit - at * sign(rate)) * inverse)
        yield leaves >= enters, start + way * enters
        yield (leaves >= enters) & (leaves < 1), start + way * leaves


def _covered_corners(face: Exprs, limits: Exprs) -> Iterator[tuple[Expr, Exprs]]:
    """Yield the point above each reference corner, with whether the incident face has it."""
    middle, u, v = face
    inverse = 1 / (u[0] * v[1] - u[1] * v[0])
    for corner in _CORNERS:
        x, y = limits * corner - middle[:2]
        a, b = (x * v[1] - y * v[0]) * inverse, (y * u[0] - x * u[1]) * inverse
        yield (abs(a) < 1) & (abs(b) < 1), middle + u * a + v * b


def _distinct(candidates: list[tuple[Expr, Exprs]], tolerance: Expr) -> Exprs:
    """Return the points that exist, each once. The rest of the rows are far above the face."""
    points = np.array([constants(tolerance, 0, 0, ABSENT)] * MOST_CONTACTS)
    count = tolerance.like(0)
    for k, (exists, point) in enumerate(candidates):
        offsets = [(was, (point - earlier)[:2]) for was, earlier in candidates[:k]]
        repeats = (was & (offset @ offset < tolerance) for was, offset in offsets)
        is_new = exists & ~functools.reduce(operator.or_, repeats, exists.like(False))
        for row in range(min(k + 1, MOST_CONTACTS)):
            points[row] = choose(is_new & count.equals(row), point, points[row])
        count = where(is_new, count + 1, count)
    return points
