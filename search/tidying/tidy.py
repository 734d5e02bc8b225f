"""Dead terms go, sums are arranged, and constants lose the digits that do not matter.

Each step is kept only if episodes show that the return is still what it was.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.ir.graph import Graph, NamedGraph, Node, count_operations
from gpcompile.compiler.policy.genomes import Lgp
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.policy import Equations, Policy, as_written, graph_of, named_graph_of
from gpcompile.compiler.policy.sketches import Sketch, filled, parse_sketch
from gpcompile.compiler.policy.terms import NUMBER, Written, read_terms, with_terms
from gpcompile.runtime.ablation import Ablation
from gpcompile.runtime.effects import Effects
from gpcompile.runtime.visits import node_values
from gpcompile.search.evolution.to_genome import equations_of, source_of, with_finite_constants
from gpcompile.search.tidying.arranging import arranged, unbracketed
from gpcompile.search.tidying.importance import FAINT, importances
from gpcompile.search.tidying.judge import NOTHING, Judge

_ROUNDS = 4  # of dropping, since a term may matter only for another's sake
_MOST_ROUNDING = 0.05  # of a constant, which may matter more in states that were not met
_TOLERANCES = (0.005, 0.002, 0.0005, 0.0001)  # what rounding one constant may do to an action


class Scope(NamedTuple):
    """What may be touched besides digits."""

    sums: bool = True
    sketch: Sketch | None = None  # only within its holes, for the rest is a person's


def tidied(ablation: Ablation, policy: Policy, seed: int, steps: int, scope: Scope) -> Policy:
    """Without evidence. It simulates about so many `steps` at most."""
    source, interface = policy.source, policy.interface
    lines = source.lines if isinstance(source, Equations) else Listing(policy).equation_texts()
    tidying = _Tidying(Judge(ablation, seed, steps), interface, list(lines), scope)
    for _ in range(_ROUNDS if scope.sums else 0):
        if not tidying.drop_dead_terms():
            break
    tidying.confirm()
    if scope.sums:
        tidying.arrange()
    tidying.round_constants()
    tidying.confirm()
    return replace(_with_lines(policy, tidying.accepted[-1]), evidence=None)


def _with_lines(policy: Policy, lines: list[str]) -> Policy:
    """In the form that it had. Names that no person gave are made anew."""
    source, interface = policy.source, policy.interface
    graph = named_graph_of(Equations(tuple(lines)), interface).graph
    if not isinstance(source, Equations):
        kind = "lgp" if isinstance(source, Lgp) else "cgp"
        return replace(policy, source=source_of(with_finite_constants(graph), kind, interface))
    if not policy.comments and source == equations_of(NamedGraph(graph_of(policy), {}), interface):
        return replace(policy, source=equations_of(NamedGraph(graph, {}), interface))
    return replace(policy, source=Equations(tuple(_without_unread(lines, source.lines, interface))))


def _without_unread(lines: list[str], before: Sequence[str], interface: Interface) -> list[str]:
    """A named value goes once the last term that read it has."""
    kept = list(lines)
    for name in reversed(as_written(Equations(tuple(before)), interface).names.values()):
        own = [x for x in kept if re.search(rf"\b{re.escape(name)}\b", x)]
        if len(own) == 1 and own[0].partition("=")[0].strip() == name:
            kept.remove(own[0])
    return kept


class _Tidying:
    def __init__(self, judge: Judge, interface: Interface, lines: list[str], scope: Scope) -> None:
        self.judge, self.interface, self.scope = judge, interface, scope
        self.accepted, self.visits = [lines], judge.visits.sampled()
        self.effects = Effects(judge.visits, interface.actions)

    def graph(self, lines: Sequence[str]) -> Graph:
        return named_graph_of(Equations(tuple(lines)), self.interface).graph

    def offer(self, lines: list[str], is_slight: bool = True) -> bool:
        graph, before = self.graph(lines), self.graph(self.accepted[-1])
        is_kept = count_operations(graph) <= count_operations(before) and (
            graph == before or self.judge.accepts(graph, is_slight)
        )
        self.accepted += [lines] if is_kept and lines != self.accepted[-1] else []
        return is_kept

    def written(self, lines: Sequence[str]) -> Written:
        """With only the sums that may be touched."""
        written = read_terms(lines, self.interface)
        if self.scope.sketch is None:
            return written
        holes = dict(zip(written.statements, _holes(self.scope.sketch, written), strict=True))
        return written._replace(
            sums=[
                own
                for own in written.sums
                if any(a <= own.span.start and own.span.end <= b for a, b in holes[own.span[0]])
            ]
        )

    def drop_dead_terms(self) -> bool:
        """One that hardly varies is a constant in disguise, and may give way to that."""
        written = self.written(self.accepted[-1])
        if not 0 < 8 * len(written.terms) <= self.judge.episodes_left:
            return False
        weighed = importances(written, node_values(written.graph, self.visits))
        edits = [(term, "", x.most < FAINT) for term, x in weighed.items()]
        edits += [
            (term, f"{x.mean:.4g}", x.varying.max() < FAINT)
            for term, x in weighed.items()
            if x.is_steady
        ]
        current = self.graph(self.accepted[-1])
        variants = [self.graph(with_terms(written, {term: text})) for term, text, _ in edits]
        edits = [
            (term, text, is_faint and self.effects.between(current, graph) < FAINT / 2)
            for (term, text, is_faint), graph in zip(edits, variants, strict=True)
        ]
        hopeful = sorted(
            (not edits[k][2], loss.mean + loss.error, k)
            for k, loss in enumerate(self.judge.screened(current, variants))
            if loss.mean - (1 + edits[k][2]) * loss.error <= NOTHING * self.judge.scale
            if variants[k] != current
        )
        # The faint ones mostly go together, which saves a test for each.
        made = {edits[k][0]: edits[k][1] for is_bold, _, k in reversed(hopeful) if not is_bold}
        made = made if self.offer(with_terms(written, made)) else {}
        for term, text, is_faint in (edits[k] for _, _, k in hopeful):
            if term not in made and self.judge.episodes_left > 0:
                lines = with_terms(written, made | {term: text})
                made |= {term: text} if self.offer(lines, is_faint) else {}
        return bool(made)

    def arrange(self) -> None:
        written = self.written(unbracketed(self.written(self.accepted[-1])))
        self.offer(arranged(written, node_values(written.graph, self.visits)))

    def round_constants(self) -> None:
        sketch = parse_sketch("\n".join(self.accepted[-1]), self.interface)
        effects = [self.roundings(sketch, k) for k in range(len(sketch.constants))]
        for tolerance in _TOLERANCES:
            values = [next((x for x, y in own if y <= tolerance), own[-1][0]) for own in effects]
            if self.offer(list(filled(sketch, [], values).lines)):
                return

    def roundings(self, sketch: Sketch, number: int) -> list[tuple[float, float]]:
        """A constant with ever more digits, and what each does to the actions."""
        exact, found = sketch.constants[number].value, []
        holes = self.scope.sketch.holes if self.scope.sketch else []
        given = re.findall(
            rf"(?<![\w.]){NUMBER}", " ".join(x for own in holes for x in own.arguments)
        )
        if exact in [float(np.float32(x)) for x in given]:  # a person's, in a hole's brackets
            return [(exact, 0)]
        for value in dict.fromkeys(float(f"{exact:.{digits}g}") for digits in range(1, 7)):
            if abs(value - exact) > _MOST_ROUNDING * exact:
                continue
            graph = _with_constant(sketch, number, value)
            found.append((value, self.effects.between(sketch.written.graph, graph)))
            if found[-1][1] <= _TOLERANCES[-1]:
                break
        return found

    def confirm(self) -> None:
        """Keep the last step that holds on other episodes too. Each failure goes back further."""
        back, steps = 1, self.accepted
        while back < len(steps) and not self.judge.confirms(self.graph(steps[-back])):
            back *= 2
        self.accepted = [steps[-min(back, len(steps))]]


def _with_constant(sketch: Sketch, number: int, value: float) -> Graph:
    nodes = list(sketch.written.graph.nodes)
    for k, (own, negative) in sketch.places.items():
        if own == number:
            nodes[k] = Node("const", (), -value if negative else value)
    return sketch.written.graph._replace(nodes=tuple(nodes))


def _holes(sketch: Sketch, written: Written) -> list[list[tuple[int, int]]]:
    """For each statement, where its holes were filled."""
    blank = filled(sketch, ["?"] * len(sketch.holes), [x.value for x in sketch.constants])
    number, found = rf"(?:\(-{NUMBER}\)|{NUMBER})", []
    lines = {line.partition("=")[0]: line for line in blank.lines}
    for statement in written.statements:
        line = lines.get(statement.text.partition("=")[0], "")
        pieces = re.split(rf"(\?|(?<![\w.]){NUMBER})", line)
        pattern = "".join(
            re.escape(x) if k % 2 == 0 else "(.+)" if x == "?" else number
            for k, x in enumerate(pieces)
        )
        match = re.fullmatch(pattern, statement.text)
        found.append([match.span(k + 1) for k in range(len(match.groups()))] if match else [])
    return found
