"""What `evolve` and `learn` share."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from gpcompile.api.progress import progress_bar
from gpcompile.compiler.errors import CheckError, located
from gpcompile.compiler.files import PathLike, read_text
from gpcompile.compiler.limits import check_count
from gpcompile.compiler.log import working
from gpcompile.compiler.policy.conditions import as_table, locate_condition_errors, read_conditions
from gpcompile.compiler.policy.policy import Policy
from gpcompile.runtime import tasks
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.verification.verify import Verdict
from gpcompile.search.method import Command
from gpcompile.search.methods import check_values
from gpcompile.search.runs.config import read_config
from gpcompile.search.runs.folder import POLICY
from gpcompile.search.runs.resume import Request, make_request
from gpcompile.search.runs.run import RunResults, run


def perform_run(
    command: Command,
    task: PathLike,
    folder: Path,
    settings: Mapping[str, Any],
    *,
    start: Policy | None = None,
    config: PathLike | None,
    resume: bool,
    threads: int | None,
    progress: bool,
) -> RunResults:
    """Check what was asked, and run it. `settings` take precedence over `config`."""
    check_threads(threads)
    values, sketch = given_settings(command, settings, config)
    values["task"] = tasks.canonical(task)
    with working("Running", shown=progress):
        with locate_condition_errors(settings.get("conditions"), config):
            request = make_request(command, folder, values, start, resume, sketch_file=sketch)
        return run_shown(request, folder, threads, progress)


def run_shown(
    request: Request,
    folder: Path,
    threads: int | None,
    progress: bool,
    judge: Judge | None = None,
) -> RunResults:
    """Run with a progress bar, and raise if the controller fails its verification."""
    status = partial(request.method.status, request.settings)
    results = run(request, folder, threads, progress_bar(request.settings, status, progress), judge)
    check_verdict(results.verdict, folder)
    return results


def check_threads(threads: int | None) -> None:
    check_count("threads", 1 if threads is None else threads, 1, 4096)


def given_settings(
    command: Command, settings: Mapping[str, Any], config: PathLike | None
) -> tuple[dict[str, Any], PathLike | None]:
    """Return the settings with their files' contents in place of names, and the sketch's file."""
    values = {}
    if config is not None:
        values = read_config(Path(config))
        with located(config):
            check_values(values, command)
    values |= {key: value for key, value in settings.items() if value is not None}
    if (source := settings.get("conditions")) is not None:
        values["conditions"] = as_table(read_conditions(source))
    # A config holds a sketch's text, or the name of its file.
    sketch = settings.get("sketch")
    if sketch is None and config and "=" not in str(values.get("sketch", "=")):
        sketch = Path(config).parent / str(values["sketch"])
    return values | ({} if sketch is None else {"sketch": read_text(Path(sketch))}), sketch


def check_verdict(verdict: Verdict | None, folder: Path) -> None:
    if verdict and not verdict.passed:
        raise CheckError(f"{verdict.summary}\nThe policy is saved in {folder / POLICY}.")
