"""A program or a script that was written against a release keeps working.

released.json may only grow. After adding to the interface, run this file to record the additions.
"""

import inspect
import json
import typing
from pathlib import Path

import msgspec

import gpcompile
from gpcompile.analysis.study import spec
from gpcompile.cli import main
from gpcompile.runtime.engines import ENGINES
from gpcompile.search.methods import METHODS, methods_of

RELEASED = Path(__file__).with_name("released.json")


def fields_of(kind, place):
    """Through lists and unions, and into the results that a result holds."""
    for inner in typing.get_args(kind):
        yield from fields_of(inner, place)
    if inspect.isclass(kind) and (issubclass(kind, msgspec.Struct) or hasattr(kind, "_fields")):
        for name, hint in typing.get_type_hints(kind).items():
            if not name.startswith("_"):
                yield f"{place}.{name}"
                yield from fields_of(hint, f"{place}.{name}")


def python_promises():
    for name in gpcompile.__all__:
        if inspect.isclass(public := getattr(gpcompile, name)):
            yield f"class {name}({public.__base__.__name__})"
            yield from fields_of(public, name)
            continue
        signature = inspect.signature(public)
        for k, parameter in enumerate(signature.parameters.values()):
            place = (
                f"argument {k}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else "keyword"
            )
            yield f"{name}() {place}: {parameter.replace(annotation=parameter.empty)}"
        if signature.return_annotation is not gpcompile.Policy:
            yield from fields_of(signature.return_annotation, f"{name}()")


def command_promises():
    for name, command in main.commands.items():
        for k, parameter in enumerate(command.params):
            need = "required" if parameter.required else "optional"
            if parameter.param_type_name == "argument":
                yield f"gpcompile {name}: argument {k}, {need}"
                continue
            takes = "a flag" if parameter.is_flag else "takes a value"
            default = (
                f", default {parameter.default}" if type(parameter.default) in (int, str) else ""
            )
            yield from (f"gpcompile {name}: {x}, {need}, {takes}{default}" for x in parameter.opts)


def setting_promises():
    labels = {"prototypes": "LearnSettings", "ppo": "NetworkSettings", "sac": "NetworkSettings"}
    for method in METHODS.values():
        label = labels.get(method.name, "Settings")
        yield from (f"{label} key: {x}" for x in method.settings.__struct_fields__)
        yield from (f"{key} = {name}" for key, names in method.choices.items() for name in names)
    yield from (f"_Study key: {key}" for key in spec._Study.__struct_fields__)
    yield from (f"algorithm = {name}" for name in methods_of("evolve"))
    yield from (f"engine = {name}" for name in ENGINES)
    yield from (f"method = {name}" for name in METHODS | spec.PRESETS)


def promises():
    return {*python_promises(), *command_promises(), *setting_promises()}


def test_all_that_was_released_is_still_there():
    assert sorted(set(json.loads(RELEASED.read_text())) - promises()) == []


def test_nothing_new_is_required():
    released = set(json.loads(RELEASED.read_text()))
    owners = {promise.partition(":")[0].partition("(")[0] for promise in released}
    for promise in promises() - released:
        owner, _, what = promise.partition(":")
        needed = ", required" in what or ("()" in owner and what and not set("=*") & set(what))
        assert not (needed and owner.partition("(")[0] in owners), promise


if __name__ == "__main__":
    known = json.loads(RELEASED.read_text()) if RELEASED.exists() else []
    RELEASED.write_text(json.dumps(sorted({*known, *promises()}), indent=0) + "\n")
