"""A policy's equations as LaTeX, through SymPy.

Nothing is simplified: x - x is not 0 at infinity, and a reviewer needs the equations that run.
"""

from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter, latex_escape

from gpcompile.compiler.codegen.expressions import (
    as_written,
    recalled_name,
    spell_plan,
)
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.naming import row_of
from gpcompile.compiler.codegen.statements import Plan, operands_as_read, plan_definition
from gpcompile.compiler.ir.graph import RECALLS, RESULT, definitions_of
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.law.tree import Expr
from gpcompile.compiler.policy.prototypes import Prototypes
from gpcompile.compiler.text import shortest

_HOLE = sympy.Symbol("@")
_WIDEST = 56  # characters of the plain equation; a longer sum is set one term a line
_PATTERNS = {
    operator.name: operator.symbolic
    for operator in OPERATORS.values()
    if isinstance(operator.symbolic, str)
}
_PATTERNS["group"] = r"\left(%s\right)"


class _Printer(LatexPrinter):  # type: ignore[misc]
    """A symbol's name is already LaTeX, and a comparison is an Iverson bracket."""

    def _print_Symbol(self, symbol: Any) -> str:
        return str(symbol.name)

    def _print_Function(self, call: Any, exp: str | None = None) -> str:
        if pattern := _PATTERNS.get(call.func.__name__):
            return pattern % tuple(map(self._print, call.args))
        if call.func.__name__.startswith("\\"):
            return rf"{call.func.__name__}\left({', '.join(map(self._print, call.args))}\right)"
        return str(super()._print_Function(call, exp))


def latex(listing: Listing) -> str:
    """Return an `align*` block and the notes on how to read it. It needs only amsmath."""
    if listing.table:
        return _prototypes_latex(listing, listing.table)
    printer = _Printer({"order": "none", "mul_symbol": r" \cdot "})
    with sympy.evaluate(False):
        equations = []
        for definition in definitions_of(listing.graph):
            inner = as_written(plan_definition(definition, listing.plan.words), definition)
            word = _name(listing.plan.words[f"{definition.name}()"])
            heading = f"{word}({', '.join(map(_name, inner.observations))})"
            equations += _equations(printer, inner, heading)
        rows = [f"  {row}" for row in (*equations, *_equations(printer, listing.plan))]
    notes = [
        latex_escape(note).replace("<", "$<$").replace(">", "$>$") for note in listing.definitions()
    ]
    return "\n".join([r"\begin{align*}", " \\\\\n".join(rows), r"\end{align*}", *notes])


def _prototypes_latex(listing: Listing, source: Prototypes) -> str:
    """Return the blend, and a table with a column for each prototype. It needs only amsmath."""
    plan = listing.plan
    table: list[tuple[Any, ...]] = [
        ("$c_k$", None, *(prototype.weight for prototype in source.rules))
    ]
    states = zip(
        plan.observations, source.scales, *(rule.state for rule in source.rules), strict=True
    )
    table += [(f"$s_k$: ${_name(name)}$", *values) for name, *values in states]
    actions = zip(plan.actions, *(prototype.action for prototype in source.rules), strict=True)
    table += [(f"$a_k$: ${_name(name)}$", None, *values) for name, *values in actions]
    rows = [["", "scale", *(f"$k = {k + 1}$" for k in range(len(source.rules)))]]
    rows += [[str(name), *map(_cell, values)] for name, *values in table]
    return "\n".join([
        r"\begin{align*}",
        rf"  g_k &= c_k \exp\left(-{_cell(source.sharpness).strip('$')} \cdot"
        r" \left\lVert (s - s_k) / \mathrm{scale} \right\rVert^2\right) \\",
        r"  a &= \frac{\sum_k g_k a_k}{1 + \sum_k g_k}",
        r"\end{align*}",
        rf"\begin{{tabular}}{{l{'r' * (len(source.rules) + 1)}}}",
        *("  " + " & ".join(row) + r" \\" for row in rows),
        r"\end{tabular}",
        "",
        *map(latex_escape, listing.definitions()),
    ])  # fmt: skip


def _cell(value: float | None) -> str:
    if value is None:
        return ""
    sign = "-" if value < 0 else ""
    return f"${sign}{_number(abs(value)).name}$"


def _equations(printer: _Printer, plan: Plan, heading: str = "") -> list[str]:
    """Return a row for each statement. A definition has a `heading`, and returns results."""

    def spell(value: Any, plain: Expr) -> str:
        return _stack_terms(printer, value) if len(plain.text) > _WIDEST else printer.doprint(value)

    values, results = _values(plan)
    phrases = spell_plan(plan)
    rows = []
    for statement, value in zip(phrases.statements, values, strict=True):
        left = ", ".join(map(_name, statement.targets))
        rows.append(f"{left} &= {spell(value, statement.phrase)}")
    if not heading:
        return rows
    returned = ", ".join(map(spell, results, phrases.results))
    if not rows and len(results) == 1:
        return [f"{heading} &= {returned}"]
    return [f"{heading} &:", *rows, rf"{_name('return')} &\quad {returned}"]


def _values(plan: Plan) -> tuple[list[Any], list[Any]]:
    """Return the right side of each statement, and each output."""
    definitions: list[Any] = []
    mentions: list[Any] = []
    for k, node in enumerate(plan.graph.nodes):
        if node.op == "input":
            value = sympy.Symbol(_name(plan.observations[int(node.value)]))
        elif node.op == "const":
            value = _number(node.value)
        elif node.op in RECALLS:
            value = sympy.Symbol(rf"{_name('prev')}\left({_name(recalled_name(plan, k))}\right)")
        elif node.op == RESULT:
            value = None  # it always has a name
        elif node.op not in OPERATORS:
            word = plan.words[f"{node.value.name}()"] if node.op == "call" else row_of(node).name
            value = sympy.Function(_name(word))(*(mentions[arg] for arg in node.args))
        else:
            args = operands_as_read(plan.graph, k, plan.names)
            value = _apply(node.op, [mentions[arg] for arg in args])
        definitions.append(value)
        mentions.append(sympy.Symbol(_name(plan.names[k])) if k in plan.names else value)
    values = [
        definitions[k] if plan.names.get(k) == name else mentions[k] for name, k in plan.statements
    ]
    return values, [mentions[k] for k in plan.graph.outputs]


def _apply(op: str, operands: list[Any]) -> Any:
    """Apply an operator by hand, since SymPy's arithmetic moves signs and merges fractions."""
    first, last = operands[0], operands[-1]
    if (op in ("add", "sub") and last.is_Add) or (op == "mul" and last.is_Mul):
        last = sympy.Function("group")(last)  # these brackets decide the rounding
    if op in ("add", "sub"):
        terms = first.args if first.is_Add else (first,)
        return sympy.Add(*terms, last if op == "add" else _negate(last))
    if op == "mul":
        return sympy.Mul(*(first.args if first.is_Mul else (first,)), last)
    if op == "neg":
        return _negate(first)
    symbolic = OPERATORS[op].symbolic
    return (
        sympy.Function(op)(*operands) if isinstance(symbolic, str) else symbolic(sympy, *operands)
    )


def _negate(value: Any) -> Any:
    factors = value.args if value.is_Mul else (value,)
    return sympy.Mul(*factors[1:]) if factors[0] == -1 else sympy.Mul(-1, *factors)


def _number(value: float) -> Any:
    """Return a number as a symbol, which keeps the shortest digits where a Float would not."""
    mantissa, _, exponent = shortest(abs(value)).partition("e")
    text = {"inf": r"\infty", "nan": r"\mathrm{NaN}"}.get(mantissa, mantissa)
    symbol = sympy.Symbol(text + (rf" \times 10^{{{exponent}}}" if exponent else ""))
    return _negate(symbol) if value < 0 else symbol


def _name(identifier: str) -> str:
    return rf"\mathrm{{{latex_escape(identifier)}}}"


def _stack_terms(printer: _Printer, value: Any) -> str:
    """Print a sum, or a function of one, with one term a line."""
    inner = value.args[0] if len(value.args) == 1 else value
    if not inner.is_Add:
        return str(printer.doprint(value))
    terms = [printer.doprint(sympy.Add(_HOLE, term))[2:] for term in inner.args]
    terms[0] = terms[0].removeprefix("+ ")
    body = " \\\\\n".join(f"    &{term}" for term in terms)
    stack = f"\n{body}\n  \\end{{aligned}}"
    if inner is value:
        return rf"\begin{{aligned}}[t]{stack}"
    return str(printer.doprint(value.func(_HOLE))).replace("@", rf"\begin{{aligned}}{stack}")
