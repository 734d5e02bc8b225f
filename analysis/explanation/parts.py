"""What each term or prototype of a policy does, and what is lost without it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.prototype_listing import PrototypeListing
from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.law.tree import Expr, number
from gpcompile.compiler.policy.laws import graph_of_law
from gpcompile.compiler.policy.prototypes import unroll_prototypes
from gpcompile.compiler.policy.terms import Term, read_terms, with_terms
from gpcompile.runtime.effects import Effects
from gpcompile.runtime.importance import FAINT, importances
from gpcompile.runtime.judging.ablation import Ablation
from gpcompile.runtime.judging.comparison import Loss
from gpcompile.runtime.trajectories import Seeds
from gpcompile.runtime.visits import Visits, node_values

_NOTHING = 0.0015  # of the return, or of the gain over the zero-action baseline if that is less
_FAINT = FAINT / 2  # so that what tidying has left is not called dead by chance
_ENOUGH = 16  # episodes to clear a term that does something: it may prevent a rare fall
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
    """`seeds` has more than the first `episodes`, for the losses that those leave in doubt."""

    ablation: Ablation
    seeds: Seeds
    episodes: int
    scale: float

    def losses(self, variants: Sequence[Graph], first: Graph) -> list[Loss]:
        room = 2 * self.episodes * (len(variants) + 1)
        return self.ablation.losses(
            first,
            variants,
            self.seeds,
            self.episodes,
            room,
            lambda loss: self.verdict(loss) == "unclear",
        )

    def verdict(self, loss: Loss, is_faint: bool = False) -> Verdict:
        if loss.is_no_worse(_NOTHING * self.scale, 2) and self.episodes >= _ENOUGH:
            return "dead"
        is_sure = loss.earns_less(0, 3 if is_faint else 2)
        earns_less = is_sure and loss.earns_less(_NOTHING * self.scale, 0)
        if earns_less or loss.fails_more() or loss.misses_more(2):
            return "needed"
        return "dead" if is_faint else "unclear"


def episodes_for_doubts(count: int) -> int:
    return count << _DOUBTS


def term_uses(listing: Listing, visits: Visits, trial: Trial) -> list[TermUse]:
    written = read_terms(listing.law, listing.interface)
    by_term = importances(written, node_values(written.graph, visits.sample()))
    edits: list[tuple[Term, Expr | None]] = [(term, None) for term in by_term]
    edits += [
        (term, number(importance.mean))
        for term, importance in by_term.items()
        if importance.is_steady
    ]
    laws = (with_terms(written, dict([edit])) for edit in edits)
    graphs = [graph_of_law(law, listing.interface) for law in laws]
    effects = Effects(visits, listing.interface.actions)
    outcomes = {}
    for edit, graph, loss in zip(edits, graphs, trial.losses(graphs, listing.graph), strict=True):
        share = by_term[edit[0]].varying.max() if edit[1] else by_term[edit[0]].most
        # A small share may still decide where an action that is mostly saturated changes sign.
        is_faint = share < _FAINT and effects.between(listing.graph, graph) < _FAINT / 2
        outcomes[edit] = loss, trial.verdict(loss, is_faint)
    steady = {term for (term, mean), (_, verdict) in outcomes.items() if mean and verdict == "dead"}
    uses = []
    for term in by_term:
        loss, verdict = outcomes[term, None]
        share = by_term[term].varying.max()
        verdict = "constant" if term in steady and verdict != "dead" else verdict
        actions = [listing.plan.actions[k] for k in np.flatnonzero(by_term[term].size)]
        uses.append(
            TermUse(
                equation=term.equation,
                term=term.text,
                actions=actions,
                share=_round(share),
                mean=_round(by_term[term].mean),
                loss=_round(loss.mean),
                error=_round(loss.error),
                verdict=verdict,
            )
        )
    return uses


def rule_uses(listing: PrototypeListing, visits: Visits, trial: Trial) -> list[RuleUse]:
    """Measure each prototype's share of the action, and the loss without it.

    A prototype is left out by a weight too small to count, so that all share their code.
    """
    source = listing.table
    memberships = listing.mixture.memberships(visits.rows)

    def without(left_out: int | None) -> Graph:
        rules = (
            replace(rule, weight=1e-30) if k == left_out else rule
            for k, rule in enumerate(source.rules)
        )
        return unroll_prototypes(replace(source, rules=tuple(rules)))

    losses = trial.losses(list(map(without, range(len(source.rules)))), without(None))
    leads = np.bincount(memberships.argmax(axis=1), minlength=len(losses)) / len(memberships)
    return [
        RuleUse(
            prototype=k + 1,
            share=_round(share),
            leads=_round(leads[k]),
            loss=_round(loss.mean),
            error=_round(loss.error),
            verdict=trial.verdict(loss, share < _FAINT),
        )
        for k, (share, loss) in enumerate(zip(memberships.mean(axis=0), losses, strict=True))
    ]


def _round(value: float) -> float:
    return float(f"{value:.4g}")
