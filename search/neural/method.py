"""PPO and SAC as methods."""

from typing import Any

from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.history import Iteration
from gpcompile.search.method import Method, Optimizer, Origin
from gpcompile.search.neural.settings import (
    PpoSettings,
    SacSettings,
    check_network,
    network_defaults,
)


def _start(task: Task, engine: Engine, settings: Any, start: Origin | None) -> Optimizer:
    from gpcompile.search.neural.training import NetworkTrainer  # which loads JAX

    return NetworkTrainer(task, engine, settings)


def _status(settings: Any, record: Iteration) -> str:
    """Describe the progress. An iteration in which no episode ended has no return."""
    return f"{record.steps:,} steps" + (
        "" if record.mean is None else f"  return {record.mean:,.0f}"
    )


PPO, SAC = (
    Method(
        name,
        "learn",
        settings,
        _start,
        network_defaults,
        check_network,
        choices={"preset": ("default", "paper")},
        flags=("algorithm", "backend", "engine", "minutes", "steps", "seed"),
        record=Iteration,
        status=_status,
    )
    for name, settings in (("ppo", PpoSettings), ("sac", SacSettings))
)
