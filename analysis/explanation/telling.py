"""A policy's measures in words and tables, for the terminal and for a page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpcompile.analysis.explanation.explanation import Measures
from gpcompile.analysis.explanation.gains import Gains
from gpcompile.analysis.explanation.parts import RuleUse, TermUse
from gpcompile.analysis.tables import format_cell
from gpcompile.compiler.codegen.evidence_text import (
    MARGINS,
    RETURNS,
    endings,
    long_run_in_words,
    margin_cells,
    return_text,
    warnings_of,
)
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.prototype_listing import PrototypeListing
from gpcompile.compiler.ir.shares import edge_shares
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import aligned, printable, task_label, wrap
from gpcompile.compiler.views.block_diagram import draw
from gpcompile.compiler.views.margin_chart import margin_chart
from gpcompile.compiler.views.membership_chart import chart
from gpcompile.runtime.visits import Visits, node_values, spreads_of

_OFTEN = 0.5  # of calls
_FELLS = 0.2  # of the lead over doing nothing, as for a margin


class Section(NamedTuple):
    name: str
    heading: str
    note: str
    columns: dict[str, list[str]]


def findings(measures: Measures) -> list[str]:
    """What a reviewer would ask about."""
    evidence = measures.evidence
    found = warnings_of(evidence)
    lead, falls = evidence.mean - evidence.idle_mean, evidence.ended_early - evidence.reached_goal
    if lead <= 0:
        found.append("It does no better than doing nothing.")
    if falls or evidence.diverged:
        found.append(f"Of {evidence.episodes} episodes, {endings(evidence)}.")
    for term in measures.terms:
        place = f"{term.term}, in {term.equation},"
        if term.verdict == "dead":
            found.append(f"{place} is dead: nothing is lost without it.")
        elif term.verdict == "constant":
            found.append(f"{place} is a constant in disguise: {term.mean:g} does as well.")
    dead = (x.prototype for x in measures.prototypes if x.verdict == "dead")
    found += [f"Prototype {number} is dead: nothing is lost without it." for number in dead]
    for action in measures.actions:
        if action.chatters:
            found.append(
                f"{action.name} chatters: {action.reversals:.0%} of calls turn a swing back."
            )
        if action.at_limits >= _OFTEN:
            found.append(f"{action.name} is at a limit in {action.at_limits:.0%} of calls.")
    used = {x.name: x.stuck for x in measures.observations if x.stuck is not None}
    sound = evidence.mean if evidence.unstuck is None else evidence.unstuck
    if lead > 0 and (vital := [x for x in used if used[x] < sound - _FELLS * lead]):
        count = f"{len(vital)} of its {len(used)} sensors"
        found.append(f"{count} can each make it fail by sticking: {', '.join(vital)}.")
    if any(x.condition == "delay" and x.high == 0 for x in evidence.margins):
        found.append("It bears no delay at all.")
    return list(map(printable, found))


def as_text(listing: Listing, measures: Measures) -> str:
    lines = [*wrap(_opening(listing, measures)), "", "Findings:"]
    lines += [x for text in findings(measures) or ["None."] for x in wrap(f"- {text}", 2, "  ")]
    for section in _sections(measures):
        table = [f"    {line}" for line in aligned(section.columns)]
        lines += ["", *wrap(f"{section.heading}. {section.note}"), *table]
    return "\n".join(lines)


def as_page(listing: Listing, measures: Measures, visits: Visits, first_return: float) -> str:
    if isinstance(listing, PrototypeListing):
        picture = chart(listing, visits.table[visits.live[:, 0], 0], first_return)
    else:
        spreads = spreads_of(node_values(listing.graph, visits.sampled())).tolist()
        shares = edge_shares(listing.graph, spreads)
        picture = draw(listing, {edge: float(x.max()) for edge, x in shares.items()})
    return fill(
        "pages/explain.html.jinja",
        title=task_label(measures.task),
        opening=_opening(listing, measures),
        findings=findings(measures),
        listing=listing,
        sections=[x for x in _sections(measures) if any(map(any, x.columns.values()))],
        picture=picture,
        margins=margin_chart("Margins", measures.margins) if measures.evidence.margins else "",
    )


def _opening(listing: Listing, measures: Measures) -> str:
    evidence = measures.evidence
    noun = RETURNS[evidence.objective]
    mean, idle = (return_text(evidence.objective, x) for x in (evidence.mean, evidence.idle_mean))
    returns = (
        f"On {task_label(measures.task)}, with {listing.size()}, the mean {noun} is {mean} over "
        f"{evidence.episodes} fresh episodes. Doing nothing scores {idle}."
    )
    if evidence.objective != "reward":
        returns += f" Below, a return means that {noun}."
    return " ".join([*warnings_of(evidence), returns, long_run_in_words(evidence)]).rstrip()


def _sections(measures: Measures) -> Iterator[Section]:
    sensors, motors = measures.observations, measures.actions
    lost = (
        f"A loss is of the mean return without it, over {measures.episodes} episodes or more, with "
        "its standard error. It is unclear where those cannot tell it from 0."
    )
    if terms := measures.terms:
        firsts = [k == 0 or x.equation != terms[k - 1].equation for k, x in enumerate(terms)]
        yield Section("terms", "Terms", f"A share is of how much its action varies. {lost}", {
            "equation": [x.equation * first for x, first in zip(terms, firsts, strict=True)],
            "term": [x.term for x in terms],
            **_uses(terms),
        })  # fmt: skip
    if rules := measures.prototypes:
        yield Section("prototypes", "Prototypes", f"A share is of the action, on average. {lost}", {
            "prototype": [str(x.prototype) for x in rules],
            "strongest in": [f"{x.leads:.0%}" for x in rules],
            **_uses(rules),
        })  # fmt: skip
    note = "A sensor is stuck at its mean, from the start."
    if (unstuck := measures.evidence.unstuck) is not None:
        note += f" With none stuck, the same episodes return {format_cell(unstuck)}."
    yield Section("observations", "Observations", note, {
        "observation": [printable(x.name) for x in sensors],
        "unit": [printable(x.unit) for x in sensors],
        "visited": [f"{x.low:g} to {x.high:g}" for x in sensors],
        "mean": [f"{x.mean:.3g}" for x in sensors],
        "return if stuck": [format_cell(x.stuck) or "not used" for x in sensors],
    })  # fmt: skip
    note = "A reversal is a change of over a twentieth of the range, against the last such change."
    yield Section("actions", "Actions", note, {
        "action": [printable(x.name) for x in motors],
        "unit": [printable(x.unit) for x in motors],
        "at a limit": [f"{x.at_limits:.0%}" for x in motors],
        "change a call": [f"{x.mean_change:g}" for x in motors],
        "reversals": [f"{x.reversals:.0%}" + ", chatters" * x.chatters for x in motors],
    })  # fmt: skip
    cells = map(list, zip(*map(margin_cells, measures.margins), strict=True))
    headings = "condition", "trained on", "holds from", "to", " "
    yield Section("margins", "Margins", MARGINS, dict(zip(headings, cells, strict=True)))
    if measures.gains.columns:
        yield _gains(measures.gains)


def _uses(uses: Sequence[TermUse | RuleUse]) -> dict[str, list[str]]:
    return {
        "share": [f"{x.share:.0%}" if x.share >= 0.01 or not x.share else "<1%" for x in uses],
        "loss": [f"{_figure(x.loss)} \N{PLUS-MINUS SIGN} {_figure(x.error)}" for x in uses],
        "verdict": [x.verdict * (x.verdict != "needed") for x in uses],
    }


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"


def _gains(gains: Gains) -> Section:
    """Turned on its side, since there are mostly more inputs than outputs."""
    note = (
        "The slope of each column against each row, before any clip, where the robot mostly is in "
        "the later half of an episode. For a gait, that is only one moment of its cycle."
    )
    note += f" At a limit there: {', '.join(gains.saturated)}." * bool(gains.saturated)
    slopes = {
        name: [f"{x:.3g}" if x else "." for x in row]
        for name, row in zip(gains.rows, gains.matrix, strict=True)
    }
    columns = {" ": gains.columns, "operating point": [f"{x:.3g}" for x in gains.point]}
    return Section("gains", "Gains", note, columns | slopes)
