"""A walk on two legs: the swinging foot goes to the capture point, and the other holds the torso.

A biped cannot stand through a push, so its clock never stops. Each first gain is a multiple of
the robot's height and of the time in which it would tip over. Search tunes a gain of 0 too.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import Expr, Line, call, define, name, rounded, sum_of, unpack
from gpcompile.compiler.policy.laws import without_unread
from gpcompile.search.starts.legs.anatomy import Body, Leg
from gpcompile.search.starts.legs.draft import ONE, GaitDraft
from gpcompile.search.starts.legs.kinematics import Corners, measure_sag, name_joints
from gpcompile.search.starts.legs.senses import Signal
from gpcompile.search.starts.legs.walker import Walker
from gpcompile.search.starts.mechanics.coordinates import fixed
from gpcompile.search.starts.start import Start

_CADENCES = (0.7, 0.55)  # strides in the time unit, which is sqrt(height / gravity)
_MOST_CADENCE = 0.8  # so that search cannot turn the walk into a buzz
_HURRY = 0.3  # further strides for each height by which the robot drifts from its course
_ACCELERATION = 0.4  # of gravity
_CAPTURE = 0.5  # of the step that would stop an inverted pendulum
_POSTURE = 1.5  # the turn of the standing hip, for each radian that the torso tilts
_YIELD = 0.3  # of a standing foot's travel, that its target follows
_CLEARANCE = 0.1  # of the height
_SQUARENESS = 3  # of the wave that tells the swing from the stance
_LEAD = 0.9  # rad by which the sweep leads the lift, since a servo lags under its leg's inertia
# Scales of a foot's x, y and z in heights, and of its pitch and yaw in radians.
_SCALES = np.array([0.6, 0.6, 0.3, 1.2, 1.2])
_WEAK = 0.3  # of a joint's largest move: a smaller coupling is left out


class _Wishes(NamedTuple):
    """What the body asks of the feet. None stands for 0."""

    land_x: Expr | None
    land_y: Expr | None
    push_x: Expr | None
    push_y: Expr | None
    stride_x: Expr | None
    stride_y: Expr | None
    sway: Expr | None
    tiptoe: Expr | None
    turn: Expr | None
    twist: Expr | None
    lift: Expr


def biped_starts(walker: Walker) -> list[Start]:
    """Return a walk at several cadences, or none unless the robot senses how its torso tilts."""
    if not walker.signals.keys() >= {"roll", "pitch"}:
        return []
    return [_write_walk(walker, cadence) for cadence in _CADENCES]


def _write_walk(walker: Walker, cadence: float) -> Start:
    height = walker.body.height
    gravity = float(np.linalg.norm(walker.body.model.opt.gravity))
    tipping = math.sqrt(height / gravity)
    draft = GaitDraft(walker, _ACCELERATION * gravity)
    wanted = draft.weigh({ONE: cadence / tipping})
    for axis in ("vx", "vy"):
        if isinstance(error := draft.quantities.get(f"{axis}_error"), Signal):
            wanted.append(Signal(call("abs", error.expr), abs(error.scale)).times(_HURRY / height))
    limited = call("min", sum_of(wanted), fixed(_MOST_CADENCE / tipping, 2))
    frequency = draft.add("cadence", limited, "strides a second, and more after a push")
    clock = draft.add("clock", call("phase", frequency), "")
    wishes = _add_wishes(draft, height, tipping, cadence / tipping)
    _add_legs(draft, walker, clock, wishes)
    law = without_unread(tuple(draft.lines), walker.interface)
    # No function of these changes its sign in a mirror, so what grows there keeps the symmetry.
    even = (wishes.land_x, wishes.push_x, wishes.stride_x, wishes.tiptoe)
    modes = tuple(x.word for x in even if x)
    # A biped falls after rare events such as a push, so only whole episodes show its worth.
    return Start("walk", law, modes, is_gait=False, reaches=tuple(draft.reaches.items()))


def _add_wishes(draft: GaitDraft, height: float, tipping: float, hertz: float) -> _Wishes:
    stride = 1 / (math.tau * hertz)  # so a standing foot moves at minus the commanded speed
    step = _CAPTURE * tipping
    hip = _POSTURE * height
    damping = 0.1 * tipping
    ankle = 0.5 * tipping / height
    far, _, high, wide, _ = _SCALES * [height, height, height, 1, 1]
    lift = sum_of(draft.weigh({ONE: _CLEARANCE * height, "speed": 0}))
    return _Wishes(
        draft.mix(
            "land_x",
            {ONE: 0, "want_vx": stride, "vx_error": step + stride, "pitch": height, "wy": damping},
            "the swinging foot goes towards the capture point, in m ahead of its hip",
            far,
        ),
        draft.mix(
            "land_y",
            {"want_vy": 0, "vy_error": step + stride, "roll": -height, "wx": -damping},
            "the swinging foot goes towards the capture point, in m to the left",
            far,
        ),
        draft.mix(
            "push_x",
            {
                ONE: 0,
                "want_vx": -stride,
                "vx_error": 0,
                "pitch": -hip,
                "wy": -2 * _POSTURE * damping,
            },
            "the standing foot pushes so that the torso does not pitch",
            far,
        ),
        draft.mix(
            "push_y",
            {"want_vy": 0, "vy_error": 0, "roll": hip, "wx": 2 * _POSTURE * damping},
            "the standing foot pushes so that the torso does not roll",
            far,
        ),
        draft.mix(
            "stride_x", {ONE: 0, "want_vx": 0, "vx_error": 0}, "half a stride forwards, in m", far
        ),
        draft.mix(
            "stride_y", {"want_vy": stride, "vy_error": stride}, "half a stride sideways, in m", far
        ),
        draft.mix(
            "sway",
            {"want_vy": 0, "vy_error": 0, "roll": 0, "wx": 0},
            "the left leg shortens and the right leg lengthens",
            high,
        ),
        draft.mix(
            "tiptoe",
            {ONE: 0, "want_vx": 0, "vx_error": ankle, "pitch": 0, "wy": 0},
            "the standing foot presses its toes down to brake, in rad",
            wide,
        ),
        draft.mix(
            "turn",
            {"want_wz": 2 * stride, "wz_error": 0, "heading": -stride / tipping},
            "each foot turns so far in its swing, and back in its stance",
            wide,
        ),
        draft.mix(
            "twist", {"want_wz": 0, "wz_error": stride}, "the standing hip damps the yaw", wide
        ),
        draft.add(
            "lift",
            call("max", lift, fixed(_CLEARANCE * height / 2, 2)),
            "a foot's rise, in m",
            high,
        ),
    )


def _add_legs(draft: GaitDraft, walker: Walker, clock: Expr, wishes: _Wishes) -> None:
    """Define `leg`, and use it for each leg."""
    body, function = walker.body, draft.namer.claim("leg")
    cycle, side = (name(draft.namer.claim(x)) for x in ("cycle", "side"))
    travels = [_read_travels(walker, leg) for leg in body.legs]
    sensed = [name(draft.namer.claim(f"travel_{x}")) for x in "xy" if all(travels)]
    scales = _SCALES * [body.height, body.height, body.height, 1, 1]
    local_lines: list[Line] = []

    def add(word: str, terms: Sequence[Expr | None], comment: str = "", reach: float = 0) -> Expr:
        local_lines.append(
            Line(draft.namer.claim(word), sum_of(filter(None, terms)), comment=comment)
        )
        if reach:
            draft.reaches[f"{function}.{local_lines[-1].name}"] = reach
        return name(local_lines[-1].name)

    half = fixed(0.5)
    beat = add("beat", [call("sin", cycle)])
    sweep = add(
        "sweep", [call("sin", cycle - rounded(math.pi / 2 - _LEAD, 1))], "rises in the swing"
    )
    swing = add("swing", [half, half * call("tanh", _SQUARENESS * beat)], "1 in the air")
    stance = add("stance", [fixed(1) - swing], "1 on the ground")
    x = _gate((swing, wishes.land_x), (stance, wishes.push_x), (sweep, wishes.stride_x))
    y = _gate((swing, wishes.land_y), (stance, wishes.push_y), (sweep, wishes.stride_y))
    y += [0 * side, rounded(_measure_splay(body), 2) * side * stance, 0 * side * sweep]
    for terms, travel in zip((x, y), sensed, strict=False):
        terms.append(_YIELD * stance * travel)
    z = _gate((swing, wishes.lift), (side, wishes.sway))
    z += [rounded(-measure_sag(body), 2) * stance, 0 * beat, 0 * sweep]
    pitch = [*_gate((stance, wishes.tiptoe)), 0 * swing]
    yaw = _gate((sweep, wishes.turn), (stance, wishes.twist))
    yaw += [0 * side, 0 * side * beat]
    if wishes.land_x:  # a leg that swings far would turn the torso
        yaw += [0 * side * beat * wishes.land_x, 0 * side * sweep * wishes.land_x]
    foot = [
        add("foot_x", x, "ahead of its place in the stance, in m", scales[0]),
        add("foot_y", y, "to the left", scales[1]),
        add("foot_z", z, "up", scales[2]),
        add("foot_pitch", pitch, "toes down, in rad", scales[3]),
        add("foot_yaw", yaw, "toes to the left", scales[4]),
    ]
    corners, results = Corners(body.legs, side, side), []
    for joint, word in enumerate(name_joints(body.legs, draft.actions)):
        comment = "" if joint else "inverse kinematics at the stance"
        change = add(word, _write_inverse(body, joint, side, foot, scales), comment)
        results.append(sum_of([*corners.write_rests(joint), change]))
    parameters = [x.word for x in (cycle, side, *sensed)]
    draft.lines += define(function, parameters, local_lines, results, "the law of either leg")
    for leg, start, readings in zip(body.legs, (clock, clock + name("pi")), travels, strict=True):
        use = call(function, start, fixed(leg.side), *readings[: len(sensed)])
        draft.lines.append(unpack([draft.actions[servo.action] for servo in leg.servos], use))


def _gate(*pairs: tuple[Expr, Expr | None]) -> list[Expr]:
    return [gate * wish for gate, wish in pairs if wish]


def _read_travels(walker: Walker, leg: Leg) -> list[Expr]:
    """Return how far a foot is ahead of its stance and to its left, if the encoders are read."""
    signals = [walker.signals.get(f"angle{servo.action}") for servo in leg.servos]
    angles = [x for x in signals if x]
    if len(angles) < len(signals):
        return []
    return [
        sum_of(
            fixed(lever * angle.scale, 2) * angle.expr
            for lever, angle in zip(levers, angles, strict=True)
            if abs(lever) > _WEAK * np.abs(levers).max()
        )
        for levers in leg.jacobian[:2]
    ]


def _measure_splay(body: Body) -> float:
    """Return how far outwards a standing foot's target must lie, so that its hip does not sag."""
    leg = body.legs[0]
    weight = body.mass * np.linalg.norm(body.model.opt.gravity)
    stiffnesses = np.array([servo.kp for servo in leg.servos])
    compliance = (leg.jacobian[1] ** 2).sum() / stiffnesses.max()
    # The leg pushes along the line from the centre of mass. Both feet share part of each stance.
    return float(compliance * weight * abs(leg.foot[1]) / body.height / 2)


def _write_inverse(
    body: Body, joint: int, side: Expr, foot: Sequence[Expr], scales: Floats
) -> list[Expr]:
    """Return the terms of the change of action that gives the foot this pose, with a level sole."""
    # A leg with fewer than six joints gives up the foot's angles before its position.
    weights = np.repeat([1, 0.1 * body.height], 3)
    by_side = {}
    for leg in body.legs:
        inverse = np.linalg.pinv(weights[:, None] * leg.jacobian, 0.01) * weights
        by_side[leg.side] = np.delete(inverse[joint], 3) / leg.servos[joint].gain
    shared = (by_side[1] + by_side[-1]) / 2
    sided = (by_side[1] - by_side[-1]) / 2
    least = _WEAK * np.abs(by_side[1] * scales).max()
    terms = []
    for pose, scale, alike, opposite in zip(foot, scales, shared, sided, strict=True):
        terms += [rounded(alike, 2) * pose] if abs(alike) * scale > least else []
        terms += [rounded(opposite, 2) * side * pose] if abs(opposite) * scale > least else []
    return terms
