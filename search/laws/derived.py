"""A first law that was derived from the model, as a sketch whose terms may come and go.

The weighted terms of each line move into a hole. Mixers, definitions, names and comments lie
outside the holes, so every law that search makes from the start keeps them.
"""

import math
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import (
    DROPPED,
    SUMS,
    Expr,
    Law,
    call,
    hole,
    name,
    number,
    pack_results,
    rebuild,
    results_of,
    sum_of,
    value_of,
    walk,
)
from gpcompile.compiler.policy.equations import EquationReader
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.laws import equations_of_law, without_unread
from gpcompile.compiler.policy.policy import Equations
from gpcompile.compiler.policy.sketches import sketch_of
from gpcompile.search.laws.frames import Fill, SketchFrame
from gpcompile.search.laws.model import ONE, Model, Samples, Term, tuned, with_terms
from gpcompile.search.laws.opening import signed_terms


class DerivedFrame(SketchFrame):
    """Only the `modes`, and the holes that the law has already, may gain terms.

    A line with one of the `reaches` is tuned on that scale, whatever the size of its terms. Its
    offset is a term too, a weight of 0 is tuned, and as a mode it reads nothing new.
    """

    def __init__(
        self,
        interface: Interface,
        law: Law,
        modes: Collection[str],
        reaches: Mapping[str, float] = {},
    ) -> None:
        readable = list(map(name, EquationReader(interface).inputs))
        self.fills: dict[Expr, Fill] = {}
        self.closed: set[Expr] = set()
        self.reaches: dict[Expr, float] = {}
        lines = []
        local_names: list[Expr] = []
        for line in law:
            label = line.head if line.scope else line.name
            is_mode, reach = label in modes, reaches.get(label, 0)
            in_scope = [*map(name, line.parameters), *local_names] if line.parameters else readable
            if len(line.names) == 1:
                offered = in_scope if is_mode and not reach else []
                opened = [self._open(x, offered, is_mode, reach) for x in results_of(line.body)]
                line = line._replace(body=pack_results(opened))
            lines.append(line)
            assigned = [] if is_mode else [name(word) for word in line.names if word != DROPPED]
            local_names = local_names + assigned if line.scope else []
            readable += [] if line.parameters else assigned
        super().__init__(interface, sketch_of(tuple(lines), interface, tunes_arguments=True))

    def _open(self, total: Expr, offered: Sequence[Expr], grows: bool, reach: float) -> Expr:
        """Put one hole in the place of a sum's weighted terms. It may also read `offered`."""
        fill, arguments, terms = Fill(), dict[str, Expr](), list[Expr]()
        place = None
        has_terms = any(_as_weighted(term) for _, term in signed_terms(total))
        for sign, term in signed_terms(total):
            if reach and has_terms and (offset := value_of(term)) is not None:
                fill[None] = sign * offset
            elif weighted := _as_weighted(term):
                weight, operand = weighted
                arguments.setdefault(operand.text, operand)
                fill[operand.text] = fill.get(operand.text, 0) + sign * weight
                place = len(terms) if place is None else place
            else:
                terms.append(term if sign > 0 else -term)
        arguments |= {x.text: x for x in offered if x.text not in arguments}
        if not arguments:
            self.reaches |= {x: reach for x in walk(total) if reach and x.op == "number"}
            return total
        mark = hole(*arguments.values())
        self.fills[mark] = fill
        self.closed |= set() if grows else {mark}
        self.reaches |= {mark: reach} if reach else {}
        terms.insert(len(terms) if place is None else place, mark)
        return sum_of(terms)

    def start(self, samples: Samples, dead: Sequence[int]) -> tuple[Model, Floats]:
        """Return the law as it was derived."""
        model, weights = self.first_model(samples, dead, (), self.fills)
        assert model.outline is not None
        marks = dict(zip(model.outline.holes, (x.expr for x in self.sketch.holes), strict=True))
        holes = {
            head: replace(x, grows=marks[head] not in self.closed)
            for head, x in model.outline.holes.items()
        }
        terms = tuned(model)
        kept = [k for k, x in enumerate(terms) if weights[k] or marks.get(x.into) in self.reaches]
        exprs = [*marks.values(), *(x.expr for x in self.sketch.constants)]
        reaches = tuple(map(self.reaches.get, exprs, model.reaches))
        model = replace(model, outline=replace(model.outline, holes=holes), reaches=reaches)
        return with_terms(model, [terms[k] for k in kept]), weights[kept]

    def _reach(self, model: Model, terms: dict[Term, float], head: int, samples: Samples) -> float:
        # The terms of a hole that is not empty set their own scale.
        is_filled = any(x.source != ONE or weight for x, weight in terms.items() if x.into == head)
        return 0 if is_filled else super()._reach(model, terms, head, samples)

    def source(self, model: Model, weights: Floats) -> Equations:
        law = _without_zeros(self.filled(model, weights))
        law = _without_unread_parameters(without_unread(law, self.interface))
        return equations_of_law(without_unread(law, self.interface))


def _as_weighted(term: Expr) -> tuple[float, Expr] | None:
    """Return the number and the operand of a term such as `2 * x * y`."""
    factors, first = list[Expr](), term
    while first.op == "mul":
        first, factor = first.args
        factors.insert(0, factor)
    weight = value_of(first)
    if weight is None or not factors or term.comment or any(x.op == "hole" for x in walk(term)):
        return None
    return weight, math.prod(factors[1:], start=factors[0])


def _fold_limit(expr: Expr, done: Mapping[Expr, Expr]) -> Expr | None:
    """Return the value of a tuned number within its fixed limit, as in `min(5, fixed(4))`."""
    choose = {"min": min, "max": max}.get(expr.word)
    if not (choose and expr.op == "call" and len(expr.args) == 2 and expr.args[1].word == "fixed"):
        return None
    tuned_value, limit = value_of(done[expr.args[0]]), value_of(expr.args[1].args[0])
    return None if tuned_value is None or limit is None else number(choose(tuned_value, limit))


def _without_zeros(law: Law) -> Law:
    """Take out what an empty hole has left, and the brackets around a hole's terms."""
    zeros: set[tuple[str, str]] = set()  # the names and the calls that are 0
    inner: dict[str, bool] = {}  # whether each parameter and local name in scope is 0

    def simplify(expr: Expr, done: Mapping[Expr, Expr]) -> Expr | None:
        if expr.op == "name" and expr.word in inner:
            return number(0) if inner[expr.word] else None
        has_zero = any(value_of(done[arg]) == 0 for arg in expr.args)
        if (expr.op, expr.word) in zeros or (has_zero and expr.op in ("mul", "neg")):
            return number(0)
        if has_zero and expr.op in SUMS:
            first, second = (done[arg] for arg in expr.args)
            return first if value_of(second) == 0 else second if expr.op == "add" else -second
        return _fold_limit(expr, done)

    def flatten(total: Expr) -> Expr:
        return sum_of(
            term if outer_sign * inner_sign > 0 else -term
            for outer_sign, part in signed_terms(rebuild(total, simplify))
            for inner_sign, term in signed_terms(part)
            if value_of(term) != 0
        )

    lines = []
    for line in law:
        inner.update(dict.fromkeys(line.parameters, False))
        body = pack_results([flatten(result) for result in results_of(line.body)])
        is_zero = value_of(body) == 0
        if line.scope:
            inner.update(dict.fromkeys(line.names, is_zero))
        else:
            inner.clear()
            zeros |= {("call" if line.parameters else "name", line.name)} if is_zero else set()
        lines.append(line._replace(body=body))
    return tuple(lines)


def _without_unread_parameters(law: Law) -> Law:
    """Take out the parameters that a definition no longer reads, and their arguments."""
    for function in [line.name for line in law if line.is_definition]:
        law = _shorten(law, function)
    return law


def _shorten(law: Law, function: str) -> Law:
    parts = [x for x in law if x.scope == function or (x.is_definition and x.name == function)]
    read = {x.word for x in walk(*(line.body for line in parts)) if x.op == "name"}
    parameters = parts[-1].parameters
    places = [k for k, word in enumerate(parameters) if word in read] or [0]  # a call needs one
    if len(places) == len(parameters):
        return law

    def shorten_call(expr: Expr, done: Mapping[Expr, Expr]) -> Expr | None:
        is_use = (expr.op, expr.word) == ("call", function)
        return call(function, *(done[expr.args[k]] for k in places)) if is_use else None

    kept = tuple(parameters[k] for k in places)
    return tuple(
        line._replace(
            body=rebuild(line.body, shorten_call),
            parameters=kept if line in parts else line.parameters,
        )
        for line in law
    )
