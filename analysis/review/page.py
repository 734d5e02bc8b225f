"""The review as one offline page."""

import numpy as np

from gpcompile.analysis.review import figures, table
from gpcompile.compiler.ir.graph import Graph, inputs_read
from gpcompile.compiler.policy.conditions import format_amount
from gpcompile.compiler.policy.interface import guard
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import task_label
from gpcompile.runtime.evaluation import Player, as_actor
from gpcompile.runtime.judging.checking import Reviewed
from gpcompile.runtime.judging.findings import delay_text, margin_text
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.judging.ranges import Axis, Ranges
from gpcompile.runtime.judging.requirements import margins
from gpcompile.runtime.judging.verdicts import ActuatorMargins
from gpcompile.runtime.linear.loop import Loop
from gpcompile.runtime.recording.responses import Responses, record_responses

_USUAL_EPISODES = 6
_MOST_PANELS = 12  # in one section
_MOST_POLES = 12


def review_page(judge: Judge, player: Player, reviewed: Reviewed, equations: list[str]) -> str:
    check = reviewed.check
    task = judge.task
    loop = reviewed.loop
    interface = task.interface
    period = task.interface.period
    responses = _responses(judge, player, reviewed)
    episodes = responses.episodes
    watched = [
        figures.requirement_panel(requirement, responses, k, period or 1)
        for k, requirement in enumerate(task.requirements)
        if not (requirement.implied and check.requirements[k].pass_rate == 1)
    ]
    read = inputs_read(player) if isinstance(player, Graph) else range(len(interface.observations))
    sent = [guard(np, episode.actions, interface.actions) for episode in episodes]
    signals = {
        "Actions": [
            figures.signal_panel(signal, [actions[:, k] for actions in sent], period)
            for k, signal in enumerate(interface.actions[:_MOST_PANELS])
        ],
        "Observations": [
            figures.signal_panel(
                interface.observations[k],
                [episode.readings[:-1, k] for episode in episodes],
                period,
            )
            for k in list(read)[:_MOST_PANELS]
        ],
    }
    bode = [
        figures.bode_panel(
            loop, k, name, _margins_in_words(actuator) if loop.stable else "The loop is unstable."
        )
        for k, (name, actuator) in enumerate(list(check.loop.actuators.items())[:_MOST_PANELS])
        if isinstance(loop, Loop)
    ]
    worst = check.worst_case
    return fill(
        "pages/review.html.jinja",
        title=f"Design review: {task_label(task.name)}",
        check=check,
        **table.sheet_of(check)._asdict(),
        equations=equations,
        watched=watched,
        signals=signals,
        shown=len(episodes) - 1,
        is_cut=max(len(read), len(interface.actions)) > _MOST_PANELS,
        values=[
            _describe_value(axis, getattr(worst, axis.group)[axis.name])
            for axis in Ranges(task).axes
        ],
        bode=bode,
        poles=[complex(*pole) for pole in check.loop.poles if pole[1] >= 0][:_MOST_POLES],
    )


def _responses(judge: Judge, player: Player, reviewed: Reviewed) -> Responses:
    """Record a few held-out episodes, the one nearest to each limit, and last the worst case."""
    task = judge.task
    count = reviewed.check.episodes
    nearest = margins(task, judge.play(player, count))[0].argmin(axis=0)[:_MOST_PANELS]
    seeds = judge.seeds(count)[np.union1d(np.arange(min(_USUAL_EPISODES, count)), nearest)]
    cases = np.concatenate([Ranges(task).cases(seeds, np.nan), reviewed.worst])
    return record_responses(task, judge.engine, as_actor(player, task), cases)


def _margins_in_words(actuator: ActuatorMargins) -> str:
    return (
        f"Gain margin: {margin_text(actuator.gain_up_db, 'dB')} up, "
        f"{margin_text(actuator.gain_down_db, 'dB')} down. "
        f"Phase margin: {margin_text(actuator.phase_margin_deg, 'degrees')}. "
        f"Delay margin: {delay_text(actuator.delay_margin)}."
    )


def _describe_value(axis: Axis, value: float) -> dict[str, str]:
    """Describe one value of the worst case, and where it lies in its range."""
    texts = {"low": axis.low, "value": value, "high": axis.high}
    share = np.clip((value - axis.low) / (axis.high - axis.low), 0, 1)
    where = {"name": axis.name, "group": axis.group, "share": f"{share:.0%}"}
    return where | {key: format_amount(axis.kind, number) for key, number in texts.items()}
