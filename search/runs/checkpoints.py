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
from gpcompile.compiler.migrations.runs import upgrade_checkpoint
from gpcompile.compiler.policy.policy import Equations
from gpcompile.runtime.envelopes import decode_envelope, encode_envelope
from gpcompile.runtime.tasks.task import Task, TaskVersion
from gpcompile.search.history import Record
from gpcompile.search.method import Law, Method, Optimizer, RunSettings
from gpcompile.search.methods import as_dict, first_difference
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs.folder import CHECKPOINT, EARLIER_CHECKPOINT

_VERSION = 2
_MAX_BYTES = 2**32
_TASK_VERSION = "task_version"
_ARRAY = 1  # msgpack's extension code for an array, which is kept in NumPy's own .npy format
_SAVE_EVERY = 1.0  # seconds, at least
_SAVING_SHARE = 0.01  # of the time, at most


class Watch(NamedTuple):
    """How a caller follows a run, and asks it to stop after the current generation."""

    show: Callable[[Any], None]
    stop: threading.Event


class Restart(msgspec.Struct, frozen=True):
    """Where the optimizer began again, because a checkpoint had a state that it could not read."""

    progress: float = 0.0
    origin: Law | None = None
    laws: tuple[Law, ...] = ()  # all that were held then, which stay among the contenders


class Checkpoint(msgspec.Struct):
    """The laws are in the stable form of policy.json, so that the state may change its form."""

    identity: dict[str, Any]
    record: msgspec.Raw
    state: msgspec.Raw
    state_version: int = 1
    laws: tuple[Law, ...] = ()
    drafts: tuple[Equations, ...] = ()  # fit to begin at, but not to deliver
    restart: Restart = Restart()


def identity_of(settings: RunSettings, task: Task, start: object) -> dict[str, Any]:
    """Return what a saved state depends on. Any of it can be edited before a resume."""
    facts = {
        "observations": len(task.interface.observations),
        "actions": len(task.interface.actions),
        run_folder.START: start and hashlib.sha256(msgspec.json.encode(start)).hexdigest()[:8],
        _TASK_VERSION: task.version,
    }
    return dict(as_dict(settings) | msgspec.to_builtins(facts))


class Checkpoints:
    """The history of a run, and its last two states."""

    def __init__(self, folder: Path, identity: dict[str, Any], method: Method) -> None:
        self.folder = folder
        self.identity = identity
        self.method = method
        self.laws: tuple[Law, ...] = ()  # the latest contenders
        self.restart = Restart()
        self.unsaved: list[Record] = []
        self.due = time.perf_counter() + _SAVE_EVERY

    def load(self) -> tuple[Checkpoint | None, Record]:
        """Read the newest checkpoint that is whole, and cut the history back to its record."""
        record = self.method.record()
        newest = self.folder / CHECKPOINT
        earlier = self.folder / EARLIER_CHECKPOINT
        checkpoint = _read(newest)
        damaged = checkpoint is None and newest.exists()
        if checkpoint is None and earlier.exists() and (checkpoint := _read(earlier)) is None:
            raise InputError(
                f"neither {newest} nor {earlier} can be read. Remove both to start the run again."
            )
        if checkpoint is not None:
            self._check_same(checkpoint.identity)
            record = msgspec.msgpack.decode(checkpoint.record, type=type(record))
            self.laws = checkpoint.laws
            self.restart = checkpoint.restart
        if damaged:
            place = (
                f"the one before, at generation {record.generation}"
                if checkpoint
                else "the beginning"
            )
            notify(f"Warning: the checkpoint {newest} is damaged. Going on from {place}.")
            newest.unlink()  # or the next save would put it in the place of the good one
        run_folder.cut_history(self.folder, record.generation)
        return checkpoint, record

    def save_if_due(self, optimizer: Optimizer) -> None:
        if (now := time.perf_counter()) > self.due:
            self.save(optimizer)
            self.due = now + max(_SAVE_EVERY, (time.perf_counter() - now) / _SAVING_SHARE)

    def save(self, optimizer: Optimizer) -> None:
        """Add to the history, and then save the state that follows its last record."""
        if not self.unsaved:
            return
        run_folder.extend_history(self.folder, self.unsaved)
        record, state = (
            msgspec.Raw(msgspec.msgpack.encode(part, enc_hook=_pack))
            for part in (self.unsaved[-1], optimizer.state)
        )
        checkpoint = Checkpoint(
            self.identity, record, state, self.method.state_version, self.laws, restart=self.restart
        )
        with writing(path := self.folder / CHECKPOINT):
            if path.exists():
                path.replace(self.folder / EARLIER_CHECKPOINT)
            write_whole(path, encode_envelope(checkpoint, _VERSION))
        self.unsaved = []

    def _check_same(self, old: dict[str, Any]) -> None:
        new = self.identity
        facts = ((key, old[key], new[key]) for key in ("observations", "actions", run_folder.START))
        if difference := first_difference(old, new) or next(
            (fact for fact in facts if fact[1] != fact[2]), None
        ):
            key, was, value = difference
            raise InputError(
                f"the run in {self.folder} began with {key} = {was!r}, but now has {value!r}. "
                "Set it back, or start a new run."
            )
        before, now = (
            msgspec.convert(identity.get(_TASK_VERSION, {}), TaskVersion) for identity in (old, new)
        )
        if not before.matches(now):
            raise InputError(
                f"{new['task']} has changed since the run in {self.folder} began. "
                "Set it back, or start a new run; --from begins at this one's policy."
            )


def restore_state(optimizer: Optimizer, checkpoint: Checkpoint) -> None:
    kind = type(optimizer.state)
    optimizer.state = msgspec.msgpack.decode(checkpoint.state, type=kind, ext_hook=_unpack)


def _read(path: Path) -> Checkpoint | None:
    if not path.exists() or (envelope := decode_envelope(read_bytes(path, _MAX_BYTES))) is None:
        return None
    with located(path):
        check_version(envelope.format_version, _VERSION)
    content = envelope.content
    if envelope.format_version == 1:
        upgraded = upgrade_checkpoint(msgspec.msgpack.decode(content, ext_hook=_unpack))
        content = msgspec.msgpack.encode(upgraded, enc_hook=_pack)
    return msgspec.msgpack.decode(content, type=Checkpoint)


def _pack(array: np.ndarray) -> msgspec.msgpack.Ext:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return msgspec.msgpack.Ext(_ARRAY, buffer.getvalue())


def _unpack(code: int, content: memoryview) -> Any:
    return np.load(io.BytesIO(content), allow_pickle=False)
