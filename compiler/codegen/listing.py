"""A policy made ready for readers: its statements, its guards and what is said about it."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import msgspec
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.codegen.aiming import Region
from gpcompile.compiler.codegen.expressions import Language, Statement, print_statements
from gpcompile.compiler.codegen.self_test import Vector, record_vectors
from gpcompile.compiler.codegen.statements import owners, plan_statements
from gpcompile.compiler.ir.graph import count_operations, drivers, inputs_read
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy.policy import Evidence, Policy, Signal, named_graph_of, rests_of
from gpcompile.compiler.policy.prototypes import Prototypes
from gpcompile.compiler.proof.bounds import ActionBounds, action_limits, bound_actions
from gpcompile.compiler.proof.guards import Guards, needed_guards
from gpcompile.compiler.proof.proofs import Proof, prove
from gpcompile.compiler.text import WIDTH, is_task_file, printable, shortest, span, task_label, wrap

_OUTDATED = "These returns may no longer hold: {} was edited after they were measured."


class Listing:
    """Everything that controllers and `show` say about a policy, as plain text."""

    heading = "Equations"
    table: Prototypes | None = None  # where the controller is a table and a loop

    def __init__(self, policy: Policy) -> None:
        self.policy, self.interface = policy, policy.interface
        self.plan = plan_statements(
            named_graph_of(policy.source, policy.interface), policy.interface
        )
        self.graph = self.plan.graph
        self.used = inputs_read(self.graph)
        self.operations = count_operations(self.graph)
        rests = rests_of(self.interface.actions)
        self.rests = rests if any(rests) else []

    @cached_property
    def guards(self) -> Guards:
        return needed_guards(self.graph, self.interface.actions)

    def vectors(self) -> list[Vector]:
        return record_vectors(
            self.graph, self.interface.actions, self.guards.clip, self.bounds, self.region()
        )

    def region(self) -> Region:
        """Where observations make the policy act."""
        size = len(self.interface.observations)
        return Region(np.zeros((1, size)), np.ones(size))

    def bounds(self, observations: NDArray[np.float32]) -> ActionBounds:
        """What any correct controller returns for observations of shape (cases, n)."""
        return bound_actions(self.graph, self.interface.actions, observations)

    def prove(self) -> Proof:
        return prove(self.graph, self.interface, owners(self.plan))

    def statements(self, language: Language) -> list[Statement]:
        return print_statements(self.plan, language, self.guards.nodes)

    @cached_property
    def equations(self) -> list[Statement]:
        return print_statements(self.plan)

    @cached_property
    def operators(self) -> set[str]:
        """The operators in use, leaving out those whose guard is nowhere needed."""
        return {
            node.op
            for k, node in enumerate(self.graph.nodes)
            if node.args and (k in self.guards.nodes or not OPERATORS[node.op].guard)
        }

    @cached_property
    def digest(self) -> str:
        """Names what the controller computes and for what. Inactive genes do not change it."""
        limits = [action_limits(action) for action in self.interface.actions]
        facts = [self.plan.observations, self.plan.actions, limits, self.equation_texts()]
        task = self.interface.task  # a task file's path changes with the current folder
        facts += [
            [
                task_label(str(task)) if is_task_file(task) else task,
                self.interface.backend,
                *self.rests,
            ]
        ]
        return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:16]

    def title(self) -> list[str]:
        interface = self.interface
        subject = task_label(interface.task or "an unnamed task")
        named = interface.backend and not subject.startswith(f"{interface.backend}:")
        physics = f" ({printable(str(interface.backend))} physics)" if named else ""
        period = f" Call it every {interface.period:g} s." if interface.period else ""
        return wrap(f"Controller for {subject}{physics}.{period}")

    def size(self) -> str:
        return f"{self.operations:,} operation{'' if self.operations == 1 else 's'}"

    def equation_texts(self) -> list[str]:
        return list(map(str, self.equations))

    def equation_lines(self) -> list[str]:
        return [line for equation in self.equations for line in equation.lines(WIDTH - 4)]

    def definitions(self) -> list[str]:
        """What a reader must know beyond ordinary arithmetic."""
        notes = ["Arithmetic is float32, in the order written."]
        notes += [x.definition for x in OPERATORS.values() if x.name in self.operators]
        if any(OPERATORS[name].flushes for name in self.operators):
            notes.append("For these, a number smaller than 1.2e-38 counts as 0.")
        if any(self.guards.nan):
            rest = "its rest" if self.rests else "0"
            notes.append(f"An action that comes out as NaN becomes {rest}.")
        if any(self.guards.clip):
            notes.append("Last, each action is clipped to its range.")
        return [note for note in notes if note]

    def observation_table(self) -> list[str]:
        used = set(self.used)
        remarks = ["yes" if k in used else "no" for k in range(len(self.plan.observations))]
        return _table(self.interface.observations, self.plan.observations, remarks)

    def action_table(self) -> list[str]:
        return _table(self.interface.actions, self.plan.actions, [])

    @cached_property
    def drivers(self) -> list[list[str]]:
        """For each action, the only observations that can affect it."""
        return [[self.plan.observations[k] for k in read] for read in drivers(self.graph)]

    def driver_lines(self) -> list[str]:
        return [
            line
            for action, names in zip(self.plan.actions, self.drivers, strict=True)
            for line in wrap(f"{action}: {', '.join(names) or 'none, it is constant'}", 4, "    ")
        ]

    def notes(self) -> list[str]:
        notes = (" ".join(note.split()) for note in self.interface.notes)
        return [line for note in notes for line in wrap(printable(note))]

    def evidence(self) -> list[str]:
        found = self.policy.evidence
        if found is None:
            return ["No returns are recorded for this policy."]
        return [
            f"Mean return {found.mean:.1f} over {found.episodes} fresh episodes; "
            f"doing nothing scores {found.idle_mean:.1f}.",
            f"Median {found.median:.1f}, standard deviation {found.deviation:.1f}, "
            f"worst {found.worst:.1f}, best {found.best:.1f}.",
            f"Of these episodes, {endings(found)}.",
            f"Simulated only: up to {found.episode_steps} steps each, "
            f"{printable(found.engine)} engine, seed {found.seed}.",
            *wrap(second_opinion(found)),
            *(line for x in found.edited_since for line in wrap(_OUTDATED.format(printable(x)))),
        ]


def endings(evidence: Evidence) -> str:
    """Without a goal to reach, an early end is whatever the task means by it: mostly a fall."""
    goals, others = evidence.reached_goal, evidence.ended_early - evidence.reached_goal
    early = f"{goals} reached the goal, {others} failed" if goals else f"{others} ended early"
    return f"{early} and {evidence.diverged} diverged"


def second_opinion(evidence: Evidence) -> str:
    if (other := evidence.second_opinion) is None:
        return ""
    verdict = "agrees" if other.agrees else "disagrees"
    return (
        f"The {printable(other.engine)} engine {verdict}, with a mean return of {other.mean:.1f}."
    )


def _table(signals: Sequence[Signal], identifiers: list[str], used: list[str]) -> list[str]:
    """Columns of text under their headings, without those that are empty throughout."""
    names = zip(signals, identifiers, strict=True)
    columns = {
        "index": [str(k) for k in range(len(signals))],
        "name": identifiers,
        "unit": [printable(signal.unit) for signal in signals],
        "range": [span(signal.low, signal.high) for signal in signals],
        "rest": [shortest(x) for x in rests_of(signals) if any(own.rest for own in signals)],
        "used": used,
        "stands for": ["" if x.name == word else f"'{printable(x.name)}'" for x, word in names],
    }
    kept = [[heading, *cells] for heading, cells in columns.items() if any(cells)]
    widths = [min(max(map(len, column)), WIDTH) for column in kept]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*kept, strict=True)]
