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
from gpcompile.compiler.text import align_columns, printable, task_label, wrap
from gpcompile.compiler.views.block_diagram import draw
from gpcompile.compiler.views.margin_chart import margin_chart
from gpcompile.compiler.views.membership_chart import chart
from gpcompile.runtime.visits import Visits, mean_deviations, node_values

_OFTEN = 0.5  # of calls
_FELLS = 0.2  # of the gain over the zero-action baseline, as for a margin


class Section(NamedTuple):
    name: str
    heading: str
    note: str
    columns: dict[str, list[str]]


def findings(measures: Measures) -> list[str]:
    """List what a reviewer would ask about."""
    evidence = measures.evidence
    remarks = warnings_of(evidence)
    gain = evidence.mean - evidence.idle_mean
    falls = evidence.ended_early - evidence.reached_goal
    if gain <= 0:
        remarks.append("It does no better than the zero-action baseline.")
    if falls or evidence.diverged:
        remarks.append(f"Of {evidence.episodes} episodes, {endings(evidence)}.")
    for term in measures.terms:
        place = f"{term.term}, in {term.equation},"
        if term.verdict == "dead":
            remarks.append(f"{place} is dead: nothing is lost without it.")
        elif term.verdict == "constant":
            remarks.append(f"{place} is a constant in disguise: {term.mean:g} does as well.")
    dead = (prototype.prototype for prototype in measures.prototypes if prototype.verdict == "dead")
    remarks += [f"Prototype {number} is dead: nothing is lost without it." for number in dead]
    for action in measures.actions:
        if action.chatters:
            remarks.append(
                f"{action.name} chatters: {action.reversals:.0%} of calls reverse its direction."
            )
        if action.at_limits >= _OFTEN:
            remarks.append(f"{action.name} is saturated in {action.at_limits:.0%} of calls.")
    used = {
        observation.name: observation.stuck
        for observation in measures.observations
        if observation.stuck is not None
    }
    sound = evidence.mean if evidence.unstuck is None else evidence.unstuck
    if gain > 0 and (vital := [name for name in used if used[name] < sound - _FELLS * gain]):
        count = f"{len(vital)} of its {len(used)} sensors"
        remarks.append(f"{count} can each make it fail by sticking: {', '.join(vital)}.")
    if any(margin.condition == "delay" and margin.high == 0 for margin in evidence.margins):
        remarks.append("It bears no delay at all.")
    return list(map(printable, remarks))


def as_text(listing: Listing, measures: Measures) -> str:
    lines = [*wrap(_opening(listing, measures)), "", "Findings:"]
    lines += [
        line for text in findings(measures) or ["None."] for line in wrap(f"- {text}", 2, "  ")
    ]
    for section in _sections(measures):
        table = [f"    {line}" for line in align_columns(section.columns)]
        lines += ["", *wrap(f"{section.heading}. {section.note}"), *table]
    return "\n".join(lines)


def as_page(listing: Listing, measures: Measures, visits: Visits, first_return: float) -> str:
    if isinstance(listing, PrototypeListing):
        picture = chart(listing, visits.table[visits.live[:, 0], 0], first_return)
    else:
        spreads = mean_deviations(node_values(listing.graph, visits.sample())).tolist()
        shares = edge_shares(listing.graph, spreads)
        picture = draw(listing, {edge: float(share.max()) for edge, share in shares.items()})
    return fill(
        "pages/explain.html.jinja",
        title=task_label(measures.task),
        opening=_opening(listing, measures),
        findings=findings(measures),
        listing=listing,
        sections=[
            section for section in _sections(measures) if any(map(any, section.columns.values()))
        ],
        picture=picture,
        margins=margin_chart("Margins", measures.margins) if measures.evidence.margins else "",
    )


def _opening(listing: Listing, measures: Measures) -> str:
    evidence = measures.evidence
    noun = RETURNS[evidence.objective]
    mean, idle = (
        return_text(evidence.objective, value) for value in (evidence.mean, evidence.idle_mean)
    )
    returns = (
        f"On {task_label(measures.task)}, with {listing.size()}, the mean {noun} is {mean} over "
        f"{evidence.episodes} held-out episodes. The zero-action baseline scores {idle}."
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
        names = [term.equation for term in terms]
        yield Section("terms", "Terms", f"A share is of how much its action varies. {lost}", {
            "equation": ["" if a == b else b for a, b in zip(["", *names], names, strict=False)],
            "term": [term.term for term in terms],
            **_uses(terms),
        })  # fmt: skip
    if rules := measures.prototypes:
        yield Section("prototypes", "Prototypes", f"A share is of the action, on average. {lost}", {
            "prototype": [str(rule.prototype) for rule in rules],
            "strongest in": [f"{rule.leads:.0%}" for rule in rules],
            **_uses(rules),
        })  # fmt: skip
    note = "A sensor is stuck at its mean, from the start."
    if (unstuck := measures.evidence.unstuck) is not None:
        note += f" With none stuck, the same episodes return {format_cell(unstuck)}."
    yield Section("observations", "Observations", note, {
        "observation": [printable(sensor.name) for sensor in sensors],
        "unit": [printable(sensor.unit) for sensor in sensors],
        "visited": [f"{sensor.low:g} to {sensor.high:g}" for sensor in sensors],
        "mean": [f"{sensor.mean:.3g}" for sensor in sensors],
        "return if stuck": [format_cell(sensor.stuck) or "not used" for sensor in sensors],
    })  # fmt: skip
    note = "A reversal is a change of over a twentieth of the range, against the last such change."
    yield Section("actions", "Actions", note, {
        "action": [printable(motor.name) for motor in motors],
        "unit": [printable(motor.unit) for motor in motors],
        "saturated": [f"{motor.at_limits:.0%}" for motor in motors],
        "change a call": [f"{motor.mean_change:g}" for motor in motors],
        "reversals": [
            f"{motor.reversals:.0%}{', chatters' if motor.chatters else ''}" for motor in motors
        ],
    })  # fmt: skip
    cells = map(list, zip(*map(margin_cells, measures.margins), strict=True))
    headings = "condition", "trained on", "holds from", "to", " "
    yield Section("margins", "Margins", MARGINS, dict(zip(headings, cells, strict=True)))
    if measures.gains.columns:
        yield _gains(measures.gains)


def _uses(uses: Sequence[TermUse | RuleUse]) -> dict[str, list[str]]:
    return {
        "share": [
            f"{use.share:.0%}" if use.share >= 0.01 or not use.share else "<1%" for use in uses
        ],
        "loss": [f"{_figure(use.loss)} \N{PLUS-MINUS SIGN} {_figure(use.error)}" for use in uses],
        "verdict": ["" if use.verdict == "needed" else use.verdict for use in uses],
    }


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"


def _gains(gains: Gains) -> Section:
    """Tabulate the gains transposed, since there are mostly more inputs than outputs."""
    note = (
        "The slope of each column against each row, before any clip, where the robot mostly is in "
        "the later half of an episode. For a gait, that is only one moment of its cycle."
    )
    note += f" Saturated there: {', '.join(gains.saturated)}." if gains.saturated else ""
    slopes = {
        name: [f"{slope:.3g}" if slope else "." for slope in row]
        for name, row in zip(gains.rows, gains.matrix, strict=True)
    }
    columns = {" ": gains.columns, "operating point": [f"{value:.3g}" for value in gains.point]}
    return Section("gains", "Gains", note, columns | slopes)
