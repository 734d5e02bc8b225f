"""The folder of a run: its settings, its checkpoint, its history and its results."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
import tomli_w

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import read_bytes, write_output, write_whole
from gpcompile.compiler.graph import count_operations
from gpcompile.compiler.policy import Policy, graph_of
from gpcompile.compiler.policy_file import read_policy, write_policy
from gpcompile.search.evolution import Record

CONFIG, START, CHECKPOINT, HISTORY = (
    "config.toml",
    "start.json",
    "checkpoint.msgpack",
    "history.jsonl",
)
POLICY, CONTROLLER, FRONT = "policy.json", "controller.py", "front"

_CHECKPOINT_VERSION = 1
_MAX_CHECKPOINT_BYTES = 2**31
_ARRAY = 1  # msgpack's extension code for an array, which is kept in NumPy's own .npy format


Line = TypeVar("Line", bound=Record)


class _Checkpoint(msgspec.Struct, Generic[Line]):
    format_version: int
    record: Line
    state: msgspec.Raw


def check_unused(folder: Path) -> None:
    if (folder / CONFIG).is_file():
        raise InputError(
            f"{folder} already holds a run. Continue it with --resume, or choose another --out."
        )
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} is in use. Choose a new or empty folder for --out.")


def create(folder: Path, settings: Mapping[str, Any], start: Policy | None = None) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}.") from None
    if start is not None:
        write_policy(start, folder / START)
    write_output(folder / CONFIG, tomli_w.dumps(settings))


def read_start(folder: Path) -> Policy | None:
    return read_policy(folder / START) if (folder / START).exists() else None


def save(folder: Path, records: Sequence[Record], state: object) -> None:
    """Add to the history, and then save the state that follows its last record."""
    with (folder / HISTORY).open("ab") as history:
        history.write(msgspec.json.Encoder().encode_lines(records))
    packed = msgspec.Raw(msgspec.msgpack.encode(state, enc_hook=_pack))
    checkpoint = _Checkpoint(_CHECKPOINT_VERSION, records[-1], packed)
    write_whole(folder / CHECKPOINT, msgspec.msgpack.encode(checkpoint))


def restore(folder: Path, first_record: Line, first_state: object) -> tuple[Line, Any]:
    """The last record and state that were saved. Later lines of the history are dropped."""
    path, record, state = folder / CHECKPOINT, first_record, first_state
    if path.exists():
        content = read_bytes(path, _MAX_CHECKPOINT_BYTES)
        try:
            checkpoint = msgspec.msgpack.decode(content, type=_Checkpoint[type(record)])  # type: ignore[misc]
            if checkpoint.format_version > _CHECKPOINT_VERSION:
                raise ValueError("a newer gpcompile wrote it")
            record = checkpoint.record
            state = msgspec.msgpack.decode(checkpoint.state, type=type(state), ext_hook=_unpack)
        except (msgspec.DecodeError, ValueError, EOFError) as error:
            raise InputError(
                f"cannot resume from {path}: {error}. Remove it to start again."
            ) from None
    with (folder / HISTORY).open("a+b") as history:
        history.seek(0)
        history.truncate(sum(len(history.readline()) for _ in range(record.generation)))
    return record, state


def write_front(folder: Path, front: Sequence[Policy]) -> list[Path]:
    (folder / FRONT).mkdir(exist_ok=True)
    paths = [folder / FRONT / f"{count_operations(graph_of(x)):03}.json" for x in front]
    for policy, path in zip(front, paths, strict=True):
        write_policy(policy, path)
    # An interrupted run leaves a front too, which this one replaces.
    for path in set((folder / FRONT).glob("*.json")) - set(paths):
        if path.stem.isdigit():
            path.unlink()
    return paths


def _pack(array: np.ndarray) -> msgspec.msgpack.Ext:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return msgspec.msgpack.Ext(_ARRAY, buffer.getvalue())


def _unpack(code: int, content: memoryview) -> Any:
    return np.load(io.BytesIO(content), allow_pickle=False)
