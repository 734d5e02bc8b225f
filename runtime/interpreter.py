"""The reference meaning of a policy: its source, run step by step, inactive parts and all.

This computes nothing with the reduced graph, so that their agreement means something. It only
asks the reduction which observations are used, and which filters start late.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.filters import MAX_READING, count_warm_up_calls
from gpcompile.compiler.ir.graph import FILTERS, RESULT, Builder, Graph, has_memory, inputs_read
from gpcompile.compiler.ir.intervals import TURN
from gpcompile.compiler.ir.operators import OPERATORS, Float32s
from gpcompile.compiler.limits import NO_BOUND
from gpcompile.compiler.policy.genomes import Cgp, CgpNode, Genome, LgpLine, cell_count
from gpcompile.compiler.policy.interface import guard
from gpcompile.compiler.policy.policy import Equations, Policy, as_written, graph_of
from gpcompile.compiler.policy.prototypes import Prototypes

_ZERO = np.float32(0)
_ONE = np.float32(1)


class _Value(NamedTuple):
    number: Float32s
    reads: int = 0  # a bit for each cell that it was computed from


class _Memory:
    """Cells are numbered as a call first meets them, and start at 0."""

    def __init__(self, warm_ups: dict[int, int]) -> None:
        self.warm_ups = warm_ups
        self.since: Any = _ZERO  # the periods since the last good reading
        self.calls: Any = 0  # the good ones so far
        self.cells: dict[int, Float32s] = {}
        self.updates: dict[int, _Value] = {}

    def read(self, cell: int) -> _Value:
        return _Value(self.cells.get(cell, _ZERO), 1 << cell)


def interpret(
    policy: Policy, observations: ArrayLike
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Turn observations (..., n) into actions (..., m), finite and in bounds, and `ok` (...).

    `ok` is false where an action was NaN or a used observation was bad.
    With memory, each is a first call.
    """
    actions, ok = interpret_calls(policy, np.asarray(observations)[None])
    return actions[0], ok[0]


@np.errstate(all="ignore")
def interpret_calls(
    policy: Policy, observations: ArrayLike
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Interpret observations (calls, ..., n), which follow each other after a reset."""
    table = np.asarray(observations, np.float32)
    size = len(policy.interface.observations)
    if table.shape[1:][-1:] != (size,):
        raise InputError(f"expected observations of shape (..., {size}), got {table.shape[1:]}.")
    graph = graph_of(policy)
    memory = _Memory(_find_warm_ups(policy))
    table = _hold_readings(policy, table)
    limit = np.float32(MAX_READING if has_memory(graph) else NO_BOUND)
    sensed = np.asarray((np.abs(table[..., inputs_read(graph)]) <= limit).all(-1))
    calls = (_call(policy, memory, *call) for call in zip(table, sensed, strict=True))
    actions, oks = zip(*calls, strict=True)
    return np.array(actions), np.array(oks)


def _hold_readings(policy: Policy, table: NDArray[np.float32]) -> NDArray[np.float32]:
    """Replace each bad reading by the last good one, or by NaN if that is older than its hold."""
    holds = np.array([signal.hold for signal in policy.interface.observations])
    if not holds.any():
        return table
    calls = np.arange(len(table)).reshape(-1, *[1] * (table.ndim - 1))
    last_good = np.maximum.accumulate(np.where(np.abs(table) <= MAX_READING, calls, -1))
    held = np.take_along_axis(table, last_good, axis=0)
    held[(last_good < 0) | (calls - last_good > holds)] = np.nan
    return np.where(holds > 0, held, table)


def _find_warm_ups(policy: Policy) -> dict[int, int]:
    """Return the calls after which each filter starts.

    By the nodes as written. Equal filters share their state, so they start together.
    """
    if not isinstance(policy.source, Equations):
        return {}
    written = as_written(policy.source, policy.interface)
    builder = Builder()
    built = builder.copy(written.graph, named=written.names)
    shared = Graph(tuple(builder.nodes), tuple(built[k] for k in written.graph.outputs))
    warm_ups = count_warm_up_calls(shared)
    return {k: warm_ups[node] for k, node in enumerate(built) if node in warm_ups}


def _call(policy: Policy, memory: _Memory, table: NDArray[np.float32], sensed: Any) -> Any:
    results = _run(policy, [_Value(column) for column in np.moveaxis(table, -1, 0)], memory)
    actions = np.stack(
        [np.broadcast_to(result.number, table.shape[:-1]) for result in results], axis=-1
    )
    reads = 0
    live = dict[int, _Value]()
    while (more := _reads(*results, *live.values())) != reads:
        reads = more
        live = {k: update for k, update in memory.updates.items() if reads >> k & 1}
    ok = sensed & ~np.isnan(actions).any(-1)
    for update in live.values():
        ok &= np.isfinite(update.number)

    def settle(if_ok: Any, if_bad_reading: Any) -> Any:
        return np.where(ok, if_ok, np.where(sensed, _ZERO, if_bad_reading))

    for k, update in live.items():
        memory.cells[k] = settle(update.number, memory.read(k).number)
    memory.since = settle(_ONE, memory.since + (memory.since >= 1))
    memory.calls = settle(memory.calls + 1, memory.calls)
    actions = np.where((ok if live else sensed)[..., None], actions, np.float32(np.nan))
    return guard(np, actions, policy.interface.actions), ok


def _reads(*values: _Value) -> int:
    reads = 0
    for value in values:
        reads |= value.reads
    return reads


def _run(policy: Policy, inputs: list[_Value], memory: _Memory) -> list[_Value]:
    source = policy.source
    if isinstance(source, Equations):
        return _run_equations(as_written(source, policy.interface).graph, inputs, memory)
    if isinstance(source, Prototypes):
        return _run_prototypes(source, inputs)
    values = inputs + [_Value(np.float32(constant)) for constant in source.constants]
    results = _run_genome(source, values, len(policy.interface.actions), memory)
    results = [_apply("tanh", result) for result in results]
    for k, (gain, offset) in enumerate(np.array(source.stretch, np.float32)):
        results[k] = _Value(gain * results[k].number + offset, results[k].reads)
    return results


def _run_prototypes(source: Prototypes, inputs: list[_Value]) -> list[_Value]:
    """Compute the paper's formula term by term, in float64 on the float32 that a file holds."""

    def as_stored(values: Any) -> Any:
        return np.asarray(values, np.float32).astype(float)

    seen = np.stack([value.number for value in inputs], axis=-1)
    total = np.ones((*seen.shape[:-1], 1))
    blend = 0.0
    for prototype in source.rules:
        distance = np.linalg.norm(
            (seen - as_stored(prototype.state)) / as_stored(source.scales), axis=-1
        )
        pull = as_stored(prototype.weight) * np.exp(
            -as_stored(source.sharpness) * distance[..., None] ** 2
        )
        total = total + pull
        blend = blend + pull * as_stored(prototype.action)
    return [_Value(np.float32(column)) for column in np.moveaxis(blend / total, -1, 0)]


def _apply(op: str, *operands: _Value) -> _Value:
    operator = OPERATORS[op]
    read = operands[: operator.arity]
    return _Value(operator.value(*(operand.number for operand in read)), _reads(*read))


def _run_gene(gene: CgpNode | LgpLine, values: list[_Value]) -> _Value:
    result = _apply(gene.op, values[gene.first], values[gene.second])
    return _Value(np.float32(gene.weight) * result.number, result.reads)


def _run_genome(
    genome: Genome, inputs: list[_Value], actions: int, memory: _Memory
) -> list[_Value]:
    values = inputs + [memory.read(k) for k in range(cell_count(genome))]
    if isinstance(genome, Cgp):
        for node in genome.nodes:
            values.append(_run_gene(node, values))
        memory.updates = {k: values[source] for k, source in enumerate(genome.cells)}
        return [values[output] for output in genome.outputs]
    values += [_Value(_ZERO)] * (genome.extra_registers + actions)
    for line in genome.lines:
        values[line.target] = _run_gene(line, values)
    memory.updates = dict(enumerate(values[len(inputs) : len(inputs) + genome.cells]))
    return values[-actions:]


def _run_equations(written: Graph, inputs: list[_Value], memory: _Memory) -> list[_Value]:
    values: list[_Value] = []
    returned: dict[int, list[_Value]] = {}  # by each call
    for k, (op, args, value) in enumerate(written.nodes):
        operands = [values[arg] for arg in args]
        if op in OPERATORS:
            values.append(_apply(op, *operands))
        elif op in ("input", "const"):
            values.append(inputs[int(value)] if op == "input" else _Value(np.float32(value)))
        elif op == "call":
            returned[k] = _run_equations(value.body, operands, memory)
            values.append(_Value(returned[k][0].number, _reads(*operands)))
        elif op == RESULT:
            values.append(_Value(returned[args[0]][value].number, operands[0].reads))
        elif op in FILTERS:
            places = k, len(written.nodes) + k  # of its cell, and of that cell's remainder
            cells = [memory.read(place) for place in places]
            since = np.where(memory.calls >= memory.warm_ups.get(k, 0), memory.since, _ZERO)
            numbers = (operand.number for operand in (*cells, *operands))
            result, *updates = _filter(op, np.float32(value), since, *numbers)
            values.append(_Value(result, _reads(*cells, *operands)))
            for place, update in zip(places, updates, strict=True):
                memory.updates[place] = _Value(update, values[-1].reads)
        else:
            values.append(memory.read(k))
    results = [values[output] for output in written.outputs]
    for k, (op, _, value) in enumerate(written.nodes):
        if op == "prev":
            memory.updates[k] = values[value]
        elif op == "prev_action":
            sent = results[value[0]]
            low, high = map(np.float32, value[1:])
            memory.updates[k] = _Value(np.clip(sent.number, low, high), sent.reads)
    return results


def _filter(
    op: str, period: Any, since: Any, last: Any, remainder: Any, signal: Any, size: Any = _ZERO
) -> tuple[Any, Any, Any]:
    """Return the filter's value, the value that it keeps, and what rounding took off that."""
    wrap: Callable[[Any], Any] = OPERATORS["wrap"].value
    short = wrap if op.startswith("angle_") else np.asarray
    size = np.abs(size)
    if op.endswith("rate"):
        return np.where(since >= 1, short(signal - last) / (since * period), _ZERO), signal, _ZERO
    if op.endswith("lowpass"):
        step = period / (np.where(since >= 1, size, _ZERO) + period) * short(signal - last)
    elif op.endswith("slew"):
        change = short(signal - last)
        most = period * size
        step = np.where(since >= 1, np.minimum(np.maximum(change, -most), most), change)
    else:
        step = np.float32(TURN) * period * signal if op == "phase" else period * signal
    total = last + (step + remainder)
    remainder = (step + remainder) - (total - last)
    if op == "phase":
        return last, wrap(total), remainder
    if op == "integral":
        remainder = np.where(OPERATORS["lt"].value(np.abs(total), size), remainder, _ZERO)
        total = np.minimum(np.maximum(total, -size), size)
    return short(total), short(total), remainder
