"""What the derivation needs to know of a task: its plant, its aims, and what varies."""

import abc
import copy
from typing import Any, NamedTuple, Self

import numpy as np

from gpcompile.compiler.policy.interface import Interface
from gpcompile.runtime.linear.plant import Plant
from gpcompile.runtime.linear.tangent import Floats


class JudgedPlant(Plant):
    """A plant that can also say how far a state is from what its task asks for."""

    commands: Floats
    time: float

    @abc.abstractmethod
    def losses(self, states: Floats) -> Floats:
        """Return a loss for each of the task's aims, as [state, aim]. Less is better."""

    def under(self, commands: Floats, time: float) -> Self:
        other = copy.copy(self)
        other.commands = commands
        other.time = time
        return other


class Problem(NamedTuple):
    """An aim is a goal, whose loss should be least, or a bound, whose loss must stay negative."""

    plant: JudgedPlant  # in the middle of every range, with the longest delay
    interface: Interface
    seconds: float  # of an episode
    is_goal: Any  # bool[aim]
    starts: Floats  # some first states of episodes
    command_deviations: Floats  # the standard deviation of each command
    times: Floats  # at which commands that change with time are sampled; empty if none does
    noise: Floats  # the standard deviation of each reading, with its quantisation
    bias: Floats  # the half range of each reading's offset
    corners: tuple[Plant, ...] = ()  # the quickest and the slowest robot that the conditions allow

    @property
    def action_ranges(self) -> Floats:
        """Return the lower and the upper bounds, as two rows."""
        return np.array([(x.low, x.high) for x in self.interface.actions], float).T
