"""The `gpcompile` command."""

import atexit
import gc
import logging
import sys
from typing import Any

import click

from gpcompile.cli.check import check
from gpcompile.cli.common import INTERRUPTED
from gpcompile.cli.diff import diff
from gpcompile.cli.distill import distill
from gpcompile.cli.evaluate import evaluate
from gpcompile.cli.evolve import evolve
from gpcompile.cli.examples import examples
from gpcompile.cli.explain import explain
from gpcompile.cli.export import export
from gpcompile.cli.fit import fit
from gpcompile.cli.import_policy import import_
from gpcompile.cli.init import init
from gpcompile.cli.learn import learn
from gpcompile.cli.replay import replay
from gpcompile.cli.report import report
from gpcompile.cli.show import show
from gpcompile.cli.stress import stress
from gpcompile.cli.study import study
from gpcompile.cli.tasks import tasks
from gpcompile.cli.tidy import tidy
from gpcompile.cli.verify import verify
from gpcompile.compiler.errors import CheckError, InputError
from gpcompile.compiler.log import working


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Turns errors into one message and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """List the commands in the order of a user's work, and not by the alphabet."""
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with working("Working"):  # for any step that does not name itself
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
    commands=[
        examples,
        init,
        tasks,
        import_,
        fit,
        evolve,
        learn,
        distill,
        evaluate,
        check,
        stress,
        explain,
        tidy,
        show,
        replay,
        diff,
        export,
        verify,
        study,
        report,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="gpcompile")
def main() -> None:
    """Evolve small control laws for a robot, and export them as readable C, NumPy or JAX.

    A project usually goes through init, evolve, check and export. For the options of a command,
    run `gpcompile COMMAND --help`.

    The exit status is 0 for success, 1 for a check that failed and 2 for bad input.
    """
    # Tracing makes millions of lasting objects, which would be scanned over and over, and at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Playground installs Warp, which MJX would spend seconds loading, and which no engine uses.
    sys.modules.setdefault("warp", None)  # type: ignore[arg-type]
    logging.getLogger("jax._src.xla_bridge").addFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """Tell whether to show one of JAX's log messages.

    JAX's plugin prints a traceback where no GPU can be used. An engine says why in one line.
    """
    from gpcompile.runtime.engines.accelerated import has_gpu

    return "cuda" not in record.getMessage().lower() or has_gpu()
