"""Whether an edited policy earns what the first one did, within a budget of steps."""

import functools
from collections.abc import Sequence

import numpy as np

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import guard, stretch_of
from gpcompile.runtime.ablation import Ablation, Loss
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.native.sequences import run_sequences
from gpcompile.runtime.evaluation import Stream, fresh_seeds, idle_graph

# Shares of the return, or of the lead over doing nothing if that is less.
NOTHING = 0.002  # what a dead term may cost
_ALLOWED = 0.005  # what all edits together may
_SLIGHT = 0.01  # of an action's reach: a change that needs no proof beyond not doing harm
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
        self._actions = functools.lru_cache(maxsize=2)(self._replayed)

    @property
    def episodes_left(self) -> int:
        return (self.budget - self.ablation.steps) // self.ablation.task.episode_steps

    def screened(self, current: Graph, variants: Sequence[Graph]) -> list[Loss]:
        """What each loses against `current`, roughly. Those in doubt get more episodes."""

        def is_in_doubt(loss: Loss) -> bool:
            return abs(loss.mean - NOTHING * self.scale) < 2.5 * loss.error

        room = self.episodes_left // 3
        return self.ablation.losses(current, variants, self.seeds, _FIRST // 2, room, is_in_doubt)

    def accepts(self, graph: Graph, before: Graph) -> bool:
        """A sequential test against the first policy. `before` is the last that was accepted."""
        returns, allowed = np.zeros(0), _ALLOWED * self.scale
        is_slight = self.effect(graph, before) < _SLIGHT
        most = max(_FIRST, self.most // 4) if is_slight else self.most
        while len(returns) < most:
            count = min(max(2 * len(returns), 2 * _FIRST), most)
            first = self._first(count)
            more = self.ablation.returns([graph], self.seeds[len(returns) : count], first.min())
            loss = Loss.between(first, returns := np.append(returns, more))
            if abs(loss.mean - allowed) >= 2 * loss.error:
                return loss.mean <= allowed
        return is_slight or loss.mean + loss.error <= allowed

    def confirms(self, graph: Graph) -> bool:
        """On more episodes, that no edit was chosen on. They show a rare fall."""
        loss = Loss.between(*self.ablation.returns([self.ablation.graph, graph], self.last_seeds))
        return loss.mean <= max(1.5 * _ALLOWED * self.scale, loss.error)

    def effect(self, graph: Graph, before: Graph) -> float:
        """On recorded calls: the largest mean change of an action, as a share of its reach."""
        return float(np.abs(self._actions(before) - self._actions(graph)).mean(axis=0).max())

    def _first(self, count: int) -> Floats:
        if len(self.first) < count:
            seeds = self.seeds[len(self.first) : count]
            self.first = np.append(self.first, self.ablation.returns([self.ablation.graph], seeds))
        return self.first[:count]

    def _replayed(self, graph: Graph) -> Floats:
        table, live = (np.swapaxes(x[:, :8], 0, 1) for x in self.visits)
        firsts, actions = (live.cumsum(axis=1) == 1)[live], self.ablation.interface.actions
        programs = encode([graph], table.shape[-1])
        raw = run_sequences(programs, table[live], firsts, np.ones_like(firsts), len(actions))[0]
        return np.asarray(guard(np, raw, actions) / [stretch_of(x)[0] or 1 for x in actions])
