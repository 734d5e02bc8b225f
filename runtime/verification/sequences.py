"""Whether a controller with memory does what its policy does.

Rounding adds up in memory, so long sequences cannot be compared. Each call is judged alone instead:
from the state that the file itself had, its actions and its next state must lie within bounds.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.ir.evaluation import evaluate
from gpcompile.compiler.ir.filters import MAX_READING
from gpcompile.compiler.policy.interface import guard
from gpcompile.compiler.proof.cells import are_sensed, failed_call
from gpcompile.compiler.proof.holds import apply_holds
from gpcompile.runtime.interpreter import interpret
from gpcompile.runtime.verification.cases import Cases, extreme_cases, ordinary_cases

CALLS = 200
SEQUENCES = 64
_BAD_SHARE = 0.03


def single_calls(listing: Listing, count: int) -> tuple[Cases, Cases]:
    """Return ordinary calls and awkward ones, from states that a controller can be in."""
    size, cells = len(listing.interface.observations), len(listing.cells)
    ordinary = ordinary_cases(size + cells, count)
    awkward = extreme_cases(size + cells, listing.used)
    awkward[:, size:] = np.nan_to_num(awkward[:, size:], nan=0.5)
    if listing.since is not None:
        for table in (ordinary, awkward):
            table[:, size + listing.since] = np.resize([1, 1, 0, 1, 3], len(table))
    first = size + len(listing.plan.cells)  # of the holds' readings, each with its calls after it
    awkward[:, first::2] = np.clip(awkward[:, first::2], -MAX_READING, MAX_READING)
    awkward[:, first + 1 :: 2] = np.resize([1, 0, 2], (len(awkward), 1))
    return ordinary, awkward


def sequences_for(size: int, count: int = SEQUENCES) -> Cases:
    """Return drifting readings as (calls, count, size). In half of the sequences a few are bad."""
    rng = np.random.default_rng(3)
    shape = (CALLS, count, size)
    drift = np.cumsum(rng.normal(scale=0.1, size=shape), axis=0) + rng.normal(size=shape[1:])
    table = np.asarray(np.round(drift, 3) * np.resize([1, 0.1, 0.01, 3], (count, 1)), np.float32)
    bad = (rng.random(shape) < _BAD_SHARE / size) & (np.arange(count)[:, None] >= count // 2)
    bad[1:] |= bad[:-1] & (rng.random(bad[1:].shape) < 0.5)
    table[bad] = rng.choice(np.array([np.nan, np.nan, np.inf, -np.inf, 3e38], "f"), bad.sum())
    return table


@np.errstate(all="ignore")
def one_call(listing: Listing, inputs: Cases) -> tuple[Cases, NDArray[np.bool_]]:
    """Return the actions and the next state, and `ok`."""
    rows, held = apply_holds(listing.holds, inputs)
    # Without memory, each action rests by itself, and a prototype policy has its own formula.
    results, ok = (
        _step_law(listing, rows) if listing.plan.cells else interpret(listing.policy, rows)
    )
    return np.hstack([results, held]), ok


def _step_law(listing: Listing, inputs: Cases) -> tuple[Cases, NDArray[np.bool_]]:
    """Run the reduced graph in NumPy. Return the actions with the next state, and `ok`."""
    actions = listing.interface.actions
    size = len(listing.interface.observations)
    values = evaluate(listing.function, inputs.T)
    outputs = np.column_stack(
        [np.broadcast_to(values[k], len(inputs)) for k in listing.function.outputs]
    )
    raw, cells = np.hsplit(outputs, [len(actions)])
    sensed = are_sensed(inputs[:, listing.used])
    ok = sensed & ~np.isnan(raw).any(axis=1) & np.isfinite(cells).all(axis=1)
    failed = failed_call(actions, inputs[:, size:], sensed, listing.since)
    return np.where(ok[:, None], np.hstack([guard(np, raw, actions), cells]), failed), ok


def play_sequences(listing: Listing, sequences: Cases) -> tuple[Any, Any]:
    """Return the reduced graph's actions and `ok` along sequences."""
    count = len(listing.interface.actions)
    cells = np.zeros((sequences.shape[1], len(listing.cells)), np.float32)
    calls = []
    for observations in sequences:
        results, ok = one_call(listing, np.hstack([observations, cells]))
        cells = results[:, count:]
        calls.append((results[:, :count], ok))
    actions, oks = zip(*calls, strict=True)
    return np.array(actions), np.array(oks)


def as_single_calls(singles: Cases, sequences: Cases, results: Cases) -> Cases:
    """Return what each call of a file was given. In a sequence, that is the state it last left."""
    calls, count, size = sequences.shape
    cells = results[len(singles) :, size - singles.shape[1] :].reshape(calls, count, -1)
    before = np.concatenate([np.zeros_like(cells[:1]), cells[:-1]])
    return np.vstack(
        [singles, np.concatenate([sequences, before], axis=2).reshape(calls * count, -1)]
    )
