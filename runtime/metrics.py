"""An episode's statistics: one vector of named metrics, each reduced over the steps.

Every engine adds a step with `Metrics.add_step`, in JAX or in NumPy. `xp` is the array module.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.policy.interface import Signal, is_saturated

Records = NDArray[np.void]  # with a float field for each metric


class Metric(NamedTuple):
    name: str
    reduction: Literal["sum", "max", "min", "last"]
    shape: tuple[int, ...] = ()


class Outcome(NamedTuple):
    """What a task says about one step."""

    reward: Any
    done: Any  # the task has ended the episode
    valid: Any  # the state is physically possible
    touching: Any = ()  # for each foot, whether it is on the ground
    succeeded: Any = False  # if it is done: the goal was reached
    metrics: Mapping[str, Any] = {}  # this step's value of each metric that the task adds


class Metrics:
    """The metrics of every task, followed by the `added` ones of this task."""

    def __init__(
        self, actions: Sequence[Signal], feet: int = 0, added: Sequence[Metric] = ()
    ) -> None:
        self.actions = actions
        self.declared = (
            Metric("return", "sum"),
            Metric("reward", "last"),
            Metric("length", "sum"),
            Metric("ended", "last"),  # by the task, as by a fall
            Metric("succeeded", "last"),  # ended at the goal
            Metric("diverged", "last"),  # the last step was not valid, and earned nothing
            Metric("touches", "sum", (feet,)),  # steps on the ground
            Metric("limited", "sum", (len(actions),)),  # saturated steps
            Metric("changes", "sum", (len(actions),)),  # absolute changes
            *added,
        )
        self.dtype = np.dtype([(metric.name, float, metric.shape) for metric in self.declared])
        sizes = [math.prod(metric.shape) for metric in self.declared]
        self.reductions = np.repeat([metric.reduction for metric in self.declared], sizes)
        self.initial = np.select(
            [self.reductions == "max", self.reductions == "min"], [-np.inf, np.inf]
        )

    def name(self, vectors: Any) -> Records:
        """Turn vectors along the last axis into records."""
        return np.array(vectors, float, order="C").view(self.dtype)[..., 0]

    def get(self, vectors: Any, name: str) -> Any:
        """Return one scalar metric of the vectors."""
        assert self.dtype.fields is not None
        return vectors[..., self.dtype.fields[name][1] // np.dtype(float).itemsize]

    def add_step(
        self,
        xp: Any,
        totals: Any,
        outcome: Outcome,
        observation: Any,
        action: Any,
        last_action: Any,
        may_end: Any,
    ) -> tuple[Any, Any]:
        """Return the totals after a step that led to `observation`, and whether the step stops."""
        valid = outcome.valid & xp.isfinite(outcome.reward) & xp.isfinite(observation).all(axis=-1)
        ended = valid & may_end & xp.asarray(outcome.done, bool)
        reward = xp.where(valid, outcome.reward, 0)  # a NaN times 0 would still be NaN
        has_acted = self.get(totals, "length")[..., None] > 0
        values = {
            **outcome.metrics,
            "return": reward,
            "reward": reward,
            "length": 1,
            "ended": ended,
            "succeeded": ended & xp.asarray(outcome.succeeded, bool),
            "diverged": ~valid,
            "touches": outcome.touching,
            "limited": is_saturated(action, self.actions),
            "changes": xp.where(has_acted, xp.abs(action - last_action), 0),
        }
        batch = totals.shape[:-1]
        columns = []
        for name, _, shape in self.declared:
            value = xp.broadcast_to(xp.asarray(values[name], totals.dtype), batch + shape)
            columns.append(value.reshape(*batch, math.prod(shape)))
        step = after = xp.concatenate(columns, axis=-1)
        for reduction, reduce in (("sum", xp.add), ("max", xp.maximum), ("min", xp.minimum)):
            after = xp.where(self.reductions == reduction, reduce(totals, step), after)
        return after, ended | ~valid
