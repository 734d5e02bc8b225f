"""What a policy must satisfy beyond its types, so that nothing unchecked is ever run."""

from collections.abc import Iterable, Sequence

from gpcompile.compiler.errors import InputError, located, unknown
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.limits import (
    MAX_ACTIONS,
    MAX_CELLS,
    MAX_FLOAT32,
    MAX_HOLD,
    MAX_OBSERVATIONS,
    MAX_OPERATIONS,
    MAX_PROTOTYPE_NUMBERS,
    MAX_PROTOTYPE_VALUE,
    MAX_PROTOTYPES,
    check_count,
)
from gpcompile.compiler.policy.conditions import check_condition
from gpcompile.compiler.policy.genomes import Cgp, CgpNode, Lgp, LgpLine, cell_count
from gpcompile.compiler.policy.interface import Interface, Signal
from gpcompile.compiler.policy.policy import Equations, Policy, as_written
from gpcompile.compiler.policy.prototypes import Prototypes


def validate(policy: Policy) -> None:
    """Raise InputError, naming the place, unless the policy can be reduced and run."""
    interface, source = policy.interface, policy.source
    validate_interface(interface)
    if isinstance(source, Equations):
        with located("source.lines"):
            as_written(source, interface)
        return
    if isinstance(source, Prototypes):
        _check_prototypes(source, interface)
        return
    if len(source.stretch) not in (0, len(interface.actions)):
        raise InputError("source.stretch needs a gain and an offset for each action.")
    _check_floats("a gain or an offset", [value for pair in source.stretch for value in pair])
    check_count("constants", len(source.constants), 0, MAX_OPERATIONS)
    _check_floats("a constant", source.constants)
    check_count("cells", cell_count(source), 0, MAX_CELLS)
    inputs = len(interface.observations) + len(source.constants)
    if isinstance(source, Cgp):
        _check_cgp(source, inputs, len(interface.actions))
    else:
        _check_lgp(source, inputs, len(interface.actions))


def validate_interface(interface: Interface) -> None:
    check_count("observations", len(interface.observations), 1, MAX_OBSERVATIONS)
    check_count("actions", len(interface.actions), 1, MAX_ACTIONS)
    check_period(interface.period)
    for condition in interface.conditions:
        check_condition(condition)
    for signal in interface.observations:
        _check_range("observation", signal)
        check_count(f"calls for which {signal.name!r} is held", signal.hold, 0, MAX_HOLD)
    for signal in interface.actions:
        if signal.low is None or signal.high is None:
            raise InputError(f"action {signal.name!r} needs both bounds, low and high.")
        _check_range("action", signal)
        if signal.rest is not None and not signal.low <= signal.rest <= signal.high:
            raise InputError(f"action {signal.name!r} rests at {signal.rest}, outside its bounds.")


def check_period(period: float | None) -> None:
    if period is not None and not 1e-9 <= period <= 1e9:
        raise InputError(f"the period must be a positive time in seconds, not {period}.")


def check_prototype_count(count: int, interface: Interface) -> None:
    room = MAX_PROTOTYPE_NUMBERS // (len(interface.observations) + len(interface.actions))
    check_count("prototypes", count, 1, min(MAX_PROTOTYPES, room))


def _check_prototypes(source: Prototypes, interface: Interface) -> None:
    def check(place: str, values: Sequence[float], count: int, least: float) -> None:
        if len(values) != count:
            raise InputError(f"source.{place} has {len(values)} numbers, but needs {count}.")
        for value in values:
            if not least <= value <= MAX_PROTOTYPE_VALUE:
                span = f"{least:g} to {MAX_PROTOTYPE_VALUE:g}"
                raise InputError(f"source.{place} holds {value}, which is outside {span}.")

    check_prototype_count(len(source.rules), interface)
    check("sharpness", [source.sharpness], 1, 1 / MAX_PROTOTYPE_VALUE)
    check("scales", source.scales, len(interface.observations), 1 / MAX_PROTOTYPE_VALUE)
    for k, prototype in enumerate(source.rules):
        check(f"rules[{k}].weight", [prototype.weight], 1, 0)
        check(f"rules[{k}].action", prototype.action, len(interface.actions), -MAX_PROTOTYPE_VALUE)
        check(
            f"rules[{k}].state", prototype.state, len(interface.observations), -MAX_PROTOTYPE_VALUE
        )


def _check_floats(what: str, values: Iterable[float]) -> None:
    for value in values:
        if not abs(value) <= MAX_FLOAT32:
            raise InputError(f"{what} is {value}, which is not a finite float32.")


def _check_range(kind: str, signal: Signal) -> None:
    ends = [end for end in (signal.low, signal.high) if end is not None]
    _check_floats(f"a limit of {kind} {signal.name!r}", ends)
    if ends != sorted(ends):
        raise InputError(f"{kind} {signal.name!r} has low {signal.low} above high {signal.high}.")


def _check_gene(gene: CgpNode | LgpLine, readable: int, what: str) -> None:
    if gene.op not in OPERATORS:
        raise unknown("operator", gene.op, OPERATORS)
    _check_floats("its weight", [gene.weight])
    for operand in (gene.first, gene.second):
        if not 0 <= operand < readable:
            raise InputError(f"it reads {operand}, but may read only {what}, 0 to {readable - 1}.")


def _check_cgp(genome: Cgp, inputs: int, actions: int) -> None:
    check_count("nodes", len(genome.nodes), 0, MAX_OPERATIONS)
    inputs += len(genome.cells)
    for k, node in enumerate(genome.nodes):
        with located(f"source.nodes[{k}], which is value {inputs + k}"):
            _check_gene(node, inputs + k, "inputs and earlier nodes")
    if len(genome.outputs) != actions:
        raise InputError(f"source.outputs has {len(genome.outputs)} entries for {actions} actions.")
    last = inputs + len(genome.nodes) - 1
    for name in ("outputs", "cells"):
        for k, value in enumerate(getattr(genome, name)):
            if not 0 <= value <= last:
                raise InputError(f"source.{name}[{k}] is {value}, but values run from 0 to {last}.")


def _check_lgp(genome: Lgp, inputs: int, actions: int) -> None:
    check_count("lines", len(genome.lines), 0, MAX_OPERATIONS)
    check_count("extra registers", genome.extra_registers, 0, MAX_OPERATIONS)
    registers = inputs + genome.cells + genome.extra_registers + actions
    for k, line in enumerate(genome.lines):
        with located(f"source.lines[{k}]"):
            _check_gene(line, registers, "registers")
            if not inputs <= line.target < registers:
                writable = f"{inputs} to {registers - 1}"
                raise InputError(f"it writes {line.target}, but may write only {writable}.")
