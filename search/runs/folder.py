"""The folder of a run: its settings, its history and its results."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import tomlkit

from gpcompile.compiler.errors import CheckError, DiskError, InputError, plain_problem
from gpcompile.compiler.files import read_bytes, write_output, writing
from gpcompile.compiler.log import notify
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.policy.storage import read_policy, write_policy
from gpcompile.search.history import Iteration, Record
from gpcompile.search.runs.locking import LOCK, check_empty, lock_folder

CONFIG = "config.toml"
START = "start.json"
HISTORY = "history.jsonl"
CURVE = "curve.jsonl"
CHECKPOINT = "checkpoint.msgpack"
EARLIER_CHECKPOINT = "checkpoint.earlier.msgpack"
POLICY = "policy.json"
CONTROLLER = "controller.py"
FRONT = "front"
WEIGHTS = "weights.npz"
FIRST_LAW = "start.txt"

_MAX_HISTORY_BYTES = 2**31


class Point(msgspec.Struct, frozen=True):
    """The mean return of what a run would have delivered, had it been stopped then."""

    seconds: float
    steps: int
    mean: float


def holds_run(folder: Path) -> bool:
    return os.path.isfile(folder / CONFIG)


def check_unused(folder: Path, start: Policy | None = None) -> None:
    if holds_run(folder):
        raise InputError(
            f"{folder} already holds a run. Continue it with --resume, or choose another --out."
        )
    # The start is written first, so a kill may have left it alone.
    check_empty(folder, [START] if start is not None and read_start(folder) == start else [])


@contextlib.contextmanager
def create(folder: Path, settings: Mapping[str, Any], start: Policy | None) -> Iterator[None]:
    """Hold a new run's folder. A run that is refused before any work leaves nothing in the way."""
    check_unused(folder, start)
    existing = {path for path in (folder, folder / START) if path.exists()}
    with lock_folder(folder):
        check_unused(folder, start)  # another process may have come and gone since
        if start is not None:
            write_policy(start, folder / START)
        write_output(folder / CONFIG, tomlkit.dumps(settings))
        try:
            yield
        except (InputError, CheckError) as error:
            if not (isinstance(error, DiskError) or (folder / CHECKPOINT).exists()):
                for path in {
                    folder / name for name in (HISTORY, CURVE, CONFIG, START, LOCK)
                } - existing:
                    path.unlink(missing_ok=True)
                if folder not in existing and not any(folder.iterdir()):
                    folder.rmdir()
            raise


def read_start(folder: Path) -> Policy | None:
    return read_policy(folder / START) if os.path.exists(folder / START) else None


def extend_history(folder: Path, records: Sequence[Record]) -> None:
    with writing(folder / HISTORY), (folder / HISTORY).open("ab") as history:
        history.write(msgspec.json.Encoder().encode_lines(records))
        history.flush()
        os.fsync(history.fileno())  # before the checkpoint that relies on it


def cut_history(folder: Path, generation: int) -> None:
    """Drop the lines after this generation's, which a resumed run will write again."""
    decoder = msgspec.json.Decoder(Record)
    size = 0
    reached = 0
    with writing(folder / HISTORY), (folder / HISTORY).open("a+b") as history:
        history.seek(0)
        with contextlib.suppress(ValueError, RecursionError):
            for line in history:
                if (
                    not line.endswith(b"\n")
                    or (number := decoder.decode(line).generation) > generation
                ):
                    break
                size += len(line)
                reached = number
        history.truncate(size)
    if reached < generation:
        notify(f"Warning: {folder / HISTORY} has lost generations {reached + 1} to {generation}.")


def read_history(folder: Path) -> list[Iteration]:
    """Read the history, without a last line that is not whole, as while the run goes on."""
    path = folder / HISTORY
    decoder = msgspec.json.Decoder(Iteration)
    lines = read_bytes(path, _MAX_HISTORY_BYTES).rpartition(b"\n")[0] if path.exists() else b""
    try:
        return decoder.decode_lines(lines)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {plain_problem(error)}") from None


def read_curve(folder: Path) -> list[Point]:
    """Read the curve, without torn lines and the points that a resumed run went back behind."""
    path = folder / CURVE
    points = list[Point]()
    content = read_bytes(path, _MAX_HISTORY_BYTES) if path.exists() else b""
    for line in content.splitlines():
        with contextlib.suppress(ValueError, RecursionError):
            point = msgspec.json.decode(line, type=Point)
            while points and points[-1].seconds >= point.seconds:
                points.pop()
            points.append(point)
    return points


def front_paths(folder: Path) -> list[Path]:
    """Return the files of the Pareto front, smallest first."""
    paths = [path for path in (folder / FRONT).glob("*.json") if path.stem.isdecimal()]
    return sorted(paths, key=lambda path: int(path.stem))


def results_in(folder: Path) -> dict[str, bytes]:
    """Return the files of a finished run by name, without those that only serve to resume it."""
    paths = [*folder.iterdir(), *front_paths(folder)]
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in paths
        if path.is_file()
        and path.name not in (LOCK, CHECKPOINT, EARLIER_CHECKPOINT)
        and ".bak" not in path.name
    }
