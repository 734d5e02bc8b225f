"""One record for each of Brax's tasks.

The tables in Brax's docstrings are wrong in places, so these names follow the models. The tests
move one joint or motor at a time to hold each name against the simulation.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gpcompile.compiler.policy.interface import Signal

BACKENDS = ("generalized", "positional", "spring", "mjx")


@dataclass(frozen=True, kw_only=True)
class BraxTask:
    summary: str
    observations: tuple[Signal, ...]
    actions: tuple[Signal, ...]
    periods: Mapping[str, float | None]  # seconds between actions, for each backend of the task
    backend: str = "generalized"
    generations: int = 1000  # the paper's, for its eight tasks
    notes: tuple[str, ...] = ()
    feet: tuple[int, ...] = ()  # the links that are meant to touch the ground


def _periods(exact: float, fast: float | None = None) -> dict[str, float]:
    """Return each backend's period. Brax gives some tasks another on its two fast backends."""
    fast = exact if fast is None else fast
    return {"generalized": exact, "positional": fast, "spring": fast, "mjx": exact}


def _each(
    stems: Iterable[str], pattern: str, unit: str, limit: float | None = None
) -> tuple[Signal, ...]:
    low = None if limit is None else -limit
    return tuple(Signal(pattern.format(stem), unit, low, limit) for stem in stems)


def _motors(names: Iterable[str]) -> tuple[Signal, ...]:
    return _each(names, "{}", "", 1.0)


def _planar(joints: tuple[str, ...], speed_limit: float | None) -> tuple[Signal, ...]:
    return (
        Signal("torso_height", "m"),
        *_each(("torso", *joints), "{}_angle", "rad"),
        *_each(("forward", "upward"), "{}_velocity", "m/s", speed_limit),
        *_each(("torso", *joints), "{}_velocity", "rad/s", speed_limit),
    )


def _floating(joints: tuple[str, ...]) -> tuple[Signal, ...]:
    return (
        Signal("torso_height", "m"),
        *_each("wxyz", "torso_quat_{}", ""),
        *_each(joints, "{}_angle", "rad"),
        *_each("xyz", "torso_velocity_{}", "m/s"),
        *_each("xyz", "torso_spin_{}", "rad/s"),
        *_each(joints, "{}_velocity", "rad/s"),
    )


def _sides(pattern: str) -> list[str]:
    return [name.format(side) for side in ("right", "left") for name in pattern.split()]


def _link_inertia(link: str) -> tuple[Signal, ...]:
    entries = [row + column for row in "xyz" for column in "xyz"]
    return (*_each(entries, link + "_inertia_{}", "kg m^2"), Signal(f"{link}_mass", "kg"))


def _link_motion(link: str) -> tuple[Signal, ...]:
    return _each("xyz", link + "_com_velocity_{}", "m/s") + _each(
        "xyz", link + "_world_spin_{}", "rad/s"
    )


def _note_rescaling(limit: float) -> str:
    return f"The simulator multiplies each action by {limit:g} to get the motor command."


_CLIPPED = "Velocities are clipped to [-10, 10] before the controller reads them."
_HOPPER = ("thigh", "leg", "foot")
_WALKER = (*_HOPPER, "thigh_left", "leg_left", "foot_left")
_CHEETAH = ("bthigh", "bshin", "bfoot", "fthigh", "fshin", "ffoot")
_ANT = tuple(f"{joint}_{leg}" for leg in "1234" for joint in ("hip", "ankle"))
_ARM = (
    *("shoulder_pan", "shoulder_lift", "upper_arm_roll", "elbow_flex"),
    *("forearm_roll", "wrist_flex", "wrist_roll"),
)
_LIMBS = (
    *_sides("{}_hip_x {}_hip_z {}_hip_y {}_knee"),
    *_sides("{}_shoulder1 {}_shoulder2 {}_elbow"),
)
_HUMANOID_JOINTS = ("abdomen_z", "abdomen_y", "abdomen_x", *_LIMBS)
_HUMANOID_MOTORS = ("abdomen_y", "abdomen_z", "abdomen_x", *_LIMBS)
_HUMANOID_LINKS = (
    *("torso", "lwaist", "pelvis"),
    *_sides("{}_thigh {}_shin"),
    *_sides("{}_upper_arm {}_lower_arm"),
)
_HUMANOID = (
    *_floating(_HUMANOID_JOINTS),
    *(signal for link in _HUMANOID_LINKS for signal in _link_inertia(link)),
    *(signal for link in _HUMANOID_LINKS for signal in _link_motion(link)),
    *_each("xyz", "torso_force_{}", "N"),
    *_each("xyz", "torso_torque_{}", "N m"),
    *_each(_HUMANOID_JOINTS, "{}_torque", "N m"),
)
_HUMANOID_NOTES = (
    _note_rescaling(0.4),
    "Inertias are about the whole body's centre of mass, each com_velocity is weighted by the "
    "link's share of the mass, and the torques are those of the previous action.",
)

TASKS = {
    "inverted_pendulum": BraxTask(
        summary="Balance a pole on a cart",
        observations=(
            Signal("slider_position", "m"),
            Signal("hinge_angle", "rad"),
            Signal("slider_velocity", "m/s"),
            Signal("hinge_velocity", "rad/s"),
        ),
        actions=_motors(("slide",)),
        periods=_periods(0.04, 0.02),
        generations=10,
        notes=(_note_rescaling(3),),
    ),
    "inverted_double_pendulum": BraxTask(
        summary="Balance a jointed pole on a cart",
        observations=(
            Signal("slider_position", "m"),
            *_each(("hinge", "hinge2"), "{}_sin", "", 1.0),
            *_each(("hinge", "hinge2"), "{}_cos", "", 1.0),
            Signal("slider_velocity", "m/s", -10.0, 10.0),
            *_each(("hinge", "hinge2"), "{}_velocity", "rad/s", 10.0),
        ),
        actions=_motors(("slide",)),
        periods=_periods(0.02),
        notes=(_CLIPPED,),
    ),
    "reacher": BraxTask(
        summary="Move the tip of a two-joint arm to a target",
        observations=(
            *_each(("joint0", "joint1"), "{}_cos", "", 1.0),
            *_each(("joint0", "joint1"), "{}_sin", "", 1.0),
            *_each("xy", "target_{}", "m"),
            *_each("xy", "tip_velocity_{}", "m/s"),
            *_each("xyz", "tip_from_target_{}", "m"),
        ),
        actions=_motors(("joint0", "joint1")),
        periods=_periods(0.02),
        notes=(
            "Brax takes tip_velocity at a point 0.11 m along the world's x axis from the elbow, "
            "so it is the true tip's only while the forearm points that way.",
        ),
    ),
    "swimmer": BraxTask(
        summary="Swim forward with three links",
        observations=(
            *_each(("torso", "rot2", "rot3"), "{}_angle", "rad"),
            *_each("xy", "torso_velocity_{}", "m/s"),
            *_each(("torso", "rot2", "rot3"), "{}_velocity", "rad/s"),
        ),
        actions=_motors(("rot2", "rot3")),
        periods={"generalized": 0.04},
    ),
    "hopper": BraxTask(
        summary="Hop forward on one leg",
        observations=_planar(_HOPPER, 10.0),
        actions=_motors(_HOPPER),
        feet=(3,),
        periods=_periods(0.008),
        generations=1500,
        notes=(_CLIPPED,),
    ),
    "walker2d": BraxTask(
        summary="Walk forward on two legs",
        observations=_planar(_WALKER, 10.0),
        actions=_motors(_WALKER),
        feet=(3, 6),
        periods=_periods(0.008),
        generations=1500,
        notes=(_CLIPPED,),
    ),
    "halfcheetah": BraxTask(
        summary="Run forward on a back leg and a front leg",
        observations=_planar(_CHEETAH, None),
        actions=_motors(_CHEETAH),
        feet=(3, 6),
        periods=_periods(0.05),
        backend="positional",
        generations=500,
        notes=("torso_height is measured from the torso's starting height of 0.7 m.",),
    ),
    "ant": BraxTask(
        summary="Walk forward on four legs",
        observations=_floating(_ANT),
        actions=_motors((*_ANT[6:], *_ANT[:6])),
        feet=(2, 4, 6, 8),
        periods=_periods(0.05),
        backend="spring",
        generations=2500,
    ),
    "humanoid": BraxTask(
        summary="Walk forward upright",
        observations=_HUMANOID,
        actions=_motors(_HUMANOID_MOTORS),
        feet=(4, 6),
        periods=_periods(0.015),
        notes=_HUMANOID_NOTES,
    ),
    "humanoidstandup": BraxTask(
        summary="Get up from the floor",
        observations=_HUMANOID,
        actions=_motors(_HUMANOID_MOTORS),
        periods=_periods(0.015),
        notes=_HUMANOID_NOTES,
    ),
    "pusher": BraxTask(
        summary="Push an object to a goal with a seven-joint arm",
        observations=(
            *_each(_ARM, "{}_angle", "rad"),
            *_each(_ARM, "{}_velocity", "rad/s"),
            *_each("xyz", "wrist_{}", "m"),
            *_each("xyz", "object_{}", "m"),
            *_each("xyz", "goal_{}", "m"),
        ),
        actions=_motors(_ARM),
        periods=_periods(0.05),
        notes=(_note_rescaling(2),),
    ),
}
