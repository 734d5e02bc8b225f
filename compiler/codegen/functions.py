"""A law as the functions of a controller: named gains, and statements in the order written."""

import textwrap
from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

from gpcompile.compiler.codegen.dimensions import Site, find_units
from gpcompile.compiler.codegen.expressions import Language, Phrases, Statement, spell_plan
from gpcompile.compiler.codegen.gains import GainNamer
from gpcompile.compiler.codegen.listing import Listing, comment_of
from gpcompile.compiler.codegen.statements import Plan
from gpcompile.compiler.ir.graph import RESULT, Definition, definitions_of
from gpcompile.compiler.ir.identifiers import Namer
from gpcompile.compiler.law.tree import (
    DROPPED,
    Expr,
    Line,
    call,
    name,
    rebuild,
    stem_of,
    walk,
)
from gpcompile.compiler.text import printable

_MOST_GAINS = 80  # A law with more is a matrix, which reads better with its numbers in place.
_COMMENT_WIDTH = 88


class Gain(NamedTuple):
    name: str
    value: str  # as code
    unit: str  # or "" if it does not follow from the signals' units


class Assignment(NamedTuple):
    targets: tuple[str, ...]
    value: Expr
    comment: list[str]  # its lines
    starts_paragraph: bool
    unit: str  # of a constant that the law names


class Function(NamedTuple):
    name: str
    parameters: list[str]
    comment: list[str]
    assignments: list[Assignment]
    results: list[Expr]
    outputs: list[str]  # names for the results, in a language that returns them through pointers


class Code(NamedTuple):
    gains: list[Gain]
    law: Function
    definitions: list[Function]


def write_code(listing: Listing, language: Language) -> Code:
    """Return the law and its definitions as functions, in the words of `language`."""
    code = _Writer(listing, language, names_gains=True).write()
    is_matrix = len(code.gains) > _MOST_GAINS
    return _Writer(listing, language, names_gains=False).write() if is_matrix else code


class _Writer:
    def __init__(self, listing: Listing, language: Language, names_gains: bool) -> None:
        self.listing = listing
        self.language = language
        self.names_gains = names_gains
        self.units = find_units(listing.graph, set(listing.plan.names), listing.interface)
        self.gains: list[Gain] = []
        self.taken: set[str] = set()
        self.headings = {line.name: line for line in listing.law if line.is_definition}

    def write(self) -> Code:
        listing = self.listing
        plan = self.listing.plan
        words = {word: plan.names[k] for k, word in listing.named.names.items()}
        words |= {action.lower(): action for action in plan.actions}
        lines = [line for line in listing.law if not line.parameters]
        assignments, _ = self._write_body("", plan, listing.guards.nodes, lines, words)
        parameters = [plan.observations[k] for k in listing.used]
        results = list(map(name, plan.actions))
        law = Function(plan.words["control_law"], parameters, [], assignments, results, [])
        pairs = zip(definitions_of(listing.graph), listing.functions, strict=True)
        definitions = [self._write_definition(x, *function) for x, function in pairs]
        return Code(self.gains, law, definitions)

    def _write_definition(
        self, definition: Definition, word: str, plan: Plan, guarded: Container[int]
    ) -> Function:
        words = {local: plan.names[k] for k, local in definition.names.items()}
        lines = [line for line in self.listing.law if line.scope == definition.name]
        assignments, results = self._write_body(definition.name, plan, guarded, lines, words)
        namer = Namer([*plan.observations, *plan.names.values(), *plan.words.values()])
        outputs = [namer.claim(f"{x}_out") for x in self._name_results(definition.name, plan)]
        heading = self.headings.get(definition.name)
        comment = _wrap(comment_of(heading)) if heading else []
        return Function(word, plan.observations, comment, assignments, results, outputs)

    def _write_body(
        self,
        function: str,
        plan: Plan,
        guarded: Container[int],
        lines: list[Line],
        words: Mapping[str, str],
    ) -> tuple[list[Assignment], list[Expr]]:
        """Return a function's assignments and results. `words` are the code's for the lines'."""
        phrases = spell_plan(plan, self.language, guarded)
        namer = GainNamer(plan, self.taken)
        prefix = f"{plan.words[f'{function}()']}_" if function else ""
        assignments: list[Assignment] = []
        for statement, comment in self._put_in_order(phrases.statements, lines, words):
            targets = statement.targets
            value = statement.phrase
            label = prefix + stem_of(targets)
            is_constant = plan.graph.nodes[statement.node].op == "const"
            if is_constant and statement.node in plan.names and self.language.cast:
                value = call(self.language.cast, value)
            value = self._name_gains(value, label, function, phrases, namer)
            unit = self.units.get(Site(function, statement.node), "")
            starts_paragraph = comment is not None and bool(assignments)
            assignments.append(
                Assignment(targets, value, _wrap(comment or ""), starts_paragraph, unit)
            )
        if not function:
            return assignments, []
        labels = [prefix + word for word in self._name_results(function, plan)]
        labels = labels if len(labels) > 1 else [prefix]
        pairs = zip(phrases.results, labels, strict=True)
        return assignments, [self._name_gains(*pair, function, phrases, namer) for pair in pairs]

    def _put_in_order(
        self, statements: list[Statement], lines: list[Line], words: Mapping[str, str]
    ) -> Iterator[tuple[Statement, str | None]]:
        """Yield the statements in the order of the `lines`, each after those that it reads.

        A line's comment comes with the first statement that computes the line. Any statement that
        falls under the comment above it comes with None.
        """
        by_name = {word: x for x in statements for word in x.targets if word != DROPPED}
        roots: list[tuple[Statement, str]] = []
        for line in lines:
            found = (words.get(word) or words.get(word.lower()) for word in line.names)
            if word := next(filter(None, found), None):
                roots.append((by_name[word], self._collect_comments(line)))
        done: set[str] = set()
        last_comment = ""
        for root, comment in [*roots, *((x, "") for x in statements)]:
            remark = None if comment == last_comment else comment
            stack = [root]
            while stack:
                reads = (by_name.get(x.word) for x in walk(stack[-1].phrase) if x.op == "name")
                if waiting := [x for x in reads if x and x.name not in done]:
                    stack += reversed(waiting)
                elif (statement := stack.pop()).name not in done:
                    done.add(statement.name)
                    yield statement, remark
                    remark = None
                    last_comment = comment

    def _collect_comments(self, line: Line) -> str:
        """Return a line's comment, with that of each written-out definition that it first uses."""
        comments = [comment_of(line)]
        for word in (x.word for x in walk(line.body) if x.op == "call"):
            is_written_out = f"{word}()" not in self.listing.plan.words and word in self.headings
            if is_written_out and (comment := comment_of(self.headings.pop(word))):
                comments.append(f"({word}: {comment.rstrip('.')})")
        return " ".join(filter(None, comments))

    def _name_gains(
        self, root: Expr, label: str, function: str, phrases: Phrases, namer: GainNamer
    ) -> Expr:
        def replace(expr: Expr, _: object) -> Expr | None:
            site = phrases.constants.get(expr)
            if site is None or not (word := namer.claim(label, *site)):
                return None
            unit = self.units.get(Site(function, *site), "")
            self.gains.append(Gain(word, expr.text, unit))
            return name(word)

        return rebuild(root, replace) if self.names_gains else root

    def _name_results(self, function: str, plan: Plan) -> list[str]:
        """Name each result as the definition does, or else as the law's first use of it does."""
        law = self.listing.plan
        names = dict[int, str]()
        for k, (op, args, value) in enumerate(law.graph.nodes):
            if op == RESULT and law.graph.nodes[args[0]].value.name == function:
                stem = stem_of(law.names[args[0]].split(", "))
                names.setdefault(value, law.names[k].removeprefix(f"{stem}_"))
        outputs = enumerate(plan.graph.outputs)
        return [plan.names.get(k) or names.get(place, "result") for place, k in outputs]


def _wrap(comment: str) -> list[str]:
    return textwrap.wrap(printable(" ".join(comment.split())), _COMMENT_WIDTH)
