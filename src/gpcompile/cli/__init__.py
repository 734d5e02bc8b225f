"""The `gpcompile` command."""

import click


@click.group()
def main() -> None:
    """Evolve tiny robot control policies and compile them to readable, checked source code."""
