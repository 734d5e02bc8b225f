"""Conditions: what makes a simulated robot less perfect. As data, as TOML and as words."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from gpcompile.compiler.errors import InputError, located, unknown
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.text import printable
from gpcompile.compiler.toml_files import TomlFile, normalize_keys

FACTORS = ("mass", "damping", "joint_friction", "strength", "friction")
OF_SENSORS = ("bias", "noise", "resolution", "dropout", "every")
# A kind's place here picks its random numbers, so a new one goes at the end.
KINDS = ("delay", *FACTORS, "push", *OF_SENSORS, "jitter", "added_mass")
OF_TIME = ("delay", "jitter", "every")  # these are in seconds
ConditionSource = Mapping[str, Any] | PathLike
_Number = Annotated[float, Meta(ge=-1e9, le=1e9)]


class Condition(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One randomised parameter, which each episode draws uniformly from `low` to `high`.

    For a push, the parameter is its speed.
    """

    kind: str
    low: float
    high: float
    part: str = ""  # a body, a joint, an actuator or an observation; if empty, each of them
    every: float = 0  # seconds between pushes

    @property
    def key(self) -> str:
        return f"{self.part}.{self.kind}" if self.part else self.kind


def read_conditions(source: ConditionSource) -> tuple[Condition, ...]:
    """Read a table, or a file that has one at its top level or under [conditions]."""
    if isinstance(source, Mapping):
        return merge_conditions(
            entry for key, value in source.items() for entry in parse_condition_entry(key, value)
        )
    file = TomlFile(Path(source), "delay = [0, 0.02]")
    inner = [key for key in file.values if key.lower() == "conditions"]
    with located(source):
        if inner and len(file.values) > 1:
            raise InputError("it has more than conditions in it. Keep only [conditions].")
        return conditions_in(file, file.values[inner[0]] if inner else file.values, *inner)


def conditions_in(file: TomlFile, table: Any, *keys: str) -> tuple[Condition, ...]:
    conditions: list[Condition] = []
    with file.at(*keys):
        if not isinstance(table, dict):
            raise InputError("conditions are a table, with lines such as: delay = [0, 0.02]")
    for key, value in table.items():
        with file.at(*keys, key):
            conditions += parse_condition_entry(key, value)
    return merge_conditions(conditions)


def parse_condition_entry(key: str, value: Any) -> Iterator[Condition]:
    """Yield the conditions that one key of a table sets.

    The part may come before the kind, with or without quotes, or in a table after it.
    """
    part, _, kind = key.rpartition(".")
    kind = kind.lower().replace("-", "_")
    is_table = isinstance(value, Mapping) and not {"low", "high"} & normalize_keys(value).keys()
    if kind not in (*KINDS, "hold") and is_table and not part:
        for inner_key, inner_value in value.items():
            yield from parse_condition_entry(f"{key}.{inner_key}", inner_value)
    elif kind == "hold":
        raise InputError(
            "hold belongs to the controller, and is no condition. Write it beside an observation "
            'in the task file, as in: x = { value = "cart.qpos", hold = 3 }'
        )
    elif kind not in KINDS:
        raise unknown("condition", kind, KINDS)
    elif part and kind in ("delay", "jitter", "friction", "push"):
        raise InputError(f"{kind} is one for the whole robot. Write {kind} without {part}.")
    elif kind == "push":
        yield _parse_push(value)
    elif is_table and not part:
        for name, part_value in value.items():
            yield from parse_condition_entry(f"{name}.{kind}", part_value)
    else:
        yield check_condition(Condition(kind, *_parse_range(key, value), part))


def _parse_range(key: str, value: Any) -> tuple[float, float]:
    if isinstance(value, Mapping) and normalize_keys(value).keys() == {"low", "high"}:
        value = [normalize_keys(value)[end] for end in ("low", "high")]
    try:
        ends = value if isinstance(value, list | tuple) else [value] * 2
        return msgspec.convert(ends, tuple[_Number, _Number], strict=False)
    except msgspec.ValidationError:
        raise InputError(f"{key} must be a number, or a range such as [0.9, 1.1].") from None


def _parse_push(value: Any) -> Condition:
    if value == 0:
        return Condition("push", 0, 0, every=1)
    if not isinstance(value, Mapping) or (fields := normalize_keys(value)).keys() != {
        "speed",
        "every",
    }:
        raise InputError("write a push as in: push = { speed = 0.5, every = 2 }")
    every, longest = _parse_range("every", fields["every"])
    if every != longest or every <= 0:
        raise InputError("every must be one positive time in seconds.")
    return check_condition(Condition("push", *_parse_range("speed", fields["speed"]), every=every))


def check_condition(condition: Condition) -> Condition:
    kind = condition.kind
    key = condition.key
    low = condition.low
    high = condition.high
    if kind not in KINDS:
        raise unknown("condition", kind, KINDS)
    if not low <= high:
        raise InputError(f"{key} has low {low:g} above high {high:g}.")
    if kind == "mass" and low <= 0:
        raise InputError(f"{key} is a factor, and must be positive, not {low:g}.")
    if kind != "bias" and low < 0:
        raise InputError(f"{key} must be 0 or more, not {low:g}.")
    if kind == "dropout" and high >= 1:
        raise InputError(f"{key} is a chance below 1, such as 0.05 for 5%, and not {high:g}.")
    if key == "added_mass" and high > 0:
        raise InputError(f'added_mass needs a body, as in: "hand.added_mass" = {high:g}')
    return condition


def merge_conditions(*groups: Iterable[Condition]) -> tuple[Condition, ...]:
    """Merge groups of conditions, where a later group overrides an earlier one.

    A condition on all parts overrides earlier ones on single parts.
    """
    by_key: dict[str, Condition] = {}
    for group in map(list, groups):
        keys = [condition.key for condition in group]
        if twice := next((key for key in keys if keys.count(key) > 1), None):
            raise InputError(f"{twice} is set twice.")
        by_key = {key: earlier for key, earlier in by_key.items() if earlier.kind not in keys}
        by_key |= zip(keys, group, strict=True)
    return tuple(
        sorted(
            by_key.values(),
            key=lambda condition: (KINDS.index(condition.kind), condition.part != ""),
        )
    )


def as_table(conditions: Iterable[Condition]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for condition in conditions:
        span = condition.low if condition.low == condition.high else [condition.low, condition.high]
        table[condition.key] = (
            {"speed": span, "every": condition.every} if condition.kind == "push" else span
        )
    return table


def format_amount(kind: str, value: float, unit: str = "") -> str:
    if kind in OF_TIME:
        return f"{1000 * value:.4g} ms"
    if kind == "dropout":
        return f"{100 * value:.3g}%"
    unit = "kg" if kind == "added_mass" else unit
    return f"{value:.3g}x" if kind in FACTORS else f"{value:.3g} {printable(unit)}".rstrip()


def describe_conditions(conditions: Iterable[Condition]) -> str:
    def describe(condition: Condition) -> str:
        is_push = condition.kind == "push"
        unit = "m/s" if is_push else ""
        ends = dict.fromkeys(
            format_amount(condition.kind, end, unit) for end in (condition.low, condition.high)
        )
        interval = f" every {condition.every:g} s" if is_push else ""
        return f"{printable(condition.key)} {' to '.join(ends)}{interval}"

    return "; ".join(map(describe, conditions))


class ConditionError(InputError):
    """A task cannot take the condition with this key."""

    key = ""


def condition_error(condition: Condition, cause: object) -> ConditionError:
    error = ConditionError(f"{condition.key}: {cause}")
    error.key = condition.key
    return error


def check_learnable(conditions: Iterable[Condition]) -> None:
    """Refuse dropouts, which a learner cannot train with.

    A learner credits each step to the action that it drew, and a dropout overrides that.
    """
    for condition in conditions:
        if condition.kind == "dropout" and condition.high:
            raise condition_error(
                condition,
                "learn cannot train with missing readings. Use evolve, or turn them off with "
                "dropout = 0 in a file for --conditions.",
            )


@contextlib.contextmanager
def locate_condition_errors(*sources: object) -> Iterator[None]:
    """Give a ConditionError the line of its key, in the first source file that has the key."""
    try:
        yield
    except ConditionError as error:
        part, _, kind = error.key.rpartition(".")
        spellings = [error.key, f"{kind}.{part}", kind] if part else [kind]
        places = [table + key for table in ("", "conditions.") for key in spellings]
        for path in (Path(source) for source in sources if isinstance(source, str | os.PathLike)):
            file = TomlFile(path, "")
            for place in filter(file.has, [*places, f"observations.{part}"]):
                with located(path), file.at(place):
                    raise InputError(str(error)) from None
        raise
