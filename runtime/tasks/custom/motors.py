"""Following each action through a user's `step` to the motors, to find its bounds."""

import copy
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np

from gpcompile.runtime.kernel.arrays import flatten, unflatten
from gpcompile.runtime.kernel.graph import ScalarGraph
from gpcompile.runtime.kernel.lowering import lower
from gpcompile.runtime.kernel.schedule import needed
from gpcompile.runtime.patching import patched, patched_attribute
from gpcompile.runtime.tasks.drives import Drive, drive_of


def drives_of(environment: Any, state: Any, ranges: Any) -> list[list[Drive]]:
    """Return what each action does to each motor that it reaches, within the motor's `ranges`.

    The list is empty unless all are a gain, an offset and a clip of that action alone.
    """
    g = ScalarGraph()
    count = int(environment.action_size)
    actions = [g.leaf("action", "f", k) for k in range(count)]
    try:
        commands = _commands(g, environment, state, actions)
    except Exception:  # the step itself is sound, but hides its commands, as behind a branch
        return [[] for _ in actions]
    drives: dict[int, list[Drive]] = {action: [] for action in actions}
    tangled: set[int] = set()
    for k, command in enumerate(commands):
        sources = needed(g, [command]) & drives.keys()
        if not sources or (drive := drive_of(g, command)) is None:
            tangled |= sources
        else:
            drives[sources.pop()].append(drive.clip(*ranges[k % len(ranges)]))
    return [[] if action in tangled else drives[action] for action in actions]


def _commands(g: ScalarGraph, environment: Any, state: Any, actions: list[int]) -> list[int]:
    commands = []

    def on_brax(system: Any, state: Any, ctrl: Any, *rest: Any) -> Any:
        commands.append(jax.numpy.broadcast_to(ctrl, system.act_size()))
        return state

    def on_mjx(model: Any, data: Any) -> Any:
        commands.append(data.ctrl)
        return data

    def step(action: Any, state: Any) -> Any:
        environment.step(copy.copy(state), action)
        return commands

    # These stand in for the physics, and keep what they are told.
    spy: Any = patched(mjx_step=on_mjx)
    if real := getattr(environment.unwrapped, "_pipeline", None):
        pipeline = SimpleNamespace(init=real.init, step=on_brax)
        spy = patched_attribute(environment.unwrapped, "_pipeline", pipeline)
    with spy, jax.disable_jit():  # loops then unroll, and nothing of the stand-in is cached
        jaxpr = jax.make_jaxpr(step)(np.zeros(len(actions), np.float32), state)
    others = [g.leaf("slot", "f", k) for k in range(sum(aval.size for aval in jaxpr.in_avals[1:]))]
    return flatten(lower(g, jaxpr, unflatten(actions + others, jaxpr.in_avals)))
