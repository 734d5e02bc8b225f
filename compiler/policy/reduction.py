"""From a genome or from equations to the active graph."""

from collections import defaultdict
from collections.abc import Sequence

from gpcompile.compiler.ir.graph import Builder, Graph, NamedGraph, Node, prune
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy.genomes import Cgp, CgpNode, Genome, LgpLine, cell_count


def reduce_genome(genome: Genome, observations: int, actions: int) -> Graph:
    """Return the smallest graph proven to give the genome's actions, final tanh included."""
    builder = Builder(keeps_reads=cell_count(genome) > 0)
    inputs = [builder.input(index) for index in range(observations)]
    inputs += [builder.const(value) for value in genome.constants]
    cells = [builder.add(Node("prev")) for _ in range(cell_count(genome))]
    # A register that no active line writes holds 0.
    values = defaultdict(lambda: builder.const(0), enumerate(inputs + cells))
    for target, gene in active_genes(genome, observations, actions):
        values[target] = _express(builder, gene, values)
    for cell, source in zip(cells, _cell_sources(genome, len(inputs)), strict=True):
        builder.feed(cell, values[source])
    results = [values[output] for output in _outputs(genome, len(inputs), actions)]
    results = [builder.apply("tanh", result) for result in results]
    for k, (gain, offset) in enumerate(genome.stretch):
        scaled = builder.apply("mul", builder.const(gain), results[k])
        results[k] = builder.apply("add", scaled, builder.const(offset))
    return builder.finish(results)


def reduce_equations(written: NamedGraph) -> NamedGraph:
    """Fold and share as for a genome, and keep the names of the values that remain."""
    builder = Builder()
    built = builder.copy(written.graph, named=written.names)
    graph, numbers = prune(builder.nodes, [built[output] for output in written.graph.outputs])
    names = {
        numbers[built[k]]: name
        for k, name in written.names.items()
        if built[k] in numbers
        and (builder.nodes[built[k]].args or written.graph.nodes[k].op == "const")
    }
    return NamedGraph(graph, names)


def _operands(gene: CgpNode | LgpLine) -> tuple[int, ...]:
    return (gene.first, gene.second)[: OPERATORS[gene.op].arity]


def _express(builder: Builder, gene: CgpNode | LgpLine, values: dict[int, int]) -> int:
    result = builder.apply(gene.op, *[values[operand] for operand in _operands(gene)])
    return result if gene.weight == 1 else builder.apply("mul", builder.const(gene.weight), result)


def _outputs(genome: Genome, inputs: int, actions: int) -> Sequence[int]:
    if isinstance(genome, Cgp):
        return genome.outputs
    first = inputs + genome.cells + genome.extra_registers
    return range(first, first + actions)


def _cell_sources(genome: Genome, inputs: int) -> Sequence[int]:
    """Return, for each cell, the value or register that it stores."""
    return genome.cells if isinstance(genome, Cgp) else range(inputs, inputs + genome.cells)


def active_genes(
    genome: Genome, observations: int, actions: int
) -> list[tuple[int, CgpNode | LgpLine]]:
    """Return the genes that the actions need, in order, each with the place that it writes."""
    inputs = observations + len(genome.constants)
    genes: list[tuple[int, CgpNode | LgpLine]] = (
        list(enumerate(genome.nodes, inputs + cell_count(genome)))
        if isinstance(genome, Cgp)
        else [(line.target, line) for line in genome.lines]
    )
    stored = dict(enumerate(_cell_sources(genome, inputs), inputs))
    live = set[int]()
    while True:  # until no further cell turns out to be read
        needed = {*_outputs(genome, inputs, actions), *(stored[k] for k in live)}
        active = []
        for target, gene in reversed(genes):
            if target in needed:
                needed.remove(target)
                needed.update(_operands(gene))
                active.append((target, gene))
        if needed & stored.keys() <= live:
            return active[::-1]
        live |= needed & stored.keys()
