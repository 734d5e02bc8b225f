"""Which geoms of a MuJoCo model can collide."""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np


def contact_pairs(model: Any) -> Iterator[tuple[list[int], int]]:
    """Yield the geoms that MuJoCo's filters let meet, and the dimension of their contacts."""
    for *geoms, condim in zip(model.pair_geom1, model.pair_geom2, model.pair_dim, strict=True):
        yield geoms, int(condim)
    solid = np.flatnonzero(model.geom_contype | model.geom_conaffinity)
    filters = not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_FILTERPARENT)
    for geoms in _allowed_pairs(model, solid):
        bodies = sorted(model.geom_bodyid[geoms].tolist())
        first, second = welds = model.body_weldid[bodies]
        parents = model.body_weldid[model.body_parentid[welds]]
        related = filters and welds.all() and (first == parents[1] or second == parents[0])
        if not (related or (bodies[0] << 16) + bodies[1] in model.exclude_signature):
            yield geoms, int(model.geom_condim[geoms].max())


def _allowed_pairs(model: Any, solid: Any) -> Iterator[list[int]]:
    """Yield one geom's partners at a time, since a large model has millions of pairs."""
    types = model.geom_contype[solid]
    affinities = model.geom_conaffinity[solid]
    welds = model.body_weldid[model.geom_bodyid[solid]]
    for k, geom in enumerate(solid.tolist()):
        meets = ((types[k] & affinities) | (affinities[k] & types)) != 0
        for other in solid[k:][(meets & (welds != welds[k]))[k:]].tolist():
            yield [geom, other]
