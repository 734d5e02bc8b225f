"""The law of a gait: a clock, what the body asks of the feet, and one definition for every leg.

Each first gain is a multiple of the robot's own units: its height, and the time in which it would
tip over. A gain of 0 is a term whose sign the model does not show, and which search tunes.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.law.tree import (
    Expr,
    Line,
    call,
    define,
    name,
    number,
    rounded,
    sum_of,
    unpack,
)
from gpcompile.compiler.policy.laws import without_unread
from gpcompile.search.starts.legs.anatomy import Leg
from gpcompile.search.starts.legs.draft import ONE, GaitDraft
from gpcompile.search.starts.legs.kinematics import Corners, measure_sag, name_joints
from gpcompile.search.starts.legs.walker import Walker
from gpcompile.search.starts.mechanics.coordinates import fixed
from gpcompile.search.starts.start import Start

_REACH = 0.35  # of the height: the scale on which search tunes where a foot goes
_ACCELERATION = 0.25  # of gravity
_CLEARANCE = 0.2  # of the height
_RAIBERT = 0.3  # of the step that would stop an inverted pendulum
_LEVELLING = 0.3  # of a tilt, that the legs take back
_STEERING = 0.5  # of the heading's error, that is turned back in the time unit
_QUICKENING = 0.07  # further cycles for each height that the robot travels
_RISE = 0.03  # further lift, as a share of the way that the robot travels in the time unit
_SQUARENESS = 2  # of the wave that lifts a foot
_LEAD = 0.6  # rad by which the sweep leads the lift, since a servo lags under its leg's inertia
# Most rewards would pay for a robot that shuffles, buzzes or stamps, so search has limits.
_MOST_CADENCE = 0.55  # cycles in the time unit
_CLEARANCES = (0.1, 0.4)  # of the height


class Gait(NamedTuple):
    name: str
    offset: Callable[[Leg], float]  # the share of a cycle by which a leg is ahead
    duty: float = 0.5  # the share of a cycle for which a foot is down


class _Wishes(NamedTuple):
    """What the body asks of every foot, in metres. None stands for 0."""

    stride_x: Expr | None
    stride_y: Expr | None
    turn_x: Expr | None
    turn_y: Expr | None
    shift_x: Expr | None
    shift_y: Expr | None
    twist: Expr | None
    reach_x: Expr | None
    reach_y: Expr | None
    lift: Expr | None
    crouch: Expr | None
    level_pitch: Expr | None
    level_roll: Expr | None


def write_gait(walker: Walker, gait: Gait, cadence: float) -> Start:
    """Return a gait whose swing is that of a trot with `cadence` cycles in the time unit."""
    gravity = float(np.linalg.norm(walker.body.model.opt.gravity))
    tipping = math.sqrt(walker.body.height / gravity)
    draft = GaitDraft(walker, _ACCELERATION * gravity)
    draft.estimate_errors(lag=tipping)
    time_unit = tipping / (2 * (1 - gait.duty))  # a swing takes as long in a walk as in a trot
    hertz = cadence / time_unit
    frequency = call("min", rounded(hertz, 2), fixed(_MOST_CADENCE / time_unit, 2))
    if draft.speed:
        frequency += fixed(_QUICKENING / walker.body.height, 2) * draft.speed
    frequency = draft.add("cadence", frequency, "cycles a second")
    clock = draft.add("clock", call("phase", draft.when_moving(frequency)), "the gait's phase")
    wishes = _add_wishes(draft, walker, gait, hertz, tipping)
    _add_legs(draft, walker, gait, clock, wishes)
    draft.rest_other_actions()
    law = without_unread(tuple(draft.lines), walker.interface)
    # No function of these changes its sign in a mirror, so what grows there keeps the symmetry.
    even = (wishes.stride_x, wishes.shift_x, wishes.reach_x, wishes.level_pitch)
    modes = tuple(x.word for x in even if x)
    return Start(gait.name, law, modes, is_gait=True, reaches=tuple(draft.reaches.items()))


def _add_wishes(
    draft: GaitDraft, walker: Walker, gait: Gait, hertz: float, tipping: float
) -> _Wishes:
    body = walker.body
    length, width, _ = np.abs([leg.foot for leg in body.legs]).max(axis=0)
    stride = 1 / (math.tau * hertz)  # so a standing foot moves at minus the commanded speed
    step = _RAIBERT * tipping
    sag = measure_sag(body) / (gait.duty * len(body.legs))
    clearance = _CLEARANCE * body.height
    crouch = (clearance - sag) / 2 + (gait.duty * sag if draft.moving else 0)
    least, most = (fixed((share * body.height + sag) / 2, 2) for share in _CLEARANCES)
    lift = call("min", call("max", rounded((clearance + sag) / 2, 2), least), most)
    if draft.speed:
        lift += call("max", rounded(_RISE * tipping, 2), fixed(0)) * draft.speed
    steering = {"want_wz": stride, "wz_error": 0, "heading": -_STEERING * stride / tipping}
    is_steered = walker.goal["vy"] or walker.goal["wz"]

    def mix(word: str, comment: str, gains: dict[str, float], lever: float = 1) -> Expr | None:
        gains = {x: lever * gain for x, gain in gains.items()}
        return draft.mix(word, gains, comment, _REACH * body.height)

    return _Wishes(
        mix("stride_x", "half a stride forwards, in m", {ONE: 0, "want_vx": stride, "vx_error": 0}),
        mix("stride_y", "half a stride sideways, in m", {"want_vy": stride, "vy_error": 0}),
        mix("turn_x", "in a turn, the outer feet stride further", steering, width),
        mix(
            "turn_y", "in a turn, the front and the rear stride to opposite sides", steering, length
        )
        if is_steered
        else None,
        mix(
            "shift_x",
            "Raibert's rule: the feet move towards a speed error",
            {ONE: 0, "want_vx": 0, "vx_error": step, "pitch": 0, "wy": 0},
        ),
        mix(
            "shift_y",
            "Raibert's rule for the sideways speed",
            {"want_vy": 0, "vy_error": step, "roll": 0, "wx": 0},
        ),
        mix("twist", "Raibert's rule for the yaw rate", {"want_wz": 0, "wz_error": step}, length)
        if is_steered
        else None,
        mix(
            "reach_x",
            "a swinging foot reaches forwards, and a standing foot pushes back",
            {ONE: 0, "want_vx": 0, "vx_error": 0, "pitch": 0, "wy": 0},
        ),
        mix(
            "reach_y",
            "a swinging foot reaches to the left, and a standing foot pushes to the right",
            {"want_vy": 0, "vy_error": 0, "roll": 0, "wx": 0},
        ),
        draft.add("lift", lift, "half of a foot's rise, in m", _REACH * body.height),
        mix("crouch", "all legs shorten, in m", {ONE: crouch, "speed": 0, "vz": 0}),
        mix(
            "level_pitch",
            "the front legs shorten and the rear legs lengthen",
            {ONE: 0, "pitch": -1, "wy": -tipping / 2, "want_vx": 0, "vx_error": 0},
            _LEVELLING * length,
        ),
        mix(
            "level_roll",
            "the left legs shorten and the right legs lengthen",
            {"roll": 1, "wx": tipping / 2, "want_vy": 0, "vy_error": 0, "cornering": 0},
            _LEVELLING * width,
        ),
    )


def _add_legs(draft: GaitDraft, walker: Walker, gait: Gait, clock: Expr, wishes: _Wishes) -> None:
    """Define `leg`, and use it for each leg."""
    legs = walker.body.legs
    sides = {1: "left", -1: "right"}
    ends = {1: "front", 0: "middle", -1: "rear"}
    side_names = _add_signs(draft, sides, "a leg's side")
    end_names = _add_signs(draft, ends, "a leg's end")
    function = draft.namer.claim("leg")
    cycle, side, end = (name(draft.namer.claim(x)) for x in ("cycle", "side", "end"))
    local_lines: list[Line] = []

    def add(word: str, terms: Sequence[Expr | None], comment: str, reach: float = 0) -> Expr:
        total = sum_of(x for x in terms if x)
        local_lines.append(Line(draft.namer.claim(word), total, comment=comment))
        if reach:
            draft.reaches[f"{function}.{local_lines[-1].name}"] = reach
        return name(local_lines[-1].name)

    foot = _place_foot(add, wishes, gait, (cycle, side, end), _REACH * walker.body.height)
    corners = Corners(legs, side, end)
    load = walker.body.weight / len(legs) if draft.moving else 0  # or else `crouch` allows for it
    results = []
    for joint, word in enumerate(name_joints(legs, draft.actions)):
        comment = "" if joint else "inverse kinematics at the stance"
        change = add(word, corners.write_inverse(joint, foot), comment)
        results.append(sum_of([*corners.write_rests(joint, load), draft.when_moving(change)]))
    parameters = [cycle.word, side.word, end.word]
    draft.lines += define(function, parameters, local_lines, results, "the law of every leg")
    for k, leg in enumerate(legs):
        corner = side_names[leg.side], end_names[leg.end]
        use = call(function, _advance(clock, gait.offset(leg)), *corner)
        actions = [draft.actions[servo.action] for servo in leg.servos]
        draft.lines.append(unpack(actions, use, "" if k else f"a {gait.name}"))


def _add_signs(draft: GaitDraft, words: dict[int, str], comment: str) -> dict[int, Expr]:
    """Name each value. Its sign goes inside `fixed`, since a negated number loses its name."""
    return {k: draft.add(word, call("fixed", number(k)), comment) for k, word in words.items()}


def _place_foot(
    add: Callable[..., Expr],
    wishes: _Wishes,
    gait: Gait,
    parameters: tuple[Expr, Expr, Expr],
    reach: float,
) -> list[Expr]:
    """Add the lines that give a foot's offset from its stance, and return their names."""
    cycle, side, end = parameters
    wave = fixed(_SQUARENESS) * call("sin", cycle)
    if gait.duty != 0.5:
        wave -= fixed(-_SQUARENESS * math.cos(math.pi * gait.duty), 2)
    swing = add("swing", [call("tanh", wave)], "near 1 in the air, and near -1 on the ground")
    lead = number(round(_LEAD - math.pi / 2, 1))
    sweep = add("sweep", [call("sin", cycle + lead)], "from -1 to 1 during the swing")
    ahead = _total(wishes.stride_x, _times(side, wishes.turn_x, sign=-1))
    aside = _total(wishes.stride_y, _times(end, wishes.turn_y))
    x = [_times(sweep, ahead), _times(swing, wishes.reach_x), wishes.shift_x]
    y = [_times(sweep, aside), _times(swing, wishes.reach_y), wishes.shift_y]
    y += [_times(end, wishes.twist), 0 * side, 0 * side * swing]
    z = [_times(swing, wishes.lift), wishes.crouch, _times(end, wishes.level_pitch)]
    z += [_times(side, wishes.level_roll), 0 * sweep]
    return [
        add("foot_x", x, "ahead of its place in the stance, in m", reach),
        add("foot_y", y, "to the left", reach),
        add("foot_z", z, "up", reach),
    ]


def _advance(clock: Expr, share: float) -> Expr:
    if share == 0.5:
        return clock + name("pi")
    return clock + fixed(math.remainder(math.tau * share, math.tau), 3) if share else clock


def _times(factor: Expr, expr: Expr | None, sign: int = 1) -> Expr | None:
    return expr and (factor if sign > 0 else -factor) * expr


def _total(*terms: Expr | None) -> Expr | None:
    return sum_of(x for x in terms if x) if any(terms) else None
