"""A task, as every command sees it once its name has been resolved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from gpcompile.compiler.policy.policy import Interface
from gpcompile.runtime.simulator import EPISODE_STEPS, Simulator


class TaskVersion(Struct, frozen=True):
    """Tells whether a user's task was edited. A task that is installed has an empty one."""

    files: dict[str, str] = {}  # the digest of each, by its path from the task's folder
    trace: str = ""  # a digest of what it computes, which no comment changes
    toolchain: str = ""  # traces can be compared only under the same one

    def matches(self, other: "TaskVersion") -> bool:
        if not self.files:  # nothing was recorded, or there is nothing to edit
            return True
        if self.trace and self.toolchain == other.toolchain:
            return self.trace == other.trace
        return self.files == other.files


class EnvRecipe(NamedTuple):
    """How any process makes a task that has Gymnasium's interface. It can be pickled."""

    make: Callable[[], Any]
    # From the reward and the info of an episode's last step, whether it reached its goal.
    succeeded: Callable[[float, Mapping[str, Any]], bool]
    seed_bits: int = 64  # as many as it takes
    reusable: bool = True  # whether a reset forgets earlier episodes


class MujocoRecipe(NamedTuple):
    """How a task runs on MuJoCo's C library."""

    stepper: Callable[[bool], Any]  # from whether episodes may end early; it can be pickled
    obstacle: str  # what keeps it off the JAX engines, if anything does
    drawn: Callable[[], Any]  # its model with the meshes that are only for looks


@dataclass(frozen=True, kw_only=True)
class Task:
    """It has a `simulator` for the JAX engines, or `mujoco`, or both; or else an `environment`."""

    summary: str
    interface: Interface
    periods: Mapping[str, float | None]  # seconds between actions, for each of its backends
    usual_backend: str  # the one that it has unless another is asked for
    libraries: tuple[str, ...]  # whose versions its returns depend on
    simulator: Simulator | None = None
    environment: EnvRecipe | None = None
    mujoco: MujocoRecipe | None = None
    episode_steps: int = EPISODE_STEPS
    generations: int = 1000  # the paper's, for its eight tasks
    normalised: bool = False  # whether -1 to 1 stands for a motor's whole range
    version: TaskVersion = field(default_factory=TaskVersion)
    # From an observation to MuJoCo's data, for a robot whose observations hold its pose.
    pose: Callable[[Any, Any], None] | None = None

    @property
    def name(self) -> str:
        return str(self.interface.task)

    @property
    def feet(self) -> int:
        return self.simulator.feet if self.simulator else 0


class TaskKind(NamedTuple):
    form: str  # how its names are written, for messages
    canonical: Callable[[str], str | None]  # a name in its usual spelling, if it is of this kind
    # Takes the name, the backend or None, and whether the caller has asked for its code to run.
    resolve: Callable[[str, str | None, bool], Task]
    # Where the files of a task lie, found without running any. None: resolving runs no code.
    folder: Callable[[str], Path | None] | None = None
