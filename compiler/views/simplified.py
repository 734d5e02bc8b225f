"""A policy's equations as SymPy simplifies them: for real numbers, so without their guards."""

from collections.abc import Callable
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from gpcompile.compiler.codegen.expressions import recalled_name
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.naming import row_of
from gpcompile.compiler.codegen.statements import Plan, owners
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.graph import RECALLS, RESULT
from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.compiler.limits import MAX_REVIEWED_OPERATIONS, check_count
from gpcompile.compiler.text import shortest, wrap

# In nodes of an expression. Rewriting can take exponential time.
_INLINED = 150
_REWRITTEN = 40
_PLAIN: dict[str, Callable[..., Any]] = {
    "div": lambda x, y: sympy.S.One if y == 0 else x / y,
    "log": lambda x: -_symbol("inf") if x == 0 else sympy.log(sympy.Abs(x)),
    "min": lambda x, y: x if x == y else _call("min", x, y),
    "max": lambda x, y: x if x == y else _call("max", x, y),
}
_GUARDS = {
    "div": "a division gives 1 where its divisor is 0, even if that cancels above",
    "log": "the logarithm of 0 is -inf",
}


class _Printer(StrPrinter):  # type: ignore[misc]
    def _print_Float(self, number: Any) -> str:
        return f"{float(number):.6g}"


def simplify_equations(listing: Listing) -> str:
    if listing.table:
        raise InputError("prototypes have no simpler form. Use --format text or latex.")
    check_count("operations", listing.operations, 0, MAX_REVIEWED_OPERATIONS)
    lines = []
    for name, plan, _ in listing.functions:
        heading = f"{name}({', '.join(plan.observations)})"
        equations, results = _equations(plan)
        returned = ", ".join(map(_text, results))
        if equations or len(results) > 1:
            body = [f"    {left} = {_text(value)}" for left, value in equations]
            lines += [f"{heading}:", *body, f"    return {returned}"]
        else:
            lines.append(f"{heading} = {returned}")
    lines += [f"{left} = {_text(value)}" for left, value in _equations(listing.plan)[0]]
    notes = [f"    {line}" for note in _differences(listing) for line in wrap(note, 4, "    ")]
    return "\n".join([*lines, "", "The controller differs from this form:", *notes])


def _equations(plan: Plan) -> tuple[list[tuple[str, Any]], list[Any]]:
    """Return the equations and the outputs.

    A named value is written in place, unless it is large, a prev recalls it, or it is a call with
    several results.
    """
    nodes = plan.graph.nodes
    pinned = {node.value for node in nodes if node.op == "prev"}
    pinned |= {node.args[0] for node in nodes if node.op == RESULT}
    values: list[Any] = []
    sizes: list[int] = []
    kept: dict[int, Any] = {}
    for k, node in enumerate(nodes):
        value = _value(plan, k, [values[arg] for arg in node.args])
        size = 1 + sum(sizes[arg] for arg in node.args)
        if k in plan.names and (size > _INLINED or k in pinned):
            kept[k] = value
            value = _symbol(plan.names[k])
            size = 1
        values.append(value)
        sizes.append(size)
    equations = [
        (name, kept[k] if k in kept and plan.names[k] == name else values[k])
        for name, k in plan.statements
        if name in plan.actions or k in kept
    ]
    return equations, [values[k] for k in plan.graph.outputs]


def _value(plan: Plan, k: int, operands: list[Any]) -> Any:
    op, _, value = node = plan.graph.nodes[k]
    if op == "input":
        return _symbol(plan.observations[int(value)])
    if op == "const":
        text = shortest(abs(value))
        size = _symbol(text) if text in ("inf", "nan") else sympy.Rational(text)
        return -size if value < 0 else size
    if op == RESULT:
        return _symbol(plan.names[k])
    if op in RECALLS:
        return _symbol(f"prev({recalled_name(plan, k)})")
    if op in _PLAIN:
        return _PLAIN[op](*operands)
    if op in OPERATORS and not isinstance(symbolic := OPERATORS[op].symbolic, str):
        return symbolic(sympy, *operands)
    word = plan.words[f"{value.name}()"] if op == "call" else row_of(node).name
    comparisons = {"lt": "less", "gt": "greater", "le": "at_most", "ge": "at_least"}
    return _call(comparisons.get(op, word), *operands, *([0] if op == "where" else []))


def _text(value: Any) -> str:
    """Return the shortest of a few forms, with decimals in place of fractions."""
    forms = [value]
    if sum(1 for _ in sympy.preorder_traversal(value)) <= _REWRITTEN:
        forms += [sympy.expand_mul(value), sympy.trigsimp(value)]
        if value.is_rational_function():
            forms.append(sympy.cancel(value))
    best = min(forms, key=sympy.count_ops)
    fractions = {
        atom: sympy.Float(atom) for atom in best.atoms(sympy.Rational) if not atom.is_Integer
    }
    return str(_Printer().doprint(best.xreplace(fractions)))


def _differences(listing: Listing) -> list[str]:
    plan = listing.plan
    equation_names = owners(listing.plan)
    places = [
        (equation_names.get(k, "a prev"), plan.graph.nodes[k].op)
        for k in sorted(listing.guards.nodes)
    ]
    for name, body, guarded in listing.functions:
        places += [(name, body.graph.nodes[k].op) for k in sorted(guarded)]
    notes = [f"In {name}, {_GUARDS[op]}." for name, op in dict.fromkeys(places) if op in _GUARDS]
    notes.append("It computes in float32, so what cancels here may round or overflow there.")
    for guards, text in (
        (listing.guards.nan, "A NaN gives way to the action's rest in"),
        (listing.guards.clip, "The result is clipped to its range in"),
    ):
        actions = [
            name for name, is_guarded in zip(plan.actions, guards, strict=False) if is_guarded
        ]
        if actions:
            notes.append(f"{text} {', '.join(actions)}.")
    return notes


def _symbol(name: str) -> Any:
    return sympy.Symbol(name, real=True)


def _call(name: str, *operands: Any) -> Any:
    return sympy.Function(name, real=True)(*operands)
