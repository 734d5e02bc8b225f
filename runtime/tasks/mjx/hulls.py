"""A convex mesh on a plane, with the contact points of MuJoCo's C engine.

MuJoCo takes the lowest vertex, and up to three more of the most level face at that vertex. Those
depend only on which way is down, so a table lists the few candidates for each direction.
"""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from gpcompile.runtime.kernel.expr import Expr, Exprs, lookup, repeat, where, where_each
from gpcompile.runtime.tasks.mjx.geometry import (
    ABSENT,
    Contact,
    Geom,
    contacts_where,
    largest,
    only_where,
    touch_plane,
)

_GRID = 24  # directions are binned on a cube, with this many cells along each edge
_CHUNK = 200_000  # cells times points that are compared at once


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class Hull:
    """A corner is a vertex of the hull together with one of the faces that meet there."""

    bounds: NDArray[Any]  # the centre and the half sizes of a box around the mesh
    corners: NDArray[Any]  # five vectors each: the vertex, the face's normal, three more vertices
    candidates: NDArray[Any]  # the corners that may be lowest, for one cell after another
    starts: NDArray[Any]  # where each cell's candidates begin, and where the last cell's end


def plane_mesh(hull: Hull, plane: Geom, mesh: Geom) -> list[Contact]:
    """Return four contacts, of which the first is the deepest."""
    up = plane.mat[:, 2]
    down = -(up @ mesh.mat)
    depth = down @ hull.bounds[0] + abs(down) @ hull.bounds[1]
    near = up @ (mesh.pos - plane.pos) - depth < plane.margin + mesh.margin
    corner = _lowest_corner(hull, down, near)
    points = [_vector(hull.corners[:, k], corner) for k in (0, 2, 3, 4)]
    contacts = touch_plane(plane, [mesh.pos + mesh.mat @ point for point in points])
    for k in range(1, len(points)):  # MuJoCo skips a vertex above the mesh's centre
        distance = where(down @ points[k] > 0, contacts[k].distance, ABSENT)
        contacts[k] = contacts[k]._replace(distance=distance)
    return contacts_where(near, contacts)


def _vector(table: NDArray[Any], row: Expr) -> Exprs:
    return np.array([lookup(column, row) for column in table.T])


def _lowest_corner(hull: Hull, down: Exprs, near: Expr) -> Expr:
    """Return the lowest vertex's corner whose face is most level. Other lanes than `near` rest."""
    cell = _cell_of(down)
    first, end = only_where(near, [lookup(hull.starts[:-1], cell), lookup(hull.starts[1:], cell)])

    def compare(going: Expr, at: Expr, *best: Expr) -> list[Expr]:
        corner = lookup(hull.candidates, at)
        depth, level = (down @ _vector(hull.corners[:, k], corner) for k in (0, 1))
        wins = going & ((depth > best[0]) | (depth.equals(best[0]) & (level > best[1])))
        at = where(going, at + 1, at)
        return [going & (at < end), at, *where_each(wins, [depth, level, corner], best)]

    start = [near, first, *(first.like(x) for x in (-ABSENT, -1, 0))]
    lowest: Expr = repeat(compare, start, int(np.diff(hull.starts).max()))[-1]
    return lowest


def _cell_of(direction: Exprs) -> Expr:
    """Return the number of the cell of `_cells` that a direction points at."""
    options = [np.array([*np.roll(direction, -k), direction[0].like(2 * k)]) for k in range(3)]
    length, (ahead, *across, side) = largest(abs(direction), options)
    cell: Expr = where(ahead < 0, side + 1, side)
    for x in across:
        cell = cell * _GRID + ((x / length + 1) * (_GRID / 2)).op("floor").clip(0, _GRID - 1)
    return cell


@functools.cache
def _cells() -> NDArray[Any]:
    """Return the four directions that bound each cell."""
    ticks = np.linspace(-1, 1, _GRID + 1)
    i, j, right, upper = np.ogrid[:_GRID, :_GRID, :2, :2]
    sides = [
        np.roll(np.stack(np.broadcast_arrays(ahead, ticks[i + right], ticks[j + upper]), -1), k, -1)
        for k in range(3)
        for ahead in (1, -1)
    ]
    return np.reshape(sides, (-1, 4, 3))


def hull_of(model: Any, mesh: int) -> Hull:
    """Tabulate the convex hull of one of a MuJoCo model's meshes."""
    first, polygon = model.mesh_vertadr[mesh], model.mesh_polyadr[mesh]
    vertices = model.mesh_vert[first:][: model.mesh_vertnum[mesh]].astype(float)
    graph = model.mesh_graph[model.mesh_graphadr[mesh] :]
    outer = graph[2 + graph[0] :][: graph[0]]
    corners: list[Any] = []
    listed = []  # pairs of a cell and a corner
    for vertex, cells in zip(outer, _may_be_farthest(_cells(), vertices[outer]).T, strict=True):
        adjacent = model.mesh_polymap[model.mesh_polymapadr[first + vertex] :]
        faces = polygon + adjacent[: model.mesh_polymapnum[first + vertex]]
        normals = model.mesh_polynormal[faces] if len(faces) else np.zeros((1, 3))
        cells = np.flatnonzero(cells)
        rows, columns = np.nonzero(_may_be_farthest(_cells()[cells], normals))
        listed.append(np.column_stack([cells[rows], len(corners) + columns]))
        for k, normal in enumerate(normals):
            others = _supports(model, vertices, faces[k], vertex) if len(faces) else []
            # The origin stands for a missing vertex, since it is never below the mesh's centre.
            corners.append([vertices[vertex], normal, *others, *np.zeros((3 - len(others), 3))])
    cell, corner = np.concatenate(listed).T
    order = np.argsort(cell, kind="stable")
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    return Hull(
        bounds=np.array([high + low, high - low]) / 2,
        corners=np.array(corners),
        candidates=corner[order],
        starts=np.searchsorted(cell[order], np.arange(len(_cells()) + 1)),
    )


def _may_be_farthest(cells: NDArray[Any], points: NDArray[Any]) -> NDArray[Any]:
    """Return, for each cell and point, whether no other point is surely farther that way.

    A point that is farther along all four bounds of a cell is farther everywhere between them.
    """
    kept = []
    for part in np.array_split(cells, 1 + len(cells) * len(points) // _CHUNK):
        heights = part @ points.T
        leaders = np.take_along_axis(heights, heights.argmax(axis=2)[:, None], axis=2)
        kept.append(~(heights[:, :, None] < leaders[..., None]).all(axis=1).any(axis=1))
    return np.concatenate(kept)


def _supports(model: Any, vertices: NDArray[Any], face: int, anchor: int) -> list[NDArray[Any]]:
    """Return the face's other vertices, or three that span a large area with the anchor."""
    ring = model.mesh_polyvert[model.mesh_polyvertadr[face] :][: model.mesh_polyvertnum[face]]
    points = vertices[np.roll(ring, -int(np.argmax(ring == anchor)))]
    if len(points) <= 4:
        return list(points[1:])
    chosen = [0, 1, 2, 3]

    def area(quad: list[int]) -> float:
        one, other = points[quad[:2]] - points[quad[2:]]
        return float((one @ one) * (other @ other) - (one @ other) ** 2)  # squared, times four

    def advance(k: int) -> bool:
        moved = [(x + (at == k)) % len(points) for at, x in enumerate(chosen)]
        if grows := area(moved) > area(chosen):
            chosen[:] = moved
        return grows

    # MuJoCo's greedy search, which may stop short of the largest area.
    while advance(3):
        for k in (2, 1):
            while advance(k):
                pass
    return list(points[chosen[1:]])
