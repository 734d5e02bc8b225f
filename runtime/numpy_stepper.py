"""What an episode is in NumPy, for simulators that Python steps: MuJoCo's and Gymnasium's."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.policy.interface import Signal, guard
from gpcompile.runtime.cases import Given
from gpcompile.runtime.conditions.setup import Setup
from gpcompile.runtime.metrics import Metric, Metrics, Outcome
from gpcompile.runtime.trajectories import Cases, Step


class NumpyStepper(abc.ABC):
    """Keeps each lane's parameters, delayed actions and metrics. A subclass adds the physics."""

    def __init__(
        self, setup: Setup, actions: Sequence[Signal], may_end: bool, added: Sequence[Metric] = ()
    ) -> None:
        self.setup = setup
        self.actions = actions
        self.may_end = may_end
        self.metrics = Metrics(actions, added=added)

    @abc.abstractmethod
    def begin(self, which: NDArray[np.intp], given: Given) -> NDArray[np.float32]:
        """Start these lanes, whose keys and parameters are set, and return their observations."""

    @abc.abstractmethod
    def advance(self, live: NDArray[np.bool_]) -> tuple[NDArray[np.float32], Outcome]:
        """Step the live lanes with the actions in `sent`. `steps` counts this step already."""

    def reset(self, cases: Cases, steps: int) -> NDArray[np.float32]:
        count = len(cases)
        self.limit = steps
        self.keys = np.zeros((count, 2), np.uint32)
        self.parameters = np.zeros((count, len(self.setup.inputs.parameters)), np.float32)
        self.steps = np.zeros(count, np.uint32)
        self.over = np.zeros(count, bool)
        self.totals = np.zeros((count, len(self.metrics.initial)))
        # [age, lane, action], the newest first
        self.sent = np.zeros((self.setup.history + 2, count, len(self.actions)), np.float32)
        self.observations = self._start(np.arange(count), cases)
        return self.observations

    def restart(self, which: NDArray[np.intp], cases: Cases) -> NDArray[np.float32]:
        self.observations = self.observations.copy()  # a Step may hold the old array
        self.observations[which] = self._start(which, cases)
        return self.observations[which]

    def step(self, raw_action: NDArray[np.float32]) -> Step:
        live = ~self.over
        self.sent = np.concatenate([[guard(np, raw_action, self.actions)], self.sent[:-1]])
        self.steps[live] += 1
        observations, outcome = self.advance(live)
        present = self.setup.inputs.without_missing(np, observations)
        totals, stops = self.metrics.add_step(
            np, self.totals, outcome, present, self.sent[0], self.sent[1], self.may_end
        )
        self.totals[live] = totals[live]
        self.over |= stops | (self.steps >= self.limit)
        self.observations = np.where(live[:, None], observations, self.observations)
        return Step.after(live, self.observations, self.over.copy(), self.metrics.name(self.totals))

    def delays(self) -> tuple[Any, Any]:
        """Return each lane's delay as whole periods and further time steps."""
        periods, more = self.setup.delay(np, self.parameters)
        return periods.astype(int), more.astype(int)

    def _start(self, which: NDArray[np.intp], cases: Cases) -> NDArray[np.float32]:
        given = self.setup.inputs.unpack(cases)
        self.keys[which] = given.key
        self.parameters[which] = self.setup.draw(np, given.key, given.parameters)
        self.steps[which] = 0
        self.over[which] = False
        self.totals[which] = self.metrics.initial
        self.sent[:, which] = guard(np, np.float32(np.nan), self.actions)  # at rest
        return self.begin(which, given)
