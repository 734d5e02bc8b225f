"""What `evolve` and `learn` share."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from gpcompile.api.progress import progress_bar
from gpcompile.compiler.errors import CheckError, located
from gpcompile.compiler.files import PathLike, read_text
from gpcompile.compiler.limits import check_count
from gpcompile.compiler.policy.conditions import as_table, lines_in, read_conditions
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.policy.sketches import parse_sketch
from gpcompile.runtime import tasks
from gpcompile.search.method import Command
from gpcompile.search.methods import check_values
from gpcompile.search.runs.config import read_config
from gpcompile.search.runs.folder import POLICY
from gpcompile.search.runs.resume import make_request
from gpcompile.search.runs.run import RunResults, run


def perform_run(
    command: Command,
    task: str,
    folder: Path,
    settings: Mapping[str, Any],
    *,
    start: Policy | None = None,
    config: PathLike | None,
    resume: bool,
    threads: int | None,
    progress: bool,
) -> tuple[Policy, RunResults, str]:
    """The champion, all results, and the verdict. `settings` take precedence over `config`."""
    check_count("threads", 1 if threads is None else threads, 1, 4096)
    given = {}
    if config is not None:
        given = read_config(Path(config))
        with located(config):
            check_values(given, command)
    given |= {key: value for key, value in settings.items() if value is not None}
    if (source := settings.get("conditions")) is not None:
        given["conditions"] = as_table(read_conditions(source))
    # A config holds a sketch's text, or the name of its file.
    sketch = settings.get("sketch")
    if sketch is None and config and "=" not in str(given.get("sketch", "=")):
        sketch = Path(config).parent / str(given["sketch"])
    if sketch is not None:
        given["sketch"] = read_text(Path(sketch))
        interface = tasks.resolve(task, given.get("backend")).interface
        with located(sketch):
            parse_sketch(given["sketch"], interface)
    with lines_in(source, config):
        request = make_request(
            command, folder, given | {"task": tasks.canonical(task)}, start, resume
        )
    status = partial(request.method.status, request.settings)
    results = run(request, folder, threads, progress_bar(request.settings, status, progress))
    assert results.verdict and isinstance(results.champion, Policy)
    if not results.verdict.passed:
        raise CheckError(f"{results.verdict.summary}\nThe policy is saved in {folder / POLICY}.")
    return results.champion, results, results.verdict.summary
