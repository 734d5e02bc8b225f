"""The keys of a task file."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.limits import MAX_EPISODE_STEPS, MAX_HOLD, check_count
from gpcompile.compiler.policy.conditions import (
    OF_SENSORS,
    Condition,
    conditions_in,
    merge_conditions,
    parse_condition_entry,
)
from gpcompile.compiler.policy.requirements import DEFAULT_PASS_RATE, Objective
from gpcompile.compiler.toml_files import TomlFile, normalize_keys

Number = Annotated[float, Meta(ge=-1e30, le=1e30)]
Positive = Annotated[float, Meta(gt=0, le=1e30)]
Gain = Annotated[float, Meta(ge=0, le=1e30)]
Text = str | float  # of an expression
_ONLY_SETTINGS = ("model", "period", "seconds", "reward", "fails", "pass_rate", "pass-rate")


class Observation(Struct):
    value: Text
    unit: str | None = None
    wraps: bool | None = None
    bias: Any = None
    noise: Any = None
    resolution: Any = None
    dropout: Any = None
    every: Any = None
    hold: Annotated[int, Meta(ge=0, le=MAX_HOLD)] = 0


class Action(Struct):
    joint: str | None = None
    torque: Positive | None = None
    kp: Positive | None = None
    kd: Gain | None = None
    kv: Positive | None = None
    speed: Positive | None = None
    armature: Gain | None = None
    low: Number | None = None
    high: Number | None = None
    rest: Number | None = None
    unit: str | None = None


class Draw(Struct):
    """Evenly from `low` to `high`: once an episode, or anew after `every` so many seconds."""

    low: Number
    high: Number
    every: Positive | None = None


class Settings(Struct, kw_only=True):
    model: str
    period: Positive
    seconds: Positive
    reward: Text | None = None
    score: Text | None = None
    fails: str | list[str] = []
    pass_rate: float = DEFAULT_PASS_RATE
    model_limits: bool = True
    timestep: Positive | None = None
    free: bool = False
    floor: bool = False
    self_collision: bool | None = None
    keyframe: str | None = None
    observations: dict[str, Any]
    actions: dict[str, Any] | None = None
    start: dict[str, Any] = {}
    commands: dict[str, Any] = {}
    conditions: dict[str, Any] = {}
    requirements: dict[str, Any] = {}


class TaskFile(TomlFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path, 'reward = "exp(-pole.qpos^2)"')
        with located(path):
            self._read(self.values)

    @property
    def objective(self) -> Objective:
        if self.settings.reward is not None:
            return "reward"
        return "margin" if self.settings.score is None else "score"

    def _read(self, written: dict[str, Any]) -> None:
        self.settings = self.convert(written, Settings)
        self.observations = {
            name: self.convert(
                entry if isinstance(entry, dict) else {"value": entry},
                Observation,
                "observations",
                name,
            )
            for name, entry in self._entries("observations")
        }
        self.actions = {name: self._action(name, entry) for name, entry in self._entries("actions")}
        self.commands = {
            name: self._draw(entry, "commands", name) for name, entry in self._entries("commands")
        }
        sensors: list[Condition] = []
        for name, observation in self.observations.items():
            for kind in OF_SENSORS:
                if (value := getattr(observation, kind)) is not None:
                    with self.at("observations", name, kind):
                        sensors += parse_condition_entry(f"{name}.{kind}", value)
        general = conditions_in(self, dict(self._entries("conditions")), "conditions")
        self.conditions = merge_conditions([*general, *sensors])
        start = dict(self._entries("start"))
        for key in [key for key in start if key.lower() == "keyframe"]:
            self.settings.keyframe = str(start.pop(key))
        self.start = {name: self._draw(entry, "start", name) for name, entry in _flatten(start)}
        self.requirements = {
            name: self._requirement(name, entry) for name, entry in self._entries("requirements")
        }
        self._check_aim()
        with self.at("seconds"):
            self.steps = max(1, round(min(self.settings.seconds / self.settings.period, 1e15)))
            check_count("control steps in an episode", self.steps, 1, MAX_EPISODE_STEPS)

    def _requirement(self, name: str, written: Any) -> str:
        with self.at("requirements", name):
            if not name.strip():
                raise InputError("a requirement needs a name.")
            if name.lower() == "score" and not {*"<>\u2264\u2265"} & {*str(written)}:
                raise InputError("score stands under [requirements]. Move it above all tables.")
            if not isinstance(written, str):
                raise InputError(f'write a comparison in quotes, as in: {name} = "abs(x) < 0.5"')
        return written

    def _check_aim(self) -> None:
        settings = self.settings
        if settings.reward is not None and settings.score is not None:
            with self.at("score"):
                raise InputError("score takes the place of reward. Keep one of the two.")
        if settings.reward is None and settings.score is None and not self.requirements:
            raise InputError(
                "reward is missing. Give a reward or a score above all tables, or [requirements]."
            )
        if not 0 < settings.pass_rate <= 1:
            with self.at("pass_rate"):
                raise InputError("pass_rate must be above 0 and at most 1, such as 0.95.")

    def _entries(self, table: str) -> Iterator[tuple[str, Any]]:
        for name, value in (getattr(self.settings, table) or {}).items():
            is_setting = name.lower() in _ONLY_SETTINGS
            if is_setting or (
                isinstance(value, bool) and name.lower() in Settings.__struct_fields__
            ):
                with self.at(table, name):
                    raise InputError(f"{name} stands under [{table}]. Move it above all tables.")
            yield name, value

    def _action(self, name: str, written: Any) -> Action:
        if not isinstance(written, dict):
            with self.at("actions", name):
                raise InputError(f"write {name} as in: {name} = {{ low = -1, high = 1 }}")
        return self.convert(written, Action, "actions", name)

    def _draw(self, written: Any, *keys: str) -> Draw:
        if not isinstance(written, dict):
            ends = written if isinstance(written, list) else [written] * 2
            if len(ends) != 2:
                with self.at(*keys):
                    raise InputError(f"{keys[-1]} must be one number, or two, as in [-0.1, 0.1].")
            written = dict(zip(("low", "high"), ends, strict=True))
        draw = self.convert(written, Draw, *keys)
        with self.at(*keys):
            if draw.low > draw.high:
                raise InputError(f"{keys[-1]} has low {draw.low:g} above high {draw.high:g}.")
            if draw.every and keys[0] == "start":
                raise InputError("a start is drawn only once. Take out every.")
        return draw


def whole_steps(what: str, seconds: float, unit: str, step: float) -> int:
    count = max(1, round(min(seconds / step, 1e15)))
    if not math.isclose(count * step, seconds, rel_tol=1e-5):
        raise InputError(
            f"{what} is {seconds:g} s, which is no whole number of {unit} of {step:g} s. "
            f"The nearest is {count * step:g}."
        )
    return count


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Join nested keys with dots, since TOML takes pole.qpos without quotes for a table."""
    for key, value in table.items():
        if isinstance(value, dict) and not {"low", "high"} & normalize_keys(value).keys():
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
