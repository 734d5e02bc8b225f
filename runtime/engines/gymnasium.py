"""Gymnasium's tasks as an engine: some environments in a process on each core."""

import functools
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.cases import Given
from gpcompile.runtime.engines.processes import ProcessEngine
from gpcompile.runtime.metrics import Outcome
from gpcompile.runtime.numpy_stepper import NumpyStepper
from gpcompile.runtime.tasks.task import EnvRecipe, Task
from gpcompile.runtime.tasks.user_errors import user_code

_LANES = 64  # a policy costs NumPy about as much for these as for one


class GymnasiumEngine(ProcessEngine):
    def __init__(self, task: Task, threads: int | None = None) -> None:
        token = uuid.uuid4().hex
        make = functools.partial(_stepper, task.name, task.environment, task.interface.actions)
        super().__init__("gymnasium", task, functools.partial(make, token), _LANES, threads)
        self._make_apart = functools.partial(make, None)

    def stepper(self, count: int, may_end: bool = True) -> "GymnasiumStepper":
        """Use new environments, since other episodes may be played between this one's steps."""
        return self._make_apart(count, may_end)


def _stepper(
    name: str, recipe: Any, actions: Sequence[Signal], token: str | None, count: int, may_end: bool
) -> "GymnasiumStepper":
    """Make a stepper. A process reuses its environments for as long as the `token` stays."""
    made = _kept(token) if token and recipe.reusable else []
    made += [recipe.make() for _ in range(len(made), count)]
    return GymnasiumStepper(name, recipe, actions, made[:count])


@functools.lru_cache(maxsize=1)
def _kept(token: str) -> list[Any]:
    return []


class GymnasiumStepper(NumpyStepper):
    """An episode may always end, since Gymnasium does not define a step after the end."""

    def __init__(
        self, name: str, recipe: EnvRecipe, actions: Sequence[Signal], environments: list[Any]
    ) -> None:
        super().__init__(recipe.setup, actions, may_end=True)
        self.name = name
        self.recipe = recipe
        self.environments = environments
        self.space = environments[0].action_space
        size = int(np.prod(environments[0].observation_space.shape))
        self.truth = np.zeros((len(environments), size), np.float32)  # before the sensors
        self.sensors = np.zeros((len(environments), self.setup.sensor_cells), np.float32)

    def restart(self, which: NDArray[np.intp], cases: Any) -> NDArray[np.float32]:
        if not self.recipe.reusable:
            for lane in which:
                self.environments[lane] = self.recipe.make()
        return super().restart(which, cases)

    def begin(self, which: NDArray[np.intp], given: Given) -> NDArray[np.float32]:
        for lane, (high, low) in zip(which, given.key.tolist(), strict=True):
            seed = (high << 32 | low) % 2**self.recipe.seed_bits
            with user_code(self.name):
                self.truth[lane] = np.ravel(self.environments[lane].reset(seed=seed)[0])
        self.sensors[which] = 0
        return self._measure(which)

    def advance(self, live: NDArray[np.bool_]) -> tuple[NDArray[np.float32], Outcome]:
        count, space = len(live), self.space
        due = self.sent[self.delays()[0], np.arange(count)].reshape(count, *space.shape)
        # A float64 bound may lie a rounding inside its float32.
        actions = np.minimum(np.maximum(due, space.low), space.high).astype(space.dtype)
        rewards = np.zeros(count)
        done, succeeded = np.zeros((2, count), bool)
        with user_code(self.name):
            for lane in np.flatnonzero(live).tolist():
                seen, reward, ends, truncated, info = self.environments[lane].step(actions[lane])
                self.truth[lane] = np.ravel(seen)
                rewards[lane], done[lane], self.over[lane] = reward, ends, truncated
                succeeded[lane] = bool(ends) and self.recipe.succeeded(float(reward), info)
        return self._measure(np.arange(count)), Outcome(rewards, done, True, succeeded=succeeded)

    def _measure(self, lanes: NDArray[np.intp]) -> NDArray[np.float32]:
        episodes = self.keys[lanes], self.parameters[lanes], self.steps[lanes, None]
        seen, self.sensors[lanes] = self.setup.sense(
            np, *episodes, self.truth[lanes], self.sensors[lanes]
        )
        return np.array(seen, np.float32)
