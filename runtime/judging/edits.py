"""Whether an edited policy does as well as the first one did, within a budget of steps."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from gpcompile.compiler.ir.graph import Graph
from gpcompile.runtime.evaluation import Stream, fresh_seeds, idle_graph
from gpcompile.runtime.judging.ablation import Ablation
from gpcompile.runtime.judging.comparison import Loss, stake_of
from gpcompile.runtime.judging.loop_losses import loop_losses, loops_of
from gpcompile.runtime.linear.loop import Loop, NoLoop

# Shares of the gain over the zero-action baseline, or of the return if that is less.
NOTHING = 0.002  # what a dead term may cost
_ALLOWED = 0.005  # what all edits together may
_OF_MARGIN = 2  # stands for that gain without a reward, so edits may cost 1% of a limit
# Episodes of a test.
_FIRST = 16
_MOST = 50_000
_TESTS = 24  # of the longest kind, that the budget has room for
_KEPT = 0.9  # of each of the loop's margins
_WORTH_A_LOOP = 500  # episodes of the budget, which pay for linearising


class EditTests:
    def __init__(self, ablation: Ablation, seed: int, steps: int) -> None:
        self.ablation = ablation
        self.budget = steps
        self.most = int(np.clip(steps // ablation.task.episode_steps // _TESTS, _FIRST, _MOST))
        self.seeds = fresh_seeds(self.most, seed, Stream.SEARCH)
        self.last_seeds = fresh_seeds(2 * self.most, seed, Stream.CHOOSING)
        self.visits = ablation.record(self.seeds[:_FIRST])[1]
        graphs = [ablation.graph, idle_graph(ablation.interface)]
        first, idle = ablation.scores(graphs, self.seeds[:_FIRST])
        self.scale = stake_of(float(first.returns.mean()), float(idle.returns.mean()))
        if not ablation.task.has_reward:
            self.scale = _OF_MARGIN

    @property
    def episodes_left(self) -> int:
        return (self.budget - self.ablation.steps) // self.ablation.task.episode_steps

    def screen(self, current: Graph, variants: Sequence[Graph]) -> list[Loss]:
        """Measure roughly what each loses against `current`. Those in doubt get more episodes."""

        def is_in_doubt(loss: Loss) -> bool:
            return abs(loss.mean - NOTHING * self.scale) < 2.5 * loss.error

        room = self.episodes_left // 3
        return self.ablation.losses(current, variants, self.seeds, _FIRST // 2, room, is_in_doubt)

    def accepts(self, graph: Graph, is_slight: bool) -> bool:
        """Test an edited policy against the first one.

        A slight edit passes unless it is shown to do harm. Any other must be shown to do none,
        which on a noisy task may be out of reach: there, luck alone would let some pass.
        """
        if not self.keeps_loop(graph):
            return False
        allowed = _ALLOWED * self.scale
        seeds = self.seeds[: max(_FIRST, self.most // 4) if is_slight else self.most]

        def is_harmless(loss: Loss) -> bool:
            errors = 4 if loss.error > allowed else 1 if loss.episodes == len(seeds) else 2
            return loss.is_no_worse(allowed, errors)

        def is_in_doubt(loss: Loss) -> bool:
            last_error = loss.error * math.sqrt(loss.episodes / len(seeds))
            is_hopeless = not is_slight and loss.mean > -2 * loss.error and last_error > allowed
            return not (loss.is_worse(allowed, 2.5) or is_harmless(loss) or is_hopeless)

        first = self.ablation.graph
        (loss,) = self.ablation.losses(first, [graph], seeds, 2 * _FIRST, math.inf, is_in_doubt)
        return not loss.is_worse(allowed, 2.5) if is_slight else is_harmless(loss)

    def keeps_loop(self, graph: Graph) -> bool:
        """Test the edited law's loop, about the same rests as the first one's."""
        if not self._loops:
            return True
        player = self.ablation.adapted(graph)
        edited = [loop.with_law(player) if isinstance(loop, Loop) else loop for loop in self._loops]
        return not any(loop_losses(self.ablation.task, self._loops, edited, _KEPT))

    @functools.cached_property
    def _loops(self) -> list[Loop | NoLoop]:
        task = self.ablation.task
        is_worth = task.loop_requirements or self.budget >= _WORTH_A_LOOP * task.episode_steps
        return loops_of(task, self.ablation.player) if task.mujoco and is_worth else []

    def confirms(self, graph: Graph) -> bool:
        """Test it on more episodes, that no edit was chosen on. They show a rare fall."""
        loss = Loss.between(*self.ablation.scores([self.ablation.graph, graph], self.last_seeds))
        return not loss.is_worse(max(1.5 * _ALLOWED * self.scale, loss.error), 0)
