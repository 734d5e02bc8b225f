"""The commands that read, write and check policies without simulating."""

import warnings
from pathlib import Path
from typing import Any

import click

import gpcompile
from gpcompile.cli.common import json_option, print_json

_PATH = click.Path(path_type=Path, readable=False)  # the API reports what it cannot read


def _ranges(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, tuple[float | None, float | None]]:
    ranges = {}
    for text in texts:
        try:
            name, span = text.rsplit("=", 1)
            low, high = (float(end) if end.strip() else None for end in span.split(":"))
        except ValueError:
            raise click.BadParameter(f"write {text!r} as NAME=LOW:HIGH, like i0=-1:2.5.") from None
        ranges[name.strip()] = (low, high)
    return ranges


def _signals(
    context: click.Context, option: click.Parameter, text: str | None
) -> int | list[str] | None:
    if text is None:
        return None
    try:
        return int(text)
    except ValueError:
        return [name.strip() for name in text.split(",")]


_range_option = click.option(
    "--range",
    "ranges",
    metavar="NAME=LOW:HIGH",
    multiple=True,
    callback=_ranges,
    help="State an observation's range. May be repeated, and an end may be left out.",
)


@click.command()
@click.argument("policy", type=_PATH)
@click.option("-o", "--output", type=_PATH, required=True, help="NAME.py, or NAME.c for C.")
@click.option(
    "--target",
    metavar="jax|numpy|c",
    help="Default: c for NAME.c; for NAME.py, that of the existing file, or else jax.",
)
@click.option("--check", is_flag=True, help="Write nothing; exit 1 with a diff if out of date.")
@json_option
def export(policy: Path, output: Path, target: str | None, check: bool, as_json: bool) -> None:
    """Write a standalone controller for POLICY. For C, also its header."""
    result = gpcompile.export(policy, output, target=target, check=check)
    _report(result, result.diff + result.summary, as_json, result.passed)


@click.command()
@click.argument("policy", type=_PATH)
@click.argument("file", type=_PATH, required=False)
@json_option
def verify(policy: Path, file: Path | None, as_json: bool) -> None:
    """Run a controller FILE and hold it against POLICY. Without FILE, try every target."""
    result = gpcompile.verify(policy, file)
    _report(result, result.summary, as_json, result.passed)


@click.command()
@click.argument("policy", type=_PATH)
@click.option("--format", metavar="text|latex|svg", default="text", help="Default: text.")
@_range_option
@json_option
def show(policy: Path, as_json: bool, **options: Any) -> None:
    """Print POLICY's equations and what can be proved about it, or draw it."""
    result = gpcompile.show(policy, **options)
    _report(result, result.text, as_json)


@click.command()
@click.argument("old", type=_PATH)
@click.argument("new", type=_PATH)
@_range_option
@click.option("--episodes", default=100, show_default=True, help="Paired episodes; 0 for none.")
@click.option("--seed", default=0, show_default=True, help="Picks the episodes' starts.")
@click.option("--engine", metavar="auto|native|xla", default="auto", help="Default: auto.")
@json_option
def diff(old: Path, new: Path, as_json: bool, **options: Any) -> None:
    """Compare two policies: equations, size, actions and returns."""
    result = gpcompile.diff(old, new, **options)
    _report(result, result.text, as_json)


@click.command("import")
@click.argument("source", type=_PATH)
@click.option("-o", "--output", type=_PATH, required=True, help="The policy file to write.")
@click.option("--task", help="Take names, bounds and the period from this task.")
@click.option("--backend", help="The task's backend, if not its default.")
@click.option("--observations", metavar="N|A,B,..", callback=_signals, help="A count, or names.")
@click.option("--actions", metavar="N|A,B,..", callback=_signals, help="Default: o0, o1, ..")
@_range_option
@click.option("--cgpax", is_flag=True, help="Add cgpax's hidden tanh and constant inputs.")
@click.option("--config", type=_PATH, help="The config.yaml that goes with a genome.npy.")
@json_option
def import_(source: Path, output: Path, as_json: bool, **options: Any) -> None:
    """Make a policy from equations, a generated controller or a cgpax genome."""
    from gpcompile.compiler.listing import Listing

    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        listing = Listing(gpcompile.import_policy(source, output, **options))
    for warning in caught or ():
        click.echo(f"Warning: {warning.message}", err=True)
    equations = listing.equation_texts()
    result = {"policy": output, "operations": listing.operations, "equations": equations}
    _report(result, f"Wrote {output} ({listing.size()}).", as_json)


def _report(result: object, text: str, as_json: bool, passed: bool = True) -> None:
    if as_json:
        print_json(result)
    else:
        click.echo(text)
    if not passed:
        raise SystemExit(1)


COMMANDS: list[click.Command] = [export, verify, show, diff, import_]
