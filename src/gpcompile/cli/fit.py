"""gpcompile fit"""

import shlex
from typing import TYPE_CHECKING, Any

import click

import gpcompile
from gpcompile.cli.common import PERIOD_HELP, json_option, print_json, print_table

if TYPE_CHECKING:
    from gpcompile.api.fit import Fit


@click.command()
@click.argument("task")
@click.argument("logs", nargs=-1, required=True)
@click.option(
    "--out",
    required=True,
    metavar="DIR",
    help="The folder for the fitted model, its task file and a report.",
)
@click.option(
    "--mapping", metavar="FILE", help="A TOML file of the logs' names, units, signs and zeros."
)
@click.option(
    "--parameters",
    default="",
    metavar="NAMES",
    help="The parameters to fit, as in damping,pole.mass. -mass fits all but the masses.",
)
@click.option("--period", type=float, metavar="S", help=PERIOD_HELP)
@click.option(
    "--engine",
    default="auto",
    metavar="NAME",
    help="What runs the simulation: auto, native or mujoco.",
)
@click.option("--threads", type=int, help="The number of cores to use. Default: all.")
@json_option
def fit(task: str, logs: tuple[str, ...], out: str, as_json: bool, **options: Any) -> None:
    """Fit a task's model to logs of the real robot.

    TASK is a task file, and LOGS are CSV files.
    """
    result = gpcompile.fit(task, logs, out, **options)
    if as_json:
        print_json(result)
    else:
        _print_fit(result)
    if not result.improved:
        raise SystemExit(1)


def _print_fit(result: "Fit") -> None:
    from gpcompile.compiler.text import printable

    for warning in result.warnings:
        click.echo(f"Warning: {warning}\n")
    rows = [
        (
            printable(parameter.name),
            f"{parameter.before:.4g}",
            f"{parameter.value:.4g}",
            f"{parameter.low:.4g} to {parameter.high:.4g}",
            printable(parameter.unit),
            "yes" if parameter.identified else "no",
        )
        for parameter in result.parameters
    ]
    print_table(("parameter", "before", "fitted", "99% interval", "unit", "identified"), rows)
    click.echo(f"\nRMS error on held-out windows, over {result.horizon:.2g} s of open loop:")
    errors = [
        (
            printable(name),
            f"{error:.3g}",
            f"{result.after[name]:.3g}",
            printable(result.units[name]),
        )
        for name, error in result.before.items()
    ]
    print_table(("observation", "before", "after", "unit"), errors)
    click.echo(f"\nThe delay is {1000 * result.delay:.1f} ms.")
    click.echo(f"Wrote {result.model}, {result.task} and {result.report}.")
    if result.improved:
        click.echo(f"Next: gpcompile evolve {shlex.quote(result.task)} --from POLICY --out DIR")
