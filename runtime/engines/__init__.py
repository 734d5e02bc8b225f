"""Engines run policies on tasks. This chooses one."""

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.log import notify
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.kernel.graph import UnsupportedError
from gpcompile.runtime.tasks.task import Task

ENGINES = ("auto", "native", "cuda", "xla", "mujoco")


def check_engine(name: str, task: Task) -> None:
    if name not in ENGINES:
        raise unknown("engine", name, ENGINES)
    if task.environment and name != "auto":
        raise InputError(f"{task.name} runs in Gymnasium itself. Leave out --engine.")
    if name == "mujoco" and task.mujoco is None:
        raise InputError(f"the mujoco engine runs task files, and {task.name} is none.")
    if name not in ("auto", "mujoco") and task.mujoco and task.mujoco.obstacle:
        raise InputError(
            f"the {name} engine cannot take {task.mujoco.obstacle}, which {task.name} has. "
            "Leave out --engine."
        )


def open_engine(
    task: Task, name: str = "auto", *, width: int = 1, threads: int | None = None
) -> Engine:
    """Open an engine. `auto` is the fastest for a job that can play `width` episodes at a time.

    `threads` is how many of the processor's cores may be used.
    """
    check_engine(name, task)
    if task.environment:
        from gpcompile.runtime.engines.gymnasium import GymnasiumEngine

        return GymnasiumEngine(task, threads)
    if task.simulator is None or name == "mujoco":
        return _on_mujoco(task, threads, task.mujoco.obstacle if task.mujoco else "")
    from gpcompile.runtime.engines.accelerated import fastest, note_missing_gpu, open_cuda

    try:
        if name != "xla":
            # The margins' parameters are added only now, since finding them may load Brax.
            simulator = task.taking().simulator or task.simulator
            if name == "cuda":
                return open_cuda(simulator, threads)
            return fastest(simulator, width if name == "auto" else 0, threads)
        note_missing_gpu()
    except UnsupportedError as error:
        if task.mujoco:
            return _on_mujoco(task, threads, str(error))
        wanted = "native" if name == "auto" else name
        notify(f"Warning: the {wanted} engine cannot lower {error}; using the slower xla engine.")
    from gpcompile.runtime.engines.xla.engine import XlaEngine

    return XlaEngine(task.simulator, width)


def _on_mujoco(task: Task, threads: int | None, obstacle: str) -> Engine:
    from gpcompile.runtime.engines.mujoco import mujoco_engine

    if obstacle:
        notify(f"Note: {task.name} runs on the slower mujoco engine, since it has {obstacle}.")
    return mujoco_engine(task, threads)
