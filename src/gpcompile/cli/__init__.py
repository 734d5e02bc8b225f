"""The `gpcompile` command."""

from typing import Any

import click

from gpcompile.cli import analysing, compiling, simulating
from gpcompile.cli.common import INTERRUPTED
from gpcompile.compiler.errors import CheckError, InputError


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Turns errors into one message and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise _BadInput(str(error)) from None
        except CheckError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough
        except OSError as error:  # such as a full temporary folder
            raise _BadInput(str(error)) from None
        except KeyboardInterrupt:
            click.echo("Stopped.", err=True)
            raise SystemExit(INTERRUPTED) from None


@click.group(
    cls=_Commands,
    commands=[*simulating.COMMANDS, *compiling.COMMANDS, *analysing.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="gpcompile")
def main() -> None:
    """Evolve tiny robot control policies and compile them to readable, checked source code.

    The exit status is 0 for success, 1 for a check that failed and 2 for bad input.
    """
