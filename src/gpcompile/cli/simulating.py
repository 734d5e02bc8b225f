"""The commands that know tasks: tasks, evolve, learn and evaluate."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

import gpcompile
from gpcompile.cli.common import exit_unless_finished, json_option, print_json, print_table

if TYPE_CHECKING:
    from gpcompile.api.evolving import Run
    from gpcompile.api.learning import LearningRun
    from gpcompile.api.simulating import TaskInfo
    from gpcompile.compiler.policy import Evidence

_GO_ON = "Stopped early with the best so far. Go on with --resume."
_BACKEND_HELP = "generalized, positional, spring or mjx."
_ENGINE_HELP = "auto (xla on a GPU, otherwise native), native or xla."


def _run_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--out", required=True, metavar="DIR", help="A new folder for the results."),
        click.option("--resume", is_flag=True, help="Go on with the run in --out."),
        click.option("--config", metavar="FILE", help="TOML settings; flags take precedence."),
        click.option("--seed", type=int, help="0 unless given."),
        click.option("--threads", type=int, help="Cores that simulate; all unless given."),
        click.option("--backend", metavar="NAME", help=_BACKEND_HELP),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@click.argument("task", required=False)
@json_option
def tasks(task: str | None, as_json: bool) -> None:
    """List the tasks, or one task's observations and actions."""
    found = gpcompile.tasks(task)
    if as_json:
        print_json(found)
    elif task is not None:
        _print_task(found[0])
    else:
        rows = [(x.name, len(x.observations), len(x.actions), x.backend, x.summary) for x in found]
        print_table(("task", "observations", "actions", "backend", "goal"), rows)


@click.command()
@click.argument("task")
@_run_options
@click.option("--minutes", type=float, help="Search for this long.")
@click.option("--generations", type=int, help="Search for this many; a seed then repeats exactly.")
@click.option("--max-operations", type=int, help="A hard limit on the size of the result.")
@click.option("--from", "start", metavar="POLICY", help="Begin at this policy.")
@click.option(
    "--keep-structure", "structure", flag_value="keep", default=None,
    help="With --from, tune only the constants.",
)  # fmt: skip
@click.option("--genome", metavar="NAME", help="cgp (the default) or lgp.")
@click.option("--preset", metavar="NAME", help="default, or paper for the paper's exact GA.")
@click.option("--algorithm", metavar="NAME", help="default, ga, nsga2, map-elites or linear.")
@click.option("--engine", metavar="NAME", help=_ENGINE_HELP)
@json_option
def evolve(task: str, out: str, as_json: bool, **options: Any) -> None:
    """Search for a policy, and write it with a verified controller.

    TASK is one of Brax's, gymnasium:ID, or path/to/file.py:Class for your own robot.
    """
    run = gpcompile.evolve(task, out, **options)
    if as_json:
        print_json(run)
    else:
        _print_run(run)
    exit_unless_finished(run.finished, _GO_ON)


@click.command()
@click.argument("task")
@_run_options
@click.option("--prototypes", type=int, metavar="K", help="The most rules; 10 unless given.")
@click.option("--steps", type=int, help="Steps of experience; 3,000,000 without --minutes.")
@click.option("--minutes", type=float, help="Learn for this long.")
@click.option("--engine", metavar="NAME", help="auto (native where it can), native or xla.")
@json_option
def learn(task: str, out: str, as_json: bool, **options: Any) -> None:
    """Learn a prototype policy: rules of the form "if close to this state, do this".

    TASK is one of Brax's, gymnasium:ID, or path/to/file.py:Class for your own robot.
    """
    run = gpcompile.learn(task, out, **options)
    if as_json:
        print_json(run)
    else:
        _print_learning(run)
    exit_unless_finished(run.finished, _GO_ON)


@click.command()
@click.argument("policy")
@click.option("--episodes", default=100, show_default=True)
@click.option("--seed", default=0, show_default=True, help="Decides the starts.")
@click.option("--engine", default="auto", metavar="NAME", help=_ENGINE_HELP)
@click.option("--backend", metavar="NAME", help=_BACKEND_HELP)
@click.option("--task", metavar="TASK", help="Another task with the same sizes.")
@json_option
def evaluate(policy: str, as_json: bool, **options: Any) -> None:
    """Score a policy on whole episodes under the task's own reward."""
    result = gpcompile.evaluate(policy, **options)
    if as_json:
        print_json(result)
    else:
        how = f", {result.backend} physics, {result.engine} engine"
        click.echo(result.task + ("" if result.engine == "gymnasium" else how))
        _print_evidence(result)


def _print_task(task: "TaskInfo") -> None:
    from gpcompile.compiler.listing import span

    click.echo(f"{task.name}: {task.summary}.\n")
    marks = {task.backend: " (default)"}
    periods = [
        (name + marks.get(name, ""), f"{x:g} s" if x else "not stated")
        for name, x in task.periods.items()
    ]
    print_table(("backend", "period"), periods)
    for title, signals in (("observation", task.observations), ("action", task.actions)):
        ranges = [span(x.low, x.high).replace("any", "") for x in signals]
        click.echo()
        rows = [(k, x.name, x.unit, ranges[k]) for k, x in enumerate(signals)]
        print_table(("index", title, "unit", "range"), rows)
    for note in task.notes:
        click.echo(f"\n{click.wrap_text(note)}")


def _print_run(run: "Run") -> None:
    rows = [
        (x.operations, f"{x.evidence.mean:,.1f}", x.evidence.ended_early, x.path) for x in run.front
    ]
    print_table(("operations", "mean return", "ended early", "policy"), rows)
    click.echo(f"\nThe champion has {run.operations} operations:")
    click.echo("".join(f"    {equation}\n" for equation in run.equations))
    _print_evidence(run.evidence)
    click.echo(
        f"Searched {run.generations:,} generations, {run.steps:,} steps, in {run.seconds:,.0f} s."
    )
    click.echo(run.verification)


def _print_learning(run: "LearningRun") -> None:
    click.echo(
        f"The policy has {run.prototypes} prototypes. Read them with: gpcompile show {run.policy}"
    )
    _print_evidence(run.evidence)
    click.echo(
        f"Learned for {run.iterations:,} iterations, {run.steps:,} steps, in {run.seconds:,.0f} s, "
        f"of which updates took {run.update_seconds:,.0f} s."
    )
    click.echo(run.verification)


def _print_evidence(evidence: "Evidence") -> None:
    click.echo(
        f"Mean return {evidence.mean:,.1f} over {evidence.episodes} fresh episodes; "
        f"doing nothing scores {evidence.idle_mean:,.1f}.\n"
        f"Median {evidence.median:,.1f}, worst {evidence.worst:,.1f}, best {evidence.best:,.1f}; "
        f"{evidence.ended_early} ended early and {evidence.diverged} diverged."
    )


COMMANDS: list[click.Command] = [tasks, evolve, learn, evaluate]
