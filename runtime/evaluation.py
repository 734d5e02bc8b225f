"""Held-out episodes: the only source of a return that is reported."""

import enum
from collections.abc import Iterable, Sequence

import numpy as np

from gpcompile.compiler.ir.graph import Builder, Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.limits import UNBOUNDED
from gpcompile.compiler.policy.interface import Interface, Signal, bounds_of, rests_of, stretch_of
from gpcompile.runtime.bytecode import actor_of, encode
from gpcompile.runtime.engines.base import Engine, Rollouts
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Actor, Seeds, waves

_HELD = 256

Player = Graph | Actor


class Stream(enum.IntEnum):
    """Independent random streams of one seed, so that no start serves two purposes."""

    SEARCH = 0
    CHOOSING = 1
    REPORTING = 2


def draw_seeds(rng: np.random.Generator, count: int) -> Seeds:
    return rng.integers(2**64, size=count, dtype=np.uint64)


def generator(seed: int, generation: int) -> np.random.Generator:
    """Return a generation's own generator, so that a checkpoint needs no generator's state."""
    return np.random.default_rng([Stream.SEARCH, generation, seed])


def fresh_seeds(count: int, seed: int, stream: Stream) -> Seeds:
    return draw_seeds(np.random.default_rng([stream, seed]), count)


def fresh_episodes(
    engine: Engine, players: Sequence[Player], episodes: int, seed: int, stream: Stream
) -> Rollouts:
    """Play whole episodes under the task's own reward, from the same starts for every player.

    An episode that diverged has no return of its own, and what it had earned would pay wherever
    steps cost. It gets the worst of: its player's other episodes; those of doing nothing and of
    holding every action at either bound; and its own, had it gone on losing at the same rate.
    """
    seeds = fresh_seeds(episodes, seed, stream)
    played = _play(engine, players, seeds)
    if not played.diverged.any():
        return played
    ends = np.transpose([bounds_of(action) for action in engine.interface.actions])
    constants = [rests_of(engine.interface.actions), *np.where(np.abs(ends) < UNBOUNDED, ends, 0)]
    references = _play(engine, list(map(constant_graph, constants)), seeds)
    returns, known = (
        np.where(rollouts.diverged, np.inf, rollouts.returns) for rollouts in (played, references)
    )
    floor = np.minimum(returns.min(axis=1, keepdims=True), known.min())
    whole = played.returns * engine.episode_steps / np.maximum(played.lengths - 1, 1)
    charged = np.minimum(floor, np.minimum(played.returns, whole))
    return played.with_returns(np.where(played.diverged, charged, played.returns))


def comparable_returns(rollouts: Rollouts) -> Floats:
    """Return the returns for ranking players: no diverged episode is above any other episode."""
    return np.where(rollouts.diverged, rollouts.returns.min(), rollouts.returns)


def _play(engine: Engine, players: Sequence[Player], seeds: Seeds) -> Rollouts:
    graphs = [player for player in players if isinstance(player, Graph)]
    if len(graphs) == len(players):
        programs = encode(graphs, len(engine.interface.observations))
        return engine.run(programs, seeds, engine.episode_steps)
    return Rollouts.joined((play_one(engine, player, seeds) for player in players), axis=0)


def play_one(engine: Engine, player: Player, seeds: Seeds) -> Rollouts:
    """Play one player. Of an actor's episodes, only a few are held in memory at a time."""
    if isinstance(player, Graph):
        return _play(engine, [player], seeds)
    parts = [seeds[part] for part in waves(len(seeds), _HELD)]
    played = (Rollouts.from_trajectories(engine.record(player, part), part) for part in parts)
    return Rollouts.joined(played, axis=1)


def as_actor(player: Player, task: Task) -> Actor:
    size = len(task.interface.observations)
    return actor_of(player, size) if isinstance(player, Graph) else player


def constant_graph(actions: Iterable[float]) -> Graph:
    builder = Builder()
    return builder.finish([builder.const(value) for value in actions])


def idle_graph(interface: Interface) -> Graph:
    return constant_graph(rests_of(interface.actions))


def roughness(rollouts: Rollouts, actions: Sequence[Signal]) -> Floats:
    """Return 0 for an episode in which no action moves, up to 1 if all swing fully each step."""
    ranges = np.array([2 * stretch_of(action)[0] or 1 for action in actions])
    shares = np.nan_to_num(rollouts.changes / ranges).mean(axis=-1) / rollouts.lengths
    return np.asarray(np.minimum(shares, 1))
