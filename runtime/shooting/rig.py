"""What the engines that replay recorded actions have in common."""

import abc
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import Interface
from gpcompile.runtime.engines.base import usable_cores
from gpcompile.runtime.tasks.file.scenario import Scenario

Singles = NDArray[np.float32]


class Rig(NamedTuple):
    """A model, the entries of it that vary, and what is read of it after each row of actions."""

    interface: Interface
    scenario: Scenario
    varying: dict[str, list[int]]  # places in each of the model's fields, as if that were flat
    readings: list[tuple[str, int]]  # the same, in MuJoCo's data

    @property
    def sizes(self) -> dict[str, int]:
        """Return the size of each part of a state vector."""
        model = self.scenario.model
        return {"qpos": model.nq, "qvel": model.nv, "act": model.na}

    def split_state(self, state: Any) -> dict[str, Any]:
        return _split(state, self.sizes)

    def split_values(self, values: Any) -> dict[str, Any]:
        return _split(values, {field: len(places) for field, places in self.varying.items()})


class Candidates(NamedTuple):
    values: Floats  # [candidate, varying entry]
    delays: Floats  # in time steps. A time step that a delay divides gets a mix of two actions


class Job(NamedTuple):
    """A first period has the action at a candidate's offset for `late_steps`, and then the next."""

    values: Floats
    offsets: NDArray[np.int32]
    late_steps: Floats
    states: Floats
    actions: Singles
    rows: int


class Shots(NamedTuple):
    readings: Singles  # [reading, window, candidate, row], each after its row's action
    finals: Singles  # [window, candidate, state]


class Shooter(abc.ABC):
    name: str
    lanes: int  # the windows that one job takes

    def __init__(self, rig: Rig, threads: int | None) -> None:
        self.rig = rig
        self.pool = ThreadPoolExecutor(threads or usable_cores())

    def shoot(self, candidates: Candidates, states: Floats, actions: Singles, rows: int) -> Shots:
        """Play the last `rows` of each window's actions, from its state for each candidate.

        `states` is [window, candidate, state]. `actions` is [window, row, action], with enough
        rows in front for the longest delay, and one more.
        """
        first = actions.shape[1] - rows
        periods, late_steps = np.divmod(candidates.delays, self.rig.scenario.substeps)
        offsets = first - 1 - periods.astype(np.int32)
        assert 0 <= offsets.min() <= offsets.max() < first
        shape = len(self.rig.readings), *states.shape[:2], rows
        shots = Shots(np.empty(shape, np.float32), np.empty(states.shape, np.float32))

        def work(start: int) -> None:
            part = slice(start, start + self.lanes)
            job = Job(candidates.values, offsets, late_steps, states[part], actions[part], rows)
            shots.readings[:, part], shots.finals[part] = self.play(job)

        list(self.pool.map(work, range(0, len(states), self.lanes)))
        return shots

    @abc.abstractmethod
    def play(self, job: Job) -> Shots:
        """Play at most `lanes` windows."""


def _split(vector: Any, sizes: dict[str, int]) -> dict[str, Any]:
    ends = np.cumsum(list(sizes.values()), dtype=int)
    return {
        name: vector[..., end - size : end]
        for (name, size), end in zip(sizes.items(), ends, strict=True)
    }
