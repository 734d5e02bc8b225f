"""Short trials of an engine: whether it agrees with another, and how fast it is."""

import time
from typing import Any

import numpy as np

from gpcompile.compiler.ir.graph import Builder, Graph, Node
from gpcompile.compiler.policy.interface import Interface, stretch_of
from gpcompile.runtime.bytecode import Programs, encode
from gpcompile.runtime.engines.base import Engine, Rollouts
from gpcompile.runtime.trajectories import Seeds

_STARTS, _STEPS = 25, 3  # rounding parts longer episodes
_CLOSE, _MOST = 1e-2, 0.9  # a contact that begins a step sooner can part a few even so
_TIMED_STEPS = 200
_TIMED_GAINS = (0.0, 0.1, -0.1, 0.3, -0.3, 1.0, -1.0, 3.0)


def first_disagreement(engine: Engine, reference: Engine) -> str | None:
    """Name the first result in which too many episodes differ."""
    programs = _programs(engine.interface, (0.0, 0.3, -0.2))
    ours, theirs = (_by_name(x.run(programs, _seeds(_STARTS), _STEPS)) for x in (engine, reference))
    for name in ours:
        a, b = (np.atleast_3d(x[name]).astype(float) for x in (ours, theirs))
        if np.isclose(a, b, _CLOSE, _CLOSE, equal_nan=True).all(axis=-1).mean() < _MOST:
            return name
    return None


def _by_name(played: Rollouts) -> dict[str, Any]:
    results = played._asdict()
    metrics = results.pop("metrics")
    return {name: metrics[name] for name in metrics.dtype.names} | results


def speed_of(engine: Engine, episodes: int) -> float:
    """Return the steps played in a second, for about so many episodes at a time.

    As in a search, some policies fall at once and others last. A processor then takes the next
    episode, but a GPU's thread may wait idle for the longest.
    """
    programs = _programs(engine.interface, _TIMED_GAINS)
    seeds = _seeds(max(1, episodes // len(_TIMED_GAINS)))
    engine.run(programs, seeds, 1)  # which allocates, and on XLA compiles
    began = time.perf_counter()
    played = engine.run(programs, seeds, min(_TIMED_STEPS, engine.episode_steps))
    return float(played.lengths.sum() / (time.perf_counter() - began))


def _seeds(count: int) -> Seeds:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)


def _programs(interface: Interface, gains: tuple[float, ...]) -> Programs:
    return encode([_feedback(interface, gain) for gain in gains], len(interface.observations))


def _feedback(interface: Interface, gain: float) -> Graph:
    """Build a law with a cell of memory, which recalls the first action."""
    builder, outputs, count = Builder(), [], len(interface.observations)
    for k, (reach, middle) in enumerate(map(stretch_of, interface.actions)):
        wave = builder.apply("sin", builder.input(k % count))
        total = builder.apply("add", wave, builder.apply("tanh", builder.input(-(k + 1) % count)))
        scaled = builder.apply("mul", total, builder.const(gain * reach))
        outputs.append(builder.apply("add", scaled, builder.const(middle)))
    nodes, (first, *others) = builder.finish(outputs)
    recalled = Node("prev", (), first), Node("max", (first, len(nodes)))
    return Graph((*nodes, *recalled), (len(nodes) + 1, *others))
