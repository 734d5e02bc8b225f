"""What an ONNX file of ours says about itself, in its metadata."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from gpcompile.compiler.errors import InputError, check_version, plain_problem
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.policy import Evidence, Provenance
from gpcompile.compiler.policy.storage import rebase_task_path
from gpcompile.compiler.policy.validation import validate_interface

_KEY = "gpcompile"
_VERSION = 2


class Label(msgspec.Struct, frozen=True):
    interface: Interface
    evidence: Evidence | None = None
    provenance: Provenance | None = None
    format_version: int = _VERSION


def set_label(model: Any, label: Label, folder: Path) -> None:
    """Store the label in a model that is saved in `folder`, from which a task's path counts."""
    stored = replace(label, interface=rebase_task_path(label.interface, Path(), folder))
    del model.metadata_props[:]
    model.metadata_props.add(key=_KEY, value=msgspec.json.encode(stored).decode())


def label_of(model: Any, folder: Path) -> Label | None:
    text = next((prop.value for prop in model.metadata_props if prop.key == _KEY), None)
    if text is None:
        return None
    try:
        label = msgspec.json.decode(text, type=Label)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"its metadata {_KEY!r} is damaged: {plain_problem(error)}") from None
    check_version(label.format_version, _VERSION)
    validate_interface(label.interface)
    return replace(label, interface=rebase_task_path(label.interface, folder.resolve(), Path()))
