"""gpcompile check"""

from typing import Any

import click

import gpcompile
from gpcompile.cli.common import PERIOD_HELP, json_option, print_result
from gpcompile.cli.evaluate import episode_options


@click.command()
@click.argument("policy")
@click.option("-o", "--output", metavar="PAGE.html", help="Also write an offline page with plots.")
@click.option("--markdown", is_flag=True, help="Print the review as Markdown.")
@click.option(
    "--episodes",
    type=int,
    help="The number of held-out episodes. Default: 1,000, or 200 on a slow engine.",
)
@click.option("--trajectories", metavar="FILE.csv", help="Write the worst episode as a log.")
@click.option("--log", metavar="LOG.csv", help="Check a robot's log in place of the design.")
@click.option(
    "--mapping", metavar="FILE", help="A TOML file of the log's names, units, signs and zeros."
)
@click.option("--period", type=float, metavar="S", help=PERIOD_HELP)
@episode_options
@json_option
def check(policy: str, markdown: bool, as_json: bool, **options: Any) -> None:
    """Review a policy before it goes onto a robot.

    The review tests the requirements, the worst case, a long run and the stability margins.
    With --log, the command checks whether a robot computed the policy's actions and met the
    requirements. The exit status is 1 unless every part passes.

    POLICY is a policy file or a run folder.
    """
    from gpcompile.analysis.review import log_table, table
    from gpcompile.runtime.judging.verdicts import LogCheck

    if markdown and as_json:
        raise click.UsageError("give --markdown or --json, not both.")
    result = gpcompile.check(policy, **options)
    sheet = log_table.sheet_of(result) if isinstance(result, LogCheck) else table.sheet_of(result)
    text = table.as_markdown(sheet) if markdown else table.as_text(sheet)
    if result.page and not markdown:
        text += f"\nWrote {result.page}."
    print_result(result, text, as_json, result.passed)
