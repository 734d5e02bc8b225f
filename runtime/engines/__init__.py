"""Engines run policies on tasks. This chooses one."""

import importlib.util
from importlib.metadata import entry_points

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.log import notify
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.kernel.graph import UnsupportedError
from gpcompile.runtime.tasks.task import Task

ENGINES = ("auto", "native", "xla", "mujoco")


def check_engine(name: str, task: Task) -> None:
    if name not in ENGINES:
        raise unknown("engine", name, ENGINES)
    if task.environment and name != "auto":
        raise InputError(f"{task.name} runs in Gymnasium itself. Leave out --engine.")
    if name == "mujoco" and task.mujoco is None:
        raise InputError(f"the mujoco engine runs task files, and {task.name} is none.")
    if name in ("native", "xla") and task.mujoco and task.mujoco.obstacle:
        raise InputError(
            f"the {name} engine cannot take {task.mujoco.obstacle}, which {task.name} has. "
            "Leave out --engine."
        )


def open_engine(
    task: Task,
    name: str = "auto",
    *,
    width: int = 512,
    threads: int | None = None,
    few: bool = False,
) -> Engine:
    """`auto` is `native`, or `xla` when JAX sees a GPU, unless only `few` episodes run at a time.

    `width` is how many episodes `xla` runs at once, and `threads` how many cores the others use.
    """
    check_engine(name, task)
    if task.environment:
        from gpcompile.runtime.engines.gymnasium import gymnasium_engine

        return gymnasium_engine(task, threads)
    if task.simulator is None or name == "mujoco":
        return _on_mujoco(task, threads, task.mujoco.obstacle if task.mujoco else "")
    if name == "native" or (name == "auto" and (few or not _has_accelerator())):
        from gpcompile.runtime.engines.native.engine import NativeEngine

        try:
            return NativeEngine(task.simulator, threads=threads)
        except UnsupportedError as error:
            if task.mujoco:
                return _on_mujoco(task, threads, str(error))
            notify(f"Warning: the native engine cannot lower {error}; using the slower xla engine.")
    from gpcompile.runtime.engines.xla import XlaEngine

    return XlaEngine(task.simulator, width)


def _on_mujoco(task: Task, threads: int | None, obstacle: str) -> Engine:
    from gpcompile.runtime.engines.mujoco import mujoco_engine

    if obstacle:
        notify(f"Note: {task.name} runs on the slower mujoco engine, since it has {obstacle}.")
    return mujoco_engine(task, threads)


def _has_accelerator() -> bool:
    """JAX takes a second to load, and sees one only through a plugin."""
    names = ("jax_plugins", "libtpu")
    if not (any(map(importlib.util.find_spec, names)) or entry_points(group="jax_plugins")):
        return False
    import jax

    return jax.default_backend() != "cpu"
