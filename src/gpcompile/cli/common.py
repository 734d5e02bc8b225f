"""What the commands share."""

import click
import msgspec

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def print_json(result: object) -> None:
    """Print structs, dataclasses and plain data. Paths become text, and NaN becomes null."""
    click.echo(msgspec.json.format(msgspec.json.encode(result, enc_hook=str)))
