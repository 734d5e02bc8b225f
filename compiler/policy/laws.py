"""A law's tree to and from the equations and comments that a policy stores."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import partial

from gpcompile.compiler.ir.graph import Graph
from gpcompile.compiler.law.parsing import parse_law
from gpcompile.compiler.law.tree import Expr, Law, Line, name, rebuild, source_of, walk
from gpcompile.compiler.policy.equations import EquationReader, parse_for
from gpcompile.compiler.policy.interface import Interface, names_of
from gpcompile.compiler.policy.policy import Equations
from gpcompile.compiler.policy.reduction import reduce_equations


def law_of(equations: Equations, interface: Interface, comments: Mapping[str, str] = {}) -> Law:
    """Return the tree, with `comments` on the lines that they are about."""
    law = parse_for("\n".join(equations.lines), interface)
    if not comments:
        return law
    # A comment is kept under the name as it was typed, which may be another name for an action.
    spellings = _Spellings(law, interface)
    keys = set(map(_key, law))
    keys_by_spelling = {spellings.usual(key).lower(): key for key in keys}
    comments_by_key = {
        key if key in keys else keys_by_spelling.get(spellings.usual(key).lower()): comment
        for key, comment in comments.items()
    }
    return tuple(
        line._replace(comment=f"{comments_by_key.get(_key(line), '')} {line.comment}".strip())
        for line in law
    )


def equations_of_law(law: Law) -> Equations:
    return Equations(tuple(source_of(law)))


def graph_of_law(law: Law, interface: Interface) -> Graph:
    return reduce_equations(EquationReader(interface).read(law)).graph


def comments_of(law: Law) -> dict[str, str]:
    """Return each line's comment by its name. A definition's name is written as in "lean()".

    A local value's name is written as in "leg.lift".
    """
    return {_key(line): line.comment for line in law if line.comment}


def comments_in(text: str) -> dict[str, str]:
    return comments_of(parse_law(text))


def _key(line: Line) -> str:
    return f"{line.name}()" if line.is_definition else line.head


def regularize(law: Law, interface: Interface) -> Law:
    """Return the law as it is imported and shown, so that two ways to type it look alike.

    Each signal has its one name in place of i0 or o0, and a value that nothing reads is left out.
    Each run of actions that read no other action is in the order of the interface.
    """
    definitions = tuple(line for line in law if line.parameters)  # even one that nothing uses yet
    spellings = _Spellings(law, interface)
    inner_names = _find_inner_names(law)

    def rename(line: Line, expr: Expr, _: object) -> Expr | None:
        hidden = inner_names[_scope_of(line)]
        if expr.op != "name" or expr.word in hidden:
            return None
        usual = spellings.usual(expr.word)
        return None if usual == expr.word or usual in hidden else name(usual)

    renamed = [
        line._replace(
            name=line.name if line.parameters else spellings.usual(line.name),
            body=rebuild(line.body, partial(rename, line)),
        )
        for line in without_unread(law, interface, definitions)
    ]
    signals = {word: spellings.reader.signal(word) for word in _outer_names(renamed)}
    actions = {word: index for word, (kind, index) in signals.items() if kind == "o"}

    def may_move(line: Line) -> bool:
        return line.head in actions and all(expr.word not in actions for expr in walk(line.body))

    return tuple(
        line
        for moves, run in itertools.groupby(renamed, may_move)
        for line in (sorted(run, key=lambda member: actions[member.head]) if moves else run)
    )


class _Spellings:
    """The usual name of each signal: its identifier, in the letter case of the interface."""

    def __init__(self, law: Law, interface: Interface) -> None:
        self.reader = reader = EquationReader(interface)
        self.values = {word for word in _outer_names(law) if not reader.signal(word)[0]}
        self.words: dict[tuple[str, int], str] = {}
        sides = (
            ("i", interface.observations, reader.inputs),
            ("o", interface.actions, reader.outputs),
        )
        for kind, signals, identifiers in sides:
            for k, (given, word) in enumerate(zip(names_of(signals), identifiers, strict=True)):
                is_same = given.lower() == word.lower() and reader.signals[given] == (kind, k)
                self.words[kind, k] = given if is_same else word

    def usual(self, word: str) -> str:
        if ", " in word:  # the names of a line with several results
            return ", ".join(map(self.usual, word.split(", ")))
        if word in self.values:
            return word
        return self.words.get(self.reader.signal(word, any_case=True), word)


def without_unread(law: Law, interface: Interface, before: Law = ()) -> Law:
    """Return the law without the lines that no action needs.

    A line stays if no action needed it `before` either, since then no edit made it idle.
    """
    spare = {line.head for line in before} - _find_needed(before, interface)
    needed = _find_needed(law, interface, spare)
    return tuple(line for line in law if line.head in needed)


def _find_needed(law: Law, interface: Interface, spare: Collection[str] = ()) -> set[str]:
    """Return the heads of the lines that the actions and the `spare` lines read."""
    reader = EquationReader(interface)
    inner_names = _find_inner_names(law)
    definitions = {line.name: line for line in law if line.is_definition}
    values = {
        (line.scope, word): line for line in law if not line.is_definition for word in line.names
    }
    actions = [values["", word] for word in _outer_names(law) if reader.signal(word)[0] == "o"]
    waiting = [*actions, *(line for line in law if line.head in spare)]
    needed = {line.head for line in waiting}
    for line in waiting:  # which grows
        scope = _scope_of(line)
        # A local value means nothing without its definition.
        reads = [definitions.get(line.scope)]
        for expr in walk(line.body):
            if expr.op == "call":
                reads.append(definitions.get(expr.word))
            elif expr.op == "name":
                reads.append(
                    values.get((scope if expr.word in inner_names[scope] else "", expr.word))
                )
        for read in filter(None, reads):
            if read.head not in needed:
                needed.add(read.head)
                waiting.append(read)
    return needed


def _scope_of(line: Line) -> str:
    """Return the name of the definition that a line is part of, or "" for none."""
    return line.name if line.is_definition else line.scope


def _outer_names(law: Iterable[Line]) -> list[str]:
    return [word for line in law if not line.parameters for word in line.names]


def _find_inner_names(law: Law) -> dict[str, set[str]]:
    """Return the parameters and the local names of each definition."""
    names = defaultdict[str, set[str]](set)
    for line in law:
        names[_scope_of(line)].update(line.parameters, line.names if line.scope else ())
    return names
