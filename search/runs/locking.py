"""Taking a folder for results: never one that holds other files, and only one process at a time."""

import contextlib
import errno
from collections.abc import Collection, Iterator
from pathlib import Path

import filelock

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import is_draft, writing
from gpcompile.compiler.log import notify

LOCK = ".lock"
# As on some clusters' shared disks. A soft lock is no way out: another host never clears it.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)
_PATIENCE = 1.0  # seconds; a process that was just killed may still be letting go


def check_empty(folder: Path, apart_from: Collection[str] = ()) -> None:
    """Refuse a folder with files, apart from what a process leaves that is killed at its start."""
    with writing(folder):
        entries = folder.iterdir() if folder.is_dir() else [folder] if folder.exists() else []
        if any(entry.name not in (LOCK, *apart_from) and not is_draft(entry) for entry in entries):
            raise InputError(f"{folder} is not an empty folder. Choose another --out.")


@contextlib.contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and lock it. The system frees the lock when its holder ends."""
    lock = filelock.FileLock(folder / LOCK, timeout=_PATIENCE, fallback_to_soft=False)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"another gpcompile is writing {folder}. Wait, or stop it.") from None
        except (NotImplementedError, OSError) as error:
            if getattr(error, "errno", errno.ENOSYS) not in _NO_LOCKS:
                raise
            notify(f"Warning: the disk of {folder} has no locks. Start no second process on it.")
    try:
        for draft in filter(is_draft, folder.rglob(".*.part")):
            draft.unlink(missing_ok=True)
        yield
    finally:
        lock.release()
