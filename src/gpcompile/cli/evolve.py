"""gpcompile evolve"""

from typing import TYPE_CHECKING, Any

import click

import gpcompile
from gpcompile.cli.common import (
    ENGINE_HELP,
    RESUME_ADVICE,
    exit_if_missed,
    exit_unless_finished,
    json_option,
    print_champion,
    print_evidence,
    print_front,
    print_json,
    print_warnings,
    run_options,
    search_options,
)

if TYPE_CHECKING:
    from gpcompile.api.evolve import Run


@click.command()
@click.argument("task")
@run_options
@search_options
@click.option("--from", "start", metavar="POLICY", help="Start the search from this policy.")
@click.option(
    "--keep-structure", "structure", flag_value="keep", default=None,
    help="With --from, tune only the constants.",
)  # fmt: skip
@click.option(
    "--genome",
    metavar="NAME",
    help="Cartesian or linear genetic programming: cgp (the default) or lgp.",
)
@click.option(
    "--preset",
    metavar="NAME",
    help="default, or paper for the genetic algorithm of Nadizar, Medvet and Wilson.",
)
@click.option(
    "--algorithm", metavar="NAME", help="The search: default, ga, nsga2, map-elites or linear."
)
@click.option("--engine", metavar="NAME", help=ENGINE_HELP)
@json_option
def evolve(task: str, out: str, as_json: bool, **options: Any) -> None:
    """Search for a control law for a task.

    The folder --out gets the policy and a verified controller.

    TASK is a task file (robot.toml), the name of a Brax task (hopper), playground:NAME,
    gymnasium:ID or path/to/file.py:Class.
    """
    run = gpcompile.evolve(task, out, **options)
    if as_json:
        print_json(run)
    else:
        _print_run(run)
    exit_unless_finished(run.finished, RESUME_ADVICE)
    exit_if_missed(run.evidence)


def _print_run(run: "Run") -> None:
    print_warnings(run.evidence)
    print_front(run.front)
    print_champion(run.operations, run.equations)
    print_evidence(run.evidence)
    click.echo(
        f"Searched {run.generations:,} generations, {run.steps:,} steps, in {run.seconds:,.0f} s."
    )
    if run.first_law:
        click.echo(f"{run.first_law} has a first law from the model, to edit and give as --sketch.")
    click.echo(run.verification)
