"""Making a policy from equations, from a controller's docstring, or from cgpax's files."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from msgspec import structs

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.generated_files import check_replaceable
from gpcompile.compiler.importers.equations import complete_interface, read_equations
from gpcompile.compiler.limits import MAX_ACTIONS, MAX_OBSERVATIONS, NO_BOUND, check_count
from gpcompile.compiler.policy.genomes import Genome
from gpcompile.compiler.policy.interface import Interface, Signal, names_of
from gpcompile.compiler.policy.policy import Equations, Policy, Provenance
from gpcompile.compiler.policy.storage import read_policy, write_policy
from gpcompile.compiler.policy.validation import check_period, validate
from gpcompile.compiler.proof.proofs import Ranges, with_ranges
from gpcompile.runtime import tasks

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
    period: float | None = None,
    cgpax: bool = False,
    config: PathLike | None = None,
) -> Policy:
    """Read a policy from `source`, and write it to `output` if one is given.

    `source` holds equations, or is a generated controller, or is cgpax's genome.npy with its
    `config`. Give a `task`, or else `observations` and perhaps `actions`, each a count or names.
    `cgpax` adds the tanh and the two constant inputs that its equation files leave out.
    `ranges` states (low, high) for observations, and bounds for actions, by name. Only an earlier
    import is overwritten, and only if it was not edited. `period` is the seconds between calls,
    which filters need where there is no task.
    """
    path = Path(source)
    if output is not None:
        _refuse_to_replace(Path(output))
    stated = _stated_interface(task, backend, observations, actions)
    if period is not None:
        if stated.period not in (None, period):
            raise InputError(f"{stated.task} has its own period. Leave out --period.")
        check_period(period)
        stated = structs.replace(stated, period=period)
    body: Genome | Equations
    comments: dict[str, str] = {}
    if config is not None:
        body, interface = _read_cgpax(path, Path(config), stated)
    elif path.suffix.lower() == ".npy":
        raise InputError(f"{path} is a genome. Give its run's config.yaml with --config.")
    else:
        body, interface, comments = read_equations(path, stated, cgpax)
    provenance = Provenance(
        command="import",
        settings={"cgpax": cgpax or config is not None},
        versions={"gpcompile": version("gpcompile")},
    )
    policy = Policy(
        interface=_with_ranges(interface, ranges or {}),
        source=body,
        comments=comments,
        provenance=provenance,
    )
    with located(path):
        validate(policy)
    if output is not None:
        write_policy(policy, Path(output))
    return policy


def _refuse_to_replace(output: Path) -> None:
    if not output.exists() or (output.is_file() and not output.stat().st_size):
        return
    try:
        imported = read_policy(output).provenance.command == "import"
    except InputError:
        imported = False
    if not imported:
        raise InputError(
            f"{output} exists and is not an imported policy. Move it, or use another name."
        )
    check_replaceable(output)


def _stated_interface(
    task: str | None, backend: str | None, observations: Signals | None, actions: Signals | None
) -> Interface:
    """Return the interface that the options state. The file fills any signals left open."""
    if task is not None:
        if observations is not None or actions is not None:
            raise InputError("a task has its own signals. Leave out --observations and --actions.")
        return tasks.resolve(task, backend).interface
    if backend is not None:
        raise InputError("--backend needs --task.")
    return Interface(
        observations=() if observations is None else _observations(observations),
        actions=() if actions is None else _actions(actions),
    )


def _observations(signals: Signals) -> tuple[Signal, ...]:
    return tuple(map(Signal, _names(signals, "observations", "i", MAX_OBSERVATIONS)))


def _actions(signals: Signals, bound: float | None = None) -> tuple[Signal, ...]:
    names = _names(signals, "actions", "o", MAX_ACTIONS)
    return tuple(Signal(name, "", bound and -bound, bound) for name in names)


def _names(signals: Signals, what: str, letter: str, most: int) -> list[str]:
    if isinstance(signals, str):
        raise InputError(f"{what} must be a count or a list of names, not {signals!r}.")
    check_count(what, signals if isinstance(signals, int) else len(signals), 1, most)
    if isinstance(signals, int):
        return [f"{letter}{k}" for k in range(signals)]
    if "" in signals or len(set(signals)) < len(signals):
        raise InputError(f"each of the {what} needs a name of its own, not {list(signals)}.")
    return list(signals)


def _with_ranges(interface: Interface, ranges: Ranges) -> Interface:
    """Apply the user's ranges. A range for an action is its bounds."""
    actions = list(interface.actions)
    others = {}
    places = {f"o{k}": k for k in range(len(actions))} | {
        action.name: k for k, action in enumerate(actions)
    }
    for name, (low, high) in ranges.items():
        if name not in places or name in names_of(interface.observations):
            others[name] = low, high
        elif interface.task is not None:
            raise InputError(f"{interface.task} has its own bounds for {name}. Leave out --range.")
        else:
            ends = {
                "low": -NO_BOUND if low is None else low,
                "high": NO_BOUND if high is None else high,
            }
            actions[places[name]] = structs.replace(actions[places[name]], **ends)
    return with_ranges(structs.replace(interface, actions=tuple(actions)), others)


def _read_cgpax(path: Path, config: Path, stated: Interface) -> tuple[Genome, Interface]:
    from gpcompile.compiler.importers.cgpax import (
        read_genome,  # only this needs YAML
        read_layout,  # only this needs YAML
    )

    layout = read_layout(config)
    in_file = Interface(
        observations=_observations(layout.observations), actions=_actions(layout.actions, 1.0)
    )
    return read_genome(path, layout), complete_interface(stated, in_file, config)
