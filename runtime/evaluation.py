"""Fresh episodes: the only source of a return that is reported."""

import enum
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph, Node
from gpcompile.compiler.policy.policy import Evidence
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.base import Engine, Rollouts
from gpcompile.runtime.trajectories import Actor, Seeds, waves

_HELD = 256


class Stream(enum.IntEnum):
    """Independent random streams of one seed, so that no start serves two purposes."""

    SEARCH = 0
    CHOOSING = 1
    REPORTING = 2


def draw_seeds(rng: np.random.Generator, count: int) -> Seeds:
    return rng.integers(2**64, size=count, dtype=np.uint64)


def fresh_seeds(count: int, seed: int, stream: Stream) -> Seeds:
    return draw_seeds(np.random.default_rng([stream, seed]), count)


def fresh_episodes(
    engine: Engine, graphs: Sequence[Graph], episodes: int, seed: int, stream: Stream
) -> Rollouts:
    """Whole episodes under the task's own reward, from the same starts for every graph."""
    programs = encode(graphs, len(engine.interface.observations))
    return engine.run(programs, fresh_seeds(episodes, seed, stream), engine.episode_steps)


def played_returns(engine: Engine, act: Actor, seeds: Seeds) -> NDArray[np.float64]:
    """The returns of a policy that is no graph. Few episodes are held at a time."""
    parts = (engine.record(act, seeds[part]) for part in waves(len(seeds), _HELD))
    return np.array([episode.rewards.sum() for part in parts for episode in part])


def idle_graph(actions: int) -> Graph:
    return Graph((Node("const", (), 0.0),), (0,) * actions)


def gather_evidence(
    engine: Engine, graphs: Sequence[Graph], episodes: int, seed: int
) -> tuple[list[Evidence], Rollouts]:
    """Also returns the episodes behind the evidence; the last policy there does nothing."""
    idle, steps = idle_graph(len(engine.interface.actions)), engine.episode_steps
    rollouts = fresh_episodes(engine, [*graphs, idle], episodes, seed, Stream.REPORTING)
    evidence = [
        Evidence(
            episodes=episodes,
            episode_steps=steps,
            seed=seed,
            engine=engine.name,
            mean=_tidy(returns.mean()),
            median=_tidy(np.median(returns)),
            deviation=_tidy(returns.std()),
            worst=_tidy(returns.min()),
            best=_tidy(returns.max()),
            ended_early=int((rollouts.ended[k] & (rollouts.lengths[k] < steps)).sum()),
            diverged=int(rollouts.diverged[k].sum()),
            idle_mean=_tidy(rollouts.returns[-1].mean()),
        )
        for k, returns in enumerate(rollouts.returns[:-1])
    ]
    return evidence, rollouts


def _tidy(value: np.floating) -> float:
    """Returns are summed in float32, so further digits would be noise."""
    return float(f"{value:.7g}")
