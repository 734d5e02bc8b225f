"""What the derivation needs to know of a task: its plant, its aims, and what varies."""

import abc
import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Interface
from gpcompile.runtime.linear.plant import Plant
from gpcompile.runtime.tasks.task import Task

STARTS = 64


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
    noise: Floats  # the standard deviation of each reading, with its quantisation
    bias: Floats  # the half range of each reading's offset
    memory: int  # how many filters a law may use by default
    times: tuple[float, ...] = ()  # at which commands that change with time are sampled
    deadline: float = np.inf  # the time by which the requirements want the errors gone
    slew_limits: ArrayLike = np.inf  # how fast the requirements let each action change
    corners: tuple[Plant, ...] = ()  # the quickest and the slowest robot that the conditions allow

    @property
    def action_ranges(self) -> Floats:
        """Return the lower and the upper bounds, as two rows."""
        return np.array([(x.low, x.high) for x in self.interface.actions], float).T


def sensor_flaws(task: Task) -> tuple[Floats, Floats]:
    """Return each reading's noise, with its quantisation, and the half range of its bias."""
    setup = task.setup
    zeros = np.zeros((2, len(task.interface.observations)))
    noise, quantum, bias = (
        setup.value(np, kind, setup.ranges) if kind in setup.places else zeros
        for kind in ("noise", "resolution", "bias")
    )
    return np.hypot(noise[1], quantum[1] / np.sqrt(12)), (bias[1] - bias[0]) / 2
