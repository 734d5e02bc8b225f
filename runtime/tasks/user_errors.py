"""An error in a task's own code is shown as that code's, with its line and without ours."""

import site
import sysconfig
import traceback
from types import TracebackType

from gpcompile.compiler.errors import InputError
from gpcompile.runtime.digests import PACKAGE

LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())


class user_code:
    """A context, written as a class because it is entered on every step."""

    def __init__(self, task: str) -> None:
        self.task = task

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        if isinstance(error, Exception | SystemExit) and not isinstance(error, InputError):
            raise InputError(_message(self.task, error)) from error


def _message(task: str, error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.filename:
        place = f"{error.filename}, line {error.lineno}"
        source = error.text
        said = error.msg
    else:
        frames = traceback.extract_tb(error.__traceback__)
        user_frames = [
            entry
            for entry in frames
            if not entry.filename.startswith((str(PACKAGE), "<", *LIBRARIES))
        ]
        frame = (user_frames or frames)[-1]
        place = f"{frame.filename}, line {frame.lineno}, in {frame.name}"
        source = frame.line
        # JAX goes on for a page about where a traced value came from.
        said = str(error).partition("\nThe error occurred while tracing")[0].strip()
    quoted = f"\n    {source.strip()}" if source else ""
    return f"{task} failed in its own code, at {place}:{quoted}\n{type(error).__name__}: {said}"
