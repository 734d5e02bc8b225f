"""A task, as every command sees it once its name has been resolved."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from gpcompile.compiler.policy.conditions import Condition, condition_error
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.requirements import DEFAULT_PASS_RATE, Objective, Requirement
from gpcompile.runtime.conditions.setup import NO_CONDITIONS, Setup, Subject, is_neutral, make_setup
from gpcompile.runtime.simulator import EPISODE_STEPS, Simulator

ROBOT_MEMORY = 16  # cells, for the kinds of task that stand for real robots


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
        # Another release may record more or fewer of the files that these name.
        return all(other.files.get(name, digest) == digest for name, digest in self.files.items())


class EnvRecipe(NamedTuple):
    """How any process makes a task that has Gymnasium's interface. It can be pickled."""

    make: Callable[[], Any]
    # From the reward and the info of an episode's last step, whether it reached its goal.
    succeeded: Callable[[float, Mapping[str, Any]], bool]
    seed_bits: int = 64  # as many as it takes
    reusable: bool = True  # whether a reset forgets earlier episodes
    setup: Setup = NO_CONDITIONS


class MujocoRecipe(NamedTuple):
    """How a task runs on MuJoCo's C library."""

    stepper: Callable[[bool], Any]  # from whether episodes may end early; it can be pickled
    obstacle: str  # what keeps it off the JAX engines, if anything does
    drawn: Callable[[], Any]  # its model with the meshes that are only for looks
    size: int  # of its model, in bytes
    scenario: Any  # a task file's Scenario, whose module would load MuJoCo


class Varying(NamedTuple):
    """How a task takes conditions."""

    subject: Callable[[], Subject]
    under: Callable[[Setup], dict[str, Any]]  # the fields of the task that then change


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
    varying: Varying | None = None
    conditions: tuple[Condition, ...] = ()  # all that hold: its own, and its interface's
    setup: Setup = NO_CONDITIONS  # those conditions as its episodes meet them
    episode_steps: int = EPISODE_STEPS
    generations: int = 1000  # the paper's, for its eight tasks
    memory: int = 0  # the cells that the default search may use, unless it is told
    normalised: bool = False  # whether -1 to 1 stands for a motor's whole range
    timed: bool = True  # whether its commands or its reward may change as time goes by
    version: TaskVersion = field(default_factory=TaskVersion)
    # From an observation to MuJoCo's data, for a robot whose observations hold its pose.
    pose: Callable[[Any, Any], None] | None = None
    objective: Objective = "reward"
    requirements: tuple[Requirement, ...] = ()  # of an episode: the user's, then the model's limits
    loop_requirements: tuple[Requirement, ...] = ()  # of the linearised loop's margins
    pass_rate: float = DEFAULT_PASS_RATE  # the share of episodes that must pass
    fails: tuple[str, ...] = ()  # the text of each test that ends an episode

    @property
    def has_reward(self) -> bool:
        return self.objective != "margin"

    @property
    def name(self) -> str:
        return str(self.interface.task)

    @property
    def scenario(self) -> Any:
        """Return the Scenario of a task file, or None for another kind of task."""
        return self.mujoco.scenario if self.mujoco else None

    @property
    def feet(self) -> int:
        return self.simulator.feet if self.simulator else 0

    def under(self, conditions: Sequence[Condition], givable: Collection[str] = ()) -> "Task":
        """Return the task with these conditions in place of any others.

        Raises ConditionError for one that it cannot take.
        """
        if self.varying is None:
            first = [*conditions, *(Condition(kind, 0, 0) for kind in givable)][0]
            raise condition_error(first, f"{self.name} takes no conditions.")
        subject = self.varying.subject()
        setup = make_setup(subject, self.interface, self.episode_steps, conditions, givable)
        active = {condition.kind for condition in conditions if not is_neutral(condition)}
        held = tuple(condition for condition in conditions if condition.kind in active)
        task = dataclasses.replace(self, conditions=held, setup=setup, **self.varying.under(setup))
        simulator = task.simulator and task.simulator.derive(setup.identity, inputs=setup.inputs)
        return dataclasses.replace(task, simulator=simulator)

    def taking(self, kinds: Collection[str] = ()) -> "Task":
        """Return a task with the same episodes, whose cases can give these kinds of condition.

        They can also give those that its subject always takes. If they all could before, this very
        task is returned.
        """
        if self.varying is None and not kinds:
            return self
        wide = self.under(self.conditions, kinds)
        old = self.setup
        new = wide.setup
        has_all = set(new.inputs.parameters) <= set(old.inputs.parameters)
        return self if has_all and new.history <= old.history else wide


class TaskKind(NamedTuple):
    form: str  # how its names are written, for messages
    canonical: Callable[[str], str | None]  # a name in its usual spelling, if it is of this kind
    # Takes the name, the backend or None, and whether the caller has asked for its code to run.
    resolve: Callable[[str, str | None, bool], Task]
    # Where the files of a task lie, found without running any. None: resolving runs no code.
    folder: Callable[[str], Path | None] | None = None
