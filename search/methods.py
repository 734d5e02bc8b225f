"""The search methods by name, and a user's settings checked against one."""

from collections.abc import Mapping
from typing import Any

import msgspec

from gpcompile.compiler.errors import InputError, plain_problem, unknown
from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.policy.conditions import as_table, read_conditions
from gpcompile.runtime.engines import ENGINES, check_engine
from gpcompile.runtime.tasks import canonical
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.evolution.genetic import algorithms as genetic
from gpcompile.search.evolution.grow_prune import search as grow_prune
from gpcompile.search.method import Command, Method, RunSettings
from gpcompile.search.neural import method as neural
from gpcompile.search.prototypes import method as prototypes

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
    )
}


def methods_of(command: Command | None) -> dict[str, Method]:
    return {name: x for name, x in METHODS.items() if command in (None, x.command)}


def method_for(given: Mapping[str, Any], command: Command | None = None) -> Method:
    """The one that `algorithm` names, or else that the other settings imply."""
    known = methods_of(command)
    implied = "ga" if str(given.get("preset")).lower() == "paper" else None
    implied = "prototypes" if given.get("prototypes") is not None else implied
    name = str(given.get("algorithm", implied if implied in known else next(iter(known))))
    if name.lower() not in known:
        raise unknown("algorithm", name, known)
    return known[name.lower()]


def check_values(values: Mapping[str, Any], command: Command) -> None:
    """Each by itself, as in a config file, whose method a flag may yet decide."""
    methods = methods_of(command).values()
    for key, value in values.items():
        owner = next((x for x in methods if key in x.settings.__struct_fields__), None)
        given = {"task": "", key: value}
        convert(owner if owner and key != "algorithm" else method_for(given, command), given)


def convert(method: Method, values: Mapping[str, Any]) -> Any:
    """The method's settings, with nothing filled in. Names may be in any letter case."""
    _check_keys(method, values)
    choices = {"engine": ENGINES, **method.choices}
    tidy = {key: _lower(x) if key in (*choices, "backend") else x for key, x in values.items()}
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
    method: Method, given: Mapping[str, Any], task: Task, start: Graph | None = None
) -> Any:
    """Check what the user gave against the task, and fill in the rest."""
    settings = _filled(method, given, task)
    check_engine(settings.engine, task)
    method.check(settings, task, start)
    return settings


def as_dict(settings: RunSettings) -> dict[str, Any]:
    """Only what is set."""
    return {key: x for key, x in msgspec.to_builtins(settings).items() if x is not None}


def fewest_flags(settings: RunSettings, task: Task) -> tuple[list[str], bool]:
    """Flags for these settings, and whether flags alone can express them all."""
    method = METHODS[settings.algorithm]

    def meaning(given: Mapping[str, Any]) -> Any:
        implied = _filled(method_for(given, method.command), given, task)
        return msgspec.structs.replace(implied, backend=given.get("backend", task.usual_backend))

    given: dict[str, Any] = {"task": settings.task}
    for key in (x for x in method.flags if x in settings.__struct_fields__):
        # The number of prototypes is the first thing that a reader asks.
        value = getattr(settings, key)
        if value not in (None, getattr(meaning(given), key)) or key == method.name:
            given[key] = value
    spelt = {"algorithm": "method"} if method.command == "learn" else {}
    words = (f"--{spelt.get(key, key).replace('_', '-')} {x}" for key, x in given.items())
    flags = [word.removesuffix(".0") for word in words]
    return flags[1:], meaning(given) == settings


def first_difference(old: Mapping[str, Any], new: Mapping[str, Any]) -> tuple[str, Any, Any] | None:
    """Of two runs' settings: a key, and its values. A key that one lacks has its default there."""
    if (before := method_for(old)) is not (method := method_for(new)):
        return "algorithm", before.name, method.name
    ours, theirs = (
        msgspec.to_builtins(
            convert(
                method, {k: x for k, x in own.items() if k in method.settings.__struct_fields__}
            )
        )
        for own in (old, new)
    )
    return next(((key, x, theirs[key]) for key, x in ours.items() if x != theirs[key]), None)


def _filled(method: Method, given: Mapping[str, Any], task: Task) -> Any:
    defaults = {"backend": task.interface.backend, **method.defaults(convert(method, given), task)}
    return convert(method, defaults | dict(given))


def _check_keys(method: Method, values: Mapping[str, Any]) -> None:
    others = methods_of(method.command)
    for key in (key for key in values if key not in method.settings.__struct_fields__):
        if owners := [name for name, x in others.items() if key in x.settings.__struct_fields__]:
            raise InputError(
                f"{key} is a setting of {', '.join(owners)}, but the algorithm is {method.name}."
            )
        known = (name for x in others.values() for name in x.settings.__struct_fields__)
        raise unknown("key", key, dict.fromkeys(known))


def _lower(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [item.lower() if isinstance(item, str) else item for item in value]
    return value.lower() if isinstance(value, str) else value
