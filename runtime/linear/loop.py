"""The loop that a law closes around a task file's robot: its poles and its margins.

Every search imports this module, so it loads MuJoCo only when a task file is analysed.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy.linalg

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.policy.interface import is_saturated, names_of
from gpcompile.runtime.linear.controller import Controller
from gpcompile.runtime.linear.margins import NO_MARGINS, Complexes, Margins, Response
from gpcompile.runtime.linear.systems import Linear, OpenLoop, join
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Cases

if TYPE_CHECKING:
    from gpcompile.runtime.linear.newton import Rest
    from gpcompile.runtime.linear.task_file import FilePlant

# In 1/s. A slower growth takes minutes to double, and differences cannot tell it from none.
SLOWEST_GROWTH = 0.005
_GONE_IN_A_PERIOD = 0.01  # the share of a mode that is left, below which it is only a stored sample


class NoLoop(NamedTuple):
    """Stands for a loop where poles and margins do not apply."""

    note: str  # the reason, as a clause
    applies: bool = False
    stable: bool = True
    phase_margin: float = math.nan
    gain_margin: float = math.nan
    delay_margin: float = math.nan


class Loop:
    """A loop linearised about its rest. Margins are computed when they are first read."""

    applies = True
    note = ""

    def __init__(self, plant: "FilePlant", controller: Controller, rest: "Rest") -> None:
        self.plant = plant
        self.controller = controller
        self.rest = rest
        self.state = rest.point.state
        self.observations = rest.observations
        self.action = rest.action
        law = controller.linearise(rest.observations, rest.point.memory)
        self.system = self.join(law)
        self.poles, self._leaders = self._find_poles()  # in 1/s, the least stable first
        self.growth_rate = float(self.poles.real.max(initial=-np.inf))
        self.stable = self.growth_rate < SLOWEST_GROWTH / plant.slowness

    def join(self, law: Linear, keeps_decaying: bool = False) -> OpenLoop:
        """Join a linearised law to the plant as it is at this rest."""
        ages = np.broadcast_to(self.plant.observation_lags, self.observations.shape)
        return join(self.rest.plant, law, ages / self.plant.period, keeps_decaying)

    def with_law(self, graph: Graph) -> "Loop | NoLoop":
        """Return the loop of a similar law about this same rest, which takes no simulation."""
        controller = Controller(graph, self.controller.interface)
        point = self.rest.point
        if controller.cells != self.controller.cells:
            point = point._replace(memory=controller.primed(self.observations))
        law = controller.linearise(self.observations, point.memory)
        if not all(np.isfinite(x).all() for x in law):
            return NoLoop("the law has no slope at the rest")
        return Loop(self.plant, controller, self.rest._replace(point=point))

    @functools.cached_property
    def margins(self) -> dict[str, Margins]:
        """Return the margins at each actuator, while the loops of the others stay closed."""
        names = enumerate(names_of(self.plant.actions))
        return {x: self._response.margins_at(k) if self.stable else NO_MARGINS for k, x in names}

    @functools.cached_property
    def together(self) -> Margins:
        """Return the margins for the same change at every actuator at once."""
        return self._response.common_margins() if self.stable else NO_MARGINS

    @property
    def phase_margin(self) -> float:
        return min(x.phase for x in self.margins.values())

    @property
    def gain_margin(self) -> float:
        return min(x.gain for x in self.margins.values())

    @property
    def delay_margin(self) -> float:
        """Return the seconds of further delay that one actuator, or all at once, can take."""
        return min(x.delay for x in (*self.margins.values(), self.together))

    @property
    def frequencies(self) -> Floats:
        return self._response.frequencies

    @property
    def responses(self) -> Complexes:
        """Return the open loop's response as [frequency, action]. The critical point is -1."""
        return self._response.open

    @property
    def saturated(self) -> list[str]:
        limited = is_saturated(self.action, self.plant.actions)
        return [x.name for x, is_at in zip(self.plant.actions, limited, strict=True) if is_at]

    @property
    def ignored(self) -> list[str]:
        """Return the positions that neither the physics nor the law depends on."""
        kept = np.square(self.system.basis[: self.plant.size]).sum(axis=1)
        return [self.plant.names[k] for k in np.flatnonzero(self.rest.plant.cyclic & (kept < 0.99))]

    @property
    def modes(self) -> list[str]:
        """Return for each pole the coordinate or filter that takes the largest part in it."""
        names = self.plant.names + self.controller.names()
        return [names[k] if k < len(names) else "a slow sensor" for k in self._leaders]

    @functools.cached_property
    def _response(self) -> Response:
        return Response(self.system, self.plant.period, self.plant.slowness)

    def _find_poles(self) -> tuple[Complexes, list[int]]:
        """Return the poles, and the coordinate with the largest participation factor in each."""
        basis = self.system.basis
        plant = self.plant
        values, left, right = scipy.linalg.eig(self.system.closed, left=True)
        lasting = np.abs(values) > _GONE_IN_A_PERIOD
        shares = np.abs((basis @ left) * (basis @ right))
        shares[plant.size + np.array(self.controller.rates, int)] = 0  # they only echo a signal
        leaders = shares[:, lasting].argmax(axis=0)
        poles = np.log(values[lasting]) / plant.period
        # A filter that only keeps its value, as one of two integrals of the same signal does.
        is_hidden = (np.abs(poles) < 1e-4 / plant.slowness) & (
            leaders >= plant.size - self.rest.plant.software.sum()
        )
        order = [k for k in np.lexsort([-poles.imag, -poles.real]) if not is_hidden[k]]
        return poles[order], leaders[order].tolist()


def analyse_loop(
    task: Task,
    graph: Graph,
    case: Cases | None = None,
    near: Loop | NoLoop | None = None,
    commands: Sequence[float] | None = None,
) -> Loop | NoLoop:
    """Linearise a law's loop for one case, which `plant_of` describes.

    The search for the rest begins at that of the loop `near`, which may be of another case or
    another law. Without one, or if that fails, an episode is played to find the rest.
    """
    if task.scenario is None:
        return NoLoop("only a task file's model can be linearised")
    from gpcompile.runtime.linear.gaits import why_never_rests
    from gpcompile.runtime.linear.rest import rest_following, rest_reached
    from gpcompile.runtime.linear.task_file import plant_of

    with mujoco_warnings():
        plant = plant_of(task, case, commands)
        assert plant is not None
        controller = Controller(graph, task.interface)
        rest = None
        if isinstance(near, Loop):
            rest = rest_following(plant, controller, near.plant, near.rest)
        elif reason := why_never_rests(plant.scenario):
            return NoLoop(reason)
        if rest is None:
            # The middle of the starts is often a rest itself, such as a pendulum that hangs still.
            start = plant.drawn_start() if case is None else plant.start
            rest = rest_reached(plant, controller, start, task.episode_steps)
    if rest is None:
        return NoLoop("the robot comes to no rest or steady motion under this law")
    return Loop(plant, controller, rest)


def analyse_loops(
    task: Task, graph: Graph, cases: Iterable[Cases], near: Loop | NoLoop | None = None
) -> list[Loop | NoLoop]:
    """Linearise the loop for each case, starting from the rest in the middle of the conditions."""
    near = analyse_loop(task, graph) if near is None else near
    if isinstance(near, NoLoop):
        return [near for _ in cases]
    from gpcompile.runtime.linear.task_file import commands_of

    scenario = task.scenario or near.plant.scenario
    known = [near]
    loops = []
    for case in cases:
        # Conditions move a rest far less than commands do.
        commands = commands_of(scenario, case)
        nearest = min(known, key=lambda x: np.abs(x.plant.commands - commands).sum())
        loops.append(loop := analyse_loop(task, graph, case, nearest))
        if isinstance(loop, Loop) and loop.stable and not loop.saturated:
            known.append(loop)
    return loops
