"""CGP and LGP genomes as plain data.

In both, the inputs are the observations followed by the genome's constants, each result is
multiplied by its weight, a unary operator ignores `second`, and each action goes through tanh.
If there is a `stretch`, it has a gain and an offset for each action, to follow that tanh.
Cells of memory are numbered next after the inputs. They start at 0, and last from call to call.
"""

from msgspec import Struct

Stretch = tuple[tuple[float, float], ...]


class _Genome(
    Struct, frozen=True, tag_field="kind", omit_defaults=True, forbid_unknown_fields=True
):
    constants: tuple[float, ...]


class CgpNode(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """Operands count the inputs first, then the cells, then the nodes before this one."""

    op: str
    first: int
    second: int
    weight: float = 1.0


class Cgp(_Genome, frozen=True, tag="cgp"):
    nodes: tuple[CgpNode, ...]
    outputs: tuple[int, ...]
    stretch: Stretch = ()
    cells: tuple[int, ...] = ()  # for each, the value that it takes for the next call


class LgpLine(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """`target`, `first` and `second` are registers, counted from the first input."""

    target: int
    op: str
    first: int
    second: int
    weight: float = 1.0


class Lgp(_Genome, frozen=True, tag="lgp"):
    """Registers are the inputs (read only), the `cells`, `extra_registers` more, then one for
    each action. Those after the cells start at 0 on every control step.
    """

    extra_registers: int
    lines: tuple[LgpLine, ...]
    stretch: Stretch = ()
    cells: int = 0


Genome = Cgp | Lgp


def cell_count(genome: Genome) -> int:
    return len(genome.cells) if isinstance(genome, Cgp) else genome.cells
