"""Gymnasium names no signals, so these are the names for its own continuous tasks."""

import math
from typing import NamedTuple

from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.tasks.brax.catalog import TASKS


class Names(NamedTuple):
    observations: tuple[Signal, ...]
    actions: tuple[Signal, ...]
    period: float | None = None  # where the environment has no `dt`
    notes: tuple[str, ...] = ()
    goal_reward: float = math.inf  # an episode that ends with a reward above this has succeeded


def _signals(names: str) -> tuple[Signal, ...]:
    return tuple(map(Signal, names.split()))


def _as_in_brax(name: str, clips: bool = False) -> Names:
    task = TASKS[name]
    return Names(task.observations, task.actions, notes=task.notes if clips else ())


_LEG = "hip{0}_angle hip{0}_velocity knee{0}_angle knee{0}_velocity foot{0}_contact "
_OWN_UNITS = ("Observations are in the environment's own normalised units.",)
_BIPED = Names(
    _signals(
        "hull_angle hull_velocity forward_velocity upward_velocity "
        + _LEG.format(1)
        + _LEG.format(2)
        + " ".join(f"lidar{k}" for k in range(10))
    ),
    _signals("hip1 knee1 hip2 knee2"),
    0.02,
    _OWN_UNITS,
    goal_reward=-100,  # which is what a fall pays
)

# A version with other sizes than these gets numbered names.
KNOWN = {
    "Pendulum": Names(
        (*_signals("angle_cos angle_sin"), Signal("angular_velocity", "rad/s")),
        (Signal("torque", "N m"),),
    ),
    "MountainCarContinuous": Names(_signals("position velocity"), _signals("force"), goal_reward=0),
    "LunarLanderContinuous": Names(
        _signals("x y velocity_x velocity_y angle angular_velocity leg1_contact leg2_contact"),
        _signals("main_engine side_engines"),
        0.02,
        _OWN_UNITS,
        goal_reward=0,
    ),
    "BipedalWalker": _BIPED,
    "BipedalWalkerHardcore": _BIPED,
    "InvertedPendulum": _as_in_brax("inverted_pendulum"),
    "Swimmer": _as_in_brax("swimmer"),
    "Hopper": _as_in_brax("hopper", clips=True),
    "Walker2d": _as_in_brax("walker2d", clips=True),
    "HalfCheetah": _as_in_brax("halfcheetah"),
    "Ant": _as_in_brax("ant"),
}
