"""From a genome or from equations to the active graph."""

from gpcompile.compiler.ir.graph import Builder, Graph, NamedGraph, prune
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy.genomes import Cgp, CgpNode, Genome, Lgp, LgpLine


def reduce_genome(genome: Genome, observations: int, actions: int) -> Graph:
    """The smallest graph we can prove to give the genome's actions, final tanh included."""
    builder = Builder()
    inputs = [builder.input(index) for index in range(observations)]
    inputs += [builder.const(value) for value in genome.constants]
    if isinstance(genome, Cgp):
        results = _reduce_cgp(builder, genome, inputs)
    else:
        results = _reduce_lgp(builder, genome, inputs, actions)
    results = [builder.apply("tanh", result) for result in results]
    for k, (gain, offset) in enumerate(genome.stretch):
        scaled = builder.apply("mul", builder.const(gain), results[k])
        results[k] = builder.apply("add", scaled, builder.const(offset))
    return builder.finish(results)


def reduce_equations(written: NamedGraph) -> NamedGraph:
    """Fold and share as for a genome, and keep the names of the values that remain."""
    builder = Builder()
    built: list[int] = []
    for node in written.graph.nodes:
        if node.op == "input":
            built.append(builder.input(int(node.value)))
        elif node.op == "const":
            built.append(builder.const(node.value))
        else:
            built.append(builder.apply(node.op, *[built[arg] for arg in node.args]))
    graph, numbers = prune(builder.nodes, [built[output] for output in written.graph.outputs])
    names = {numbers[built[k]]: name for k, name in written.names.items() if built[k] in numbers}
    return NamedGraph(graph, {k: name for k, name in names.items() if graph.nodes[k].args})


def _operands(gene: CgpNode | LgpLine) -> tuple[int, ...]:
    return (gene.first, gene.second)[: OPERATORS[gene.op].arity]


def _express(builder: Builder, gene: CgpNode | LgpLine, values: dict[int, int]) -> int:
    result = builder.apply(gene.op, *[values[operand] for operand in _operands(gene)])
    return result if gene.weight == 1 else builder.apply("mul", builder.const(gene.weight), result)


def _reduce_cgp(builder: Builder, genome: Cgp, inputs: list[int]) -> list[int]:
    numbered = list(enumerate(genome.nodes, len(inputs)))
    active = set(genome.outputs)
    for number, node in reversed(numbered):
        if number in active:
            active.update(_operands(node))
    values = dict(enumerate(inputs))
    for number, node in numbered:
        if number in active:
            values[number] = _express(builder, node, values)
    return [values[output] for output in genome.outputs]


def _reduce_lgp(builder: Builder, genome: Lgp, inputs: list[int], actions: int) -> list[int]:
    first_output = len(inputs) + genome.extra_registers
    outputs = range(first_output, first_output + actions)
    needed, active = set(outputs), []
    for line in reversed(genome.lines):
        if line.target in needed:
            needed.remove(line.target)
            needed.update(_operands(line))
            active.append(line)
    # What is still needed at the top was never written.
    registers = dict.fromkeys(needed, builder.const(0)) | dict(enumerate(inputs))
    for line in reversed(active):
        registers[line.target] = _express(builder, line, registers)
    return [registers[output] for output in outputs]
