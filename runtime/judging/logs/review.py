"""The review of a log: its actions, its period, the envelope, and the requirements."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.graph import inputs_read
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.log import working
from gpcompile.compiler.logs.reading import Log
from gpcompile.compiler.policy.envelope import envelope_of
from gpcompile.compiler.policy.interface import Signal
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.judging.evidence import round_to_digits
from gpcompile.runtime.judging.logs.comparison import Comparison, compare_actions, is_on_time
from gpcompile.runtime.judging.logs.faults import group_by_unit
from gpcompile.runtime.judging.logs.replay import Replayer
from gpcompile.runtime.judging.requirements import Judged, judge_log
from gpcompile.runtime.judging.verdicts import (
    EnvelopeCount,
    Fault,
    LogCheck,
    LoggedRequirement,
)
from gpcompile.runtime.tasks.task import Task

_MOST_OUTSIDE = 0.05  # of the rows
_STARTS = 64  # episodes that show where the task begins
_RATES = {2: "half", 3: "a third of", 4: "a quarter of", 0.5: "twice"}


class ReviewedLog(NamedTuple):
    check: LogCheck
    log: Log
    comparison: Comparison
    used: list[int]


def review_log(policy: Policy, log: Log, task: Task | None) -> ReviewedLog:
    """Review a log that has the policy's signals. Only a task has requirements."""
    graph = graph_of(policy)
    used = list(inputs_read(graph))
    with working("Running the policy on the log"):
        comparison = compare_actions(log, used, Replayer(graph, used, policy.interface.actions))
    period = log.period * comparison.held
    wanted = policy.interface.period
    faults = [*_find_wrong_period(period, wanted, comparison)]
    is_punctual = not faults
    findings = [f"{_capitalise(fault.text)}." for fault in faults]
    faults += comparison.explanations[0] if comparison.explanations else ()
    if not comparison.matches:
        findings.append(_explain_mismatch(log, comparison, is_punctual))
    envelope, units = _count_outside(policy, log, used)
    if envelope and not envelope.passed:
        findings.append(_explain_outside(envelope, len(log.actions), units))
        faults += [
            unit for unit in units if not any(unit.signals == fault.signals for fault in faults)
        ]
    judged: list[LoggedRequirement] = []
    if task and task.requirements and is_punctual and comparison.held == 1:
        with working("Judging the requirements"):
            judged = _judge_requirements(task, log)
    findings += [
        f"The log misses the requirement {result.name} ({result.text}) in {result.missed:,} of "
        f"{result.judged:,} stretches, at worst with {result.worst:g}."
        for result in judged
        if not result.passed
    ]
    shown = {result.name for result in judged}
    check = LogCheck(
        passed=not findings,
        findings=tuple(findings),
        log=log.path.name,
        rows=len(log.actions),
        stretches=len(log.stretches),
        compared=sum(len(piece.calls.actions) for piece in comparison.pieces),
        estimated=sum(not piece.from_reset for piece in comparison.pieces),
        period=round_to_digits(period, 6) if log.has_period else None,
        policy_period=wanted,
        actions_match=comparison.matches,
        actions=comparison.actions,
        faults=tuple(faults),
        envelope=envelope,
        requirements=tuple(judged),
        not_judged=tuple(
            requirement.name
            for requirement in (task.requirements if task else ())
            if requirement.name not in shown and not requirement.implied
        ),
    )
    return ReviewedLog(check, log, comparison, used)


def _capitalise(text: str) -> str:
    return text[0].upper() + text[1:]


def _find_wrong_period(period: float, wanted: float | None, comparison: Comparison) -> list[Fault]:
    if not wanted or is_on_time(period, wanted):
        return []
    ratio = period / wanted
    rate = next(
        (words for factor, words in _RATES.items() if is_on_time(ratio, factor)),
        f"{1 / ratio:.3g} times",
    )
    text = f"the loop runs at {rate} the policy's rate: every {period:g} s, not every {wanted:g} s"
    if comparison.held > 1:
        text += f", since each action stands for {comparison.held} rows"
    elif ratio > 1:
        text += ". If the log only skips calls, log every one"
    return [Fault("period", (), text)]


def _explain_mismatch(log: Log, comparison: Comparison, is_punctual: bool) -> str:
    differing = [name for name, match in comparison.actions.items() if match.differing]
    text = f"The log's values of {', '.join(differing)} are not the policy's"
    if comparison.explanations:
        causes = (
            " and ".join(fault.text for fault in faults) for faults in comparison.explanations[:3]
        )
        return f"{text}: {'; or '.join(causes)}. With that undone, the two agree."
    for k, signal in enumerate(log.interface.actions):
        if signal.name in differing and not np.ptp(log.actions[:, k]):
            return f"{text}: {log.columns[signal.name]} never changes. Was the controller enabled?"
    if not is_punctual:
        return f"{text}, as happens if the log skips calls."
    return (
        f"{text}, and no wrong sign, unit, zero or order explains that. Is this the policy that "
        "was exported, and does the log hold each call's own readings and its unfiltered output?"
    )


def _count_outside(
    policy: Policy, log: Log, used: list[int]
) -> tuple[EnvelopeCount | None, list[Fault]]:
    """Count the rows outside the envelope, and find the units that would bring them inside."""
    if not used or (envelope := envelope_of(policy, used)) is None:
        return None, []
    readings = log.observations[:, used]
    signals = [policy.interface.observations[k] for k in used]
    low, high = np.array(envelope.low), np.array(envelope.high)
    beyond = (readings < low) | (readings > high)
    outside = int(np.sum(~envelope.holds(readings, True)))
    counts = {
        signal.name: int(n) for signal, n in zip(signals, beyond.sum(axis=0), strict=True) if n
    }
    count = EnvelopeCount(outside <= _MOST_OUTSIDE * len(readings), outside, counts)
    units = [
        Fault("unit", (signal.name,), f"{signal.name} looks like {mistake}")
        for k, signal in enumerate(signals)
        if (mistake := _find_wrong_unit(readings[:, k], signal, low[k], high[k]))
    ]
    return count, units


def _find_wrong_unit(values: Floats, signal: Signal, low: float, high: float) -> str | None:
    """Return the mistake that makes a reading many times too large for its range."""
    values = values[np.isfinite(values)]
    excess = np.abs(values).max() / max(-low, high)
    if np.mean((values < low) | (values > high)) <= _MOST_OUTSIDE:
        return None
    for factor, mistake in next(group_by_unit([signal]))[1].items():
        fits = np.all((low * factor <= values) & (values <= high * factor))
        if factor > 50 and excess > factor / 20 and fits:
            return mistake
    return None


def _explain_outside(envelope: EnvelopeCount, rows: int, units: list[Fault]) -> str:
    which = ", ".join(f"{name} in {count:,}" for name, count in envelope.by_signal.items())
    return (
        f"{envelope.outside:,} of {rows:,} rows are far from all that the policy was tested on: "
        f"{which or 'their readings are all near 0, as from dead sensors'}."
        + "".join(f" The reading {unit.text}." for unit in units)
    )


def _judge_requirements(task: Task, log: Log) -> list[LoggedRequirement]:
    """Judge each stretch. Only one that begins as an episode does can show a step response."""
    by_name: dict[str, list[Judged]] = {requirement.name: [] for requirement in task.requirements}
    starts = log.observations[[stretch.start for stretch in log.stretches]]
    for rows, is_start in zip(log.stretches, _are_starts(task, log, starts), strict=True):
        seen = log.observations[rows]
        sent = log.actions[rows]
        steps = task.episode_steps
        judged = judge_log(task, seen[: steps + 1], sent[: steps + 1]) if is_start else {}
        later = steps if is_start else 0
        for name, value in judge_log(task, seen[later:], sent[later:], resumed=True).items():
            judged[name] = _worse(task, name, [value, judged.get(name, value)])
        for name, value in judged.items():
            by_name[name].append(value)
    return [
        LoggedRequirement(
            name=requirement.name,
            text=requirement.text,
            limit=round_to_digits((worst := _worse(task, requirement.name, values)).limit, 6),
            worst=round_to_digits(worst.value, 4),
            judged=len(values),
            missed=(missed := sum(not value.met for value in values)),
            passed=1 - missed / len(values) >= task.pass_rate,
        )
        for requirement in task.requirements
        if (values := by_name[requirement.name])
    ]


def _worse(task: Task, name: str, values: list[Judged]) -> Judged:
    sign = next(requirement.sign for requirement in task.requirements if requirement.name == name)
    return max(values, key=lambda judged: (not judged.met, sign * (judged.value - judged.limit)))


def _are_starts(task: Task, log: Log, readings: Floats) -> NDArray[np.bool_]:
    """Tell which readings lie about where the task's episodes begin."""
    stepper = open_engine(task, "mujoco").stepper(_STARTS)
    starts = stepper.reset(np.arange(_STARTS, dtype=np.uint64), task.episode_steps)
    low, high = np.fmin.reduce(starts), np.fmax.reduce(starts)
    room = 0.25 * (high - low) + 0.05 * (
        np.fmax.reduce(log.observations) - np.fmin.reduce(log.observations)
    )
    return np.asarray(~((readings < low - room) | (readings > high + room)).any(axis=1))
