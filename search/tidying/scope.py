"""What tidying must leave as a person wrote it."""

from typing import NamedTuple

from gpcompile.compiler.ir.exercise import find_unexercised
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import Expr, Law, walk
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.policy import Equations, Policy
from gpcompile.compiler.policy.sketches import Hole, Sketch, fills_of
from gpcompile.compiler.policy.terms import Written, read_terms
from gpcompile.runtime.visits import Visits, node_values

_RARE = 0.01  # of the calls: a guard that acts in no more would pass any test of the return


class Scope(NamedTuple):
    """What may be touched besides digits."""

    sums: bool = True
    sketch: Sketch | None = None  # only within its holes, for the rest is a person's
    is_derived: bool = False  # a tuned first law, whose limits and products are polished


class Editable(NamedTuple):
    written: Written  # with only the sums that may be touched
    values: Floats  # of each node, on recorded calls
    frozen: set[Expr]  # these stay exactly as they are
    kept: set[Expr]  # those, and all that holds or reads a guard: these are never dropped


def is_by_a_person(policy: Policy) -> bool:
    """Return whether a person may have written any of the law, so that it may have guards."""
    origin = policy.provenance
    began_empty = not origin.settings.get("sketch") and "--from" not in origin.command
    is_found = origin.command.startswith("gpcompile ") and began_empty
    return isinstance(policy.source, Equations) and not is_found


def editable(
    law: Law, interface: Interface, visits: Visits, sketch: Sketch | None, has_guards: bool
) -> Editable:
    fills = fills_of(sketch, law) if sketch else {}
    written = read_terms(law, interface, fills)
    values = node_values(written.graph, visits)
    given = {x for fill, hole in fills.items() for x in walk(*_arguments_in(fill, hole))}
    found = set(walk(*fills)) - given
    frozen, kept = set(given), set(given)
    if has_guards:
        nodes, guards = find_unexercised(written.graph, values, _RARE)
        untested = (expr for expr, made in written.nodes.items() if made and nodes >= set(made))
        frozen |= set(walk(*untested)) - found
        kept |= {expr for expr, made in written.nodes.items() if guards & set(made)} - found
    sums = {
        expr: terms
        for expr, terms in written.sums.items()
        if expr not in frozen and (sketch is None or expr in found)
    }
    return Editable(written._replace(sums=sums), values, frozen, kept | frozen)


def _arguments_in(fill: Expr, hole: Hole) -> list[Expr]:
    """Return the copies of the expressions in a hole's brackets. A minus may have left one."""
    arguments = [x for x in hole.arguments if x.args]
    texts = {x.text for argument in arguments for x in (argument, -argument)}
    return [expr for expr in walk(fill) if expr.text in texts] if texts else []
