"""Running a command as a user types it."""

from click.testing import CliRunner

from gpcompile.cli import main


def cli(line, *more):
    return CliRunner().invoke(main, [*line.split(), *map(str, more)], catch_exceptions=False)
