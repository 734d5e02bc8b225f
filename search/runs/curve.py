"""What a run would have delivered at each time, on fresh whole episodes.

Training returns cannot be compared between methods: a search's are lucky and may be of short
episodes, and a learner's have its exploration noise.
"""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from gpcompile.compiler.files import writing
from gpcompile.compiler.policy.policy import named_graph_of
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import Player, Stream, comparable_returns, fresh_episodes
from gpcompile.runtime.networks.perceptron import Perceptron
from gpcompile.search.history import Record
from gpcompile.search.method import Contender
from gpcompile.search.runs.folder import CURVE, Point

_POINTS = 20
_FIRST_SECONDS = 2.0
_MOST_SHARE = 0.03  # of the run's time
# Episodes for each point.
_CHOOSING = 4
_REPORTING = 16


class Curve:
    def __init__(self, folder: Path, engine: Engine, seed: int) -> None:
        self.path = folder / CURVE
        self.engine = engine
        self.seed = seed
        # The next point is due once both of these have passed.
        self.progress = 0.0
        self.seconds = _FIRST_SECONDS

    def note(
        self, record: Record, progress: float, contenders: Callable[[], Sequence[Contender]]
    ) -> float:
        """Add a point if one is due. Return the seconds that this took, which are off the clock."""
        if not self.progress <= progress < 1 or record.seconds < self.seconds:
            return 0.0
        began = time.perf_counter()
        kernel_seconds = self.engine.kernel_seconds
        players = [
            policy
            if isinstance(policy, Perceptron)
            else named_graph_of(policy, self.engine.interface).graph
            for policy in contenders()
        ]
        if players:
            point = Point(record.seconds, record.steps, self._best_mean(players))
            with writing(self.path), self.path.open("ab") as file:
                file.write(b"\n" + msgspec.json.encode(point))  # after a torn line too
        spent = time.perf_counter() - began
        self.engine.kernel_seconds = kernel_seconds
        self.progress = progress + min(progress, 1 / _POINTS)
        self.seconds = record.seconds + spent / _MOST_SHARE
        return spent

    def _best_mean(self, players: Sequence[Player]) -> float:
        best = players[pick_best(self.engine, players, _CHOOSING, self.seed)]
        played = fresh_episodes(self.engine, [best], _REPORTING, self.seed, Stream.REPORTING)
        return round(float(played.returns.mean()), 3)


def pick_best(engine: Engine, players: Sequence[Player], episodes: int, seed: int) -> int:
    """Return the index of the player with the best mean return on the search's episodes."""
    if len(players) == 1:
        return 0
    played = fresh_episodes(engine, players, episodes, seed, Stream.SEARCH)
    return int(comparable_returns(played).mean(axis=1).argmax())
