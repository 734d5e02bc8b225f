"""From a genome or from equations to the active graph."""

from collections import defaultdict
from collections.abc import Sequence

from gpcompile.compiler.ir.graph import Builder, Graph, NamedGraph, prune
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy.genomes import Cgp, CgpNode, Genome, LgpLine


def reduce_genome(genome: Genome, observations: int, actions: int) -> Graph:
    """The smallest graph we can prove to give the genome's actions, final tanh included."""
    builder = Builder()
    inputs = [builder.input(index) for index in range(observations)]
    inputs += [builder.const(value) for value in genome.constants]
    # A register that no active line writes holds 0.
    values = defaultdict(lambda: builder.const(0), enumerate(inputs))
    for target, gene in active_genes(genome, observations, actions):
        values[target] = _express(builder, gene, values)
    results = [values[output] for output in _outputs(genome, len(inputs), actions)]
    results = [builder.apply("tanh", result) for result in results]
    for k, (gain, offset) in enumerate(genome.stretch):
        scaled = builder.apply("mul", builder.const(gain), results[k])
        results[k] = builder.apply("add", scaled, builder.const(offset))
    return builder.finish(results)


def reduce_equations(written: NamedGraph) -> NamedGraph:
    """Fold and share as for a genome, and keep the names of the values that remain."""
    builder = Builder()
    built = builder.copy(written.graph)
    graph, numbers = prune(builder.nodes, [built[output] for output in written.graph.outputs])
    names = {numbers[built[k]]: name for k, name in written.names.items() if built[k] in numbers}
    return NamedGraph(graph, {k: name for k, name in names.items() if graph.nodes[k].args})


def _operands(gene: CgpNode | LgpLine) -> tuple[int, ...]:
    return (gene.first, gene.second)[: OPERATORS[gene.op].arity]


def _express(builder: Builder, gene: CgpNode | LgpLine, values: dict[int, int]) -> int:
    result = builder.apply(gene.op, *[values[operand] for operand in _operands(gene)])
    return result if gene.weight == 1 else builder.apply("mul", builder.const(gene.weight), result)


def _outputs(genome: Genome, inputs: int, actions: int) -> Sequence[int]:
    if isinstance(genome, Cgp):
        return genome.outputs
    return range(inputs + genome.extra_registers, inputs + genome.extra_registers + actions)


def active_genes(
    genome: Genome, observations: int, actions: int
) -> list[tuple[int, CgpNode | LgpLine]]:
    """The genes that the actions need, in order, each with the value or register that it writes."""
    inputs = observations + len(genome.constants)
    genes: list[tuple[int, CgpNode | LgpLine]] = (
        list(enumerate(genome.nodes, inputs))
        if isinstance(genome, Cgp)
        else [(line.target, line) for line in genome.lines]
    )
    needed, active = set(_outputs(genome, inputs, actions)), []
    for target, gene in reversed(genes):
        if target in needed:
            needed.remove(target)
            needed.update(_operands(gene))
            active.append((target, gene))
    return active[::-1]
