"""gpcompile distill"""

from typing import TYPE_CHECKING, Any

import click

import gpcompile
from gpcompile.cli.common import (
    ENGINE_HELP,
    PERIOD_HELP,
    RESUME_ADVICE,
    exit_if_missed,
    exit_unless_finished,
    json_option,
    print_champion,
    print_evidence,
    print_front,
    print_json,
    print_table,
    print_warnings,
    run_options,
    search_options,
    trust_option,
)
from gpcompile.cli.network import network_option

if TYPE_CHECKING:
    from gpcompile.api.distill import Distillation


@click.command()
@click.argument("teacher")
@run_options
@click.option(
    "--task", metavar="TASK", help="The task to imitate and search on. Default: the teacher's."
)
@click.option(
    "--actions", default="", metavar="NAMES", help="The log's action columns, separated by commas."
)
@click.option(
    "--observations", default="", metavar="NAMES", help="The log's columns that the law may read."
)
@click.option(
    "--mapping", metavar="FILE", help="A TOML file of the log's names, units, signs and zeros."
)
@click.option("--period", type=float, metavar="S", help=PERIOD_HELP)
@search_options
@click.option("--engine", metavar="NAME", help=ENGINE_HELP)
@network_option
@trust_option
@json_option
def distill(teacher: str, out: str, as_json: bool, **options: Any) -> None:
    """Find a small law from a network, a policy or a log.

    TEACHER is an ONNX file, a policy file, a run folder, or a CSV log of a controller.
    """
    run = gpcompile.distill(teacher, out, **options)
    if as_json:
        print_json(run)
    else:
        _print_run(run)
    exit_unless_finished(run.finished, RESUME_ADVICE)
    exit_if_missed(run.evidence)


def _print_run(run: "Distillation") -> None:
    from gpcompile.compiler.codegen.evidence_text import fit_in_words

    if run.evidence:
        print_warnings(run.evidence)
        print_front(run.front)
    else:
        rows = [
            (law.operations, ", ".join(map(str, law.fit.errors)), law.path)
            for law in run.front
            if law.fit
        ]
        print_table(("operations", "held-out error", "policy"), rows)
    print_champion(run.operations, run.equations)
    if run.evidence:
        print_evidence(run.evidence)
    if run.fit:
        click.echo(
            "\n".join(fit_in_words(run.fit, gpcompile.load_policy(run.policy).interface.actions))
        )
    if teacher := run.teacher:
        kept = ""
        if teacher.kept is not None:
            share = f"{teacher.kept:.0%} of its gain over the zero-action baseline"
            kept = f" The champion keeps {share}."
        click.echo(
            f"The teacher scores {teacher.mean:,.1f} with {teacher.operations:,} operations.{kept}"
        )
    click.echo(run.verification)
