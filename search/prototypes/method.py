"""Learning prototypes as a method."""

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.policy.conditions import check_learnable
from gpcompile.compiler.policy.validation import check_prototype_count
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.history import Iteration
from gpcompile.search.method import Method, Optimizer, Origin
from gpcompile.search.prototypes.settings import LearnSettings

_DEFAULT_STEPS = 3_000_000


def _check(settings: LearnSettings, task: Task, start: Origin | None) -> None:
    check_learnable(task.conditions)
    check_prototype_count(settings.prototypes, task.interface)
    size = len(task.interface.observations)
    if isinstance(settings.scales, tuple) and len(settings.scales) != size:
        raise InputError(
            f"scales has {len(settings.scales)} numbers, but {task.name} has {size} observations."
        )


def _start(task: Task, engine: Engine, settings: LearnSettings, start: Origin | None) -> Optimizer:
    from gpcompile.search.prototypes.learner import PrototypeLearner  # which loads JAX

    return PrototypeLearner(task, engine, settings)


def _status(settings: LearnSettings, record: Iteration) -> str:
    return (
        f"iteration {record.generation}  return {record.mean:,.0f}  prototypes {record.prototypes}"
    )


PROTOTYPES = Method(
    "prototypes",
    "learn",
    LearnSettings,
    _start,
    defaults=lambda asked, task: {} if asked.minutes else {"steps": _DEFAULT_STEPS},
    check=_check,
    flags=("prototypes", "backend", "engine", "minutes", "steps", "seed"),
    record=Iteration,
    status=_status,
)
