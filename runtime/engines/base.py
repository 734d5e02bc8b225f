"""The interface of an engine, and the choice of one for a task."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.policy.policy import Interface
from gpcompile.runtime import log as notices
from gpcompile.runtime import tasks
from gpcompile.runtime.bytecode import Programs
from gpcompile.runtime.trajectories import Actor, Seeds, Trajectory

if TYPE_CHECKING:
    from gpcompile.runtime.simulator import Simulator

ENGINES = ("auto", "native", "xla")


class Rollouts(NamedTuple):
    """Arrays shaped [policy, episode]; the last three have one further axis."""

    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]
    ended: NDArray[np.bool_]
    diverged: NDArray[np.bool_]
    touches: NDArray[np.float32]  # for each foot, the steps that it spent on the ground
    samples: NDArray[np.float32]  # the observation at a random step
    finals: NDArray[np.float32]  # the observation after the last step

    @classmethod
    def from_stats(cls, stats: NDArray[Any], observations: int) -> "Rollouts":
        """From each episode's flattened EpisodeStats, and then its last observation."""
        total, length, ended, diverged = np.moveaxis(stats[..., :4], -1, 0)
        rest = np.split(
            np.asarray(stats[..., 4:], np.float32), [-2 * observations, -observations], axis=-1
        )
        return cls(total.astype(float), length.astype(int), ended > 0, diverged > 0, *rest)


class Engine(Protocol):
    name: str
    interface: Interface
    feet: int
    episode_steps: int  # of a whole episode
    kernel_seconds: float  # wall time spent simulating, so far

    def run(self, programs: Programs, seeds: Seeds, steps: int, may_end: bool = True) -> Rollouts:
        """Run each policy from each seed. `seeds` is [episode], or [policy, episode]."""

    def record(self, act: Actor, seeds: Seeds, noise: Any = None) -> list[Trajectory]:
        """Whole episodes with every step kept. `noise` is a deviation for each action."""


def key_words(seeds: Seeds) -> NDArray[np.uint32]:
    return np.stack([seeds >> np.uint64(32), seeds], axis=-1).astype(np.uint32)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_engine(name: str, interface: Interface | None = None) -> None:
    if name not in ENGINES:
        raise unknown("engine", name, ENGINES)
    if interface and tasks.is_gymnasium(interface.task) and name != "auto":
        raise InputError(f"{interface.task} runs in Gymnasium itself. Leave out --engine.")


def engine_for(
    interface: Interface, name: str = "auto", *, width: int = 512, threads: int | None = None
) -> Engine:
    """An engine for any kind of task. The options are those of `open_engine`."""
    check_engine(name, interface)
    task = str(interface.task)
    if not tasks.is_gymnasium(task):
        simulator = tasks.load(task, interface.backend)
        return open_engine(simulator, name, width=width, threads=threads, notify=notices.notify)
    from gpcompile.runtime.engines.gymnasium import GymnasiumEngine
    from gpcompile.runtime.tasks.gymnasium.adapter import find_registered

    found, spec = find_registered(task)
    return GymnasiumEngine(interface, spec, found.episode_steps, threads)


def open_engine(
    simulator: "Simulator",
    name: str = "auto",
    *,
    width: int = 512,
    threads: int | None = None,
    notify: Callable[[str], None] = lambda message: None,
) -> Engine:
    """`auto` is `xla` when JAX sees a GPU, and otherwise `native`.

    `width` is how many episodes `xla` runs at once, and `threads` how many cores `native` uses.
    """
    check_engine(name)
    import jax

    from gpcompile.runtime.engines.native.engine import NativeEngine
    from gpcompile.runtime.engines.xla import XlaEngine
    from gpcompile.runtime.kernel.graph import UnsupportedError

    if name == "native" or (name == "auto" and jax.default_backend() == "cpu"):
        try:
            return NativeEngine(simulator, threads=threads, notify=notify)
        except UnsupportedError as error:
            notify(f"Warning: the native engine cannot lower {error}; using the slower xla engine.")
    return XlaEngine(simulator, width)
