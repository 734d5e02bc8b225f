"""What `evolve` and `learn` share: settings, holding the folder, and delivering the result."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gpcompile.api.export import export
from gpcompile.api.verify import verify
from gpcompile.compiler.errors import CheckError, DiskError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.limits import check_count
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.policy.storage import write_policy
from gpcompile.runtime import tasks
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs.config import read_config
from gpcompile.search.runs.locking import locked
from gpcompile.search.runs.signals import stop_requests


def gather_settings(
    task: str,
    config: PathLike | None,
    check: Callable[[Mapping[str, Any]], object],
    keywords: Mapping[str, Any],
    threads: int | None,
) -> dict[str, Any]:
    """What the user gave for a run, with keywords taking precedence over the config file."""
    tasks.forget()
    check_count("threads", 1 if threads is None else threads, 1, 4096)
    given = read_config(Path(config), check) if config is not None else {}
    given |= {key: value for key, value in keywords.items() if value is not None}
    return given | {"task": tasks.canonical(task)}


@contextlib.contextmanager
def holding(
    folder: Path, resume: bool, settings: Mapping[str, Any], start: Policy | None = None
) -> Iterator[threading.Event]:
    """Settings are saved before anything slow, so that even an early kill can be resumed.

    Ctrl-C and SIGTERM set the event.
    """
    held = locked(folder) if resume else run_folder.created(folder, settings, start)
    with stop_requests() as stop, held:
        try:
            yield stop
        except DiskError as error:
            raise DiskError(f"{error} Once that is fixed, go on with --resume.") from None


def deliver(policy: Policy, folder: Path) -> str:
    """Write a run's result with a verified controller, and return the verdict."""
    policy_file, controller = folder / run_folder.POLICY, folder / run_folder.CONTROLLER
    write_policy(policy, policy_file)
    export(policy, controller)
    verification = verify(policy, controller)
    if not verification.passed:
        raise CheckError(f"{verification.summary}\nThe policy is saved in {policy_file}.")
    return verification.summary
