"""Names for the numbers in a law, so that code can list them above it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from gpcompile.compiler.codegen.naming import find_sources, row_of
from gpcompile.compiler.codegen.statements import Plan
from gpcompile.compiler.ir.expansion import Cell
from gpcompile.compiler.ir.graph import RECALLS, WHERE
from gpcompile.compiler.ir.operators import ATOM

_LONGEST = 48
_PLAIN_NUMBERS = {0.0, 1.0, *(float(np.float32(math.pi * x)) for x in (0.5, 1, 2))}
_ROLES = {
    "add": "offset",
    "sub": "offset",
    "max": "floor",
    "min": "ceiling",
    **dict.fromkeys(("lt", "gt", "le", "ge"), "threshold"),
}
_SETTINGS = {  # by filter and operand
    ("lowpass", 1): "time_constant",
    ("integral", 1): "limit",
    ("slew", 1): "rate_limit",
    ("phase", 0): "frequency",
}
# The C library's macros, and a controller's own constants.
_MAY_BE_TAKEN = re.compile(
    r"^(M|F|FP|FLT|L?DBL|HUGE|MATH|DECIMAL)_|_(MIN|MAX|MATH|FLASH|H)$"
    r"|_(PERIOD|HASH|ACTIONS|OBSERVATIONS)$|_(ACTION|OBSERVATION)_"
)


class GainNamer:
    """Names the constants of one function. `taken` holds the names of the whole file."""

    def __init__(self, plan: Plan, taken: set[str]) -> None:
        self.plan = plan
        self.nodes = nodes = plan.graph.nodes
        self.taken = taken
        self.names = {k: plan.observations[x.value] for k, x in enumerate(nodes) if x.op == "input"}
        self.names |= {k: plan.cells[Cell(k)] for k, x in enumerate(nodes) if x.op in RECALLS}
        self.names |= plan.names
        self.sources = find_sources(plan.graph, self.names)
        self.readers: dict[int, list[int]] = defaultdict(list)
        for k, node in enumerate(nodes):
            for arg in node.args:
                self.readers[arg].append(k)

    def claim(self, label: str, k: int, operand: int) -> str | None:
        """Return a name for a constant operand of node `k`, in the statement called `label`.

        A plain number such as 1 or pi gets none, and nor does one that no free name describes.
        """
        size = abs(self.nodes[self.nodes[k].args[operand]].value)
        if size in _PLAIN_NUMBERS or not math.isfinite(size):
            return None
        for word in map(str.upper, self._propose(label.rstrip("_"), k, operand)):
            if word not in self.taken and len(word) <= _LONGEST and not _MAY_BE_TAKEN.search(word):
                self.taken.add(word)
                return word
        return None

    def _propose(self, label: str, k: int, operand: int) -> Iterator[str]:
        op, args, value = self.nodes[k]
        others = [arg for place, arg in enumerate(args) if place != operand]
        if op == "mul":
            factors = [*others, *self._find_further_factors(k)]
            if len(self.sources[factors[0]]) > 2:
                yield f"k_{label}"
            for subject in self._describe(factors):
                # The value of a definition's filter already has that definition's name in front.
                is_named = not self.plan.actions and subject.startswith(f"{label}_")
                yield f"k_{subject}" if is_named else f"k_{label}_{subject}"
            yield f"k_{label}"
            return
        if op == "call":
            role = None if value == WHERE else value.parameters[operand]
        elif op == "div":
            role = "divisor" if operand else "numerator"
        else:
            role = _ROLES.get(op) or _SETTINGS.get((op.removeprefix("angle_"), operand))
        if role and role.isascii():
            names = [f"{label}_{subject}_{role}" for subject in self._describe(others)]
            # An offset inside a term belongs to that term's signal.
            is_inner = role == "offset" and not self._is_outer_sum(k)
            yield from [*names, f"{label}_{role}"] if is_inner else [f"{label}_{role}", *names]

    def _find_further_factors(self, k: int) -> list[int]:
        """Return the `y` of `2 * x * y`, given the node of `2 * x`."""
        if k in self.names or len(self.readers[k]) != 1:
            return []
        op, args, _ = self.nodes[self.readers[k][0]]
        return [args[1]] if op == "mul" and args[0] == k else []

    def _is_outer_sum(self, k: int) -> bool:
        while k not in self.names and self.readers[k]:
            k = self.readers[k][0]
            if self.nodes[k].op == "mul":
                return False
        return True

    def _describe(self, operands: list[int]) -> Iterator[str]:
        """Yield words for what a constant acts on, such as `pole_angle_sin`, the best first."""
        sources = list(dict.fromkeys(word for k in operands for word in self.sources[k]))
        if not sources:
            return
        subject = "_".join(word.rstrip("_") for word in sources[:2])
        node = self.nodes[operands[0]]
        if operands[0] not in self.names and node.args:
            if row_of(node).binding == ATOM and node.op not in ("min", "max"):
                yield f"{row_of(node).name}_{subject}"
            elif node.op == "mul" and node.args[0] == node.args[1]:
                yield "_".join([sources[0].rstrip("_"), "squared", *sources[1:2]]).rstrip("_")
        if len(sources) <= 2:
            yield from (subject, f"{subject}_extra")
        else:
            yield from (f"{word.rstrip('_')}_mix" for word in sources)
