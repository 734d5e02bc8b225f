"""Whether a controller file does what its policy does.

Libraries round differently, and a division or comparison can turn one ulp into a whole action.
So there is no fixed tolerance: each case gets its own bound, by interval arithmetic on the reduced
graph. The interpreter inside it vouches for the reduction, and the file inside it for the rest.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from gpcompile.compiler.codegen.listing import BAD_READING
from gpcompile.compiler.codegen.ports import Ports, mapping_in
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.codegen.targets import target_of
from gpcompile.compiler.codegen.targets.base import ControllerOutput
from gpcompile.compiler.codegen.targets.named import cases_for
from gpcompile.compiler.codegen.vendoring import read_controller
from gpcompile.compiler.errors import CheckError
from gpcompile.compiler.ir.graph import has_memory, inputs_read
from gpcompile.compiler.policy.interface import Interface, holds_of
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.compiler.proof.bounds import TIGHT, ActionBounds
from gpcompile.compiler.proof.cells import are_sensed
from gpcompile.compiler.text import printable, short_floats
from gpcompile.runtime.interpreter import interpret, interpret_calls
from gpcompile.runtime.verification.cases import Cases, edge_cases, extreme_cases, informative_cases
from gpcompile.runtime.verification.sequences import (
    as_single_calls,
    one_call,
    play_sequences,
    sequences_for,
    single_calls,
)

# An action is decided if its bound is tight in LEAST_TIGHT ordinary cases. A policy that is
# sensitive to rounding is given the larger number of cases to get there.
ORDINARY_CASES = (1024, 16_384)
LEAST_TIGHT = 256
# Where the bound still says too little, the file must match the interpreter in this share of them.
LEAST_MATCHED = 0.99
_MOST_VALUES = 50_000_000  # cases times nodes, which the interpreter holds at once


class Counterexample(Struct, frozen=True):
    """An observation on which the file is wrong. JSON shows NaN and infinities as null.

    With memory, the state follows the observation, and the next state the actions.
    """

    observation: list[float]
    expected: list[float]
    actual: list[float]
    expected_ok: bool
    actual_ok: bool


class Verdict(Struct, frozen=True):
    """`tight_share` is the share of ordinary cases bounded within 1e-4, for the worst action."""

    passed: bool
    summary: str
    cases: int
    tight_share: float
    counterexample: Counterexample | None = None
    undecided: bool = False  # it did not pass, but neither was it shown to be wrong


class Reference(NamedTuple):
    """Cases, and what any correct controller for a policy may return for them."""

    policy: Policy
    observations: Cases
    actions: Cases
    ok: NDArray[np.bool_]
    bounds: ActionBounds
    ordinary: int  # so many cases come first, and only they count towards a decision
    # With memory, cells follow the observations and the actions, and these are played too.
    sequences: Cases | None = None


def reference_for(policy: Policy) -> Reference:
    graph = graph_of(policy)
    size = len(policy.interface.observations)
    if has_memory(graph) or holds_of(policy.interface, inputs_read(graph)):
        return reference_with_memory(policy, sequences_for(size))
    edges = edge_cases(lambda table: interpret(policy, table)[0], informative_cases(policy, 1024))
    awkward = np.concatenate([edges, extreme_cases(size, inputs_read(graph))])
    for count in ORDINARY_CASES:
        reference = reference_on(policy, informative_cases(policy, count), awkward)
        too_large = ORDINARY_CASES[-1] * (len(graph.nodes) + size) > _MOST_VALUES
        if too_large or reference.bounds.tight[:count].sum(axis=0).min() >= LEAST_TIGHT:
            break
    return reference


def reference_on(policy: Policy, ordinary: Cases, awkward: Cases) -> Reference:
    observations = np.concatenate([ordinary, awkward])
    bounds = listing_of(policy).bounds(observations)
    return Reference(policy, observations, *interpret(policy, observations), bounds, len(ordinary))


def reference_with_memory(policy: Policy, sequences: Cases) -> Reference:
    listing = listing_of(policy)
    if not all(
        map(np.array_equal, play_sequences(listing, sequences), interpret_calls(policy, sequences))
    ):
        raise CheckError("the policy's reduced graph differs from its source. This is a bug.")
    for count in ORDINARY_CASES:
        ordinary, awkward = single_calls(listing, count)
        inputs = np.vstack([ordinary, awkward])
        bounds = listing.bounds(inputs)
        if bounds.tight[:count].sum(axis=0).min() >= LEAST_TIGHT:
            break
    return Reference(policy, inputs, *one_call(listing, inputs), bounds, count, sequences)


def run_with_memory(reference: Reference, path: Path) -> tuple[Reference, ControllerOutput]:
    """Run a file, and add the sequences' calls to the reference, each from the file's state."""
    listing = listing_of(reference.policy)
    sequences = reference.sequences
    text = read_controller(path)
    if (run := target_of(path.name, text).run_steps) is None or sequences is None:
        raise CheckError("its target cannot take a policy with memory.")
    if missing := [name for name in listing.cells if name not in text]:
        raise CheckError(f"its state lacks {missing[0]}. Export it again.")
    output = run(path, listing.interface, listing.cells, reference.observations, sequences)
    inputs = as_single_calls(reference.observations, sequences, output.actions)
    # A state that is not finite has shown in the call that left it.
    inputs[:, sequences.shape[-1] :] = np.nan_to_num(inputs[:, sequences.shape[-1] :])
    actions, ok = one_call(listing, inputs)
    whole = reference._replace(
        observations=inputs, actions=actions, ok=ok, bounds=listing.bounds(inputs)
    )
    return whole, output


def run_controller(path: Path, interface: Interface, observations: Cases) -> ControllerOutput:
    """Run a file on observations (cases, n). Raises CheckError if it does not build or run."""
    return target_of(path.name, read_controller(path)).run(path, interface, observations)


def named_fault(reference: Reference, path: Path, ports: Ports | None) -> str | None:
    """Return what is wrong with a file's named functions, or None.

    A file without named functions needs none, unless there is a mapping.
    """
    text = read_controller(path)
    listing = listing_of(reference.policy)
    stated = mapping_in(text)
    check = target_of(path.name, text).check_named
    if ports and stated != ports.mapping:
        return "it was not exported with this mapping."
    if stated and not ports:
        return "it was exported with a mapping. Give that with --mapping."
    if check is None or not (ports or "in_envelope_named" in text):
        return None
    listing.ports = ports or listing.ports
    ordinary = reference.observations[:, : len(listing.interface.observations)]
    return check(path, listing, cases_for(listing, ordinary))


def verify_file(
    reference: Reference, path: Path, label: str, ports: Ports | None = None
) -> Verdict:
    """Judge the controller at `path`, which the summary calls `label`."""
    cases = len(reference.observations)
    ordinary = reference.ordinary
    tight = reference.bounds.tight[:ordinary].mean(axis=0)

    def verdict(passed: bool, text: str, example: Counterexample | None = None) -> Verdict:
        return Verdict(passed, f"{label} {text}", cases, float(tight.min()), example)

    try:
        if reference.sequences is None:
            output = run_controller(path, reference.policy.interface, reference.observations)
        else:
            reference, output = run_with_memory(reference, path)
            cases = len(reference.observations)
        fault = output.fault or named_fault(reference, path, ports)
    except CheckError as error:
        return verdict(False, f"fails: {printable(str(error))}")
    # A file is held to the rule for bad readings only if it states that rule.
    states_rule = BAD_READING in read_controller(path)
    readings = reference.observations[:, inputs_read(graph_of(reference.policy))]
    skipped = ~are_sensed(readings) & ~reference.ok & (not states_rule)
    if (row := first_disagreement(reference, output, skipped)) is not None:
        example = _counterexample(reference, output, row)
        return verdict(False, f"differs from the policy: {_tell(reference, example)}", example)
    if fault:
        return verdict(False, f"fails: {fault}")
    matched = (np.abs(output.actions - reference.actions)[:ordinary] < TIGHT).mean(axis=0)
    loose = [k for k, share in enumerate(tight) if share * ordinary < LEAST_TIGHT]
    worst = min(loose, key=lambda k: matched[k], default=int(tight.argmin()))
    bounded = "every difference is within float32 rounding"
    if loose:
        name = _name_of(reference, worst)
        bounded = f"{name} is sensitive to rounding: the bound is tighter than 1e-4"
        bounded += f" in {_percent(tight[worst])} of ordinary cases"
        bounded += f", and it matches the interpreter within 1e-4 in {_percent(matched[worst])}"
        if matched[worst] < LEAST_MATCHED:
            return structs.replace(
                verdict(False, f"is undecided, because {bounded}."), undecided=True
            )
    what = "observations" if reference.sequences is None else "calls, alone and in sequences"
    unsafe = (
        " It promises no rest action for a bad reading. Export it again." if skipped.any() else ""
    )
    cases -= int(skipped.sum())
    return verdict(True, f"agrees with the policy on {cases:,} {what}; {bounded}.{unsafe}")


@np.errstate(all="ignore")  # a wrong file may return anything
def first_disagreement(
    reference: Reference, output: ControllerOutput, skipped: Any = np.False_
) -> int | None:
    """Return the plainest case where the file or the interpreter is outside the bound."""
    bounds = reference.bounds
    wrong = np.zeros(len(reference.observations), bool)
    for actions, ok in ((output.actions, output.ok), (reference.actions, reference.ok)):
        wrong |= ~((bounds.low <= actions) & (actions <= bounds.high)).all(axis=1)
        wrong |= np.where(ok, bounds.surely_failed, bounds.surely_ok)
    wrong &= ~skipped
    if not wrong.any():
        return None
    gaps = np.abs(output.actions - reference.actions).max(axis=1)
    ordinary = np.flatnonzero(wrong[: reference.ordinary])
    return int(ordinary[gaps[ordinary].argmax()] if len(ordinary) else wrong.argmax())


def _counterexample(reference: Reference, output: ControllerOutput, row: int) -> Counterexample:
    tables = (reference.observations, reference.actions, output.actions)
    observation, expected, actual = (short_floats(table[row]) for table in tables)
    return Counterexample(
        observation, expected, actual, bool(reference.ok[row]), bool(output.ok[row])
    )


def _tell(reference: Reference, example: Counterexample) -> str:
    k = int(np.abs(np.subtract(example.actual, example.expected)).argmax())
    name = _name_of(reference, k)
    difference = f"{name} is {example.actual[k]} where the policy gives {example.expected[k]}"
    if example.actual == example.expected:
        difference = f"ok is {example.actual_ok} where the policy gives {example.expected_ok}"
    size = len(reference.policy.interface.observations)
    state = (
        f" and the state {example.observation[size:]}" if reference.sequences is not None else ""
    )
    return f"at the observation {example.observation[:size]}{state}, {difference}."


def _name_of(reference: Reference, output: int) -> str:
    actions = reference.policy.interface.actions
    if output < len(actions):
        return printable(actions[output].name)
    return f"the next state's {listing_of(reference.policy).cells[output - len(actions)]}"


def _percent(share: float) -> str:
    return f"{int(share * 1000) / 10:g}%"  # rounded down, so that 100% means all
