"""Dead terms go, sums are arranged, and constants lose the digits that do not matter.

Each step is kept only if episodes show that the return, the requirements and the loop's margins are
still what they were. Episodes cannot judge what they never exercise, so that stays as a person
wrote it.
"""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.ir.graph import (
    Graph,
    NamedGraph,
    Node,
    count_operations,
    has_memory,
    inputs_read,
    prune,
)
from gpcompile.compiler.law.tree import Expr, Law, number
from gpcompile.compiler.policy.genomes import Lgp
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.laws import (
    comments_of,
    equations_of_law,
    graph_of_law,
    law_of,
    without_unread,
)
from gpcompile.compiler.policy.policy import Equations, Policy, graph_of
from gpcompile.compiler.policy.sketches import Sketch, fill_law, sketch_of
from gpcompile.compiler.policy.terms import Term, with_terms
from gpcompile.runtime.effects import Effects
from gpcompile.runtime.importance import FAINT, importances
from gpcompile.runtime.judging.ablation import Ablation
from gpcompile.runtime.judging.edits import NOTHING, EditTests
from gpcompile.runtime.judging.ranges import Ranges
from gpcompile.search.laws.to_genome import equations_of, source_of, with_finite_constants
from gpcompile.search.tidying.arranging import arranged, merged, unbracketed
from gpcompile.search.tidying.polishing import (
    with_short_products,
    with_sound_windup_limits,
    without_idle_filters,
    without_idle_limits,
)
from gpcompile.search.tidying.scope import Editable, Scope, editable, is_by_a_person

_IDLE = 1e-5  # of an action's half range: the mean effect of a term that does nothing
_EXTREMES = 8  # episodes
_ROUNDS = 4  # of dropping, since a term may matter only for another's sake
_MOST_ROUNDING = 0.05  # of a constant, which may matter more in states that were not met
_TOLERANCES = (0.005, 0.002, 0.0005, 0.0001)  # what rounding one constant may do to an action


class TidyResult(NamedTuple):
    policy: Policy  # without evidence
    dropped: list[str]  # each term that went, after the name of its equation


class _Step(NamedTuple):
    law: Law
    graph: Graph
    dropped: tuple[str, ...] = ()  # up to here


class _Removal(NamedTuple):
    term: Term
    stand_in: Expr | None  # the mean of a term that hardly varies
    is_faint: bool


def tidy_policy(
    ablation: Ablation, policy: Policy, seed: int, steps: int, scope: Scope
) -> TidyResult:
    """Remove the dead terms and round the constants, in about so many simulated `steps` at most."""
    if isinstance(policy.source, Equations):
        law = law_of(policy.source, policy.interface, policy.comments)
    else:
        law = Listing(policy).law
    tidying = _Tidying(EditTests(ablation, seed, steps), policy, law, scope.sketch)
    for _ in range(_ROUNDS if scope.sums else 0):
        if not tidying.drop_dead_terms():
            break
    tidying.confirm()
    if scope.sums:
        tidying.arrange()
    if scope.is_derived:
        tidying.polish(seed)
    # A first law has few constants, so a further digit costs little, and it keeps rare cases safe.
    tidying.round_constants(_TOLERANCES[2:] if scope.is_derived else _TOLERANCES)
    if scope.is_derived:  # a gain may have become 1
        tidying.offer(with_short_products(tidying.accepted[-1].law))
    tidying.confirm()
    last = tidying.accepted[-1]
    tidy_law = last.law if scope.sketch else without_unread(last.law, policy.interface, law)
    result = _with_law(policy, tidy_law, last.graph)
    return TidyResult(replace(result, evidence=None), list(last.dropped))


def _with_law(policy: Policy, law: Law, graph: Graph) -> Policy:
    """Return the policy in the form that it had. Names that no person gave are made anew."""
    source = policy.source
    interface = policy.interface
    if not isinstance(source, Equations):
        kind = "lgp" if isinstance(source, Lgp) else "cgp"
        return replace(policy, source=source_of(with_finite_constants(graph), kind, interface))
    if not policy.comments and source == equations_of(NamedGraph(graph_of(policy), {}), interface):
        return replace(policy, source=equations_of(NamedGraph(graph, {}), interface))
    return replace(policy, source=equations_of_law(law), comments=comments_of(law))


class _Tidying:
    def __init__(self, judge: EditTests, policy: Policy, law: Law, sketch: Sketch | None) -> None:
        self.judge = judge
        self.interface: Interface = policy.interface
        self.sketch = sketch
        self.has_guards = is_by_a_person(policy)
        self.accepted = [_Step(law, self.graph(law))]
        self.visits = judge.visits.sample()
        self.effects = Effects(judge.visits, self.interface.actions)

    def graph(self, law: Law) -> Graph:
        return graph_of_law(law, self.interface)

    def editable(self, law: Law) -> Editable:
        return editable(law, self.interface, self.visits, self.sketch, self.has_guards)

    def offer(self, law: Law, is_slight: bool = True, dropped: tuple[str, ...] = ()) -> bool:
        graph = self.graph(law)
        last = self.accepted[-1]
        is_kept = (
            count_operations(graph) <= count_operations(last.graph)
            and _count_ramps(graph) <= _count_ramps(last.graph)
            and (graph == last.graph or self.judge.accepts(graph, is_slight))
        )
        if is_kept and equations_of_law(law) != equations_of_law(last.law):
            self.accepted.append(_Step(law, graph, dropped or last.dropped))
        return is_kept

    def drop_dead_terms(self) -> bool:
        first = self.accepted[-1]
        parts = self.editable(first.law)
        if not 0 < 8 * len(parts.written.terms) <= self.judge.episodes_left:
            return False

        def offer(removals: dict[Term, Expr | None], is_slight: bool) -> bool:
            names = (f"{term.equation}: {term.text}" for term in removals)
            law = with_terms(parts.written, removals)
            return self.offer(law, is_slight, (*first.dropped, *names))

        hopeful = self.hopeful_removals(parts)
        # The faint ones mostly go together, which saves a test for each.
        made = {x.term: x.stand_in for x in reversed(hopeful) if x.is_faint}
        made = made if offer(made, True) else {}
        for term, stand_in, is_faint in hopeful:
            is_open = term not in made and self.judge.episodes_left > 0
            if is_open and offer(made | {term: stand_in}, is_faint):
                made[term] = stand_in
        return bool(made)

    def hopeful_removals(self, parts: Editable) -> list[_Removal]:
        """Return those that seem to cost nothing, the surest first.

        A term that hardly varies is a constant in disguise, and may give way to that.
        """
        current = self.accepted[-1].graph
        written = parts.written
        weighed = importances(written, parts.values)
        weighed = {term: x for term, x in weighed.items() if term.expr not in parts.kept}
        removals = [_Removal(term, None, x.most < FAINT) for term, x in weighed.items()]
        removals += [
            _Removal(term, number(float(f"{x.mean:.4g}")), x.varying.max() < FAINT)
            for term, x in weighed.items()
            if x.is_steady
        ]
        variants = [self.graph(with_terms(written, {x.term: x.stand_in})) for x in removals]
        losses = self.judge.screen(current, variants) if variants else []
        hopeful = {}
        for removal, graph, loss in zip(removals, variants, losses, strict=True):
            is_faint = removal.is_faint and self.effects.between(current, graph) < FAINT / 2
            least_loss = loss.mean - (2 if is_faint else 1) * loss.error
            if graph != current and least_loss <= NOTHING * self.judge.scale:
                hopeful[removal._replace(is_faint=is_faint)] = not is_faint, loss.mean + loss.error
        return sorted(hopeful, key=hopeful.__getitem__)

    def arrange(self) -> None:
        parts = self.editable(unbracketed(self.editable(self.accepted[-1].law).written))
        self.offer(arranged(parts.written, parts.values, parts.kept))

    def polish(self, seed: int) -> None:
        """Remove a first law's idle terms, limits and filters, and merge its like terms."""
        ablation = self.judge.ablation
        # A limit that only an extreme episode reaches may be what saves that episode.
        extremes = Ranges(ablation.task).draw_extremes(_EXTREMES, np.random.default_rng(seed))
        effects = self.effects, Effects(ablation.record(extremes)[1], self.interface.actions)

        def measure_effect(law: Law) -> float:
            graph = self.graph(law)
            return max(x.between(self.accepted[-1].graph, graph) for x in effects)

        written = self.editable(self.accepted[-1].law).written
        cuts = ({term: None} for term in written.terms)
        idle = [x for x in cuts if measure_effect(with_terms(written, x)) < _IDLE]
        self.offer(with_terms(written, {term: None for cut in idle for term in cut}))
        for edit in (without_idle_limits, with_sound_windup_limits):
            self.offer(edit(self.accepted[-1].law, measure_effect))
        self.offer(without_idle_filters(self.accepted[-1].law, self.interface.period or 0))
        parts = self.editable(self.accepted[-1].law)
        self.offer(merged(parts.written, parts.values))

    def round_constants(self, tolerances: tuple[float, ...]) -> None:
        law = self.accepted[-1].law
        sketch = sketch_of(law, self.interface)
        frozen = self.editable(law).frozen
        options = [
            [(constant.value, 0.0)] if constant.expr in frozen else self.roundings(sketch, k)
            for k, constant in enumerate(sketch.constants)
        ]
        for tolerance in tolerances:
            values = [
                next(
                    (value for value, effect in roundings if effect <= tolerance), roundings[-1][0]
                )
                for roundings in options
            ]
            if self.offer(fill_law(sketch, [], values)):
                return

    def roundings(self, sketch: Sketch, constant: int) -> list[tuple[float, float]]:
        """Return a constant with ever more digits, and what each does to the actions."""
        exact = sketch.constants[constant].value
        found = []
        for value in dict.fromkeys(float(f"{exact:.{digits}g}") for digits in range(1, 7)):
            if abs(value - exact) > _MOST_ROUNDING * exact:
                continue
            graph = _with_constant(sketch, constant, value)
            found.append((value, self.effects.between(sketch.written.graph, graph)))
            if found[-1][1] <= _TOLERANCES[-1]:
                break
        return found

    def confirm(self) -> None:
        """Keep the last step that holds on other episodes too. Each failure goes back further."""
        back = 1
        steps = self.accepted
        while back < len(steps) and not self.judge.confirms(steps[-back].graph):
            back *= 2
        self.accepted = [steps[-min(back, len(steps))]]


def _count_ramps(graph: Graph) -> int:
    """Count the integrals of a constant, which no feedback can stop."""
    inputs = (prune(graph.nodes, x.args[:1])[0] for x in graph.nodes if x.op == "integral")
    return sum(not inputs_read(cone) and not has_memory(cone) for cone in inputs)


def _with_constant(sketch: Sketch, constant: int, value: float) -> Graph:
    nodes = list(sketch.written.graph.nodes)
    for k, (index, negative) in sketch.places.items():
        if index == constant:
            nodes[k] = Node("const", (), -value if negative else value)
    return sketch.written.graph._replace(nodes=tuple(nodes))
