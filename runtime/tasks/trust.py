"""Running a task's own code: only if the caller named it, or this user has run it here before.

What is remembered is each file's path and content, for the task's file and for every module that
it imports from its folder. So a pull request that changes any of them must be trusted anew.
"""

import contextlib
import functools
import hashlib
import importlib.machinery
import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from numpy.lib import _datasource

from gpcompile.compiler.errors import InputError
from gpcompile.runtime.digests import PACKAGE, cache_folder, digest
from gpcompile.runtime.patching import patched
from gpcompile.runtime.tasks.user_errors import LIBRARIES

_imported: set[str] = set()  # the modules that the last task took from its folder


class UntrustedError(InputError):
    """Only a data file has asked for this code to run."""


class Sources:
    """The files that a task runs or reads while it loads. It is also an import hook."""

    def __init__(self, task: str, folder: Path, trust: bool, named: Collection[str]) -> None:
        self.task = task
        self.folder = folder.absolute()
        self.trust = trust
        self.named = named
        self.paths: set[Path] = set()

    def admit(self, path: Path, content: bytes) -> None:
        mark = cache_folder() / "trusted" / digest(Path.home(), path.resolve(), content)
        if self.trust:
            with contextlib.suppress(OSError):
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()
        elif not os.path.exists(mark):
            raise UntrustedError(
                f"{self.task} would run {path}, which is new here or has changed. "
                "Read it, and then give --trust."
            )
        self.note(path)

    def note(self, path: Path) -> None:
        if self.holds(path):
            self.paths.add(path)

    def open_with(self, opener: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if isinstance(file, str | os.PathLike) and not set(mode) & set("wax+"):
            self.note(Path(os.path.abspath(file)))
        return opener(file, mode, *args, **kwargs)

    def holds(self, path: Path) -> bool:
        installed = (*LIBRARIES, str(PACKAGE), str(cache_folder().absolute()))
        return path.is_relative_to(self.folder) and not str(path).startswith(installed)

    def digests(self) -> dict[str, str]:
        paths = sorted(
            path for path in self.paths if path.suffix != ".pyc" and os.path.isfile(path)
        )
        return {path.relative_to(self.folder).as_posix(): file_digest(path) for path in paths}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        others = (
            finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self
        )
        spec = next(filter(None, others), None)
        if spec is None or not spec.has_location:
            return spec
        file = Path(str(spec.origin)).absolute()
        if self.holds(file) or name in self.named:
            self.admit(file, file.read_bytes())
        if self.holds(file) and file.suffix == ".py":
            spec.loader = _FromSource(name, str(file))
            _imported.add(name)
        return spec


class _FromSource(importlib.machinery.SourceFileLoader):
    """Cached bytecode can be stale, or other code than the source that was trusted."""

    def get_code(self, fullname: str) -> Any:
        return self.source_to_code(self.get_data(self.path), self.path)


@contextlib.contextmanager
def running_code(
    task: str, folder: Path, trust: bool, named: Collection[str] = ()
) -> Iterator[Sources]:
    """Watch the files that a task's code runs and reads. `named` modules need trust anywhere."""
    while _imported:  # they may have been edited, or belong to another folder
        sys.modules.pop(_imported.pop(), None)
    importlib.invalidate_caches()
    sources = Sources(task, folder, trust, named)
    sys.meta_path.insert(0, sources)
    # A model or a table that the task reads is part of it.
    watched = functools.partial(sources.open_with, open)
    in_numpy = functools.partial(sources.open_with, _datasource.open)
    try:
        with patched(open=watched, io_open=watched, numpy_open=in_numpy):
            yield sources
    finally:
        sys.meta_path.remove(sources)


def imported_modules() -> set[str]:
    """Return the modules that the last task took from its folder."""
    return set(_imported)


def file_digest(path: Path) -> str:
    """Digest a file without regard to its line endings, since git changes them."""
    hashed = hashlib.sha256()
    with contextlib.suppress(OSError), path.open(encoding="latin-1") as file:
        while part := file.read(2**20):
            hashed.update(part.encode())
    return hashed.hexdigest()[:16]
