"""Whether an edited policy earns what the first one did, within a budget of steps."""

from collections.abc import Sequence

import numpy as np

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.ablation import Ablation, Loss
from gpcompile.runtime.evaluation import Stream, fresh_seeds, idle_graph

# Shares of the return, or of the lead over doing nothing if that is less.
NOTHING = 0.002  # what a dead term may cost
_ALLOWED = 0.005  # what all edits together may
_FIRST, _MOST = 16, 50_000  # episodes
_TESTS = 24  # of the longest kind, that the budget has room for


class Judge:
    def __init__(self, ablation: Ablation, seed: int, steps: int) -> None:
        self.ablation, self.budget, episodes = ablation, steps, steps // ablation.task.episode_steps
        self.most = int(np.clip(episodes // _TESTS, _FIRST, _MOST))
        self.seeds = fresh_seeds(self.most, seed, Stream.SEARCH)
        self.last_seeds = fresh_seeds(2 * self.most, seed, Stream.CHOOSING)
        self.visits = ablation.record(self.seeds[:_FIRST])[1]
        self.first, idle = ablation.returns(
            [ablation.graph, idle_graph(ablation.interface)], self.seeds[:_FIRST]
        )
        self.scale = float(min(abs(self.first.mean()), abs(self.first.mean() - idle.mean())))
        self.last: dict[Graph, Floats] = {}

    @property
    def episodes_left(self) -> int:
        return (self.budget - self.ablation.steps) // self.ablation.task.episode_steps

    def screened(self, current: Graph, variants: Sequence[Graph]) -> list[Loss]:
        """What each loses against `current`, roughly. Those in doubt get more episodes."""

        def is_in_doubt(loss: Loss) -> bool:
            return abs(loss.mean - NOTHING * self.scale) < 2.5 * loss.error

        room = self.episodes_left // 3
        return self.ablation.losses(current, variants, self.seeds, _FIRST // 2, room, is_in_doubt)

    def accepts(self, graph: Graph, is_slight: bool) -> bool:
        """A sequential test against the first policy.

        A slight edit passes unless it is shown to do harm. Any other must be shown to do none,
        which on a noisy task may be out of reach: there, luck alone would let some pass.
        """
        returns, allowed = np.zeros(0), _ALLOWED * self.scale
        most = max(_FIRST, self.most // 4) if is_slight else self.most
        while len(returns) < most:
            count = min(max(2 * len(returns), 2 * _FIRST), most)
            first = self._first(count)
            more = self.ablation.returns([graph], self.seeds[len(returns) : count], first.min())
            mean, error = Loss.between(first, returns := np.append(returns, more))
            if mean - 2.5 * error > allowed:
                return False
            if mean + (2 if error <= allowed else 4) * error <= allowed:
                return True
            if not is_slight and mean > -2 * error and error * np.sqrt(count / most) > allowed:
                return False
        return is_slight or (error <= allowed and mean + error <= allowed)

    def confirms(self, graph: Graph) -> bool:
        """On more episodes, that no edit was chosen on. They show a rare fall."""
        for own in {self.ablation.graph, graph} - self.last.keys():
            self.last[own] = self.ablation.returns([own], self.last_seeds, self.first.min())[0]
        loss = Loss.between(self.last[self.ablation.graph], self.last[graph])
        return loss.mean <= max(1.5 * _ALLOWED * self.scale, loss.error)

    def _first(self, count: int) -> Floats:
        if len(self.first) < count:
            seeds = self.seeds[len(self.first) : count]
            self.first = np.append(self.first, self.ablation.returns([self.ablation.graph], seeds))
        return np.asarray(self.first[:count])
