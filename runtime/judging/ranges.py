"""Everything that an episode draws, as one box: conditions, the start and commands."""

import itertools
from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.runtime.cases import make_cases
from gpcompile.runtime.conditions.draws import uniform
from gpcompile.runtime.evaluation import draw_seeds
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Cases, Seeds, key_words

Group = Literal["conditions", "start", "commands"]

# The kinds of condition that leave a linearised loop as it is.
NOT_LINEAR = ("push", "bias", "noise", "resolution", "dropout", "jitter")
_FREE = {"qpos": ("x", "y", "z"), "qvel": ("vx", "vy", "vz", "wx", "wy", "wz")}
_TURNED = ("roll", "pitch", "yaw", "local_vx", "local_vy", "local_vz")


class Axis(NamedTuple):
    name: str  # as the task file spells it
    group: Group
    low: float
    high: float
    place: int  # among the parameters, or among the draws of a start

    @property
    def kind(self) -> str:
        """The kind of a condition, such as "mass". It is empty for a start or a command."""
        return self.name.rpartition(".")[2] if self.group == "conditions" else ""


class Ranges:
    """Values are shaped [case, axis], in the task file's units. A NaN leaves one to the seed."""

    def __init__(self, task: Task) -> None:
        self.setup, self.scenario = task.setup, task.scenario
        self.draws = list(_start_draws(self.scenario)) if self.scenario else []
        lows, highs = self._as_given(self.setup.ranges).tolist()
        axes = [
            Axis(key.removesuffix(".command"), _group_of(key), lows[k], highs[k], k)
            for k, key in enumerate(self.setup.inputs.parameters)
        ]
        axes += [Axis(name, "start", x.low, x.high, k) for k, (name, x) in enumerate(self.draws)]
        self.axes = [axis for axis in axes if axis.low < axis.high]
        self.low = np.array([axis.low for axis in self.axes])
        self.high = np.array([axis.high for axis in self.axes])

    def drawn(self, seeds: Seeds) -> Floats:
        """Return the values that these seeds draw."""
        keys = key_words(seeds)
        parameters = self._as_given(self.setup.draw(np, keys, np.float32(np.nan)))
        shares = uniform(np, keys, np.arange(len(self.draws)))
        values = np.empty((len(seeds), len(self.axes)))
        for k, (_, group, low, high, place) in enumerate(self.axes):
            is_start = group == "start"
            values[:, k] = (
                low + (high - low) * shares[:, place] if is_start else parameters[:, place]
            )
        return values

    def filled(self, seeds: Seeds, values: Any) -> Floats:
        """Return the values as the episodes meet them: with no NaN, and a delay in time steps."""
        filled = np.where(np.isnan(values), self.drawn(seeds), values)
        delays = [axis.kind == "delay" for axis in self.axes]
        timestep = self.setup.inputs.timestep
        filled[:, delays] = np.rint(filled[:, delays] / timestep) * timestep
        return filled

    def cases(self, seeds: Seeds, values: Any) -> Cases:
        """Return cases for an engine. All have the same fields, so they can be joined."""
        columns = list(zip(self.axes, self.filled(seeds, values).T, strict=True))
        keys = self.setup.inputs.parameters
        given = {keys[axis.place]: x for axis, x in columns if axis.group != "start"}
        if starts := {axis.place: x for axis, x in columns if axis.group == "start"}:
            given |= self._states(seeds, starts)
        return make_cases(seeds, given)

    def corners(self, most: int, rng: np.random.Generator, but: Collection[str] = ()) -> Floats:
        """Return corners of the conditions: all of them, or a sample of `most`.

        A sample begins with those in which all parts of a kind, such as every mass, go together.
        Starts, commands and the kinds of condition in `but` are NaN.
        """
        varied = [k for k, axis in enumerate(self.axes) if axis.kind and axis.kind not in but]
        distinct, kind_of = np.unique([self.axes[k].kind for k in varied], return_inverse=True)
        together = _vertices(len(distinct), most, rng)[:, kind_of.astype(int)]
        rows = dict.fromkeys(map(tuple, [*together, *_vertices(len(varied), most, rng)]))
        is_high = (
            np.array(list(rows)[:most], bool)
            if varied and most
            else np.zeros((0, len(varied)), bool)
        )
        corners = np.full((len(is_high), len(self.axes)), np.nan)
        corners[:, varied] = np.where(is_high, self.high[varied], self.low[varied])
        return corners

    def draw_extremes(self, count: int, rng: np.random.Generator) -> Cases:
        """Return cases in which every condition, start and command is at an end of its range."""
        is_high = rng.random((count, len(self.axes))) < 0.5
        return self.cases(draw_seeds(rng, count), np.where(is_high, self.high, self.low))

    def named(self, values: Floats, group: Group) -> dict[str, float]:
        """Return one case's values in one group, by name."""
        pairs = zip(self.axes, values.tolist(), strict=True)
        return {axis.name: float(f"{x:.5g}") for axis, x in pairs if axis.group == group}

    def _as_given(self, parameters: Any) -> Floats:
        """Turn the delay among the parameters from time steps into seconds."""
        inputs = self.setup.inputs
        is_delay = np.array([key == "delay" for key in inputs.parameters], bool)
        seconds = np.floor(parameters, dtype=float) * inputs.timestep
        return np.asarray(np.where(is_delay, seconds, parameters))

    def _states(self, seeds: Seeds, starts: dict[int, Floats]) -> dict[str, Any]:
        """Return qpos and qvel, from a start whose ranges have shrunk to the given values."""
        from gpcompile.runtime.tasks.file.scenario import first_state
        from gpcompile.runtime.tasks.file.schema import Draw

        pinned = iter(
            Draw(starts[k], starts[k]) if k in starts else draw  # type: ignore[arg-type]
            for k, (_, draw) in enumerate(self.draws)
        )
        start = self.scenario.start.map_draws(lambda _: next(pinned))
        scenario = self.scenario._replace(start=start)
        given = self.setup.inputs.unpack(seeds)
        state = first_state(np, scenario, given.key, given.start)
        return {field: state[field] for field in ("qpos", "qvel")}


def _group_of(key: str) -> Group:
    return "commands" if key.endswith(".command") else "conditions"


def _vertices(size: int, most: int, rng: np.random.Generator) -> Any:
    """Return the vertices of a cube as rows of 0 and 1: all of them, or `most` random ones."""
    if 2**size <= most:
        return np.array(list(itertools.product((0, 1), repeat=size)), int)
    return rng.integers(2, size=(most, size))


def _start_draws(scenario: Any) -> Iterator[tuple[str, Any]]:
    """Name each draw of a start, in the order of their random streams."""
    from gpcompile.runtime.tasks.mujoco.names import joint_unit, label_of

    model = scenario.model
    for field, index, draw in scenario.start.drawn:
        addresses = model.jnt_qposadr if field == "qpos" else model.jnt_dofadr
        joint = int(np.searchsorted(addresses, index, "right")) - 1
        if joint_unit(model, joint):
            yield f"{label_of(model, 'joint', joint)}.{field}", draw
        else:
            body = label_of(model, "body", model.jnt_bodyid[joint])
            yield f"{body}.{_FREE[field][index - addresses[joint]]}", draw
    for turn in scenario.start.turns:
        body = label_of(model, "body", model.dof_bodyid[turn.qvel])
        for part, draw in zip(_TURNED, [*turn.angles, *(turn.velocity or ())], strict=False):
            yield f"{body}.{part}", draw
