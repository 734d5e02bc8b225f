"""Recorded actions replayed on many variants of a model, each from many start states."""

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.log import notify
from gpcompile.runtime.kernel.graph import UnsupportedError
from gpcompile.runtime.shooting.on_mujoco import MujocoShooter
from gpcompile.runtime.shooting.rig import Rig, Shooter

ENGINES = ("auto", "native", "mujoco")


def check_engine(name: str) -> None:
    if name not in ENGINES:
        raise unknown("engine", name, ENGINES)


def open_shooter(rig: Rig, obstacle: str, engine: str, threads: int | None) -> Shooter:
    """Return the fastest engine that takes the model. `obstacle` keeps it off the native one."""
    if engine != "mujoco" and not obstacle:
        from gpcompile.runtime.shooting.native import NativeShooter  # which loads JAX

        try:
            return NativeShooter(rig, threads)
        except UnsupportedError as error:
            obstacle = str(error)
    if engine == "native":
        raise InputError(f"the native engine cannot take {obstacle}. Leave out --engine.")
    if engine == "auto":
        notify(f"Note: the model runs on the slower mujoco engine, since it has {obstacle}.")
    return MujocoShooter(rig, threads)
