"""The lines of history.jsonl, and how much of a budget they show to be spent."""

from typing import Any, Self

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray


class Record(Struct, frozen=True):
    """One generation. The last three are running totals.

    `best` and `median` are training returns: the task's own reward, but over few episodes of at
    most `episode_steps`. They are None where an episode diverged.
    """

    generation: int = 0
    best: float | None = None
    median: float | None = None
    operations: int = 0  # of the best
    episode_steps: int = 0
    steps: int = 0
    seconds: float = 0.0
    kernel_seconds: float = 0.0


class Iteration(Record, frozen=True):
    """One iteration of a learner. Returns are those of its one policy, over a batch."""

    mean: float | None = None
    prototypes: int = 0
    entropy: float = 0.0
    kl: float = 0.0
    update_seconds: float = 0.0

    def with_returns(self, returns: NDArray[Any]) -> Self:
        figures = {"best": returns.max(), "median": np.median(returns), "mean": returns.mean()}
        return structs.replace(
            self, **{key: round(float(value), 3) for key, value in figures.items()}
        )


def progress_of(record: Record, settings: Struct) -> float:
    """Return the share that is spent of whichever of the settings' budgets runs out first."""
    spent = {
        "generations": record.generation,
        "steps": record.steps,
        "minutes": record.seconds / 60,
    }
    shares = [
        amount / limit for key, amount in spent.items() if (limit := getattr(settings, key, None))
    ]
    return min(1.0, max(shares))
