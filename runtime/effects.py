"""What an edit does to a policy's actions on recorded calls, with no physics."""

import functools
from collections.abc import Sequence

import numpy as np

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Signal, guard, stretch_of
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines.native.sequences import run_sequences
from gpcompile.runtime.visits import Visits

_EPISODES = 8


class Effects:
    def __init__(self, visits: Visits, actions: Sequence[Signal]) -> None:
        table = visits.table[:, :_EPISODES].swapaxes(0, 1)
        live = visits.live[:, :_EPISODES].T
        self.rows = table[live]
        self.firsts = (live.cumsum(axis=1) == 1)[live]
        self.actions = actions
        self._sent = functools.lru_cache(maxsize=2)(self._replay)

    def between(self, before: Graph, after: Graph) -> float:
        """Return the largest mean change of an action, as a share of its half range."""
        return float(np.abs(self._sent(before) - self._sent(after)).mean(axis=0).max())

    def _replay(self, graph: Graph) -> Floats:
        programs = encode([graph], self.rows.shape[1])
        kept = np.ones_like(self.firsts)
        (raw,) = run_sequences(programs, self.rows, self.firsts, kept, len(self.actions))
        half_ranges = [stretch_of(action)[0] or 1 for action in self.actions]
        return np.asarray(guard(np, raw, self.actions) / half_ranges)
