"""The frames and zeros of the observations of Brax's tasks, and the gears of their motors."""

import re

from msgspec.structs import replace

from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.tasks.brax.catalog import TASKS

_PARENT = "relative to the parent link"
_ZERO = "0 in the model's own pose"
# The first pattern that matches the name and the unit decides.
_MEANINGS = {
    r"torso_height m": "upwards in the world's frame",
    r"torso_quat_. ": "the torso's orientation in the world's frame, and (1, 0, 0, 0) when level",
    r"torso_spin_. .*": "about the torso's own axis",
    r"slider_position m": f"along the rail, and {_ZERO}",
    r"\w+_angle rad": f"{_PARENT}, and {_ZERO}",
    r"\w+_(sin|cos) ": f"of the angle {_PARENT}, which is {_ZERO}",
    r"\w+_velocity rad/s": _PARENT,
    r"\w+ (m|m/s|rad/s)": "in the world's frame",
}
_HUMANOID = (*[40] * 5, 120, 80, 40, 40, 120, 80, *[10] * 6)
_FAST = ("spring", "positional")
# What an action of 1 gives, and then what it gives on the backends that Brax gears otherwise.
_GEARS: dict[str, tuple[tuple[int, ...], dict[str, tuple[int, ...]]]] = {
    "inverted_pendulum": ((300,), {}),
    "inverted_double_pendulum": ((500,), {}),
    "reacher": ((200,) * 2, dict.fromkeys(_FAST, (25,) * 2)),
    "swimmer": ((150,) * 2, {}),
    "hopper": ((200,) * 3, {}),
    "walker2d": ((100,) * 6, {}),
    "halfcheetah": ((120, 90, 60, 120, 60, 30), dict.fromkeys(_FAST, (120, 90, 60, 120, 100, 100))),
    "ant": ((150,) * 8, {"positional": (200,) * 8}),
    "humanoid": (_HUMANOID, dict.fromkeys(_FAST, (140,) * 11 + (40,) * 6)),
    "humanoidstandup": (_HUMANOID, dict.fromkeys(_FAST, (140,) * 11 + (40,) * 6)),
    "pusher": ((2,) * 7, dict.fromkeys(_FAST, (40,) * 7)),
}


def observations_of(task: str) -> tuple[Signal, ...]:
    def meaning(signal: Signal) -> str:
        text = f"{signal.name} {signal.unit}"
        return next(
            (words for pattern, words in _MEANINGS.items() if re.fullmatch(pattern, text)), ""
        )

    return tuple(
        replace(observation, meaning=meaning(observation))
        for observation in TASKS[task].observations
    )


def actions_of(task: str, backend: str) -> tuple[Signal, ...]:
    usual, others = _GEARS[task]
    pairs = zip(TASKS[task].actions, others.get(backend, usual), strict=True)
    return tuple(
        replace(action, gear=f"{gear} {'N' if action.name == 'slide' else 'N m'}")
        for action, gear in pairs
    )
