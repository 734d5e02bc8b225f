"""The search methods by name, and a user's settings checked against one."""

from collections.abc import Mapping
from typing import Any

import msgspec

from gpcompile.compiler.errors import InputError, plain_problem, unknown
from gpcompile.compiler.policy.conditions import as_table, read_conditions
from gpcompile.compiler.text import task_label
from gpcompile.runtime.engines import ENGINES, check_engine
from gpcompile.runtime.tasks import canonical, shareable_name
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.evolution.genetic import algorithms as genetic
from gpcompile.search.evolution.grow_prune import method as grow_prune
from gpcompile.search.evolution.settings import Cells, GrowPruneSettings
from gpcompile.search.method import Command, Method, Origin, RunSettings
from gpcompile.search.neural import method as neural
from gpcompile.search.prototypes import method as prototypes


class LogSettings(GrowPruneSettings, frozen=True, kw_only=True):
    """For a fit to a log alone, which has no task and no generations."""

    memory: Cells = 0
    log: str = ""  # the name of its file


REGRESSION = grow_prune.DEFAULT._replace(name="regression", command="distill", settings=LogSettings)

# A command's first is its default.
METHODS = {
    method.name: method
    for method in (
        grow_prune.DEFAULT,
        genetic.GA,
        genetic.NSGA2,
        genetic.MAP_ELITES,
        grow_prune.LINEAR,
        prototypes.PROTOTYPES,
        neural.PPO,
        neural.SAC,
        REGRESSION,
    )
}


def methods_of(command: Command | None) -> dict[str, Method]:
    """Return a command's methods, or without one, all that search on a task."""
    commands = [command] if command else ["evolve", "learn"]
    return {name: method for name, method in METHODS.items() if method.command in commands}


def method_for(values: Mapping[str, Any], command: Command | None = None) -> Method:
    """Return the method that `algorithm` names, or else that the other settings imply."""
    known = methods_of(command)
    implied = "ga" if str(values.get("preset")).lower() == "paper" else None
    implied = "prototypes" if values.get("prototypes") is not None else implied
    name = str(values.get("algorithm", implied if implied in known else next(iter(known))))
    if name.lower() not in known:
        raise unknown("algorithm", name, known)
    return known[name.lower()]


def method_of_run(settings: Mapping[str, Any]) -> Method:
    """Return the method that a run's stored settings name, of whichever command."""
    return METHODS.get(str(settings.get("algorithm"))) or method_for(settings)


def check_values(values: Mapping[str, Any], command: Command) -> None:
    """Check each value by itself, as in a config file, whose method a flag may yet decide."""
    methods = methods_of(command).values()
    for key, value in values.items():
        owner = next(
            (method for method in methods if key in method.settings.__struct_fields__), None
        )
        alone = {"task": "", key: value}
        convert(owner if owner and key != "algorithm" else method_for(alone, command), alone)


def convert(method: Method, values: Mapping[str, Any]) -> Any:
    """Return the method's settings, with nothing filled in. Names may be in any letter case."""
    _check_keys(method, values)
    choices = {"engine": ENGINES, **method.choices}
    tidy = {
        key: _lower(value) if key in (*choices, "backend") else value
        for key, value in values.items()
    }
    try:
        settings = msgspec.convert(tidy | {"algorithm": method.name}, method.settings, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(plain_problem(error)) from None
    for key, known in choices.items():
        value = getattr(settings, key)
        for name in value if isinstance(value, tuple) else [value]:
            if name not in (*known, None):
                raise unknown(
                    key.removesuffix("s") if isinstance(value, tuple) else key, name, known
                )
    conditions = as_table(read_conditions(settings.conditions or {})) or None
    return msgspec.structs.replace(settings, task=canonical(settings.task), conditions=conditions)


def resolve(
    method: Method, values: Mapping[str, Any], task: Task, start: Origin | None = None
) -> Any:
    """Check what the user gave against the task, and fill in the rest."""
    settings = _fill_defaults(method, values, task)
    check_engine(settings.engine, task)
    method.check(settings, task, start)
    return settings


def as_dict(settings: RunSettings) -> dict[str, Any]:
    """Return the settings that are set, as files store them."""
    values = {
        key: value for key, value in msgspec.to_builtins(settings).items() if value is not None
    }
    return values | {"task": shareable_name(settings.task)}


def fewest_flags(settings: RunSettings, task: Task) -> tuple[list[str], bool]:
    """Return flags for these settings, and whether flags alone can express them all."""
    method = METHODS[settings.algorithm]

    def meaning(values: Mapping[str, Any]) -> Any:
        implied = _fill_defaults(method_for(values, method.command), values, task)
        return msgspec.structs.replace(implied, backend=values.get("backend", task.usual_backend))

    needed: dict[str, Any] = {"task": settings.task}
    for key in (flag for flag in method.flags if flag in settings.__struct_fields__):
        # The number of prototypes is the first thing that a reader asks.
        value = getattr(settings, key)
        if value not in (None, getattr(meaning(needed), key)) or key == method.name:
            needed[key] = value
    spelt = {"algorithm": "method"} if method.command == "learn" else {}
    words = (f"--{spelt.get(key, key).replace('_', '-')} {value}" for key, value in needed.items())
    flags = [word.removesuffix(".0") for word in words]
    return flags[1:], meaning(needed) == settings


def first_difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> tuple[str, Any, Any] | None:
    """Find a setting in which two runs differ, and its values. A missing key has its default.

    A task may be given by another path. Its version tells whether it is the same.
    """
    before, method = method_of_run(old), method_of_run(new)
    if before is not method:
        return "algorithm", before.name, method.name

    def comparable(values: Mapping[str, Any]) -> dict[str, Any]:
        known = {
            key: value for key, value in values.items() if key in method.settings.__struct_fields__
        }
        settings = convert(method, known)
        return dict(msgspec.to_builtins(settings), task=task_label(settings.task))

    was, now = comparable(old), comparable(new)
    return next(((key, was[key], now[key]) for key in was if was[key] != now[key]), None)


def _fill_defaults(method: Method, values: Mapping[str, Any], task: Task) -> Any:
    defaults = {"backend": task.interface.backend, **method.defaults(convert(method, values), task)}
    return convert(method, defaults | dict(values))


def _check_keys(method: Method, values: Mapping[str, Any]) -> None:
    others = methods_of(method.command)
    for key in values:
        if key in method.settings.__struct_fields__:
            continue
        owners = [name for name, other in others.items() if key in other.settings.__struct_fields__]
        if owners:
            raise InputError(
                f"{key} is a setting of {', '.join(owners)}, but the algorithm is {method.name}."
            )
        known = (name for other in others.values() for name in other.settings.__struct_fields__)
        raise unknown("key", key, dict.fromkeys(known))


def _lower(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [item.lower() if isinstance(item, str) else item for item in value]
    return value.lower() if isinstance(value, str) else value
