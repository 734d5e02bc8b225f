"""The commands that simulate."""

import click

COMMANDS: list[click.Command] = []
