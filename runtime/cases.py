"""Which episodes to play: seeds, and any values that replace what a seed would draw."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpcompile.compiler.errors import InputError
from gpcompile.runtime.trajectories import Cases, Seeds, key_words

START_FIELDS = ("qpos", "qvel", "act")  # of MuJoCo's data


def make_cases(seeds: Seeds, values: Mapping[str, ArrayLike]) -> Cases:
    """Return records that slice and broadcast like the seeds, and that any engine takes instead.

    A name is a condition's key ("arm.mass", or "mass" for all parts) or one of START_FIELDS, whose
    values have one more axis. A NaN leaves that value to the seed. Times are in seconds.
    """
    arrays = {name: np.asarray(value, np.float32) for name, value in values.items()}
    widths = {
        name: array.shape[-1:] if name in START_FIELDS else () for name, array in arrays.items()
    }
    shapes = [array.shape[: array.ndim - len(widths[name])] for name, array in arrays.items()]
    fields = [("seed", np.uint64), *((name, np.float32, widths[name]) for name in arrays)]
    cases = np.empty(np.broadcast_shapes(seeds.shape, *shapes), fields)
    for name, array in {"seed": seeds, **arrays}.items():
        cases[name] = array
    return cases


def seeds_of(cases: Cases) -> Seeds:
    return cases["seed"] if cases.dtype.names else cases


class Given(NamedTuple):
    """The arguments of a simulator's `reset`. A NaN stands for a value that the key decides."""

    key: Any  # two uint32
    parameters: Any
    start: Any

    def as_words(self) -> NDArray[np.uint32]:
        """Return all three side by side, as a kernel takes them."""
        return np.concatenate([part.view(np.uint32) for part in self], axis=-1)


class Inputs(NamedTuple):
    """The names of the entries in a task's vectors of parameters and of its start state."""

    parameters: tuple[str, ...] = ()  # a condition's key for each entry
    columns: Mapping[str, list[int]] = {}  # the entries that each name sets
    start: Mapping[str, int] = {}  # the size of each of START_FIELDS, if a start can be given
    timestep: float = 1.0  # the vector has the delay in time steps
    longest_delay: float = 0.0  # in seconds
    jitter_limit: float = 0.0  # half a period, where two calls would meet

    @property
    def drops(self) -> bool:
        """Tell whether a reading can be missing. A NaN observation is then no fault."""
        return any(key.endswith(".dropout") for key in self.parameters)

    def without_missing(self, xp: Any, observation: Any) -> Any:
        """Return the observation with 0 for each missing reading."""
        return xp.where(xp.isnan(observation), 0, observation) if self.drops else observation

    def unpack(self, cases: Cases) -> Given:
        """Turn cases into vectors. Raises InputError for a value that the task cannot take."""
        parameters = np.full((*cases.shape, len(self.parameters)), np.nan, np.float32)
        start = np.full((*cases.shape, sum(self.start.values())), np.nan, np.float32)
        names = [name for name in cases.dtype.names or () if name != "seed"]
        for name in sorted(names, key=lambda name: "." in name):  # one part overrides all parts
            values = cases[name]
            if name in self.columns:
                values = self._check(name, values)[..., None]
                columns = self.columns[name]
                parameters[..., columns] = prefer_given(np, values, parameters[..., columns])
            elif name not in self.start:
                what = f"a start state ({name})" if name in START_FIELDS else name
                raise InputError(f"this task's episodes cannot be given {what}.")
            elif values.shape[-1] != self.start[name]:
                raise InputError(f"{name} has {self.start[name]} numbers, not {values.shape[-1]}.")
            else:
                self.split_start(start)[name][...] = values
        return Given(key_words(seeds_of(cases)), parameters, start)

    def split_start(self, start: Any) -> dict[str, Any]:
        """Return a view of the vector for each field."""
        ends = np.cumsum(list(self.start.values()), dtype=int)
        return {
            name: start[..., end - size : end]
            for (name, size), end in zip(self.start.items(), ends, strict=True)
        }

    def _check(self, name: str, values: NDArray[np.float32]) -> NDArray[Any]:
        """Return the values as the vector has them."""
        kind = name.rpartition(".")[2]
        too_low = (
            values <= 0 if kind == "mass" else (values < 0) & (kind not in ("bias", "command"))
        )
        wrong = too_low | np.isinf(values)
        if kind == "delay":
            wrong |= values > self.longest_delay + self.timestep / 4
        wrong |= values >= {"dropout": 1, "jitter": self.jitter_limit}.get(kind, np.inf)
        if wrong.any():
            raise InputError(f"this task's episodes cannot be given {name} = {values[wrong][0]:g}.")
        return np.rint(values / self.timestep) if kind == "delay" else values


def prefer_given(xp: Any, given: Any, drawn: Any) -> Any:
    return xp.where(xp.isnan(given), drawn, given)
