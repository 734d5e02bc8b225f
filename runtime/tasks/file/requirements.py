"""A task file's requirements and score, as a second graph that watches the episode."""

import functools
from typing import Any, NamedTuple

from msgspec.structs import replace

from gpcompile.compiler.ir.expansion import ensure_expanded
from gpcompile.compiler.ir.graph import Builder, Graph, prune
from gpcompile.compiler.law.expressions import error_at
from gpcompile.compiler.law.tree import Expr
from gpcompile.compiler.policy.requirements import LOOP_MEASURES, Requirement
from gpcompile.runtime.metrics import Metric
from gpcompile.runtime.tasks.file.actions import Motors
from gpcompile.runtime.tasks.file.model_limits import model_limits
from gpcompile.runtime.tasks.file.reader import TaskReader
from gpcompile.runtime.tasks.file.schema import Text
from gpcompile.runtime.tasks.file.summaries import (
    GRADED_SETTLING,
    PAYMENT,
    SQUEEZED_MARGIN,
    SUMMARIES,
    WORST_STEP,
)

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_EXAMPLE = 'as in "abs(pole.qpos) < 0.5"'


class Watched(NamedTuple):
    """The nodes of one requirement. The first three cover the episode so far, the rest one step."""

    measured: int
    limit: int
    margin: int  # as a share of the limit
    signal: int  # what the requirement is about: its left side, or its first summary's argument
    goal: int  # of overshoot, or else 0
    band: int  # of settling_time, or else 0


GROUPS = Watched._fields
REPORTED = GROUPS[:3]


class Monitor(NamedTuple):
    """Its graph has the inputs of the task's own, and memory of its own. It changes no episode."""

    # Expanded. It gives each of the GROUPS for every requirement, and then a reward if it `pays`.
    graph: Graph
    requirements: tuple[Requirement, ...] = ()
    loop_requirements: tuple[Requirement, ...] = ()
    pays: bool = False
    observed: tuple[int | None, ...] = ()  # each observation's node, if the graph computes it
    has_score: bool = False  # whether it pays the user's score, and not the smallest margin

    @property
    def metrics(self) -> tuple[Metric, ...]:
        shape = (len(self.requirements),)
        return tuple(Metric(group, "last", shape) for group in REPORTED)

    def split_outputs(self, values: Any) -> dict[str, Any]:
        """Split the graph's outputs, which lie along the last axis."""
        count = len(self.requirements)
        parts = {group: values[..., k * count : (k + 1) * count] for k, group in enumerate(GROUPS)}
        return parts | ({"reward": values[..., -1]} if self.pays else {})

    def nodes_of(self, group: str) -> tuple[int, ...]:
        count = len(self.requirements)
        k = GROUPS.index(group)
        return self.graph.outputs[k * count : (k + 1) * count]


def read_monitor(
    reader: TaskReader, motors: Motors, observations: list[int], fails: int
) -> Monitor:
    """Read the score, the requirements and the model's limits, and close the reader."""
    settings = reader.file.settings
    with reader.summaries_allowed(fails):
        score = None if settings.score is None else _read_score(reader, settings.score)
    # A failed episode misses its summaries anyway, and a log may not show what `fails` reads.
    with reader.summaries_allowed(fails=reader.const(0)):
        parsed = [_read_requirement(reader, *entry) for entry in reader.file.requirements.items()]
    with reader.file.at("model_limits"):
        if settings.model_limits:
            for requirement, node in model_limits(reader, motors):
                limit = reader.const(requirement.limit or 0)
                parsed.append((requirement, _at_every_step(reader, requirement, node, limit)))
    watched = [(requirement, nodes) for requirement, nodes in parsed if nodes]
    if reader.file.objective == "margin":
        smallest = _smallest_margin(reader, watched)
        score = reader.formula(SQUEEZED_MARGIN, margin=smallest, fails=fails)["score"]
    outputs = [getattr(nodes, group) for group in Watched._fields for _, nodes in watched]
    if score is not None:
        outputs.append(reader.formula(PAYMENT, score=score)["payment"])
    reader.close()
    graph, observed = _build_graph(reader, outputs, observations)
    return Monitor(
        graph,
        requirements=tuple(requirement for requirement, _ in watched),
        loop_requirements=tuple(requirement for requirement, nodes in parsed if not nodes),
        pays=score is not None,
        observed=observed,
        has_score=settings.score is not None,
    )


def _build_graph(
    reader: TaskReader, outputs: list[int], observations: list[int]
) -> tuple[Graph, tuple[int | None, ...]]:
    """Return the monitor's graph, and each observation's node in it.

    Equal nodes become one, which shows where a requirement spells an observation out.
    """
    written = ensure_expanded(prune(reader.nodes, [*outputs, *observations])[0])
    builder = Builder()
    built = builder.copy(written)
    ends = [built[k] for k in written.outputs]
    graph, numbers = prune(builder.nodes, ends[: len(outputs)])
    return graph, tuple(map(numbers.get, ends[len(outputs) :]))


def _read_score(reader: TaskReader, text: Text) -> int:
    node = reader.program(text, "score")
    if not reader.summaries_in(node):
        problem = 'score needs a summary, as in "-rms(error)". To pay at each step, write reward.'
        raise error_at(reader.line.place, problem)
    _check_summarised(reader, "score", node)
    return node


def _check_summarised(reader: TaskReader, name: str, *nodes: int) -> None:
    if any(map(reader.moves, nodes)):
        problem = f"{name} mixes a summary with a value of one step. For the last, write final(..)."
        raise error_at(reader.line.place, problem)


def _read_requirement(
    reader: TaskReader, name: str, text: str
) -> tuple[Requirement, Watched | None]:
    """Read a requirement and its nodes. A requirement on the loop's margins has no nodes."""
    body = reader.single_line(text, "requirements", name).body
    if body.op != "compare" or len(body.args) != 2:
        raise error_at(body.place, _no_comparison(name, body))
    left, right = body.args
    symbol = body.word
    if _loop_measure(reader, right):
        left, right, symbol = right, left, _MIRRORED[symbol]
    limit = reader.expression(right)
    requirement = Requirement(name=name, text=body.text, symbol=symbol, limit=None)
    if measure := _loop_measure(reader, left):
        requirement = replace(requirement, measure=measure, limit=reader.number(limit))
        if requirement.limit is None or requirement.sign > 0:
            raise error_at(body.place, f"give {measure} a number to exceed, as in {measure} > 6.")
        return requirement, None
    value = reader.expression(left)
    if reader.is_setting(value) and not reader.is_setting(limit):  # 0.5 > abs(x)
        value, limit, left, symbol = limit, value, right, _MIRRORED[symbol]
    if reader.is_setting(value):
        raise error_at(body.place, f"{name} measures nothing of the robot. Write it {_EXAMPLE}.")
    requirement = replace(requirement, symbol=symbol, limit=reader.number(limit), signal=left.text)
    if requirement.limit is not None and not abs(requirement.limit) < 1e30:
        raise error_at(body.place, f"the limit of {name} must be finite.")
    if not reader.summaries_in(value, limit):
        return requirement, _at_every_step(reader, requirement, value, limit)
    _check_summarised(reader, name, value, limit)
    return _at_the_end(reader, requirement, value, limit)


def _no_comparison(name: str, body: Expr) -> str:
    if body.op in ("compare", "and"):
        return f"{name} holds more than one comparison. Make a requirement of each, or use abs."
    return f"{name} must be one comparison, {_EXAMPLE}."


def _loop_measure(reader: TaskReader, side: Expr) -> str:
    word = side.word.lower() if side.op == "name" else ""
    return word if word in LOOP_MEASURES and side.word not in reader.defined else ""


def _at_every_step(reader: TaskReader, requirement: Requirement, value: int, limit: int) -> Watched:
    sign, zero = reader.const(requirement.sign), reader.const(0)
    if requirement.limit is None:
        lines = reader.formula(WORST_STEP, x=value, limit=limit, sign=sign, start=zero)
        worst, limit, room = lines["worst"], lines["worst_limit"], lines["room"]
    else:
        signed = reader.apply("mul", sign, value)
        peak = reader.formula(SUMMARIES["peak"].formula, x=signed, start=zero)["value"]
        worst = reader.apply("mul", sign, peak)
        room = _room(reader, requirement, worst, limit)
    return Watched(worst, limit, _relative(reader, room, limit), value, zero, zero)


def _at_the_end(
    reader: TaskReader, requirement: Requirement, value: int, limit: int
) -> tuple[Requirement, Watched]:
    margin = _relative(reader, _room(reader, requirement, value, limit), limit)
    calls = reader.summaries_in(value, limit)
    call = reader.summaries.get(value, calls[0])
    zero = reader.const(0)
    requirement = replace(
        requirement,
        measure="summary",
        signal=call.signal,
        summary=call.name if value in reader.summaries else "",
        start=max(summary.start for summary in calls),
    )
    if requirement.summary == "settling_time" and requirement.sign > 0:
        if not requirement.is_shown_by(reader.seconds):
            problem = f"an episode ends at {reader.seconds:g} s, so no settling time can pass"
            raise error_at(reader.line.place, f"{problem} this limit. Make seconds longer.")
        nodes = call.arguments | {"start": limit, "margin": margin}
        margin = reader.formula(GRADED_SETTLING, **nodes)["graded"]
    goal, band = (call.arguments.get(name, zero) for name in ("goal", "band"))
    return requirement, Watched(value, limit, margin, call.arguments["x"], goal, band)


def _room(reader: TaskReader, requirement: Requirement, value: int, limit: int) -> int:
    return reader.apply("sub", *(limit, value)[:: requirement.sign])


def _relative(reader: TaskReader, room: int, limit: int) -> int:
    formula = "margin = room / where(abs(limit) > 0, abs(limit), 1)"
    return reader.formula(formula, room=room, limit=limit)["margin"]


def _smallest_margin(reader: TaskReader, watched: list[tuple[Requirement, Watched]]) -> int:
    """Return the node of the smallest margin.

    A joint may run at its speed limit, so the model's limits count only if they are missed.
    """
    margins = [
        reader.formula("missed = where(x > 0, 1, x)", x=nodes.margin)["missed"]
        if requirement.implied
        else nodes.margin
        for requirement, nodes in watched
    ]
    return functools.reduce(functools.partial(reader.apply, "min"), margins or [reader.const(1)])
