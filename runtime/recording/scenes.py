"""A robot as something to draw: shapes fixed to bodies, and the bodies' poses over time."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.runtime.trajectories import Trajectory

# [.., body, 7]: a position, and then a quaternion with its real part first. Up is z.
Poses = NDArray[np.float64]

_MOST_CORNERS = 60  # of a mesh


class Shape(NamedTuple):
    """All within `radius` of the convex hull of `points`. A capsule is two points."""

    body: int  # -1 is the world
    points: list[list[float]]
    radius: float = 0.0


class Scene(NamedTuple):
    shapes: list[Shape]
    ground: bool  # a floor at height 0
    # The pose behind an observation, for robots whose observations are known to hold one.
    pose_of: Callable[[NDArray[Any]], Poses] | None = None


class Recording(NamedTuple):
    """One episode, with a frame for each observation: poses in a scene, pictures, or neither."""

    episode: Trajectory
    scene: Scene | None = None
    frames: Poses | list[bytes] | None = None


def mujoco_scene(model: Any) -> Scene:
    """Return a model's shapes. Bodies count from the first after the world, as Brax's links do."""
    from mujoco import mjtGeom
    from scipy.spatial.transform import Rotation

    shapes = []
    for geom in map(model.geom, range(model.ngeom)):
        if (outline := _outline(model, geom)) and geom.rgba[3] > 0:
            turn = Rotation.from_quat(np.array(geom.quat), scalar_first=True)
            points = geom.pos + turn.apply(np.array(outline[0], float))
            shapes.append(Shape(int(geom.bodyid[0]) - 1, points.tolist(), float(outline[1])))
    return Scene(shapes, bool((model.geom_type == mjtGeom.mjGEOM_PLANE.value).any()))


def mujoco_poses(data: Any) -> Poses:
    return np.hstack([data.xpos, data.xquat])[1:]


def _outline(model: Any, geom: Any) -> tuple[Any, float] | None:
    from mujoco import mjtGeom

    radius, half = geom.size[:2]
    ring = [
        (np.cos(angle), np.sin(angle)) for angle in np.linspace(0, 2 * np.pi, 16, endpoint=False)
    ]
    match mjtGeom(geom.type[0]):
        case mjtGeom.mjGEOM_SPHERE:
            return [(0, 0, 0)], radius
        case mjtGeom.mjGEOM_CAPSULE:
            return [(0, 0, -half), (0, 0, half)], radius
        case mjtGeom.mjGEOM_CYLINDER:
            return [(radius * x, radius * y, z) for x, y in ring for z in (-half, half)], 0
        case mjtGeom.mjGEOM_BOX:
            return geom.size * [*itertools.product((-1, 1), repeat=3)], 0
        case mjtGeom.mjGEOM_ELLIPSOID:
            return geom.size * [(c * x, c * y, s) for x, y in ring[::2] for c, s in ring[::2]], 0
        case mjtGeom.mjGEOM_MESH:
            first = model.mesh_vertadr[geom.dataid[0]]
            count = model.mesh_vertnum[geom.dataid[0]]
            corners = model.mesh_vert[first : first + count]
            directions = np.random.default_rng(0).standard_normal((3, _MOST_CORNERS))
            return corners[np.unique((corners @ directions).argmax(axis=0))], 0
    return None
