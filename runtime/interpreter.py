"""The reference meaning of a policy: its source, run step by step, inactive parts and all.

This shares nothing with the reduction but the operators and the guard, so that their
agreement means something.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.graph import FILTERS, Graph
from gpcompile.compiler.ir.intervals import TURN
from gpcompile.compiler.ir.operators import OPERATORS, Float32s
from gpcompile.compiler.policy.genomes import Cgp, CgpNode, Genome, LgpLine, cell_count
from gpcompile.compiler.policy.interface import guard
from gpcompile.compiler.policy.policy import Equations, Policy, as_written
from gpcompile.compiler.policy.prototypes import Prototypes

_ZERO, _ONE = np.float32(0), np.float32(1)


class _Value(NamedTuple):
    number: Float32s
    reads: int = 0  # a bit for each observation, and then each cell, that it was computed from


class _Memory:
    """Cells are numbered as a call first meets them, and start at 0."""

    def __init__(self, observations: int) -> None:
        self.first = observations
        self.since: Any = _ZERO  # the periods since the last good reading
        self.cells: dict[int, Float32s] = {}
        self.updates: dict[int, _Value] = {}

    def read(self, cell: int) -> _Value:
        return _Value(self.cells.get(cell, _ZERO), 1 << (self.first + cell))


def interpret(
    policy: Policy, observations: ArrayLike
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Observations (..., n) to actions (..., m), finite and in bounds, and `ok` (...).

    `ok` is false where an action was NaN or was computed from a non-finite observation.
    With memory, each is a first call.
    """
    actions, ok = interpret_calls(policy, np.asarray(observations)[None])
    return actions[0], ok[0]


@np.errstate(all="ignore")
def interpret_calls(
    policy: Policy, observations: ArrayLike
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """The same for observations (calls, ..., n), which follow each other after a reset."""
    table, size = np.asarray(observations, np.float32), len(policy.interface.observations)
    if table.shape[1:][-1:] != (size,):
        raise InputError(f"expected observations of shape (..., {size}), got {table.shape[1:]}.")
    memory = _Memory(size)
    actions, oks = zip(*(_call(policy, memory, call) for call in table), strict=True)
    return np.array(actions), np.array(oks)


def _call(policy: Policy, memory: _Memory, table: NDArray[np.float32]) -> tuple[Any, Any]:
    columns = list(np.moveaxis(table, -1, 0))
    results = _run(policy, [_Value(x, 1 << k) for k, x in enumerate(columns)], memory)
    actions = np.stack([np.broadcast_to(x.number, table.shape[:-1]) for x in results], axis=-1)
    reads, live = 0, dict[int, _Value]()
    while (more := _reads(*results, *live.values())) != reads:
        reads = more
        live = {k: x for k, x in memory.updates.items() if reads >> (memory.first + k) & 1}
    sensed = np.isfinite(table[..., [k for k in range(len(columns)) if reads >> k & 1]]).all(-1)
    ok = sensed & ~np.isnan(actions).any(-1)
    for update in live.values():
        ok &= np.isfinite(update.number)
    for k, update in live.items():
        memory.cells[k] = np.where(
            ok, update.number, np.where(sensed, _ZERO, memory.read(k).number)
        )
    memory.since = np.where(ok, _ONE, np.where(sensed, _ZERO, memory.since + (memory.since >= 1)))
    actions = np.where(ok[..., None] | (not live), actions, np.float32(np.nan))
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
    """The paper's formula, term by term, in float64 on the float32 that a file holds."""

    def stored(values: Any) -> Any:
        return np.asarray(values, np.float32).astype(float)

    seen = np.stack([x.number for x in inputs], axis=-1)
    total, blend = np.ones((*seen.shape[:-1], 1)), 0.0
    for prototype in source.rules:
        distance = np.linalg.norm((seen - stored(prototype.state)) / stored(source.scales), axis=-1)
        pull = stored(prototype.weight) * np.exp(
            -stored(source.sharpness) * distance[..., None] ** 2
        )
        total, blend = total + pull, blend + pull * stored(prototype.action)
    return [_Value(np.float32(x), _reads(*inputs)) for x in np.moveaxis(blend / total, -1, 0)]


def _apply(op: str, *operands: _Value) -> _Value:
    operator = OPERATORS[op]
    read = operands[: operator.arity]
    return _Value(operator.value(*(x.number for x in read)), _reads(*read))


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
    for k, (op, args, value) in enumerate(written.nodes):
        operands = [values[arg] for arg in args]
        if op in OPERATORS:
            values.append(_apply(op, *operands))
        elif op in ("input", "const"):
            values.append(inputs[int(value)] if op == "input" else _Value(np.float32(value)))
        elif op == "call":
            values += _run_equations(value.body, operands, memory)
        elif op in FILTERS:
            cell, numbers = memory.read(k), (x.number for x in operands)
            result, update = _filter(op, cell.number, memory.since, np.float32(value), *numbers)
            values.append(_Value(result, _reads(cell, *operands)))
            memory.updates[k] = _Value(update, values[-1].reads)
        else:
            values.append(memory.read(k))
    results = [values[output] for output in written.outputs]
    for k, (op, _, value) in enumerate(written.nodes):
        if op == "prev":
            memory.updates[k] = values[value]
        elif op == "prev_action":
            sent, (low, high) = results[value[0]], map(np.float32, value[1:])
            memory.updates[k] = _Value(np.clip(sent.number, low, high), sent.reads)
    return results


def _filter(
    op: str, last: Any, since: Any, period: Any, x: Any, size: Any = _ZERO
) -> tuple[Any, Any]:
    """Its value, and what it keeps."""
    wrap: Callable[[Any], Any] = OPERATORS["wrap"].value
    short = wrap if op.startswith("angle_") else np.asarray
    if op == "phase":
        return last, wrap(last + np.float32(TURN) * period * x)
    if op == "integral":
        y = np.minimum(np.maximum(last + period * x, -np.abs(size)), np.abs(size))
    elif op.endswith("lowpass"):
        y = np.where(
            since >= 1, short(last + period / (np.abs(size) + period) * short(x - last)), x
        )
    else:
        return np.where(since >= 1, short(x - last) / (since * period), _ZERO), x
    return y, y
