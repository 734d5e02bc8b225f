"""Saving a run so that its work survives a kill, a full disk or a damaged file."""

import hashlib
import io
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from gpcompile.compiler.errors import InputError, check_version, located
from gpcompile.compiler.files import read_bytes, write_whole, writing
from gpcompile.compiler.log import notify
from gpcompile.runtime.envelopes import enclosed, opened
from gpcompile.runtime.tasks.task import Task, TaskVersion
from gpcompile.search.history import Record
from gpcompile.search.method import Optimizer, RunSettings
from gpcompile.search.methods import first_difference
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs.folder import CHECKPOINT, EARLIER_CHECKPOINT

_VERSION = 1
_MAX_BYTES = 2**32
_TASK_VERSION = "task_version"
_ARRAY = 1  # msgpack's extension code for an array, which is kept in NumPy's own .npy format
_SAVE_EVERY = 1.0  # seconds, at least
_SAVING_SHARE = 0.01  # of the time, at most


class Watch(NamedTuple):
    """How a caller follows a run, and asks it to stop after the current generation."""

    show: Callable[[Any], None]
    stop: threading.Event


class _Checkpoint(msgspec.Struct):
    identity: dict[str, Any]
    record: msgspec.Raw
    state: msgspec.Raw


def identity_of(settings: RunSettings, task: Task, start: object) -> dict[str, Any]:
    """What a state only makes sense with. Any of it can be edited between a stop and a resume."""
    facts = {
        "observations": len(task.interface.observations),
        "actions": len(task.interface.actions),
        run_folder.START: start and hashlib.sha256(msgspec.json.encode(start)).hexdigest()[:8],
        _TASK_VERSION: task.version,
    }
    return dict(msgspec.to_builtins(settings) | msgspec.to_builtins(facts))


class Checkpoints:
    """The history of a run, and its last two states."""

    def __init__(self, folder: Path, identity: dict[str, Any]) -> None:
        self.folder, self.identity = folder, identity
        self.unsaved: list[Record] = []
        self.due = 0.0

    def restore(self, optimizer: Optimizer, record: Record) -> Record:
        """From the newest checkpoint that is whole. Before the first comes the run's beginning."""
        newest, earlier = self.folder / CHECKPOINT, self.folder / EARLIER_CHECKPOINT
        found = _read(newest)
        damaged = found is None and newest.exists()
        if found is None and earlier.exists() and (found := _read(earlier)) is None:
            raise InputError(
                f"neither {newest} nor {earlier} can be read. Remove both to start the run again."
            )
        if found is not None:
            self._check_same(found.identity)
            record = msgspec.msgpack.decode(found.record, type=type(record))
            kind = type(optimizer.state)
            optimizer.state = msgspec.msgpack.decode(found.state, type=kind, ext_hook=_unpack)
        if damaged:
            place = (
                f"the one before, at generation {record.generation}" if found else "the beginning"
            )
            notify(f"Warning: the checkpoint {newest} is damaged. Going on from {place}.")
            newest.unlink()  # or the next save would put it in the place of the good one
        run_folder.cut_history(self.folder, record.generation)
        self.due = time.perf_counter() + _SAVE_EVERY
        return record

    def note(self, record: Record, optimizer: Optimizer) -> None:
        self.unsaved.append(record)
        if (now := time.perf_counter()) > self.due:
            self.save(optimizer)
            self.due = now + max(_SAVE_EVERY, (time.perf_counter() - now) / _SAVING_SHARE)

    def save(self, optimizer: Optimizer) -> None:
        """Add to the history, and then save the state that follows its last record."""
        if not self.unsaved:
            return
        run_folder.extend_history(self.folder, self.unsaved)
        parts = [
            msgspec.msgpack.encode(x, enc_hook=_pack) for x in (self.unsaved[-1], optimizer.state)
        ]
        content = enclosed(_Checkpoint(self.identity, *map(msgspec.Raw, parts)), _VERSION)
        with writing(path := self.folder / CHECKPOINT):
            if path.exists():
                path.replace(self.folder / EARLIER_CHECKPOINT)
            write_whole(path, content)
        self.unsaved = []

    def _check_same(self, old: dict[str, Any]) -> None:
        new = self.identity
        facts = ((key, old[key], new[key]) for key in ("observations", "actions", run_folder.START))
        if difference := first_difference(old, new) or next(
            (x for x in facts if x[1] != x[2]), None
        ):
            key, was, value = difference
            raise InputError(
                f"the run in {self.folder} began with {key} = {was!r}, but now has {value!r}. "
                "Set it back, or start a new run."
            )
        before, now = (msgspec.convert(x.get(_TASK_VERSION, {}), TaskVersion) for x in (old, new))
        if not before.matches(now):
            raise InputError(
                f"{new['task']} has changed since the run in {self.folder} began. "
                "Set it back, or start a new run; --from begins at this one's policy."
            )


def _read(path: Path) -> _Checkpoint | None:
    if not path.exists() or (envelope := opened(read_bytes(path, _MAX_BYTES))) is None:
        return None
    with located(path):
        check_version(envelope.format_version, _VERSION)
    return msgspec.msgpack.decode(envelope.content, type=_Checkpoint)


def _pack(array: np.ndarray) -> msgspec.msgpack.Ext:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return msgspec.msgpack.Ext(_ARRAY, buffer.getvalue())


def _unpack(code: int, content: memoryview) -> Any:
    return np.load(io.BytesIO(content), allow_pickle=False)
