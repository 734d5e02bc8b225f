"""What each term or prototype of a policy does, and what is lost without it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.prototype_listing import PrototypeListing
from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.ir.shares import edge_shares
from gpcompile.compiler.policy.policy import Equations, named_graph_of
from gpcompile.compiler.policy.prototypes import unrolled
from gpcompile.compiler.policy.terms import WHOLE, Term, read_terms, with_terms
from gpcompile.runtime.ablation import Ablation, Loss
from gpcompile.runtime.trajectories import Seeds
from gpcompile.runtime.visits import Visits, node_values, spreads_of
from gpcompile.search.tidying.arranging import values_of

_NOTHING = 0.001  # of the return, or of the lead over doing nothing if that is less
_FAINT = 0.01  # of an action: a term that small is dead unless episodes show otherwise
_STEADY = 0.05  # a deviation, as a share of the mean
_DOUBTS = 3  # times that the episodes are doubled for a loss that may be chance

Verdict = Literal["needed", "unclear", "dead", "constant"]


class TermUse(Struct, frozen=True):
    """`share` is of how much its action varies, for that of its `actions` where it is largest.

    `loss` is of the mean return, without the term, and `error` its standard error. A term is
    "unclear" if these episodes cannot tell its loss from 0, and "constant" if it varies so little
    that its `mean` would do as well.
    """

    equation: str
    term: str
    actions: list[str]
    share: float
    mean: float
    loss: float
    error: float
    verdict: Verdict


class RuleUse(Struct, frozen=True):
    """A prototype's mean `share` of the action, and the share of calls in which it `leads`."""

    prototype: int  # from 1
    share: float
    leads: float
    loss: float
    error: float
    verdict: Verdict


class Trial(NamedTuple):
    """`seeds` has more than the first `count`, for the losses that those leave in doubt."""

    ablation: Ablation
    seeds: Seeds
    count: int
    scale: float

    def losses(self, variants: Sequence[Graph], first: Graph) -> list[Loss]:
        room = 2 * self.count * (len(variants) + 1)
        return self.ablation.losses(
            first, variants, self.seeds, self.count, room, lambda x: self.verdict(x) == "unclear"
        )

    def verdict(self, loss: Loss, is_faint: bool = False) -> Verdict:
        if loss.mean + 2 * loss.error <= _NOTHING * self.scale:
            return "dead"
        if loss.mean > max((3 if is_faint else 2) * loss.error, _NOTHING * self.scale):
            return "needed"
        return "dead" if is_faint else "unclear"


def episodes_for_doubts(count: int) -> int:
    return count << _DOUBTS


def term_uses(listing: Listing, visits: Visits, trial: Trial) -> list[TermUse]:
    written = read_terms(listing.equation_texts(), listing.interface)
    values = node_values(written.graph, visits)
    edges = edge_shares(written.graph, spreads_of(values).tolist())
    # With each value's size in place of its spread, they tell what an offset does too.
    sizes = edge_shares(written.graph, np.abs(values).mean(axis=0).tolist())
    terms, own = written.terms, [values_of(term, values) for term in written.terms]
    steady = [
        k for k, x in enumerate(own) if not terms[k].is_number and x.std() < _STEADY * abs(x.mean())
    ]
    edits = [(term, "") for term in terms] + [(terms[k], f"{own[k].mean():.7g}") for k in steady]
    texts = (Equations(tuple(with_terms(written, dict([edit])))) for edit in edits)
    losses = trial.losses(
        [named_graph_of(x, listing.interface).graph for x in texts], listing.graph
    )
    held, uses = dict(zip(steady, losses[len(terms) :], strict=True)), []
    for k, (term, loss) in enumerate(zip(terms, losses, strict=False)):
        shares, size = (_shares(term, x, written.graph) for x in (edges, sizes))
        verdict = trial.verdict(loss, max(shares.max(), size.max()) < _FAINT)
        if k in held and verdict != "dead":
            is_constant = trial.verdict(held[k], shares.max() < _FAINT) == "dead"
            verdict = "constant" if is_constant else verdict
        actions = [listing.plan.actions[x] for x in np.flatnonzero(size + shares)]
        figures = *_rounded(shares.max(), own[k].mean()), *_rounded(*loss)
        uses.append(TermUse(term.equation, term.text, actions, *figures, verdict))
    return uses


def _shares(term: Term, edges: dict[tuple[int, int], Floats], graph: Graph) -> Floats:
    """For each action."""
    if term.edges[0][0] == WHOLE:
        node = term.edges[0][1]
        return np.array([node in (k, *graph.nodes[k].args) for k in graph.outputs], float)
    return np.asarray(np.minimum(sum(edges[edge] for edge in term.edges), 1))


def rule_uses(listing: PrototypeListing, visits: Visits, trial: Trial) -> list[RuleUse]:
    """A prototype is left out by a weight too small to count, so that all share their code."""
    source, memberships = listing.table, listing.mixture.memberships(visits.rows)

    def without(left_out: int | None) -> Graph:
        rules = (
            replace(x, weight=1e-30) if k == left_out else x for k, x in enumerate(source.rules)
        )
        return unrolled(replace(source, rules=tuple(rules)))

    losses = trial.losses(list(map(without, range(len(source.rules)))), without(None))
    leads = np.bincount(memberships.argmax(axis=1), minlength=len(losses)) / len(memberships)
    return [
        RuleUse(
            k + 1, *_rounded(share, leads[k]), *_rounded(*loss), trial.verdict(loss, share < _FAINT)
        )
        for k, (share, loss) in enumerate(zip(memberships.mean(axis=0), losses, strict=True))
    ]


def _rounded(first: float, second: float) -> tuple[float, float]:
    return float(f"{first:.4g}"), float(f"{second:.4g}")
