"""Genomes as rows of bounded integers, and the paper's ways to vary a whole population at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.operators import CGPAX_CONSTANTS, OPERATORS
from gpcompile.compiler.policy.genomes import (
    Cgp,
    CgpNode,
    Genome,
    Lgp,
    LgpLine,
    Stretch,
    cell_count,
)
from gpcompile.search.evolution.settings import GeneticSettings

Genes = NDArray[np.int64]


class Space(NamedTuple):
    """A CGP row is (operator, first, second) for each node, then the outputs, then the cells.

    An LGP row is (target, operator, first, second) for each line.
    """

    kind: str
    constants: tuple[float, ...]
    operators: tuple[str, ...]
    inputs: int
    length: int  # nodes or lines
    extra_registers: int
    low: Genes  # each gene is drawn from low <= gene < high
    high: Genes
    rates: NDArray[np.float64]
    stretch: Stretch = ()
    cells: int = 0


def make_space(
    settings: GeneticSettings, observations: int, actions: int, start: Genome | None
) -> Space:
    """Lay out the genes. A start gets room besides the usual number of them."""
    constants = (*(start.constants if start else ()), *CGPAX_CONSTANTS)
    inherited = _instructions(start) if start else ()
    inputs = observations + len(constants)
    allowed = len(settings.operators)
    # Mutation draws only from the allowed operators, but a start may keep its others.
    operators = (*settings.operators, *OPERATORS)
    function = (0, allowed, settings.function_mutation)
    operand = settings.input_mutation
    cells = max(settings.memory, cell_count(start) if start else 0)
    if settings.genome == "cgp":
        length = settings.nodes + len(inherited)
        extra = 0
        first = inputs + cells
        genes = [gene for k in range(length) for gene in (function, *[(0, first + k, operand)] * 2)]
        genes += [(0, first + length, settings.output_mutation)] * (actions + cells)
    else:
        length = settings.lines + len(inherited)
        extra = settings.extra_registers + (start.extra_registers if isinstance(start, Lgp) else 0)
        registers = inputs + cells + extra + actions
        target = (inputs, registers, settings.output_mutation)
        genes = [target, function, *[(0, registers, operand)] * 2] * length
    low, high, rates = map(np.array, zip(*genes, strict=True))
    return Space(
        settings.genome, constants, operators, inputs, length, extra, low, high, rates, cells=cells
    )


def random_genes(space: Space, rng: np.random.Generator, count: int) -> Genes:
    return rng.integers(space.low, space.high, (count, len(space.low)))


def mutate(space: Space, rng: np.random.Generator, genes: Genes) -> Genes:
    """Draw each gene anew with its own probability, which is int-flip mutation."""
    rows, columns = np.nonzero(rng.random(genes.shape) < space.rates)
    mutated = genes.copy()
    mutated[rows, columns] = rng.integers(space.low[columns], space.high[columns])
    return mutated


def cross(space: Space, rng: np.random.Generator, parents: Genes) -> Genes:
    """Cross pairs of parents at one point between whole lines. Each pair has two children."""
    first, second = parents[0:-1:2], parents[1::2]
    cuts = 4 * rng.integers(1, max(space.length, 2), (len(first), 1))
    before = np.arange(parents.shape[1]) < cuts
    children = parents.copy()
    children[0:-1:2] = np.where(before, first, second)
    children[1::2] = np.where(before, second, first)
    return children


def offspring(space: Space, rng: np.random.Generator, parents: Genes) -> Genes:
    return mutate(space, rng, cross(space, rng, parents) if space.kind == "lgp" else parents)


def decode(space: Space, row: Genes) -> Genome:
    genes = row.tolist()
    name = space.operators.__getitem__
    if space.kind == "cgp":
        end = 3 * space.length
        nodes = map(CgpNode, map(name, genes[0:end:3]), genes[1:end:3], genes[2:end:3])
        last = len(genes) - space.cells
        return Cgp(
            space.constants,
            tuple(nodes),
            tuple(genes[end:last]),
            space.stretch,
            tuple(genes[last:]),
        )
    lines = map(LgpLine, genes[0::4], map(name, genes[1::4]), genes[2::4], genes[3::4])
    return Lgp(space.constants, space.extra_registers, tuple(lines), space.stretch, space.cells)


def embed(space: Space, rng: np.random.Generator, start: Genome) -> Genes:
    """Return a row that acts as `start` does, and whose other genes are random and inactive."""
    row: Genes = random_genes(space, rng, 1)[0]
    first_cell = space.inputs - len(CGPAX_CONSTANTS)
    first_node = first_cell + cell_count(start)

    def relocate(place: int) -> int:
        shift = len(CGPAX_CONSTANTS) if place >= first_cell else 0
        if place >= first_node:
            shift += space.cells - cell_count(start)
        if isinstance(start, Lgp) and place >= first_node + start.extra_registers:
            shift += space.extra_registers - start.extra_registers
        return place + shift

    genes: list[int] = []
    for gene in _instructions(start):
        genes += [relocate(gene.target)] if isinstance(gene, LgpLine) else []
        genes += [space.operators.index(gene.op), relocate(gene.first), relocate(gene.second)]
    if isinstance(start, Cgp):
        row[: len(genes)] = genes
        ends = [relocate(place) for place in (*start.outputs, *start.cells)]
        row[3 * space.length :][: len(ends)] = ends
    else:
        # The random lines come first, and write only a register that the start writes again.
        row[0::4] = space.inputs + space.cells
        row[-len(genes) :] = genes
    return row


def _instructions(genome: Genome) -> Sequence[CgpNode | LgpLine]:
    return genome.nodes if isinstance(genome, Cgp) else genome.lines
