"""Names for a Playground task's signals, found by following each one to the model's data."""

import contextlib
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from msgspec import structs

from gpcompile.compiler.policy.interface import Interface, Signal
from gpcompile.runtime.kernel.arrays import constants, flatten, kind_of, unflatten
from gpcompile.runtime.kernel.graph import ScalarGraph
from gpcompile.runtime.kernel.lowering import lower
from gpcompile.runtime.kernel.schedule import needed
from gpcompile.runtime.patching import patched
from gpcompile.runtime.tasks.brax.adapter import without_notices
from gpcompile.runtime.tasks.drives import Drive, drive_of
from gpcompile.runtime.tasks.mujoco.names import (
    actuator_names,
    ctrl_effect,
    joint_frame,
    joint_unit,
    name_of,
    sensor_frame,
)

_OWNERS = {"x": "body", "site_x": "site", "geom_x": "geom"}
_IN_THE_WORLD = "in the world's frame"
_ROTATION = "the row and column of its rotation matrix into the world's frame"
_GRAVITY = "the direction of gravity along its own axis"


class _Source(NamedTuple):
    owner: str
    part: str
    unit: str = ""
    meaning: str = ""


def interface_of(environment: Any) -> Interface:
    model = environment.mj_model
    g = ScalarGraph()
    motors = actuator_names(model)
    actions = [g.leaf("action", "f", k) for k in range(environment.action_size)]
    sources, seen, ctrl = _trace_step(g, environment, actions)
    drives = {
        action: (motor, drive)
        for motor, node in zip(motors, ctrl, strict=True)
        if (drive := drive_of(g, node))
        for action in needed(g, [node]) & {*actions}
    }
    names = [drives[action][0] if action in drives else f"o{k}" for k, action in enumerate(actions)]
    sources |= {node: _Source("last", name) for node, name in zip(actions, names, strict=True)}
    sources |= {
        node: _Source("last", names[int(source.part)])
        for node, source in sources.items()
        if source.owner == "last_act" and int(source.part) < len(names)
    }
    signals = [_signal(g, node, sources) for node in seen]
    # A sensor may have the name of a motor.
    signals = [
        (
            structs.replace(signal, name=f"{signal.name}_sensor")
            if signal.name in names
            else signal,
            drive,
        )
        for signal, drive in signals
    ]
    counts = Counter(signal.name for signal, _ in signals)
    observations = [
        signal if signal.name and counts[signal.name] == 1 else Signal(f"i{k}")
        for k, (signal, _) in enumerate(signals)
    ]
    shifted = [
        (observation.name, drive)
        for observation, (_, drive) in zip(observations, signals, strict=True)
        if drive
    ]
    return Interface(
        period=float(f"{environment.dt:.6g}"),
        observations=tuple(observations),
        actions=tuple(
            _action(model, name, drives.get(action))
            for name, action in zip(names, actions, strict=True)
        ),
        notes=(
            *_note("From the reading x, the task computes", shifted),
            *_note("From the action x, the task sets each motor's ctrl", list(drives.values())),
        ),
    )


def _action(model: Any, name: str, driven: tuple[str, Drive] | None) -> Signal:
    plain = Signal(name, "", -1.0, 1.0)
    size, unit = ctrl_effect(model, actuator_names(model).index(name)) if driven else (1, "")
    if not (driven and unit):
        return plain
    if driven[1].offset:
        return structs.replace(plain, meaning=f"sets a ctrl whose unit is {size:g} {unit}")
    return structs.replace(plain, gear=f"{size * driven[1].gain:g} {unit}")


def _note(opening: str, drives: list[tuple[str, Drive]]) -> Iterator[str]:
    formulas = []
    for name, drive in drives:
        if drive[:2] != (1, 0):
            gain = f"{drive.gain:g} " if drive.gain != 1 else ""
            sign = "+" if drive.offset > 0 else "-"
            offset = f" {sign} {abs(drive.offset):g}" if drive.offset != 0 else ""
            formulas.append(f"{name} = {gain}x{offset}")
    if formulas:
        yield f"{opening}: {'; '.join(formulas)}."


def _trace_step(
    g: ScalarGraph, environment: Any, actions: list[int]
) -> tuple[dict[int, _Source], list[int], list[int]]:
    """Trace one step in which physics stands still. Return its leaves, observations and ctrl."""

    def step(state: Any, action: Any) -> Any:
        after = environment.step(state, action)
        return after.obs, after.pipeline_state.ctrl

    with without_physics_or_noise(), without_notices(), jax.enable_x64(False):
        state = jax.eval_shape(environment.reset, np.zeros(2, np.uint32))
        jaxpr = jax.make_jaxpr(step)(state, np.zeros(len(actions), np.float32))
    sources = {}
    leaves = []
    for path, leaf in jax.tree.leaves_with_path(state):
        if kind_of(leaf.dtype) != "f":
            leaves += flatten([constants(g, np.ones(leaf.shape), leaf.dtype)])
            continue
        words = re.findall(r"\w+", jax.tree_util.keystr(path))
        for index in np.ndindex(leaf.shape):
            leaves.append(g.leaf("slot", "f", len(leaves)))
            sources[leaves[-1]] = _source(environment.mj_model, words, index)
    seen, ctrl = lower(g, jaxpr, unflatten(leaves + actions, jaxpr.in_avals))
    return sources, seen.tolist(), ctrl.tolist()


@contextlib.contextmanager
def without_physics_or_noise() -> Iterator[None]:
    def middle(
        key: Any, shape: Any = (), dtype: Any = float, minval: Any = 0, maxval: Any = 1
    ) -> Any:
        return jnp.broadcast_to((jnp.asarray(minval) + jnp.asarray(maxval)) / 2, shape)

    with patched(
        mjx_step=lambda m, d: d,
        mjx_forward=lambda m, d: d,
        playground_step=lambda m, d, ctrl, n_substeps=1: d.replace(ctrl=ctrl),
        uniform=middle,
    ):
        yield


def _source(model: Any, path: list[str], index: tuple[int, ...]) -> _Source:
    field = path[-1]
    if path[0] == "info" and len(path) == 2:
        return _Source(field, "_".join(map(str, index)))
    if path[:-1] != ["pipeline_state"]:
        return _Source("", "")
    if field in ("qpos", "qvel"):
        return _of_joint(model, field, index[0])
    if field == "sensordata":
        sensor = int(np.searchsorted(model.sensor_adr, index[0], "right")) - 1
        k = index[0] - model.sensor_adr[sensor]
        size = model.sensor_dim[sensor]
        part = "" if size == 1 else "xyz"[k] if size == 3 else str(k)
        return _Source(name_of(model, "sensor", sensor), part, "", sensor_frame(model, sensor))
    if (kind := _OWNERS.get(field[:-3])) and field.endswith(("pos", "mat")):
        part = "".join("xyz"[k] for k in index[1:])
        unit, meaning = ("m", _IN_THE_WORLD) if field.endswith("pos") else ("", _ROTATION)
        return _Source(name_of(model, kind, index[0]), part, unit, meaning)
    return _Source("", "")


def _of_joint(model: Any, field: str, address: int) -> _Source:
    firsts = model.jnt_qposadr if field == "qpos" else model.jnt_dofadr
    joint = int(np.searchsorted(firsts, address, "right")) - 1
    name = name_of(model, "joint", joint)
    unit = joint_unit(model, joint)
    if model.jnt_type[joint] < int(mujoco.mjtJoint.mjJNT_SLIDE):
        owner = name or name_of(model, "body", model.jnt_bodyid[joint])
        return _Source(owner, f"{field}_{address - firsts[joint]}")
    return _Source(
        name, field, unit + ("/s" if field == "qvel" else ""), joint_frame(model, joint, field)
    )


def _signal(g: ScalarGraph, node: int, sources: dict[int, _Source]) -> tuple[Signal, Drive | None]:
    """Describe an observation, with a name if it is one number or the way between two points."""
    origins = [sources[leaf] for leaf in needed(g, [node]) & sources.keys()]
    if not all(origin.owner for origin in origins):
        return Signal(""), None
    if len(origins) == 1:
        owner, part, unit, meaning = origins[0]
        drive = drive_of(g, node)
        if drive and drive[:2] == (-1, 0) and re.fullmatch("z[xyz]", part):
            return Signal(f"{owner}_g{part[1]}", meaning=_GRAVITY), None
        shape = "" if drive else g.nodes[node].op.removeprefix("far_")
        shape = shape if shape in ("", "sin", "cos") else "shaped"
        name = "_".join(filter(None, (owner, part, shape)))
        if meaning and not (drive and drive[:2] == (1, 0)):
            meaning = f"computed from a reading that is {meaning}"
        return Signal(name, unit if drive and drive.gain == 1 else "", meaning=meaning), drive
    op, _, args, _ = g.nodes[node]
    ends = g.nodes[args[0]].args[::-1] if op == "neg" and g.nodes[args[0]].op == "sub" else args
    if op in ("sub", "neg") and len(ends) == 2 and {*ends} <= sources.keys():
        to, start = (sources[end] for end in ends)
        if to[1:] == start[1:]:
            return Signal(
                f"{start.owner}_to_{to.owner}_{to.part}", to.unit, meaning=to.meaning
            ), None
    return Signal(""), None
