"""A policy made ready for readers: its statements, its guards and what is said about it."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import msgspec

from gpcompile.compiler.codegen.expressions import Statement, print_statements
from gpcompile.compiler.codegen.self_test import Vector, record_vectors
from gpcompile.compiler.codegen.statements import plan_statements
from gpcompile.compiler.ir.graph import count_operations, drivers, inputs_read
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.policy.policy import Policy, Signal, named_graph_of
from gpcompile.compiler.proof.bounds import action_limits
from gpcompile.compiler.proof.guards import Guards, needed_guards
from gpcompile.compiler.text import WIDTH, printable, span, wrap


class Listing:
    """Everything that controllers and `show` say about a policy, as plain text."""

    heading = "Equations"

    def __init__(self, policy: Policy) -> None:
        self.policy, self.interface = policy, policy.interface
        self.plan = plan_statements(named_graph_of(policy), policy.interface)
        self.graph = self.plan.graph
        self.used = inputs_read(self.graph)
        self.operations = count_operations(self.graph)

    @cached_property
    def guards(self) -> Guards:
        return needed_guards(self.graph, self.interface.actions)

    def vectors(self) -> list[Vector]:
        return record_vectors(self.graph, self.interface)

    def statements(self, language: str) -> list[Statement]:
        return print_statements(self.plan, language, self.guards.nodes)

    @cached_property
    def equations(self) -> list[Statement]:
        return self.statements("equation")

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
        facts += [[self.interface.task, self.interface.backend]]
        return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:16]

    def title(self) -> list[str]:
        interface = self.interface
        subject = printable(interface.task or "an unnamed task")
        brax = interface.backend and interface.backend != "gymnasium"
        physics = f" (Brax, {printable(str(interface.backend))} physics)" if brax else ""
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
        if any(self.guards.nan):
            notes.append("An action that comes out as NaN becomes 0.")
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
            f"Episodes that the task ended early: {found.ended_early}. "
            f"Simulations that diverged: {found.diverged}.",
            f"Simulated only: up to {found.episode_steps} steps each, "
            f"{printable(found.engine)} engine, seed {found.seed}.",
        ]


def _table(signals: Sequence[Signal], identifiers: list[str], used: list[str]) -> list[str]:
    """Columns of text under their headings, without those that are empty throughout."""
    names = zip(signals, identifiers, strict=True)
    columns = {
        "index": [str(k) for k in range(len(signals))],
        "name": identifiers,
        "unit": [printable(signal.unit) for signal in signals],
        "range": [span(signal.low, signal.high) for signal in signals],
        "used": used,
        "stands for": ["" if x.name == word else f"'{printable(x.name)}'" for x, word in names],
    }
    kept = [[heading, *cells] for heading, cells in columns.items() if any(cells)]
    widths = [min(max(map(len, column)), WIDTH) for column in kept]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*kept, strict=True)]
