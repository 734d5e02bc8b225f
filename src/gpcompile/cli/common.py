"""What the commands share."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

if TYPE_CHECKING:
    from gpcompile.compiler.policy.policy import Evidence

INTERRUPTED = 130  # the exit status that shells give for Ctrl-C

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
conditions_option = click.option(
    "--conditions",
    metavar="FILE",
    help="A TOML file of delay, noise and model errors, which override the task's.",
)
trust_option = click.option(
    "--trust",
    is_flag=True,
    help="Run a task's Python code that a policy or study names and that you have not run before.",
)


def print_json(result: object) -> None:
    """Print structs, dataclasses and plain data. Paths become text, and NaN becomes null."""
    click.echo(msgspec.json.format(msgspec.json.encode(result, enc_hook=str)))


def print_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*titles, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    # Wide enough never to cut a path short; rich takes only the width that it needs.
    console = Console(markup=False, highlight=False, emoji=False, width=1000)
    with console.capture() as captured:
        console.print(table)
    click.echo(captured.get(), nl=False)  # which copes with a terminal that is set to ASCII


def exit_unless_finished(finished: bool, advice: str) -> None:
    if not finished:
        click.echo(advice, err=True)
        raise SystemExit(INTERRUPTED)


def exit_if_missed(evidence: "Evidence | None") -> None:
    """End a run with status 1 if its champion misses a requirement that the user wrote."""
    from gpcompile.compiler.text import printable

    if evidence and evidence.missed:
        names = printable(", ".join(evidence.missed))
        click.echo(f"Missed requirements: {names}. The best attempt is on disk.", err=True)
        raise SystemExit(1)


PATH = click.Path(path_type=Path, readable=False)  # the API reports what it cannot read


def _ranges(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, tuple[float | None, float | None]]:
    ranges = {}
    for text in texts:
        try:
            name, span = text.rsplit("=", 1)
            low, high = (float(end) if end.strip() else None for end in span.split(":"))
        except ValueError:
            raise click.BadParameter(f"write {text!r} as NAME=LOW:HIGH, like i0=-1:2.5.") from None
        ranges[name.strip()] = (low, high)
    return ranges


range_option = click.option(
    "--range",
    "ranges",
    metavar="NAME=LOW:HIGH",
    multiple=True,
    callback=_ranges,
    help="The range of a signal. Repeat the option for more signals. Either end may be empty.",
)


def print_result(result: object, text: str, as_json: bool, passed: bool = True) -> None:
    if as_json:
        print_json(result)
    else:
        click.echo(text)
    if not passed:
        raise SystemExit(1)


RESUME_ADVICE = "Stopped early with the best so far. Go on with --resume."


BACKEND_HELP = "The physics of a Brax task: generalized, positional, spring or mjx."
ENGINE_HELP = "What runs the simulation: auto (the fastest), native, cuda, xla or mujoco."
PERIOD_HELP = "The seconds between rows, for a log without a clock."
SEED_HELP = "The random seed of the episodes."


def run_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--out", required=True, metavar="DIR", help="A new folder for the results."),
        click.option("--resume", is_flag=True, help="Continue the stopped run in --out."),
        click.option(
            "--config", metavar="FILE", help="A TOML file of settings. Flags override it."
        ),
        click.option("--seed", type=int, help="The random seed. Default: 0."),
        click.option("--threads", type=int, help="The number of cores to use. Default: all."),
        click.option("--backend", metavar="NAME", help=BACKEND_HELP),
        conditions_option,
    ]
    return with_options(command, options)


def search_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--minutes", type=float, help="Stop the search after this much wall time."),
        click.option(
            "--generations",
            type=int,
            help="Stop after this many generations. The result is reproducible.",
        ),
        click.option(
            "--steps",
            type=int,
            help="Stop after this many control steps. The result is reproducible.",
        ),
        click.option(
            "--sketch", metavar="FILE", help="Equations with holes (?) for the search to fill."
        ),
        click.option(
            "--max-operations", type=int, help="The most operations that the law may have."
        ),
        click.option(
            "--memory",
            type=int,
            metavar="N",
            help="The most filters, integrators and clocks that the law may have.",
        ),
    ]
    return with_options(command, options)


def with_options(command: Callable[..., None], options: Sequence[Any]) -> Callable[..., None]:
    for option in reversed(options):
        command = option(command)
    return command


def print_front(front: Sequence[Any]) -> None:
    """Print a run's policies, each of which has `operations`, `evidence` and a `path`."""
    from gpcompile.compiler.codegen.evidence_text import RETURNS, percent, return_text

    results = [entry.evidence for entry in front]
    last = front[-1].evidence
    columns: dict[str, list[Any]] = {"operations": [entry.operations for entry in front]}
    columns[f"mean {RETURNS[last.objective]}"] = [
        return_text(result.objective, result.mean) for result in results
    ]
    if last.pass_rate is not None:
        columns["pass rate"] = [percent(result.pass_rate) for result in results]
    columns |= {
        "ended early": [result.ended_early for result in results],
        "policy": [entry.path for entry in front],
    }
    print_table(list(columns), zip(*columns.values(), strict=True))


def print_champion(operations: int, equations: Sequence[str]) -> None:
    click.echo(f"\nThe champion has {operations} operations:")
    click.echo("".join(f"    {equation}\n" for equation in equations))


def print_warnings(evidence: "Evidence | None") -> None:
    """Say that a policy fails or drifts. A summary calls this before it prints anything else."""
    from gpcompile.compiler.codegen.evidence_text import warnings_of

    for warning in warnings_of(evidence):
        click.echo(warning)


def print_evidence(evidence: "Evidence") -> None:
    from gpcompile.compiler.codegen import evidence_text as text
    from gpcompile.compiler.policy.conditions import describe_conditions
    from gpcompile.compiler.text import printable

    counts = [f"{printable(rule)} in {count:,}" for rule, count in evidence.fails.items() if count]
    ended_by = f" ({'; '.join(counts)})" if counts else ""
    returns = "\n".join(text.returns_in_words(evidence)).removesuffix(".")
    click.echo(f"{returns}; {text.endings(evidence)}{ended_by}.")
    conditions = (
        f"Conditions: {describe_conditions(evidence.conditions)}." if evidence.conditions else ""
    )
    shares = ", ".join(f"{share:.0%}" for share in evidence.at_limits)
    changes = ", ".join(f"{change:g}" for change in evidence.mean_changes)
    motors = f"For each action, the saturated steps: {shares}; the mean change per call: {changes}."
    lines = [motors, conditions, text.second_opinion(evidence), text.long_run_in_words(evidence)]
    lines.append(text.margins_in_words(evidence.margins, evidence.requirements, evidence.objective))
    lines += text.review_lines(evidence)
    click.echo("\n".join(filter(None, lines)))
