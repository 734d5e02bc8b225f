"""What velocity alone adds to the acceleration of a connect or a weld. C has it, and MJX not."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from mujoco import mjx
from mujoco.mjx._src import math, support


def with_drift(m: Any, d: Any) -> Any:
    """Subtract the drift from `efc_aref`, whose first rows are the connects' and the welds'."""
    if m.opt.disableflags & mjx.DisableBit.EQUALITY:
        return d
    kinds = (mjx.EqType.CONNECT, mjx.EqType.WELD)
    drifts = [
        _drift(m, d, k) * d.eq_active[k] for x in kinds for k in np.flatnonzero(m.eq_type == x)
    ]
    drift = jnp.concatenate([jnp.zeros(0), *drifts])
    return d.tree_replace({"_impl.efc_aref": d._impl.efc_aref.at[: len(drift)].add(-drift)})


def _drift(m: Any, d: Any, k: Any) -> Any:
    ends, data = np.array([m.eq_obj1id[k], m.eq_obj2id[k]]), m.eq_data[k]
    is_weld = m.eq_type[k] == mjx.EqType.WELD
    if m.eq_objtype[k] == mjx.ObjType.SITE:
        bodies, points, turns = m.site_bodyid[ends], d.site_xpos[ends], m.site_quat[ends]
    else:
        anchors = data[:6].reshape(2, 3)[:: -1 if is_weld else 1]
        bodies, turns = ends, (data[6:10], jnp.array([1.0, 0, 0, 0]))
        points = d.xpos[ends] + (d.xmat[ends] @ anchors[..., None])[..., 0]
    first, second = (
        d.qvel @ jnp.hstack(support.jac_dot(m, d, *end)) for end in zip(points, bodies, strict=True)
    )
    linear, angular = jnp.split(first - second, 2)
    if not is_weld:
        return linear
    # The error's rate is inverse(q2) * (w1 - w2) * q1 / 2, and each of the three factors changes.
    q1, q2 = map(math.quat_mul, d.xquat[bodies], turns)
    w1, w2 = (jnp.hstack([0, spin]) for spin in d.cvel[bodies, :3])
    middle = (
        jnp.hstack([0, angular]) + (math.quat_mul(w1 - w2, w1) - math.quat_mul(w2, w1 - w2)) / 2
    )
    turning = math.quat_mul(math.quat_mul(math.quat_inv(q2), middle), q1)[1:]
    return jnp.hstack([linear, turning * data[10] / 2])
