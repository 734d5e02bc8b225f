"""Running a loop so that its work survives a kill, a full disk or a damaged file."""

import hashlib
import io
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from gpcompile.compiler.errors import InputError, check_version, located
from gpcompile.compiler.files import read_bytes, write_whole, writing
from gpcompile.compiler.policy.policy import Interface
from gpcompile.runtime.log import notify
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs.folder import CHECKPOINT, EARLIER_CHECKPOINT
from gpcompile.search.runs.history import AnyRecord, Record

_VERSION = 1
_MAX_BYTES = 2**31
_ARRAY = 1  # msgpack's extension code for an array, which is kept in NumPy's own .npy format
_SAVE_EVERY = 1.0  # seconds, at least
_SAVING_SHARE = 0.01  # of the time, at most


class Stateful(Protocol):
    state: Any


class Watch(NamedTuple):
    """How a caller follows a run, and asks it to stop after the current generation."""

    show: Callable[[Any], None]
    stop: threading.Event


class _Envelope(msgspec.Struct):
    format_version: int
    sha256: bytes
    content: bytes


class _Checkpoint(msgspec.Struct):
    identity: dict[str, Any]
    record: msgspec.Raw
    state: msgspec.Raw


def identity_of(settings: msgspec.Struct, interface: Interface, start: object) -> dict[str, Any]:
    """What a state only makes sense with. Any of it can be edited between a stop and a resume."""
    facts = {
        "observations": len(interface.observations),
        "actions": len(interface.actions),
        run_folder.START: start and hashlib.sha256(msgspec.json.encode(start)).hexdigest()[:8],
    }
    return dict(msgspec.json.decode(msgspec.json.encode(settings)) | facts)


def run_saving(
    folder: Path,
    identity: dict[str, Any],
    worker: Stateful,
    first: AnyRecord,
    loop: Callable[[AnyRecord], Iterator[AnyRecord]],
    watch: Watch,
) -> AnyRecord:
    """Restore `worker`, and let `loop` go on from the last record that was saved."""
    # BLAS threads would spin on the engine's cores, and make rounding depend on their number.
    with threadpool_limits(1):
        last, worker.state = _restore(folder, identity, first, worker.state)
        run_folder.cut_history(folder, last.generation)
        unsaved: list[AnyRecord] = []
        due = time.perf_counter() + _SAVE_EVERY
        for last in loop(last):  # noqa: B020
            unsaved.append(last)
            if (now := time.perf_counter()) > due:
                _save(folder, identity, unsaved, worker.state)
                cost, unsaved = time.perf_counter() - now, []
                due = now + max(_SAVE_EVERY, cost / _SAVING_SHARE)
            watch.show(last)
            if watch.stop.is_set():
                break
        if unsaved:
            _save(folder, identity, unsaved, worker.state)
    return last


def _save(folder: Path, identity: dict[str, Any], records: Sequence[Record], state: object) -> None:
    """Add to the history, and then save the state that follows its last record."""
    run_folder.extend_history(folder, records)
    parts = (msgspec.Raw(msgspec.msgpack.encode(x, enc_hook=_pack)) for x in (records[-1], state))
    content = msgspec.msgpack.encode(_Checkpoint(identity, *parts))
    envelope = _Envelope(_VERSION, hashlib.sha256(content).digest(), content)
    with writing(path := folder / CHECKPOINT):
        if path.exists():
            path.replace(folder / EARLIER_CHECKPOINT)
        write_whole(path, msgspec.msgpack.encode(envelope))


def _restore(
    folder: Path, identity: dict[str, Any], record: AnyRecord, state: Any
) -> tuple[AnyRecord, Any]:
    """From the newest checkpoint that is whole. Before the first one comes the run's beginning."""
    newest, earlier = folder / CHECKPOINT, folder / EARLIER_CHECKPOINT
    found = _read(newest)
    damaged = found is None and newest.exists()
    if found is None and earlier.exists() and (found := _read(earlier)) is None:
        raise InputError(
            f"{earlier} is damaged, and so is or was {newest}. Remove both to start the run again."
        )
    if found is not None:
        _check_same(folder, found.identity, identity)
        record = msgspec.msgpack.decode(found.record, type=type(record))
        state = msgspec.msgpack.decode(found.state, type=type(state), ext_hook=_unpack)
    if damaged:
        place = f"the one before, at generation {record.generation}" if found else "the beginning"
        notify(f"Warning: the checkpoint {newest} is damaged. Going on from {place}.")
        newest.unlink()  # or the next save would put it in the place of the good one
    return record, state


def _read(path: Path) -> _Checkpoint | None:
    if not path.exists():
        return None
    stored = read_bytes(path, _MAX_BYTES)
    try:
        envelope = msgspec.msgpack.decode(stored, type=_Envelope)
    except (ValueError, RecursionError):
        return None
    if hashlib.sha256(envelope.content).digest() != envelope.sha256:
        return None
    with located(path):
        check_version(envelope.format_version, _VERSION)
    return msgspec.msgpack.decode(envelope.content, type=_Checkpoint)


def _check_same(folder: Path, old: dict[str, Any], new: dict[str, Any]) -> None:
    for key, value in old.items():
        if new.get(key) != value:
            raise InputError(
                f"the run in {folder} began with {key} = {value!r}, but now has "
                f"{new.get(key)!r}. Set it back, or start a new run."
            )


def _pack(array: np.ndarray) -> msgspec.msgpack.Ext:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return msgspec.msgpack.Ext(_ARRAY, buffer.getvalue())


def _unpack(code: int, content: memoryview) -> Any:
    return np.load(io.BytesIO(content), allow_pickle=False)
