"""A file of equations, or the opening comment of a controller, as a policy's source."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import structs

from gpcompile.compiler.codegen.expressions import law_of_graph
from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import read_text
from gpcompile.compiler.importers.controller_comment import (
    check_unedited,
    equations_in,
    interface_in,
)
from gpcompile.compiler.ir.expansion import as_function, ensure_expanded
from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.limits import MAX_OBSERVATIONS, NO_BOUND
from gpcompile.compiler.policy.equations import EquationReader, parse_for
from gpcompile.compiler.policy.interface import Interface, Signal, are_numbered, bounds_of, names_of
from gpcompile.compiler.policy.laws import (
    comments_of,
    equations_of_law,
    regularize,
)
from gpcompile.compiler.policy.policy import Equations
from gpcompile.compiler.proof.guards import find_needed_guards


def read_equations(
    path: Path, stated: Interface, cgpax: bool
) -> tuple[Equations, Interface, dict[str, str]]:
    """Return a file's equations, their interface and their comments.

    `stated` is what the caller knows of the interface: it may lack signals, or bounds.
    """
    text = read_text(path)
    described = interface_in(text)
    interface = complete_interface(stated, described, path) if described else stated
    if not interface.observations:
        raise InputError(f"say what {path} reads, with --task TASK or --observations N.")
    with located(path):
        equations = equations_in(text)
        check_unedited(text)
        law = parse_for(equations, interface)
        written = EquationReader(interface, cgpax).read(law)
    if not interface.actions or interface.actions[0].low is None:
        interface = structs.replace(
            interface, actions=_infer_bounds(written.graph, interface.actions)
        )
    _warn_about_cgpax(text, interface, cgpax)
    if cgpax:  # its text lacks the constants and the tanh
        return equations_of_law(law_of_graph(written, interface)), interface, comments_of(law)
    law = regularize(law, interface)
    return equations_of_law(law), interface, comments_of(law)


def complete_interface(stated: Interface, described: Interface, path: Path) -> Interface:
    """Take from the file what the options left open or only counted, and keep its clip."""
    sides = {}
    for what in ("observations", "actions"):
        given, in_file = getattr(stated, what), getattr(described, what)
        if given and len(given) != len(in_file):
            wanted = f"{stated.task} has" if stated.task else "the options give"
            raise InputError(f"{path} has {len(in_file)} {what}, but {wanted} {len(given)}.")
        sides[what] = in_file if are_numbered(given) and not stated.task else given
    angle_units = {
        observation.name: observation.unit
        for observation in described.observations
        if observation.wraps
    }
    holds = {observation.name: observation.hold for observation in described.observations}
    observations = [
        structs.replace(signal, hold=signal.hold or holds.get(signal.name, 0))
        for signal in sides["observations"]
    ]
    by_name = {action.name: action for action in described.actions}
    actions = [
        _narrow_bounds(given, by_name.get(given.name, action))
        for given, action in zip(sides["actions"], described.actions, strict=True)
    ]
    return structs.replace(
        stated,
        period=stated.period or described.period,
        observations=tuple(
            structs.replace(
                observation, wraps=True, unit=observation.unit or angle_units[observation.name]
            )
            if observation.name in angle_units
            else observation
            for observation in observations
        ),
        actions=tuple(actions),
    )


def _narrow_bounds(given: Signal, in_file: Signal) -> Signal:
    ends = (
        bounds_of(in_file)
        if given.low is None
        else np.clip(bounds_of(in_file), *bounds_of(given)).tolist()
    )
    rest = in_file.rest and float(np.clip(in_file.rest, *ends))
    return structs.replace(given, low=ends[0], high=ends[1], rest=rest)


def _infer_bounds(graph: Graph, actions: Sequence[Signal]) -> tuple[Signal, ...]:
    """Return bounds that change no action: -1 to 1 if it stays within those, and else none."""
    names = names_of(actions) or [f"o{k}" for k in range(len(graph.outputs))]
    unit = [Signal(name, "", -1.0, 1.0) for name in names]
    function = as_function(ensure_expanded(graph), MAX_OBSERVATIONS)
    function = function._replace(outputs=function.outputs[: len(unit)])
    return tuple(
        Signal(action.name, "", -NO_BOUND, NO_BOUND) if leaves else action
        for action, leaves in zip(unit, find_needed_guards(function, unit).clip, strict=True)
    )


def _warn_about_cgpax(text: str, interface: Interface, cgpax: bool) -> None:
    count = len(interface.observations)
    if cgpax and interface.task:
        warnings.warn(
            f"i{count} and i{count + 1} are read as 0.1 and 1: "
            f"{interface.task} has {count} observations. "
            "A policy from Brax v1 may count them differently; import it with --observations.",
            stacklevel=4,
        )
    if not cgpax and "|.|" in text:
        warnings.warn("|.| is cgpax's spelling. Without --cgpax, no tanh is added.", stacklevel=4)
