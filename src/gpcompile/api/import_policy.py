"""Making a policy from equations, from a controller's docstring, or from cgpax's files."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from msgspec import structs

from gpcompile.compiler.codegen.expressions import print_statements
from gpcompile.compiler.codegen.statements import plan_statements
from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import PathLike, read_text
from gpcompile.compiler.importers.controller_comment import equations_in, interface_in
from gpcompile.compiler.limits import MAX_ACTIONS, MAX_OBSERVATIONS, check_count
from gpcompile.compiler.policy.genomes import Genome
from gpcompile.compiler.policy.policy import (
    Equations,
    Interface,
    Policy,
    Provenance,
    Signal,
    names_of,
)
from gpcompile.compiler.policy.storage import read_policy, write_policy
from gpcompile.compiler.policy.validation import validate
from gpcompile.compiler.proof.proofs import Ranges, with_ranges
from gpcompile.runtime.tasks import canonical, describe, forget

Signals = int | Sequence[str]


def import_policy(
    source: PathLike,
    output: PathLike | None = None,
    *,
    task: str | None = None,
    backend: str | None = None,
    observations: Signals | None = None,
    actions: Signals | None = None,
    ranges: Ranges | None = None,
    cgpax: bool = False,
    config: PathLike | None = None,
) -> Policy:
    """Read a policy from `source`, and write it to `output` if one is given.

    `source` holds equations, or is a generated controller, or is cgpax's genome.npy with its
    `config`. Give a `task`, or else `observations` and perhaps `actions`, each a count or names.
    `cgpax` adds the tanh and the two constant inputs that its equation files leave out.
    `ranges` states (low, high) for observations by name. Only an earlier import is overwritten.
    """
    path = Path(source)
    if output is not None:
        _refuse_to_replace(Path(output))
    stated = _stated_interface(task, backend, observations, actions)
    body: Genome | Equations
    if config is not None:
        body, interface = _read_cgpax(path, Path(config), stated)
    elif path.suffix.lower() == ".npy":
        raise InputError(f"{path} is a genome. Give its run's config.yaml with --config.")
    else:
        body, interface = _read_equations(path, stated, cgpax)
    provenance = Provenance(
        command="import",
        settings={"cgpax": cgpax or config is not None},
        versions={"gpcompile": version("gpcompile")},
    )
    policy = Policy(
        interface=with_ranges(interface, ranges or {}), source=body, provenance=provenance
    )
    with located(path):
        validate(policy)
    if output is not None:
        write_policy(policy, Path(output))
    return policy


def _refuse_to_replace(output: Path) -> None:
    if not output.exists() or (output.is_file() and not output.stat().st_size):
        return
    with suppress(InputError):
        if read_policy(output).provenance.command == "import":
            return
    raise InputError(
        f"{output} exists and is not an imported policy. Move it, or use another name."
    )


def _stated_interface(
    task: str | None, backend: str | None, observations: Signals | None, actions: Signals | None
) -> Interface:
    """What the options say. Signals that they leave open are empty, for the file to fill."""
    if task is not None:
        if observations is not None or actions is not None:
            raise InputError("a task has its own signals. Leave out --observations and --actions.")
        forget()
        return describe(canonical(task), backend)
    if backend is not None:
        raise InputError("--backend needs --task.")
    return Interface(
        observations=() if observations is None else _observations(observations),
        actions=() if actions is None else _actions(actions),
    )


def _observations(signals: Signals) -> tuple[Signal, ...]:
    return tuple(map(Signal, _names(signals, "observations", "i", MAX_OBSERVATIONS)))


def _actions(signals: Signals) -> tuple[Signal, ...]:
    return tuple(Signal(x, "", -1.0, 1.0) for x in _names(signals, "actions", "o", MAX_ACTIONS))


def _names(signals: Signals, what: str, letter: str, most: int) -> list[str]:
    if isinstance(signals, str):
        raise InputError(f"{what} must be a count or a list of names, not {signals!r}.")
    check_count(what, signals if isinstance(signals, int) else len(signals), 1, most)
    if isinstance(signals, int):
        return [f"{letter}{k}" for k in range(signals)]
    if "" in signals or len(set(signals)) < len(signals):
        raise InputError(f"each of the {what} needs a name of its own, not {list(signals)}.")
    return list(signals)


def _settle(stated: Interface, found: Interface, path: Path) -> Interface:
    """Take from the file the signals that the options left open or only counted."""
    settled = stated
    for what, letter in (("observations", "i"), ("actions", "o")):
        given, own = getattr(stated, what), getattr(found, what)
        if given and len(given) != len(own):
            wanted = f"{stated.task} has" if stated.task else "the options give"
            raise InputError(f"{path} has {len(own)} {what}, but {wanted} {len(given)}.")
        if all(signal.name == f"{letter}{k}" for k, signal in enumerate(given)):
            settled = structs.replace(settled, **{what: own})
    return settled


def _read_cgpax(path: Path, config: Path, stated: Interface) -> tuple[Genome, Interface]:
    from gpcompile.compiler.importers.cgpax import (
        read_genome,  # only this needs YAML
        read_layout,  # only this needs YAML
    )

    layout = read_layout(config)
    own = Interface(
        observations=_observations(layout.observations), actions=_actions(layout.actions)
    )
    return read_genome(path, layout), _settle(stated, own, config)


def _read_equations(path: Path, stated: Interface, cgpax: bool) -> tuple[Equations, Interface]:
    from gpcompile.compiler.policy.equations import parse_equations  # genomes need no parser

    text = read_text(path)
    described = interface_in(text)
    interface = _settle(stated, described, path) if described else stated
    if not interface.observations:
        raise InputError(f"say what {path} reads, with --task TASK or --observations N.")
    with located(path):
        names = names_of(interface.observations), names_of(interface.actions) or None
        written = parse_equations(equations_in(text), *names, cgpax)
    if not interface.actions:
        interface = structs.replace(interface, actions=_actions(len(written.graph.outputs)))
    _warn_about_cgpax(text, interface, cgpax)
    # Printed afresh, so that comments, spacing and the order of lines leave no trace.
    statements = print_statements(plan_statements(written, interface, keep_names=True), "equation")
    return Equations(tuple(map(str, statements))), interface


def _warn_about_cgpax(text: str, interface: Interface, cgpax: bool) -> None:
    n = len(interface.observations)
    if cgpax and interface.task:
        warnings.warn(
            f"i{n} and i{n + 1} are read as 0.1 and 1: {interface.task} has {n} observations. "
            "A policy from Brax v1 may count them differently; import it with --observations.",
            stacklevel=4,
        )
    if not cgpax and "|.|" in text:
        warnings.warn("|.| is cgpax's spelling. Without --cgpax, no tanh is added.", stacklevel=4)
