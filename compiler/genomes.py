"""CGP and LGP genomes as plain data.

In both, the inputs are the observations followed by the genome's constants, each result is
multiplied by its weight, a unary operator ignores `second`, and each action goes through tanh.
"""

from msgspec import Struct


class CgpNode(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """Operands count the inputs first, then the nodes before this one."""

    op: str
    first: int
    second: int
    weight: float = 1.0


class Cgp(Struct, frozen=True, tag="cgp", tag_field="kind", forbid_unknown_fields=True):
    constants: tuple[float, ...]
    nodes: tuple[CgpNode, ...]
    outputs: tuple[int, ...]


class LgpLine(Struct, frozen=True, array_like=True, forbid_unknown_fields=True):
    """`target`, `first` and `second` are registers, counted from the first input."""

    target: int
    op: str
    first: int
    second: int
    weight: float = 1.0


class Lgp(Struct, frozen=True, tag="lgp", tag_field="kind", forbid_unknown_fields=True):
    """Registers are the inputs (read only), `extra_registers` more, then one for each action.

    All but the inputs start at 0 on every control step.
    """

    constants: tuple[float, ...]
    extra_registers: int
    lines: tuple[LgpLine, ...]


Genome = Cgp | Lgp
