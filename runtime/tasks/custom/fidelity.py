"""What would be lost between a user's model file and the physics that their class runs."""

import contextlib
import operator
from collections.abc import Callable, Iterator
from typing import Any

import mujoco
import numpy as np

from gpcompile.compiler.errors import InputError
from gpcompile.runtime.patching import patched
from gpcompile.runtime.tasks.mujoco.coverage import ignored_parts

# A Brax system holds these twice: for its own backends, and for MJX. A class may edit either.
_TWINS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "gravity": ("opt.gravity", np.asarray),
    "density": ("opt.density", np.asarray),
    "viscosity": ("opt.viscosity", np.asarray),
    "link.inertia.mass": ("body_mass", lambda masses: masses[1:]),
    "link.inertia.i": ("body_inertia", lambda moments: moments[1:, :, None] * np.eye(3)),
    "link.inertia.transform.pos": ("body_ipos", lambda centres: centres[1:]),
    "dof.damping": ("dof_damping", np.asarray),
    "dof.armature": ("dof_armature", np.asarray),
    "actuator.gear": ("actuator_gear", lambda gears: gears[:, 0]),
    "actuator.gain": ("actuator_gainprm", lambda gains: gains[:, 0]),
    "actuator.ctrl_range": ("actuator_ctrlrange", np.asarray),
    "actuator.force_range": ("actuator_forcerange", np.asarray),
}


def model_of(environment: Any) -> tuple[Any, Any]:
    """Return MuJoCo's model and Brax's system, under whatever names the class has, or None."""
    from brax.base import System

    kept = [getattr(environment, "sys", None), *vars(environment.unwrapped).values()]
    system = next((value for value in kept if isinstance(value, System)), None)
    model = getattr(system, "mj_model", None)
    return model or next(
        (value for value in kept if isinstance(value, mujoco.MjModel)), None
    ), system


def backend_of(physics: Any) -> str | None:
    """Name the physics that made this `pipeline_state`, whatever the class says that it uses."""
    path = type(physics).__module__.split(".")
    known = path[0] in ("brax", "mujoco") and path[1:2] != ["base"]
    return path[1] if known else None


def lost_parts(environment: Any, backend: str) -> list[str]:
    model, system = model_of(environment)
    if model is None:
        raise InputError("its model cannot be checked. Keep Brax's System in self.sys.")
    edits = _unread_edits(model, system, backend) if system else []
    unread = _unread_sensors(model) if backend == "mjx" else []
    return [*ignored_parts(model, backend, system), *edits, *unread]


def _unread_sensors(model: Any) -> list[str]:
    """Name the sensors that MJX leaves at 0."""
    from mujoco.mjx._src.constraint import make_efc_type

    late = (model.sensor_needstage == int(mujoco.mjtStage.mjSTAGE_ACC)).any()
    unread = late and not make_efc_type(model).size
    return (
        ["sensors of acceleration or force, in a model without limits or contacts"]
        if unread
        else []
    )


def control_ranges(environment: Any, backend: str | None) -> Any:
    """Return each motor's range as [motor, 2], infinite where there is no limit."""
    model, system = model_of(environment)
    if system is None:
        limited = model.actuator_ctrllimited[:, None]
        return np.where(limited, model.actuator_ctrlrange, [-np.inf, np.inf])
    return np.asarray(system.actuator_ctrlrange if backend == "mjx" else system.actuator.ctrl_range)


def _unread_edits(model: Any, system: Any, backend: str) -> Iterator[str]:
    for brax_name, (name, convert) in _TWINS.items():
        loaded, for_mjx = (
            convert(np.asarray(operator.attrgetter(name)(holder))) for holder in (model, system)
        )
        for_brax = np.asarray(operator.attrgetter(brax_name)(system))
        unread, label = (for_brax, brax_name) if backend == "mjx" else (for_mjx, name)
        if for_brax.shape == loaded.shape and not any(
            np.allclose(unread, other)
            for other in (loaded, for_mjx if backend == "mjx" else for_brax)
        ):
            yield f"the class's change to sys.{label}"


@contextlib.contextmanager
def checked_loading() -> Iterator[None]:
    """Refuse a model that Brax's loader changes.

    Brax's loader fuses jointless bodies as text, and can drop their turn or their inertia.
    """
    from brax.io import mjcf

    load_mjmodel, loads = mjcf.load_mjmodel, mjcf.loads

    def from_path(path: Any) -> Any:
        fused = load_mjmodel(path)
        _check_same(fused, lambda: mujoco.MjModel.from_xml_path(str(path)))
        return fused

    def from_text(xml: str, asset_path: Any = None) -> Any:
        system = loads(xml, asset_path)

        def unfused() -> Any:
            with patched(fuse_bodies=lambda element: None):
                return loads(xml, asset_path).mj_model

        _check_same(system.mj_model, unfused)
        return system

    with patched(load_mjmodel=from_path, loads=from_text):
        yield


def _check_same(fused: Any, load: Callable[[], Any]) -> None:
    for what, after, before in zip(_FEATURES, _features(fused), _features(load()), strict=True):
        # Brax writes the poses of what it fuses with six decimals.
        slack = 1e-5 if what == _FEATURES[0] else 1e-4 * np.abs(before).max(initial=0) + 1e-9
        if after.shape != before.shape or not np.allclose(after, before, rtol=1e-3, atol=slack):
            raise InputError(
                f"Brax's loader changes the model's {what} when it fuses the bodies that have no "
                "joint. Load it with mjcf.load_model(mujoco.MjModel.from_xml_path(path))."
            )


_FEATURES = ("geoms and sites", "inertia", "forces at rest")


def _features(model: Any) -> list[Any]:
    """Return what fusing must not change, sorted, since it may change the order of things."""
    data = mujoco.MjData(model)
    inertia = np.zeros((model.nv, model.nv))
    mujoco.mj_forward(model, data)
    for column, unit in zip(inertia, np.eye(model.nv), strict=True):
        mujoco.mj_mulM(model, data, column, unit)
    # A sphere, a capsule or a cylinder may turn about its own z.
    round_types = [
        getattr(mujoco.mjtGeom, f"mjGEOM_{shape}").value
        for shape in ("SPHERE", "CAPSULE", "CYLINDER")
    ]
    across = data.geom_xmat[:, 0::3] * ~np.isin(model.geom_type, round_types)[:, None]
    geoms = [data.geom_xpos, data.geom_xmat[:, 2::3], across, model.geom_size, model.geom_friction]
    tables = (
        np.hstack(geoms),
        np.hstack([data.site_xpos, data.site_xmat]),
        data.xaxis,
        data.xanchor,
    )
    places = np.concatenate([[model.nmocap], *(np.sort(table, axis=0).ravel() for table in tables)])
    return [places, np.sort(inertia.ravel()), np.sort(data.qfrc_bias - data.qfrc_passive)]
