"""What trying observations shows about one policy, or about two. None of it is a proof."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from gpcompile.compiler.ir.graph import has_memory, inputs_read
from gpcompile.compiler.policy.interface import Signal
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.compiler.text import short_floats
from gpcompile.runtime.interpreter import interpret, interpret_calls
from gpcompile.runtime.transfer import wiring
from gpcompile.runtime.verification.cases import Cases, cases_in_range, edge_cases

_CASES = 2048
_CALLS = 32  # in a sequence, for a policy with memory
_ROUNDS = 12
_NEIGHBOURS = 256


class Sample(Struct, frozen=True):
    """The extremes of each action over `cases` observations, and how many cleared `ok`."""

    cases: int
    lowest: list[float]
    highest: list[float]
    failed: int


class Difference(Struct, frozen=True):
    """The largest difference that was found in any action, and where.

    `mean` is over the random cases, of the largest difference among each one's actions.
    """

    largest: float
    action: str
    old: float
    new: float
    observation: list[float]
    mean: float
    cases: int
    # With memory: the observations of the calls since the reset, before `observation`.
    earlier: list[list[float]] = []


def sample(policy: Policy) -> Sample:
    cases = cases_in_range(policy, policy.interface.observations, _CASES)
    actions, ok = interpret_calls(
        policy, cases.reshape(_CALLS if _remembers(policy) else 1, -1, cases.shape[1])
    )
    actions = actions.reshape(_CASES, -1)
    lowest, highest = short_floats(actions.min(axis=0)), short_floats(actions.max(axis=0))
    return Sample(_CASES, lowest, highest, int((~ok).sum()))


def largest_difference(old: Policy, new: Policy, ranges: Sequence[Signal]) -> Difference:
    """Search within `ranges`: at random, where actions turn sharply, then uphill.

    Observations are the old policy's. Raises InputError if the new one cannot be wired to them.
    """
    wires = wiring(new.interface, inputs_read(graph_of(new)), old.interface)
    places = [place or 0 for place in wires.observations]

    def new_actions(table: Cases) -> Cases:
        return interpret(new, table[..., places])[0][..., wires.actions]

    if _remembers(old) or _remembers(new):
        return _over_sequences(old, new, ranges, places, wires.actions)

    def gaps(table: Cases) -> Cases:
        return np.asarray(np.abs(new_actions(table) - interpret(old, table)[0].astype(float)))

    starts = cases_in_range(old, ranges, _CASES)
    read = [k for k, place in enumerate(wires.observations) if place is not None]
    new_starts = cases_in_range(new, [ranges[place] for place in places], _CASES)
    starts[::2, [places[k] for k in read]] = new_starts[::2, read]
    table = np.concatenate([starts, edge_cases(lambda rows: interpret(old, rows)[0], starts)])
    sizes = gaps(table).max(axis=1)
    best = table[sizes.argmax()]
    low = starts.min(axis=0)
    high = starts.max(axis=0)
    generator = np.random.default_rng(0)
    for step in np.geomspace(1, 0.003, _ROUNDS):
        moves = generator.normal(scale=step, size=(_NEIGHBOURS, len(best)))
        moves *= generator.random(moves.shape) < 0.5
        nearby = np.clip(np.round(best + moves, 3), low, high).astype(np.float32)
        nearby[0] = best
        best = nearby[gaps(nearby).max(axis=1).argmax()]
    k = int(gaps(best).argmax())
    values = [gaps(best)[k], interpret(old, best)[0][k], new_actions(best)[k]]
    largest, before, after = short_floats(np.array(values))
    name = old.interface.actions[k].name
    mean = float(np.mean(sizes[:_CASES]))
    cases = len(table) + _ROUNDS * _NEIGHBOURS
    observation = short_floats(best + 0)  # -0 becomes 0, which no operator tells apart
    return Difference(largest, name, before, after, observation, mean, cases)


def _over_sequences(
    old: Policy, new: Policy, ranges: Sequence[Signal], places: list[int], order: list[int]
) -> Difference:
    """Compare the policies on readings that glide between random cases, as a robot's would."""
    ends = cases_in_range(old, ranges, 2 * _CASES // _CALLS).reshape(2, -1, len(ranges))
    sequences = np.asarray(np.round(np.linspace(ends[0], ends[1], _CALLS), 4), np.float32)
    before = interpret_calls(old, sequences)[0]
    after = interpret_calls(new, sequences[..., places])[0][..., order]
    gaps = np.abs(after - before.astype(float))
    call, sequence, k = at = np.unravel_index(gaps.argmax(), gaps.shape)
    values = short_floats(np.array([gaps[at], before[at], after[at]]))
    *earlier, last = (short_floats(row + 0) for row in sequences[: call + 1, sequence])
    name = old.interface.actions[k].name
    mean = float(gaps.max(axis=2).mean())
    return Difference(values[0], name, values[1], values[2], last, mean, _CASES, earlier)


def _remembers(policy: Policy) -> bool:
    return has_memory(graph_of(policy))
