"""gpcompile learn"""

from typing import TYPE_CHECKING, Any

import click

import gpcompile
from gpcompile.cli.common import (
    ENGINE_HELP,
    RESUME_ADVICE,
    exit_if_missed,
    exit_unless_finished,
    json_option,
    print_evidence,
    print_json,
    print_warnings,
    run_options,
)

if TYPE_CHECKING:
    from gpcompile.api.learn import LearningRun, NetworkRun


@click.command()
@click.argument("task")
@run_options
@click.option("--method", metavar="NAME", help="The learner: prototypes (the default), ppo or sac.")
@click.option("--prototypes", type=int, metavar="K", help="The most prototypes. Default: 10.")
@click.option("--steps", type=int, help="Stop after this many control steps.")
@click.option("--minutes", type=float, help="Stop after this much wall time.")
@click.option("--engine", metavar="NAME", help=ENGINE_HELP)
@json_option
def learn(task: str, out: str, as_json: bool, **options: Any) -> None:
    """Train a prototype policy or a neural network.

    A prototype policy is a short list of rules of the form "if close to this state, do this".

    TASK is a task file (robot.toml), the name of a Brax task (hopper), playground:NAME,
    gymnasium:ID or path/to/file.py:Class.
    """
    run = gpcompile.learn(task, out, **options)
    if as_json:
        print_json(run)
    else:
        _print_learning(run)
    exit_unless_finished(run.finished, RESUME_ADVICE)
    exit_if_missed(run.evidence)


def _print_learning(run: "LearningRun | NetworkRun") -> None:
    from gpcompile.api.learn import LearningRun

    if isinstance(run, LearningRun):
        first = f"The policy has {run.prototypes} prototypes. Read them with: "
        first += f"gpcompile show {run.policy}"
        last = run.verification
    else:
        first = f"The network has {run.parameters:,} parameters, and {run.operations:,} operations."
        last = f"Wrote {run.network}. `gpcompile distill` turns it into equations."
    print_warnings(run.evidence)
    click.echo(first)
    print_evidence(run.evidence)
    click.echo(
        f"Learned for {run.iterations:,} iterations, {run.steps:,} steps, in {run.seconds:,.0f} s, "
        f"of which updates took {run.update_seconds:,.0f} s."
    )
    click.echo(last)
