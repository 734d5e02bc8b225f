"""A design review in plain words."""

import math

from gpcompile.compiler.codegen.evidence_text import long_run_causes, percent, stated_value
from gpcompile.compiler.policy.conditions import format_amount
from gpcompile.compiler.policy.review import TOO_SHORT
from gpcompile.compiler.text import printable
from gpcompile.runtime.judging.verdicts import (
    Check,
    Instability,
    LongRunCheck,
    LoopCheck,
    NotApplied,
    RequirementCheck,
    WorstCase,
)

_MOST_NAMED = 8  # of a case's conditions, commands or start values, in a sentence
_MODEL_LIMITS = {
    "stop": "A motor holds the joint {} against its hard stop",
    "speed": "The joint {} passes the speed that its URDF states",
}


def findings_of(check: Check) -> tuple[str, ...]:
    """Return a sentence or two for each failure. The review passes if there are none."""
    findings = [
        _explain_miss(requirement, check)
        for requirement in check.requirements
        if not requirement.passed
    ]
    sampled = [
        requirement for requirement in check.requirements if requirement.pass_rate_bound is not None
    ]
    if 1 - check.failed / check.episodes < check.required_pass_rate:
        findings.insert(0, f"This policy fails in {_share_failed(check)}.")
    elif check.pass_rate < check.required_pass_rate and all(row.passed for row in sampled):
        broken = [printable(row.name) for row in sampled if row.pass_rate < 1]
        findings.append(
            f"Only {percent(check.pass_rate)} of episodes meet every requirement at once, and "
            f"{percent(check.required_pass_rate)} must. The others miss {' or '.join(broken)}"
            f"{', or fail' if check.failed else ''}."
        )
    if check.loop.instability:
        findings.append(f"The loop is unstable: {_growth(check.loop.instability)}.")
    if isinstance(worst := check.worst_case, WorstCase) and not worst.passed:
        if worst.instability is None:
            findings.append(f"Every episode must pass. {worst_case_in_words(check)}")
        elif not check.loop.instability:
            where = case_in_words(worst.conditions, worst.commands, {}) or "another start"
            findings.append(
                f"The loop is unstable at {worst.unstable_loops} of {worst.loops} corners and hard "
                f"cases: {_growth(worst.instability)}. The worst has {where}."
            )
    if isinstance(run := check.long_run, LongRunCheck) and not run.passed:
        findings.append(
            f"This policy does not last. After its episode's end, {long_run_causes(run)}."
        )
    return tuple(findings)


def notes_of(check: Check) -> tuple[str, ...]:
    """Describe the worst case and the loop, for a run's summary and its controller."""
    if isinstance(check.worst_case, NotApplied):
        return (TOO_SHORT,)
    loop = loop_in_words(check.loop)
    return worst_case_in_words(check), loop if check.loop.applies else f"The loop: {loop}"


def failures_in_words(check: Check) -> str:
    together = "All requirements at once. " if check.requirements else ""
    failures = (
        f"The policy fails in {_share_failed(check)}."
        if check.failed
        else "No episode fails early."
    )
    return together + failures


def worst_case_in_words(check: Check) -> str:
    if isinstance(worst := check.worst_case, NotApplied):
        return not_applied(worst.note)
    if worst.failed_at is not None:
        period = check.period
        when = f"{worst.failed_at * period:g} s" if period else f"{worst.failed_at:,} steps"
        outcome = f"fails after {when}"
    elif worst.missed:
        values = (
            f"{printable(name)} ({stated_value(worst.measured[name])})" for name in worst.missed
        )
        outcome = f"misses {', '.join(values)}"
    elif any(
        not requirement.implied and requirement.name in worst.measured
        for requirement in check.requirements
    ):
        outcome = "meets every requirement"
    elif check.objective == "margin":
        outcome = "does not fail"
    else:
        outcome = (
            f"returns {worst.episode_return:,.4g}, against the usual {worst.usual_return:,.4g}"
            + (", which is too little" if not worst.episode_passed else "")
        )
    where = case_in_words(worst.conditions, worst.commands, worst.start)
    sentences = [f"The worst of {worst.episodes:,} searched episodes {outcome}."]
    if worst.instability:
        sentences = [f"The loop is unstable here: {_growth(worst.instability)}."]
        sentences.append(f"The episode {outcome}.")
    sentences += [f"It has {where}."] if where else []
    if worst.passed and not worst.episode_passed:
        sentences.append("A pass rate under 100% allows such an episode.")
    if worst.loops and not worst.instability:
        sentences.append(f"The loop is stable in all {worst.loops} corners and hard cases.")
    if worst.restless_loops:
        sentences.append(f"In {worst.restless_loops} more, it comes to no rest and is not judged.")
    return " ".join(sentences)


def case_in_words(
    conditions: dict[str, float], commands: dict[str, float], start: dict[str, float]
) -> str:
    groups = {
        "": [
            f"{key} {format_amount(key.rpartition('.')[2], value)}"
            for key, value in conditions.items()
        ],
        "the commands " if len(commands) > 1 else "the command ": [
            f"{name} {value:.3g}" for name, value in commands.items()
        ],
        "a start at ": [f"{name} {value:.3g}" for name, value in start.items()],
    }
    parts = [
        label + ", ".join(values[:_MOST_NAMED]) + (" and more" if len(values) > _MOST_NAMED else "")
        for label, values in groups.items()
        if values
    ]
    return printable("; ".join(parts))


def long_run_in_words(check: Check) -> str:
    if isinstance(run := check.long_run, NotApplied):
        return not_applied(run.note)
    sound = "nothing keeps growing" if run.judges_growth else "it neither drifts nor declines"
    text = (
        f"Over {run.steps:,} steps, {sound if run.passed else long_run_causes(run)}. "
        f"Of {run.episodes} episodes, {run.failed} fail."
    )
    if check.objective == "reward":
        text += f" The return per episode length goes from {run.early:,g} to {run.late:,g}."
    if not run.judges_growth:
        text += " Growing signals are not judged, since the task may itself change with time."
    return text


def loop_in_words(loop: LoopCheck) -> str:
    if not loop.applies:
        return not_applied(loop.note)
    if loop.instability:
        return f"The loop is unstable: {_growth(loop.instability)}."
    text = (
        f"The loop is stable. Its gain margin is {margin_text(loop.gain_margin_db, 'dB')}, its "
        f"phase margin {margin_text(loop.phase_margin_deg, 'degrees')}, and its delay margin "
        f"{delay_text(loop.delay_margin)} on top of the task's longest delay."
    )
    if both := loop.together:
        gain = margin_text(min(both.gain_up_db, both.gain_down_db), "dB")
        text += (
            " For the same change at every actuator at once, the gain margin is "
            f"{gain} and the phase margin {margin_text(both.phase_margin_deg, 'degrees')}."
        )
    if loop.saturated:
        text += f" At rest, {printable(', '.join(loop.saturated))} is saturated."
    return text


def margin_text(value: float | None, unit: str) -> str:
    return "unlimited" if value is None or math.isinf(value) else f"{value:,.1f} {unit}"


def delay_text(seconds: float | None) -> str:
    if seconds is not None and seconds < 1:
        return margin_text(1000 * seconds, "ms")
    return margin_text(seconds, "s")


def not_applied(note: str) -> str:
    return f"This does not apply: {printable(note).rstrip('.')}."


def _growth(pole: Instability) -> str:
    motion = f"an oscillation at {pole.frequency:.3g} Hz" if pole.frequency else "a deviation"
    place = f", mostly of {printable(pole.mostly_in)},"
    return f"{motion}{place} doubles every {math.log(2) / pole.growth_rate:.3g} s"


def _share_failed(check: Check) -> str:
    counts = [f"{printable(text)} in {count:,}" for text, count in check.fails.items() if count]
    return f"{check.failed:,} of {check.episodes:,} episodes" + (
        f": {'; '.join(counts)}" if counts else ""
    )


def _explain_miss(row: RequirementCheck, check: Check) -> str:
    subject = f"The requirement {printable(row.name)} ({printable(row.text)}) is missed"
    if row.pass_rate_bound is None:
        if check.loop.applies:
            return f"{subject}: the margin is {stated_value(row.worst)}."
        return f"{subject}, since the loop has no margin: {check.loop.note.rstrip('.')}."
    joint, _, kind = row.name.rpartition(".")
    if row.implied:
        subject = _MODEL_LIMITS[kind].format(printable(joint))
    text = (
        f"{subject} in {percent(1 - row.pass_rate)} of {check.episodes:,} episodes, where "
        f"{percent(1 - check.required_pass_rate)} is allowed."
    )
    if row.worst is not None and not row.implied:
        text += (
            f" Its median is {stated_value(row.median)}, and its worst {stated_value(row.worst)}."
        )
    if row.unmeasured:
        text += f" In {row.unmeasured:,} it has no value, as after a failure."
    if row.causes:
        text += f" That happens mostly where {printable(' and '.join(row.causes))}."
    return text + (" If that is meant, set model_limits = false." if row.implied else "")
