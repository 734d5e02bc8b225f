"""The reference meaning of a policy: its source, run step by step, inactive parts and all.

This shares nothing with the reduction but the operators and the guard, so that their
agreement means something.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.operators import OPERATORS, Float32s
from gpcompile.compiler.policy.genomes import Cgp, CgpNode, Lgp, LgpLine
from gpcompile.compiler.policy.policy import Equations, Policy, as_written, guard
from gpcompile.compiler.policy.prototypes import Prototypes


class _Value(NamedTuple):
    number: Float32s
    tainted: Any = False  # whether it was computed from an observation that is not finite


def interpret(
    policy: Policy, observations: ArrayLike
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Observations (..., n) to actions (..., m), finite and in bounds, and `ok` (...).

    `ok` is false where an action was NaN or was computed from a non-finite observation.
    """
    interface = policy.interface
    with np.errstate(all="ignore"):
        table = np.asarray(observations, dtype=np.float32)
        if table.shape[-1:] != (len(interface.observations),):
            size = len(interface.observations)
            raise InputError(f"expected observations of shape (..., {size}), got {table.shape}.")
        inputs = [_Value(column, ~np.isfinite(column)) for column in np.moveaxis(table, -1, 0)]
        results = _run(policy, inputs)
    actions = np.empty((*table.shape[:-1], len(results)), np.float32)
    ok = np.ones(table.shape[:-1], bool)
    for k, result in enumerate(results):
        actions[..., k] = result.number
        ok &= ~(np.isnan(result.number) | result.tainted)
    return guard(np, actions, interface.actions), ok


def _run(policy: Policy, inputs: list[_Value]) -> list[_Value]:
    source = policy.source
    if isinstance(source, Equations):
        return _run_equations(as_written(source, policy.interface).graph, inputs)
    if isinstance(source, Prototypes):
        return _run_prototypes(source, inputs)
    values = inputs + [_Value(np.float32(constant)) for constant in source.constants]
    if isinstance(source, Cgp):
        results = _run_cgp(source, values)
    else:
        results = _run_lgp(source, values, len(policy.interface.actions))
    results = [_apply("tanh", result) for result in results]
    for k, (gain, offset) in enumerate(np.array(source.stretch, np.float32)):
        results[k] = _Value(gain * results[k].number + offset, results[k].tainted)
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
    tainted = np.any([x.tainted for x in inputs], axis=0)
    return [_Value(np.float32(x), tainted) for x in np.moveaxis(blend / total, -1, 0)]


def _apply(op: str, *operands: _Value) -> _Value:
    operator = OPERATORS[op]
    read = operands[: operator.arity]
    return _Value(operator.value(*(x.number for x in read)), read[0].tainted | read[-1].tainted)


def _run_gene(gene: CgpNode | LgpLine, values: list[_Value]) -> _Value:
    result = _apply(gene.op, values[gene.first], values[gene.second])
    return _Value(np.float32(gene.weight) * result.number, result.tainted)


def _run_cgp(genome: Cgp, values: list[_Value]) -> list[_Value]:
    for node in genome.nodes:
        values.append(_run_gene(node, values))
    return [values[output] for output in genome.outputs]


def _run_lgp(genome: Lgp, inputs: list[_Value], actions: int) -> list[_Value]:
    registers = inputs + [_Value(np.float32(0))] * (genome.extra_registers + actions)
    for line in genome.lines:
        registers[line.target] = _run_gene(line, registers)
    return registers[-actions:]


def _run_equations(written: Graph, inputs: list[_Value]) -> list[_Value]:
    values: list[_Value] = []
    for node in written.nodes:
        if node.op == "input":
            values.append(inputs[int(node.value)])
        elif node.op == "const":
            values.append(_Value(np.float32(node.value)))
        else:
            values.append(_apply(node.op, *(values[arg] for arg in node.args)))
    return [values[output] for output in written.outputs]
