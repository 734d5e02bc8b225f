"""Engines run policies on tasks. This chooses one."""

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.log import notify
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.tasks.task import Task

ENGINES = ("auto", "native", "xla")


def check_engine(name: str, task: Task) -> None:
    if name not in ENGINES:
        raise unknown("engine", name, ENGINES)
    if task.simulator is None and name != "auto":
        raise InputError(f"{task.name} runs in Gymnasium itself. Leave out --engine.")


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
    if task.simulator is None:
        from gpcompile.runtime.engines.gymnasium import GymnasiumEngine

        return GymnasiumEngine(task, threads)
    import jax

    from gpcompile.runtime.engines.native.engine import NativeEngine
    from gpcompile.runtime.engines.xla import XlaEngine
    from gpcompile.runtime.kernel.graph import UnsupportedError

    if name == "native" or (name == "auto" and (few or jax.default_backend() == "cpu")):
        try:
            return NativeEngine(task.simulator, threads=threads)
        except UnsupportedError as error:
            notify(f"Warning: the native engine cannot lower {error}; using the slower xla engine.")
    return XlaEngine(task.simulator, width)
