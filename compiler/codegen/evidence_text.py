"""Evidence in words."""

from collections.abc import Sequence

from gpcompile.compiler.policy.conditions import format_amount
from gpcompile.compiler.policy.interface import Signal
from gpcompile.compiler.policy.policy import Evidence, Fit, LongRun, Margin
from gpcompile.compiler.policy.requirements import Compliance, Objective
from gpcompile.compiler.policy.review import TOO_SHORT
from gpcompile.compiler.text import align_columns, printable, wrap

CHATTER = 0.2  # a share of calls: a swing there and back in every ten
_MOST_CAUSES = 4  # of a long run's failure
RETURNS = {"reward": "return", "score": "score", "margin": "smallest margin"}  # by objective
MARGINS = (
    "Past a margin, with the other trained conditions at their worst, the policy fails or misses a "
    "requirement more often, or saturates or shakes a motor, or its loop is unstable, or, on a "
    "task with a reward or a score, it loses a fifth of its gain over the zero-action baseline. "
    "A factor scales all bodies, joints or motors alike. One of them alone may tolerate less."
)


def warnings_of(evidence: Evidence | None) -> list[str]:
    """Return what a reader must learn before anything else."""
    if evidence is None:
        return []
    if evidence.review:
        return [f"WARNING: {x[0].lower()}{x[1:]}" for x in evidence.review.findings]
    found = []
    if evidence.mostly_fails:
        found.append(failure_warning(evidence.failed, evidence.episodes))
    if (run := evidence.long_run) and not run.passed:
        found.append(
            f"WARNING: this policy does not last. After its episode's end, {long_run_causes(run)}."
        )
    return found


def long_run_causes(run: LongRun) -> str:
    failures = f" ({run.failed} of {run.episodes} long episodes fail)" * bool(run.failed)
    causes = ["its memory drifts"] * run.drifts + [f"it does ever worse{failures}"] * run.declines
    details = printable("; ".join(run.growing[:_MOST_CAUSES]))
    return ": ".join(filter(None, [" and ".join(causes), details]))


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def stated_value(value: float | None) -> str:
    return "none" if value is None else f"{value:.4g}"


def returns_in_words(evidence: Evidence, in_code: bool = False) -> list[str]:
    """Sum up the returns. A task without a reward or a score has none to quote."""
    if evidence.objective == "margin":
        return [f"The task has no reward, and ran for {evidence.episodes} held-out episodes."]
    style = ".4g" if evidence.objective == "score" else ".1f" if in_code else ",.1f"
    deviation = f"standard deviation {evidence.deviation:{style}}, " * in_code
    return [
        f"Mean {RETURNS[evidence.objective]} {evidence.mean:{style}} over {evidence.episodes} "
        f"held-out episodes; the zero-action baseline scores {evidence.idle_mean:{style}}.",
        f"Median {evidence.median:{style}}, {deviation}worst {evidence.worst:{style}}, "
        f"best {evidence.best:{style}}.",
    ]


def return_text(objective: Objective, value: float) -> str:
    """Format a return. A score or a margin may be small, where a sum of rewards is large."""
    return f"{value:,.1f}" if objective == "reward" else f"{value:.3g}"


def review_lines(evidence: Evidence) -> list[str]:
    """Return the table of requirements and the review's verdict, as lines that fit a comment."""
    rows = [x for x in evidence.requirements if not (x.implied and x.pass_rate == 1)]
    review = evidence.review
    lines = []
    if rows:
        count = review.episodes if review else evidence.episodes
        together = "" if evidence.pass_rate is None else percent(evidence.pass_rate)
        lines += wrap(
            f"Of {count:,} held-out episodes, {together} meet every requirement and do not fail, "
            f"and {percent(evidence.required_pass_rate)} must:"
        )
        columns = {
            "requirement": [printable(x.name) for x in rows],
            "verdict": ["met" if x.passed else "MISSED" for x in rows],
            "median": [stated_value(x.median) for x in rows],
            "worst": [stated_value(x.worst) for x in rows],
            "pass rate": [percent(x.pass_rate) for x in rows],
        }
        lines += [f"    {line}" for line in align_columns(columns)]
        lines.append("The requirements are:")
        for row in rows:
            rule = wrap(f"{printable(row.name)}: {printable(row.text)}", 4, "    ")
            lines += [f"    {line}" for line in rule]
    if review:
        if not review.passed:
            lines.append("The design review FAILED, as warned above.")
        elif TOO_SHORT not in review.notes:
            lines.append("The design review passed.")
        lines += [line for note in review.notes for line in wrap(note, 0, "    ")]
    return lines


def failure_warning(failed: int, episodes: int) -> str:
    return f"WARNING: this policy fails in {failed} of {episodes} episodes, so it has no margins."


def long_run_in_words(evidence: Evidence) -> str:
    if (run := evidence.long_run) is None:
        return ""
    if evidence.objective != "reward":
        return (
            f"Over {run.steps:,} steps, {run.failed} of {run.episodes} episodes fail."
            + " Nothing keeps growing." * run.passed
        )
    return (
        f"Over {run.steps:,} steps, the return per {evidence.episode_steps:,} steps goes from "
        f"{run.early:,g} to {run.late:,g}, and {run.failed} of {run.episodes} episodes fail."
        + " Nothing keeps growing."
        * run.passed
    )


def endings(evidence: Evidence) -> str:
    """Say how the episodes ended. Without a goal to reach, an early end is mostly a fall."""
    goals = evidence.reached_goal
    others = evidence.ended_early - evidence.reached_goal
    early = f"{goals} reached the goal, {others} failed" if goals else f"{others} ended early"
    return f"{early} and {evidence.diverged} diverged"


def second_opinion(evidence: Evidence) -> str:
    if (other := evidence.second_opinion) is None:
        return ""
    verdict = "agrees" if other.agrees else "disagrees"
    mean = f"{other.mean:.1f}" if evidence.objective == "reward" else f"{other.mean:.3g}"
    figure = f"a mean {RETURNS[evidence.objective]} of {mean}"
    return f"The {printable(other.engine)} engine {verdict}, with {figure}."


def efforts(evidence: Evidence, actions: Sequence[Signal]) -> list[str]:
    """Say how often each action saturates, and how fast it moves."""
    return [
        f"{printable(action.name)} is saturated in {share:.0%} of steps, and moves by "
        f"{change:g} {printable(action.unit)}".rstrip()
        + " a step."
        + f" It chatters: {turns:.0%} of calls reverse its direction." * (turns >= CHATTER)
        for action, share, change, turns in zip(
            actions,
            evidence.at_limits,
            evidence.mean_changes,
            evidence.reversals or [0] * len(actions),
            strict=False,
        )
    ]


def fit_in_words(fit: Fit, actions: Sequence[Signal]) -> list[str]:
    return [
        f"This law was fitted to the log {printable(fit.log)}, and has never been in a loop: it "
        "has driven neither a robot nor a simulation. Its limits are those that the log shows.",
        f"The log has {fit.rows:,} whole rows. Left out: {fit.dropped:,} with a value missing, "
        f"and {fit.gaps:,} gaps in time. On its last {fit.held_out:,}, which were held out:",
        *(
            f"{printable(x.name)} misses by {error:g}{f' {printable(x.unit)}'.rstrip()} (root mean "
            f"square), where its own deviation is {deviation:g}."
            for x, error, deviation in zip(actions, fit.errors, fit.deviations, strict=False)
        ),
    ]


def margins_in_words(
    margins: Sequence[Margin],
    requirements: Sequence[Compliance] = (),
    objective: Objective = "reward",
) -> str:
    fails = "fails or misses a requirement" if requirements else "fails"
    loses = "" if objective == "margin" else "loses a fifth of its gain, "
    held = "; ".join(_held(margin) for margin in margins if not margin.note)
    if not any(margin.at_corners for margin in margins):
        return f"One condition at a time, it holds {held}. Two may fail sooner." if held else ""
    sentences = [f"It holds {held}, each with the other trained conditions at their worst."]
    if any(margin.condition in ("mass", "strength") for margin in margins if not margin.note):
        sentences[0] += " A factor scales all bodies or all motors alike."
    if lost := ", ".join(printable(margin.condition) for margin in margins if margin.note):
        sentences.append(
            f"Its margin in {lost} was not measured: at the worst corner of its trained "
            f"conditions, it already {loses}{fails} more often or shakes."
        )
    return " ".join(sentences if held else sentences[1:])


def end_texts(margin: Margin) -> tuple[str, str]:
    assert margin.tried is not None
    kind = margin.condition.rpartition(".")[2]
    low, high = (
        format_amount(kind, tried if end is None else end, margin.unit) + beyond * (end is None)
        for end, tried, beyond in zip(
            (margin.low, margin.high), margin.tried, (" or less", " or more"), strict=True
        )
    )
    return low, high


def margin_cells(margin: Margin) -> tuple[str, ...]:
    """Return a margin's row: its condition, what was trained on, its two ends, and a remark."""
    kind = margin.condition.rpartition(".")[2]
    trained = " to ".join(
        dict.fromkeys(format_amount(kind, x, margin.unit) for x in margin.trained or ())
    )
    if margin.note:
        return printable(margin.condition), trained, "", "", margin.note
    remark = "met no limit" if margin.high is None and not margin.low else ""
    return printable(margin.condition), trained, *end_texts(margin), remark


def _held(margin: Margin) -> str:
    name = printable(margin.condition)
    low, high = end_texts(margin)
    if margin.low != 0:
        return f"{name} from {low} to {high}"
    return f"{high} of {name}" if margin.high is None else f"up to {high} of {name}"
