"""gpcompile check"""

import click

import gpcompile
from gpcompile.cli.common import json_option, print_result


@click.command()
@click.argument("policy")
@json_option
def check(policy: str, as_json: bool) -> None:
    """Review a policy: its requirements, its worst case, a long run, and the loop's margins."""
    result = gpcompile.check(policy)
    text = f"{result.failed} of {result.episodes} episodes fail."
    print_result(result, text, as_json, not result.mostly_fails)
