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
from gpcompile.compiler.toml_files import TomlFile, tidy_keys

FACTORS = ("mass", "damping", "joint_friction", "strength", "friction")
OF_SENSORS = ("bias", "noise", "resolution", "dropout", "every")
# A kind's place here picks its random numbers, so a new one goes at the end.
KINDS = ("delay", *FACTORS, "push", *OF_SENSORS, "jitter", "added_mass")
OF_TIME = ("delay", "jitter", "every")  # these are in seconds
ConditionSource = Mapping[str, Any] | PathLike
_Number = Annotated[float, Meta(ge=-1e9, le=1e9)]


class Condition(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Each episode draws evenly from `low` to `high`. For a push, that is its speed."""

    kind: str
    low: float
    high: float
    part: str = ""  # a body, a joint, an actuator or an observation; if empty, each of them
    every: float = 0  # seconds between pushes

    @property
    def key(self) -> str:
        return f"{self.part}.{self.kind}" if self.part else self.kind


def read_conditions(source: ConditionSource) -> tuple[Condition, ...]:
    """From a table, or from a file that has one at its top or under [conditions]."""
    if isinstance(source, Mapping):
        return merged(x for key, value in source.items() for x in entries(key, value))
    file = TomlFile(Path(source), "delay = [0, 0.02]")
    inner = [key for key in file.values if key.lower() == "conditions"]
    with located(source):
        if inner and len(file.values) > 1:
            raise InputError("it has more than conditions in it. Keep only [conditions].")
        return conditions_in(file, file.values[inner[0]] if inner else file.values, *inner)


def conditions_in(file: TomlFile, table: Any, *keys: str) -> tuple[Condition, ...]:
    found: list[Condition] = []
    with file.at(*keys):
        if not isinstance(table, dict):
            raise InputError("conditions are a table, with lines such as: delay = [0, 0.02]")
    for key, value in table.items():
        with file.at(*keys, key):
            found += entries(key, value)
    return merged(found)


def entries(key: str, value: Any) -> Iterator[Condition]:
    """The part may come before the kind, with or without quotes, or in a table after it."""
    part, _, kind = key.rpartition(".")
    kind = kind.lower().replace("-", "_")
    is_table = isinstance(value, Mapping) and not {"low", "high"} & tidy_keys(value).keys()
    if kind not in (*KINDS, "hold") and is_table and not part:
        yield from (x for inner, own in value.items() for x in entries(f"{key}.{inner}", own))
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
        yield _push(value)
    elif is_table and not part:
        yield from (x for name, own in value.items() for x in entries(f"{name}.{kind}", own))
    else:
        yield checked(Condition(kind, *_span(key, value), part))


def _span(key: str, value: Any) -> tuple[float, float]:
    if isinstance(value, Mapping) and tidy_keys(value).keys() == {"low", "high"}:
        value = [tidy_keys(value)[end] for end in ("low", "high")]
    try:
        ends = value if isinstance(value, list | tuple) else [value] * 2
        return msgspec.convert(ends, tuple[_Number, _Number], strict=False)
    except msgspec.ValidationError:
        raise InputError(f"{key} must be a number, or a range such as [0.9, 1.1].") from None


def _push(value: Any) -> Condition:
    if value == 0:
        return Condition("push", 0, 0, every=1)
    if not isinstance(value, Mapping) or (own := tidy_keys(value)).keys() != {"speed", "every"}:
        raise InputError("write a push as in: push = { speed = 0.5, every = 2 }")
    every, again = _span("every", own["every"])
    if every != again or every <= 0:
        raise InputError("every must be one positive time in seconds.")
    return checked(Condition("push", *_span("speed", own["speed"]), every=every))


def checked(condition: Condition) -> Condition:
    kind, key, low, high = condition.kind, condition.key, condition.low, condition.high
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


def merged(*groups: Iterable[Condition]) -> tuple[Condition, ...]:
    """A later group overrides an earlier one. One for all parts overrides those for single ones."""
    found: dict[str, Condition] = {}
    for group in map(list, groups):
        keys = [condition.key for condition in group]
        if twice := next((key for key in keys if keys.count(key) > 1), None):
            raise InputError(f"{twice} is set twice.")
        found = {key: x for key, x in found.items() if x.kind not in keys}
        found |= zip(keys, group, strict=True)
    return tuple(sorted(found.values(), key=lambda x: (KINDS.index(x.kind), x.part != "")))


def as_table(conditions: Iterable[Condition]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for x in conditions:
        span = x.low if x.low == x.high else [x.low, x.high]
        table[x.key] = {"speed": span, "every": x.every} if x.kind == "push" else span
    return table


def amount(kind: str, value: float, unit: str = "") -> str:
    if kind in OF_TIME:
        return f"{1000 * value:.4g} ms"
    if kind == "dropout":
        return f"{100 * value:.3g}%"
    unit = "kg" if kind == "added_mass" else unit
    return f"{value:.3g}x" if kind in FACTORS else f"{value:.3g} {printable(unit)}".rstrip()


def in_words(conditions: Iterable[Condition]) -> str:
    def words(x: Condition) -> str:
        ends = dict.fromkeys(
            amount(x.kind, end, "m/s" * (x.kind == "push")) for end in (x.low, x.high)
        )
        return f"{printable(x.key)} {' to '.join(ends)}" + f" every {x.every:g} s" * (
            x.kind == "push"
        )

    return "; ".join(map(words, conditions))


class ConditionError(InputError):
    """A task cannot take the condition with this key."""

    key = ""


def refusal(condition: Condition, cause: object) -> ConditionError:
    (error := ConditionError(f"{condition.key}: {cause}")).key = condition.key
    return error


def check_learnable(conditions: Iterable[Condition]) -> None:
    """Refuse dropouts, which a learner cannot train with.

    A learner credits each step to the action that it drew, and a dropout overrides that.
    """
    for condition in (x for x in conditions if x.kind == "dropout" and x.high):
        raise refusal(
            condition,
            "learn cannot train with missing readings. Use evolve, or turn them off with "
            "dropout = 0 in a file for --conditions.",
        )


@contextlib.contextmanager
def lines_in(*sources: object) -> Iterator[None]:
    """A refusal inside gets its line in the first of these that is a file and has it."""
    try:
        yield
    except ConditionError as error:
        part, _, kind = error.key.rpartition(".")
        spellings = [error.key, f"{kind}.{part}", kind] if part else [kind]
        places = [table + key for table in ("", "conditions.") for key in spellings]
        for path in (Path(x) for x in sources if isinstance(x, str | os.PathLike)):
            file = TomlFile(path, "")
            for place in filter(file.has, [*places, f"observations.{part}"]):
                with located(path), file.at(place):
                    raise InputError(str(error)) from None
        raise
