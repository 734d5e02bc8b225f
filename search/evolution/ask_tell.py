"""The ask-and-tell interface between an algorithm and the loop that runs it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.policy import Equations
from gpcompile.runtime.bytecode import Programs
from gpcompile.runtime.engines.base import Rollouts
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Cases
from gpcompile.search.laws.to_genome import Source
from gpcompile.search.method import FirstLaw


class Baseline(NamedTuple):
    """The reward of a step, as a short probe of the task has seen it."""

    least: float = 0.0  # under the zero action
    mean: float = 0.0
    spread: float = 0.0  # its standard deviation among constant actions
    length: float = math.inf  # of an episode under the zero action, if most end early
    may_end: bool = False  # whether any episode ended early


class Problem(NamedTuple):
    """All that an algorithm knows about its task."""

    interface: Interface
    settings: Any  # the algorithm's own
    start: Graph | None
    # The least reward of a step under the zero action. It stands for any robot's survival bonus.
    idle_reward: float
    samples: NDArray[np.float32]  # from episodes of the start, or of the zero action
    episode_steps: int  # of a whole episode
    dead: tuple[int, ...] = ()  # observations that nothing has been seen to move
    commands: tuple[int, ...] = ()  # observations that no action has been seen to affect
    # Plays one episode of so many steps for each policy, off the budget.
    play: Callable[[Programs, int], Any] = lambda programs, steps: None
    # Records a policy's episodes, off the budget, and gives any graph's values along them.
    watch: Callable[[Graph], Any] = lambda graph: None
    equations: Equations | None = None  # the start, as a person wrote it
    speed: float = 0.0  # the engine's steps in a second, roughly
    width: int = 1  # the engine's: episodes that take no longer together than one alone
    baseline: Baseline = Baseline()
    task: Task | None = None  # for its requirements, its conditions and its model


class Trial(NamedTuple):
    """One generation's episodes."""

    programs: Programs
    size_of: Callable[[int], int]  # a policy's operations, by its number
    seeds: Cases
    steps: int
    members: NDArray[np.intp] | None = None  # the population's policies, if some members share one


class Algorithm(Protocol):
    """`rng` is drawn anew for each generation, and `progress` runs from 0 to 1 over the budget."""

    state: Any  # a struct of plain data and arrays: all that a checkpoint needs to go on
    keeps_sketch: bool  # whether every result must keep what a person wrote

    def ask(self, rng: np.random.Generator, progress: float) -> Trial: ...

    def tell(self, rng: np.random.Generator, rollouts: Rollouts) -> None: ...

    def contenders(self) -> list[Source]:
        """Return the candidates for held-out episodes: the best so far, and the best by size."""

    def first_law(self) -> FirstLaw | None:
        """Return the best of the starts that it derived from the task's model."""


def floor_diverged(scores: Floats) -> Floats:
    """Give a diverged episode the worst score of all that did not diverge, for averaging."""
    valid = np.isfinite(scores)
    return np.where(valid, scores, scores[valid].min() if valid.any() else -np.inf)


def shape_scores(rollouts: Rollouts, idle_reward: float, bonus: float) -> Floats:
    """Score each episode with a share of the survival bonus. A diverged one is below all."""
    scores = rollouts.returns - (1 - bonus) * idle_reward * rollouts.lengths
    return np.where(rollouts.diverged, -np.inf, scores)
