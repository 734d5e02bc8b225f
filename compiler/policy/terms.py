"""The terms of equations, as places in their text and as nodes of their graph.

Edits are made to the text, so names, definitions and fixed(..) survive them.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from lark import Token

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.policy.equation_text import EquationText
from gpcompile.compiler.policy.equations import EquationReader
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.sketches import Span

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
WHOLE = -1  # stands for the sum of a term that is a whole action by itself

Edge = tuple[int, int]  # a node, and one of its operands


class Term(NamedTuple):
    span: Span  # without the sign before it
    negative: bool
    edges: tuple[Edge, ...]  # one for each use of its line, so several only in a definition

    @property
    def equation(self) -> str:
        return self.span.statement.text.partition("=")[0].strip()

    @property
    def text(self) -> str:
        return signed(self.span.statement.text[self.span.start : self.span.end], self.negative)

    @property
    def is_number(self) -> bool:
        return bool(re.fullmatch(f"-?{NUMBER}", self.text))


class Sum(NamedTuple):
    span: Span
    terms: tuple[Term, ...]


class Written(NamedTuple):
    statements: list[EquationText]
    graph: Graph  # with nothing folded, and each use of a definition written out
    sums: list[Sum]  # in the order of the text

    @property
    def terms(self) -> list[Term]:
        return [term for own in self.sums for term in own.terms]


def read_terms(lines: Sequence[str], interface: Interface) -> Written:
    """Of the sums that an action needs. A value less its set point is not one."""
    reader = _TermReader(interface)
    graph, numbers = reader.read_all("\n".join(lines)).graph, reader.numbers | {WHOLE: WHOLE}

    def kept(edges: list[Edge]) -> tuple[Edge, ...]:
        return tuple((numbers[a], numbers[b]) for a, b in edges if a in numbers and b in numbers)

    sums = []
    for (statement, start), chain in reader.chains.items():
        cuts, end = sorted(chain), reader.ends[statement, start]
        terms = tuple(
            Term(Span(statement, a + 1, b), a >= start and statement.text[a] == "-", kept(chain[a]))
            for a, b in itertools.pairwise([*cuts, end])
        )
        if terms[0].edges and not _is_set_point(own := Sum(Span(statement, start, end), terms)):
            sums.append(own)
    sums.sort(key=lambda x: (x.span.statement.line, x.span.statement.column, x.span.start))
    return Written(reader.statements, graph, sums)


def rewritten(written: Written, edit: Callable[[Sum, list[str]], list[str]]) -> list[str]:
    """`edit` takes a sum and the signed text of each term, and gives its new terms.

    Inner sums are edited first. Each character keeps a cell, so that no place ever moves.
    """
    cells = {statement: list(statement.text) for statement in written.statements}
    for own in sorted(written.sums, key=lambda x: x.span.end - x.span.start):
        line, (_, start, end) = cells[own.span.statement], own.span
        texts = [signed("".join(line[x.span.start : x.span.end]), x.negative) for x in own.terms]
        first, *others = edit(own, texts) or ["0"]
        rest = (f" - {x[1:]}" if x.startswith("-") else f" + {x}" for x in others)
        line[start:end] = [first + "".join(rest), *[""] * (end - start - 1)]
    return [" ".join("".join(line).replace("\\\n", " ").split()) for line in cells.values()]


def with_terms(written: Written, texts: Mapping[Term, str]) -> list[str]:
    """With other texts for these terms. One with an empty text is left out."""
    return rewritten(written, lambda own, old: list(filter(None, map(texts.get, own.terms, old))))


def signed(text: str, negative: bool) -> str:
    """With at most one minus before it, which is exact for any term."""
    text = re.sub(rf"^\((-{NUMBER})\)(?=\s*(\*(?!\*)|/|$))", r"\1", " ".join(text.split()))
    body = text.lstrip("-+ ")
    return "-" * ((text[: -len(body)].count("-") + negative) % 2) + body


def _is_set_point(own: Sum) -> bool:
    first, *others = own.terms
    is_factor = re.search(r"\*\s*\($", own.span.statement.text[: own.span.start])
    return bool(is_factor and len(others) == 1 and others[0].is_number and "*" not in first.text)


class _TermReader(EquationReader):
    writes_out = positions = True

    def __init__(self, interface: Interface) -> None:
        super().__init__(interface)
        # By the start of each sum, and then by the place of the sign before each term.
        self.chains: dict[tuple[EquationText, int], dict[int, list[Edge]]] = {}
        self.ends: dict[tuple[EquationText, int], int] = {}

    def read(self, statement: EquationText) -> None:
        count = len(self.results)
        super().read(statement)
        if len(self.results) == count:
            return
        node, text = list(self.results.values())[-1], statement.text
        found = self.nodes[node].op == "tanh" and re.search(r"(?s)=\s*tanh\(\s*(.*)\)$", text)
        node = self.nodes[node].args[0] if found else node
        found = found or re.search(r"(?s)=\s*(.*)", text)
        if found and self.ends.get((statement, found.start(1))) != found.end(1):
            key = statement, found.start(1)
            if key not in self.chains and self._constant(node) is None:
                self.chains[key], self.ends[key] = {key[1] - 1: [(WHOLE, node)]}, found.end(1)

    def combine(self, tree: Any, args: list[int]) -> int:
        node, text = super().combine(tree, args), self.statement.text
        if tree.data in ("add", "sub"):
            start, end = _balanced(text, tree.meta.start_pos, tree.meta.end_pos)
            left = tree.children[0]
            after = (left if isinstance(left, Token) else left.meta).end_pos or 0
            sign = text.index("+" if tree.data == "add" else "-", after)
            chain = self.chains.setdefault(key := (self.statement, start), defaultdict(list))
            if all(cut >= sign for cut in chain if cut >= start):
                chain[start - 1].append((node, args[0]))
            chain[sign].append((node, args[1]))
            self.ends[key] = max(end, self.ends.get(key, 0))
        return node


def _balanced(text: str, start: int, end: int) -> tuple[int, int]:
    """The parser leaves out the brackets around a lone name or number."""
    steps = (1 if x == "(" else -1 for x in re.findall(r"[()]", text[start:end]))
    depths = list(itertools.accumulate(steps, initial=0))
    for _ in range(-min(depths)):
        start = text.rindex("(", 0, start)
    for _ in range(depths[-1] - min(depths)):
        end = text.index(")", end) + 1
    return start, end
