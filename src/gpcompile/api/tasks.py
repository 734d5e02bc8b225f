"""Listing tasks."""

from msgspec import Struct, structs

from gpcompile.compiler.policy.interface import Signal
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Stream, fresh_episodes, idle_graph
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.tasks.brax.catalog import TASKS
from gpcompile.runtime.tasks.task import Task

_EPISODES = 16


class TaskInfo(Struct, frozen=True):
    """`periods` has the seconds between actions on each backend; `backend` is the default.

    The rest are for a task file: its engine, what keeps it off the native one, the mean return of
    the zero action if it has a reward or a score, and the rule of each requirement by its name.
    """

    name: str
    summary: str
    backend: str
    periods: dict[str, float | None]
    observations: tuple[Signal, ...]
    actions: tuple[Signal, ...]
    notes: tuple[str, ...]
    engine: str | None = None
    obstacle: str | None = None
    rest_return: float | None = None
    requirements: dict[str, str] = {}


def tasks(name: str | None = None) -> list[TaskInfo]:
    """List every built-in task, or only the one with this name, which may be of any kind."""
    return [_info(resolve(task)) for task in (TASKS if name is None else [name])]


def _info(task: Task) -> TaskInfo:
    interface = task.interface
    info = TaskInfo(
        name=task.name,
        summary=task.summary,
        backend=str(interface.backend),
        periods=dict(task.periods),
        observations=interface.observations,
        actions=interface.actions,
        notes=interface.notes,
    )
    if task.mujoco is None:
        return info
    engine = open_engine(task, "mujoco", threads=1)
    idle = idle_graph(interface)
    # A huge model is slow even to watch.
    episodes = _EPISODES if not task.mujoco.obstacle else 2
    returns = fresh_episodes(engine, [idle], episodes, 0, Stream.REPORTING).returns
    return structs.replace(
        info,
        engine="mujoco" if task.mujoco.obstacle else "native",
        obstacle=task.mujoco.obstacle or None,
        rest_return=float(returns.mean()) if task.has_reward else None,
        requirements={
            rule.name: rule.text for rule in (*task.requirements, *task.loop_requirements)
        },
    )
