"""What the collision functions share: geoms, contacts and their frames, on the scalar graph."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.runtime.kernel.expr import Expr, Exprs, when, where, where_each
from gpcompile.runtime.tasks.mjx.linalg import cross, identity, unit

ABSENT = 1e6  # the distance of a contact that does not exist


class Geom(NamedTuple):
    pos: Exprs
    mat: Exprs
    size: Exprs
    reach: Expr  # no point that is farther from `pos` can make a contact
    margin: Expr  # the two geoms' margins add up to at least that of their contacts


class Contact(NamedTuple):
    distance: Expr
    pos: Exprs
    frame: Exprs  # its first row is the normal, from the first geom to the second


def frame_of(normal: Exprs, along: Exprs | None = None) -> Exprs:
    """Return a contact's frame, with MuJoCo's choice of tangents."""
    x, y, z = identity(normal[0])
    along = where_each(abs(normal[1]) < 0.5, y, z) if along is None else along
    tangent = unit(along - normal * (normal @ along), x)
    return np.array([normal, tangent, cross(normal, tangent)])


def touch_plane(plane: Geom, points: Iterable[Exprs], along: Exprs | None = None) -> list[Contact]:
    """Return a contact between the plane and each point."""
    normal, contacts = plane.mat[:, 2], []
    for point in points:
        distance = normal @ (point - plane.pos)
        pos = point - normal * (distance * 0.5)
        contacts.append(Contact(distance, pos, frame_of(normal, along)))
    return contacts


def nearest_on_segments(a: Exprs, half_a: Expr, b: Exprs, half_b: Expr, apart: Exprs) -> Exprs:
    """Return how far along the directions `a` and `b` two segments come nearest to each other.

    `apart` leads from the first segment's centre to the second's.
    """
    cosine = a @ b
    # The nearest points of two lines, and then of each segment to the point on the other.
    across = a - b * cosine  # its square keeps digits that 1 - cosine^2 would lose
    along_a = ((across @ apart) / (across @ across).op("max", 1e-12)).clip(-half_a, half_a)
    along_b = (cosine * along_a - b @ apart).clip(-half_b, half_b)
    return (cosine * along_b + a @ apart).clip(-half_a, half_a), along_b


def sign(x: Expr) -> Expr:
    """Return -1 for a negative `x`, and else 1."""
    return where(x < 0, x.like(-1), 1)


def choose(test: Expr, yes: Exprs, no: Exprs) -> Exprs:
    """Select between two arrays of one shape."""
    return where_each(test, np.ravel(yes), np.ravel(no)).reshape(np.shape(yes))


def largest(scores: Sequence[Expr], options: Sequence[Exprs]) -> tuple[Expr, Exprs]:
    """Return the largest score and its option. The first one wins a tie."""
    best, chosen = scores[0], options[0]
    for score, option in zip(scores[1:], options[1:], strict=True):
        chosen = choose(score > best, option, chosen)
        best = best.op("max", score)
    return best, chosen


def are_near(first: Geom, second: Geom) -> Expr:
    """Return whether the geoms' bounding spheres overlap."""
    apart, reach = second.pos - first.pos, first.reach + second.reach
    near: Expr = apart @ apart < reach * reach
    return near


def narrow(broad: Expr, test: Expr) -> Expr:
    """Return both tests together. The second is skipped if the first is false in every lane."""
    both: Expr = when(broad, [broad & test], [broad.like(False)])[0]
    return both


def only_where(test: Expr, values: Exprs, otherwise: float = 0) -> Exprs:
    """Return values that are skipped if `test` is false in every lane. Constants stay constant."""
    idle = [x if x.value is not None else x.like(otherwise) for x in np.ravel(values)]
    return when(test, where_each(test, np.ravel(values), idle), idle).reshape(np.shape(values))


def contacts_where(test: Expr, contacts: Sequence[Contact]) -> list[Contact]:
    """Return contacts that are absent where `test` is false, and free if no lane has them."""
    distances, positions, frames = map(np.array, zip(*contacts, strict=True))
    absent = [distances[0].like(ABSENT)] * len(distances)
    distances = when(test, where_each(test, distances, absent), absent)
    return list(map(Contact, distances, only_where(test, positions), only_where(test, frames)))
