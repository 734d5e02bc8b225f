"""A policy made ready for readers: its statements, its guards and what is said about it."""

import hashlib
import itertools
import textwrap
from functools import cached_property

import msgspec
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.codegen.aiming import Region
from gpcompile.compiler.codegen.evidence_text import (
    efforts,
    endings,
    fit_in_words,
    long_run_in_words,
    margins_in_words,
    returns_in_words,
    review_lines,
    second_opinion,
    warnings_of,
)
from gpcompile.compiler.codegen.expressions import (
    break_line,
    law_of_plan,
)
from gpcompile.compiler.codegen.ports import own_ports
from gpcompile.compiler.codegen.self_test import Vector, record_vectors, vectors_at
from gpcompile.compiler.codegen.signal_text import (
    mapping_lines,
    meanings,
    signal_table,
    visited_table,
)
from gpcompile.compiler.codegen.statements import Plan, owners, plan_definition, plan_statements
from gpcompile.compiler.ir.expansion import CALLS, SINCE, as_function, expand
from gpcompile.compiler.ir.filters import MAX_READING, PREV, SPELLINGS
from gpcompile.compiler.ir.graph import (
    RECALLS,
    WHERE,
    count_operations,
    definitions_of,
    find_action_inputs,
    has_memory,
    inputs_read,
    prune,
)
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.law.tree import Law, Line, rows_of, source_of, walk
from gpcompile.compiler.limits import NO_BOUND
from gpcompile.compiler.policy.conditions import describe_conditions
from gpcompile.compiler.policy.envelope import envelope_of
from gpcompile.compiler.policy.interface import Signal, holds_of, rests_of
from gpcompile.compiler.policy.laws import law_of, regularize
from gpcompile.compiler.policy.policy import Equations, Policy, named_graph_of
from gpcompile.compiler.policy.prototypes import Prototypes
from gpcompile.compiler.proof.bounds import ActionBounds, action_limits, bound_actions
from gpcompile.compiler.proof.cells import bound_step
from gpcompile.compiler.proof.guards import Guards, find_needed_guards
from gpcompile.compiler.proof.holds import bound_held
from gpcompile.compiler.proof.proofs import Proof, prove
from gpcompile.compiler.text import (
    HOLDING,
    WIDTH,
    WRAPPING,
    is_task_path,
    printable,
    shortest,
    task_label,
    wrap,
)

_WIDEST_EQUATION = 92  # with its comment beside it
_ANY = Signal("", "", -NO_BOUND, NO_BOUND)
BAD_READING = "A reading that is not finite gives every action its rest."
_MEMORY = (
    f"{BAD_READING} So does a reading beyond {shortest(MAX_READING)}, and the state stays as it "
    "was. A NaN or an overflow in the law has the same effect on the actions, but resets the state."
)
_GUARDED = ("div", "log", "sqrt")  # these differ from what their names suggest
_HELD = f"Here a reading beyond {shortest(MAX_READING)} is bad too, and ok stays true meanwhile."
_WARM_UP = (
    "A rate of a rate or of a prev is 0 until it has two real values to compare, and a lowpass "
    "between them starts at the first real value."
)
_OUTDATED = "These returns may no longer hold: {} was edited after they were measured."


class Listing:
    """Everything that controllers and `show` say about a policy, as plain text."""

    heading = "Equations"
    arithmetic = "Arithmetic is float32, in the order written."
    table: Prototypes | None = None  # where the controller is a table and a loop

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.interface = policy.interface
        self.named = named_graph_of(policy.source, policy.interface)
        self.plan = plan_statements(
            self.named, policy.interface, isinstance(policy.source, Equations)
        )
        self.graph = self.plan.graph
        self.used = inputs_read(self.graph)
        self.operations = count_operations(self.graph)
        self.expansion = expand(self.graph, folds=False)
        # From the observations and the cells to the actions and the next cells.
        self.function = as_function(self.expansion.graph, len(self.interface.observations))
        self.holds = holds_of(self.interface, self.used)
        # The whole state. `function` has only the law's cells, which come first.
        self.cells = [*self.plan.cells.values(), *itertools.chain(*self.plan.held.values())]
        self.since = list(self.plan.cells).index(SINCE) if SINCE in self.plan.cells else None
        rests = rests_of(self.interface.actions)
        self.rests = rests if any(rests) else []
        self.envelope = envelope_of(policy, self.used)
        self.ports = own_ports(self.interface)  # which a mapping replaces
        self.in_flash = False  # whether C says where tables go on an AVR

    @cached_property
    def guards(self) -> Guards:
        actions = self.function._replace(outputs=self.expansion.graph.outputs)
        found = find_needed_guards(actions, self.interface.actions)
        guarded = (k for k, x in enumerate(self.expansion.values) if x in found.nodes)
        return found._replace(nodes=frozenset(guarded))

    @cached_property
    def functions(self) -> list[tuple[str, Plan, frozenset[int]]]:
        """Each definition's name, its plan, and the nodes in it that need their guards."""
        found = []
        for definition in definitions_of(self.graph):
            inner = expand(definition.body, folds=False)
            risky = find_needed_guards(inner.graph, [_ANY] * len(inner.graph.outputs)).nodes
            guarded = frozenset(k for k, x in enumerate(inner.values) if x in risky)
            words = self.plan.words
            found.append(
                (words[f"{definition.name}()"], plan_definition(definition, words), guarded)
            )
        return found

    def vectors(self) -> list[Vector]:
        """Record the self-test's vectors. The state follows the observations and the actions."""

        def bounds(table: NDArray[np.float32]) -> ActionBounds:
            # A call that fails inside shows nothing of the equations.
            found = self.bound_law(table)
            unusable = np.isnan(table).any(axis=1)
            return found._replace(surely_failed=found.surely_failed & (unusable | (not cells)))

        cells = len(self.plan.cells)
        outputs = [*self.interface.actions, *[_ANY] * cells]
        clipped = [*self.guards.clip, *[False] * cells]
        vectors = record_vectors(self.function, outputs, clipped, bounds, self.region(), cells)
        return self._with_holds(vectors) if self.holds else vectors

    def _with_holds(self, vectors: list[Vector]) -> list[Vector]:
        """Give the law's vectors the holds' state, and add one where the holds have to act."""
        size = len(self.interface.observations)
        held = list(self.holds)
        read = inputs_read(self.function)
        first = size + len(self.plan.cells)
        table = np.zeros((1 + len(vectors), size + len(self.cells)), np.float32)
        table[:, read] = [vector.values for vector in (vectors[0], *vectors)]
        table[0, first::2] = np.nan_to_num(table[0, held])
        table[0, first + 1 :: 2] = 1
        table[0, held] = np.nan
        outputs = [*self.interface.actions, *[_ANY] * len(self.cells)]
        places = [*self.used, *range(size, table.shape[1])]
        return vectors_at(table, self.bounds(table), outputs, places)

    def region(self) -> Region:
        """Return the observations around which the policy acts."""
        size = len(self.interface.observations)
        centres = np.zeros((1 + (self.since is not None), size + len(self.plan.cells)))
        if self.since is not None:
            centres[0, size + self.since] = 2
        return Region(centres, np.ones(centres.shape[1]))

    def bounds(self, observations: NDArray[np.float32]) -> ActionBounds:
        """Bound what a correct controller returns for rows of observations and state."""
        return bound_held(self.holds, observations, self.bound_law)

    def bound_law(self, observations: NDArray[np.float32]) -> ActionBounds:
        """Bound the law's actions, without the holds and their state."""
        if self.plan.cells:
            return bound_step(self.function, self.interface.actions, observations, self.since)
        return bound_actions(self.function, self.interface.actions, observations)

    def prove(self) -> Proof:
        equations = owners(self.plan)
        places = {k: equations.get(x, "a prev") for k, x in enumerate(self.expansion.origins)}
        return prove(
            self.function,
            self.interface,
            places,
            find_action_inputs(self.graph),
            self.expansion.cells,
        )

    @cached_property
    def law(self) -> Law:
        """Equations as they were written, or else a genome's as the code has them."""
        if not isinstance(source := self.policy.source, Equations):
            return law_of_plan(self.plan)
        law = law_of(source, self.interface, self.policy.comments)
        return regularize(law, self.interface)

    @cached_property
    def operators(self) -> set[str]:
        """The operators in use, leaving out those whose guard is nowhere needed."""
        plans = [(self.plan, self.guards.nodes), *(function[1:] for function in self.functions)]
        return {
            "where" if node.value == WHERE else node.op
            for plan, guarded in plans
            for k, node in enumerate(plan.graph.nodes)
            if node.value == WHERE
            or (node.op in OPERATORS and (k in guarded or not OPERATORS[node.op].guard))
        }

    @cached_property
    def filters(self) -> list[str]:
        return [op for op in SPELLINGS if any(node.op == op for node in self.graph.nodes)]

    @cached_property
    def digest(self) -> str:
        """Names what the controller computes and for what. Inactive genes do not change it."""
        limits = [action_limits(action) for action in self.interface.actions]
        lines = self.equation_texts() if self.table else source_of(law_of_plan(self.plan))
        facts = [self.plan.observations, self.plan.actions, limits, lines]
        task = self.interface.task  # a path changes with the current folder
        facts += [
            [
                task_label(str(task)) if is_task_path(task) else task,
                self.interface.backend,
                *self.rests,
            ]
        ]
        facts += [[self.interface.period, *self.filters]] if self.filters else []
        facts += [sorted(self.holds.items())] if self.holds else []
        return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:16]

    def warnings(self) -> list[str]:
        return [line for text in warnings_of(self.policy.evidence) for line in wrap(text)]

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
        return [row.text for row in rows_of(self.law)]

    def equation_lines(self, compact: bool = False) -> list[str]:
        """Lay out the equations. If `compact`, a comment that fits goes beside its equation."""
        lines = []
        for row in rows_of(self.law):
            indent = row.lead.removesuffix(row.lead.lstrip())
            comment = "" if row.is_return else printable(" ".join(comment_of(row.line).split()))
            first, *parts = break_line(row.lead, row.body, WIDTH - 4) if row.body else [row.lead]
            if row.lead.startswith(f"{row.line.name}(") and len(first) > _WIDEST_EQUATION:
                first, *parameters = wrap(first, 4, 8 * " ")
                parts = [*parameters, *parts]
            if compact and comment and len(beside := f"{first}  # {comment}") <= _WIDEST_EQUATION:
                lines.append(beside)
            else:
                lines += [*(f"{indent}# {x}" for x in textwrap.wrap(comment, WIDTH - 10)), first]
            lines += [piece for part in parts for piece in wrap(indent + part, 4, 8 * " ")]
        return lines

    def definitions(self, brief: bool = False) -> list[str]:
        """Return what a reader must know beyond ordinary arithmetic.

        A `brief` list defines only the guarded operators, for a file that holds all the functions.
        """
        definitions = self._define_guarded_operators() if brief else self._define_functions()
        notes = [self.arithmetic, *definitions]
        if self.plan.cells:
            notes += self._describe_memory()
        elif any(self.guards.nan):
            rest = "its rest value" if self.rests else "0"
            notes.append(f"An action that comes out as NaN becomes {rest}.")
        if self.used and not self.plan.cells:
            notes.append(BAD_READING)
        if self.holds:
            held = ", ".join(f"{self.plan.observations[k]} {x}" for k, x in self.holds.items())
            notes.append(f"{HOLDING} {held}. {_HELD}")
        if any(self.guards.clip):
            notes.append("Last, each action is clipped to its range.")
        return [line for note in notes for line in wrap(note, 4, "    ") if note]

    def _define_guarded_operators(self) -> list[str]:
        return [OPERATORS[name].definition for name in _GUARDED if name in self.operators]

    def _define_functions(self) -> list[str]:
        notes = [x.definition for x in OPERATORS.values() if x.name in self.operators]
        if any(OPERATORS[name].flushes for name in self.operators):
            notes.append("For these, a number smaller than 1.2e-38 counts as 0.")
        notes += [PREV] if any(node.op in RECALLS for node in self.graph.nodes) else []
        return [*notes, *dict.fromkeys(SPELLINGS[op].definition for op in self.filters)]

    def _describe_memory(self) -> list[str]:
        nodes = self.graph.nodes
        notes = [_WARM_UP] if CALLS in self.plan.cells else []
        angles = prune(nodes, [k for k, x in enumerate(nodes) if x.op.startswith("angle_")])[0]
        wrapping = (k for k in inputs_read(angles) if self.interface.observations[k].wraps)
        names = ", ".join(self.plan.observations[k] for k in wrapping)
        return [*notes, *([f"{WRAPPING} {names}."] if names else []), _MEMORY]

    def observation_table(self) -> list[str]:
        used = set(self.used)
        remarks = ["yes" if k in used else "no" for k in range(len(self.plan.observations))]
        return signal_table(self.interface.observations, self.plan.observations, remarks)

    def action_table(self) -> list[str]:
        return signal_table(self.interface.actions, self.plan.actions, [])

    def meanings(self) -> list[str]:
        used = {self.plan.observations[k]: self.interface.observations[k] for k in self.used}
        return meanings(used | dict(zip(self.plan.actions, self.interface.actions, strict=True)))

    def visited_table(self) -> list[str]:
        return visited_table(self.policy, self.plan.observations, self.used)

    def mapping_lines(self) -> list[str]:
        return mapping_lines(self.ports, self.plan.observations, self.plan.actions)

    @cached_property
    def drivers(self) -> list[list[str]]:
        """For each action, the only observations that can affect it."""
        return [
            [self.plan.observations[k] for k in read] for read in find_action_inputs(self.graph)
        ]

    def driver_lines(self) -> list[str]:
        lines = []
        for action, names, k in zip(
            self.plan.actions, self.drivers, self.graph.outputs, strict=True
        ):
            moves = not names and has_memory(prune(self.graph.nodes, [k])[0])
            idle = "none, it follows from the memory alone" if moves else "none, it is constant"
            lines += wrap(f"{action}: {', '.join(names) or idle}", 4, "    ")
        return lines

    def notes(self) -> list[str]:
        notes = (" ".join(note.split()) for note in self.interface.notes)
        return [line for note in notes for line in wrap(printable(note))]

    def evidence(self, brief: bool = False) -> list[str]:
        """Return what was measured. A `brief` account keeps the verdict and what limits it."""
        found = self.policy.evidence
        if found is None and (fit := self.policy.fit):
            return [x for line in fit_in_words(fit, self.interface.actions) for x in wrap(line)]
        if found is None:
            return ["No returns are recorded for this policy."]
        headline, *spread = returns_in_words(found, in_code=True)
        details = [
            *efforts(found, self.interface.actions),
            second_opinion(found),
            long_run_in_words(found),
        ]
        sentences = [
            headline,
            *([] if brief else spread),
            f"Of these episodes, {endings(found)}.",
            f"Simulated only: up to {found.episode_steps} steps each, "
            f"{printable(found.engine)} engine, seed {found.seed}.",
            *([second_opinion(found)] if brief else details),
            f"Conditions: {describe_conditions(found.conditions)}." * bool(found.conditions),
            margins_in_words(found.margins, found.requirements, found.objective),
        ]
        return [
            *(line for sentence in sentences for line in wrap(sentence, 0, "    ")),
            *review_lines(found),
            *(line for x in found.edited_since for line in wrap(_OUTDATED.format(printable(x)))),
        ]


def comment_of(line: Line) -> str:
    """Return the comment of a line, and then those of its terms."""
    return " ".join(filter(None, [line.comment, *(expr.comment for expr in walk(line.body))]))
