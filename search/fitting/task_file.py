"""The user's task file, edited for the fitted model. An outdated line becomes a comment."""

import functools
from collections.abc import Collection, Iterator, MutableMapping, Sequence
from typing import Any

import tomlkit
from tomlkit.container import Container
from tomlkit.items import InlineTable, Item, Table

from gpcompile.compiler.policy.conditions import (
    OF_SENSORS,
    Condition,
    as_table,
    parse_condition_entry,
)
from gpcompile.compiler.policy.interface import names_of
from gpcompile.runtime.conditions.setup import is_neutral
from gpcompile.runtime.tasks.file.actions import FOR_JOINTS
from gpcompile.runtime.tasks.mujoco.names import as_word
from gpcompile.search.fitting.subject import Subject

MODEL_FILE = "model.xml"
_BUILT_IN = ("free", "floor", "self_collision")  # the model now has what these asked for
_HEADING = (
    "From the logs. Each range is how far that value can move while the model still fits them.",
    "Widen a range for what may change later, such as a payload, a battery or an encoder's zero.",
)
Keys = tuple[str, ...]


def render_task(subject: Subject, conditions: Sequence[Condition]) -> str:
    document = tomlkit.parse(subject.file.text.rstrip() + "\n")
    document[_spelling(document, "model")] = MODEL_FILE
    _state_rests(document, subject)
    replaced = _find_replaced(subject, conditions)
    kept: list[Condition] = []
    # Written with dots or braces, the conditions can have no heading beside them.
    headless = any(
        key and key.key.lower() == "conditions" and (key.is_dotted() or not isinstance(item, Table))
        for key, item in document.body
    )
    for container, keys, item in list(_lines(document, ())):
        if keys[0].lower() != "conditions":
            _strip(container, keys, item, replaced)
            continue
        table = functools.reduce(lambda inner, key: {key: inner}, keys[:0:-1], item.unwrap())
        written = [
            condition
            for key, value in table.items()
            for condition in parse_condition_entry(key, value)
        ]
        if headless or any(_key_of(condition) in replaced for condition in written):
            kept += [condition for condition in written if _key_of(condition) not in replaced]
            _comment_out(container, keys[-1], item)
    return _with_conditions(tomlkit.dumps(document), kept, conditions)


def _find_replaced(subject: Subject, conditions: Sequence[Condition]) -> set[tuple[str, str]]:
    """Return the parts and kinds that the fit replaces. A kind goes with the last of its parts."""
    assert subject.task.varying is not None
    described = subject.task.varying.subject()
    sensors = list(names_of(subject.task.interface.observations))
    parts = described.parts | dict.fromkeys(OF_SENSORS, sensors)
    replaced = set(map(_key_of, conditions))
    for kind in {condition.kind for condition in conditions if condition.part}:
        active = set(parts[kind]) - set(described.idle.get(kind, []))
        if all((as_word(part).lower(), kind) in replaced for part in active):
            replaced.add(("", kind))
    return replaced


def _state_rests(document: Any, subject: Subject) -> None:
    """Write out the rest of each added action, since a keyframe of the model would now give one."""
    for signal in subject.task.interface.actions:
        action = subject.file.actions.get(signal.name)
        if action and action.joint and action.rest is None and signal.rest:
            document[_spelling(document, "actions")][signal.name]["rest"] = signal.rest


def _strip(container: Any, keys: Keys, item: Any, replaced: Collection[tuple[str, str]]) -> None:
    """Take out what the fitted model or the new conditions now say, from one line or inside it."""
    table = keys[0].lower()
    last = keys[-1].lower().replace("-", "_")
    if len(keys) == 3 and table == "observations":
        is_stale = (as_word(keys[1]).lower(), last) in replaced
    elif len(keys) == 3 and table == "actions":
        is_stale = last in ("joint", *FOR_JOINTS)
    else:
        is_stale = len(keys) == 1 and last in _BUILT_IN
    if is_stale:
        _comment_out(container, keys[-1], item)
    elif isinstance(item, MutableMapping):
        size = len(item)
        for key, inner in list(item.items()):
            _strip(item, (*keys, key), inner, replaced)
        if isinstance(item, InlineTable) and len(keys) == 2 and len(item) < size:
            tidied = tomlkit.inline_table()  # without the spaces that the removed keys leave
            tidied.update(item)
            container[keys[-1]] = (
                tomlkit.value(f"{{ {tidied.as_string()[1:-1]} }}") if item else tidied
            )


def _comment_out(container: Any, key: str, item: Any) -> None:
    """Turn a line into a comment, or remove its key if it is in braces or spans several lines."""
    if isinstance(container, Container) and "\n" not in item.as_string():
        item.trivia.indent += "# before the fit: "
    else:
        del container[key]


def _with_conditions(text: str, kept: list[Condition], fitted: Sequence[Condition]) -> str:
    """Add lines below the heading [conditions], or under a new one at the end."""
    # A fitted value of no noise or no uncertainty is left out, unless a line for all parts remains.
    needed = [
        condition
        for condition in fitted
        if not is_neutral(condition) or condition.kind in ("delay", *OF_SENSORS)
    ]
    lines = tomlkit.dumps(as_table(kept)) if kept else ""
    lines += "".join(f"# {line}\n" for line in _HEADING) + tomlkit.dumps(as_table(needed))
    document = tomlkit.parse(text)
    for key, item in document.body:
        if key and key.key.lower() == "conditions" and not item.is_super_table():  # type: ignore[attr-defined]
            item.trivia.trail += lines
            return tomlkit.dumps(document)
    return f"{text}\n[conditions]\n{lines}"


def _lines(container: Container, keys: Keys) -> Iterator[tuple[Container, Keys, Item]]:
    for key, item in container.body:
        # A table of low and high, or of a push's speed, is one value.
        if key and isinstance(item, Table) and not _is_one_value(keys, item):
            yield from _lines(item.value, (*keys, key.key))
        elif key:
            yield container, (*keys, key.key), item


def _is_one_value(keys: Keys, table: Table) -> bool:
    in_conditions = bool(keys) and keys[0].lower() == "conditions"
    return in_conditions and bool({"low", "speed"} & {str(key).lower() for key in table})


def _key_of(condition: Condition) -> tuple[str, str]:
    return as_word(condition.part).lower(), condition.kind


def _spelling(table: Any, key: str) -> str:
    return next((str(written) for written in table if written.lower() == key), key)
