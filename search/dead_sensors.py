"""Observations that never change in simulation. Nothing tells a search what gain they deserve,
and on a real robot their bias would be multiplied by whatever it left there."""

from collections.abc import Mapping

import numpy as np

from gpcompile.compiler.ir.graph import Builder, Graph, Node
from gpcompile.runtime.engines.base import Rollouts

_ROUNDING = 1e-6  # what float32 physics leaves of a 0


def dead_sensors(rollouts: Rollouts) -> dict[int, float]:
    """Return the value of each observation that was the same in all samples of these episodes."""
    seen = np.concatenate(
        [
            rollouts.samples.reshape(-1, rollouts.samples.shape[-1]),
            rollouts.finals[~rollouts.diverged],
        ]
    )
    with np.errstate(all="ignore"):
        middle = np.median(seen, axis=0)
        dead = np.ptp(seen, axis=0) <= _ROUNDING * np.maximum(np.abs(middle), 1)
    return {
        int(k): float(middle[k]) if abs(middle[k]) > _ROUNDING else 0.0
        for k in np.flatnonzero(dead)
    }


def without_sensors(graph: Graph, values: Mapping[int, float]) -> Graph:
    """Make those observations constants, and drop the terms that a 0 cancels."""
    builder = _Cancelling()
    built = builder.copy(graph, values)
    return builder.finish([built[output] for output in graph.outputs])


class _Cancelling(Builder):
    def apply(self, op: str, *args: int) -> int:
        cancels = op == "mul" and Node("const", (), 0.0) in (self.nodes[arg] for arg in args)
        return self.const(0) if cancels else super().apply(op, *args)
