"""The interpreter for programs, as vector code.

Unlike physics, this is strict IEEE arithmetic: an operator means what the operator table says.
"""

import functools
from collections.abc import Callable

import numpy as np

from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.runtime.bytecode import LOAD, OPCODES, OUTPUT, STOP
from gpcompile.runtime.engines.native.control_flow import (
    count_to,
    repeat_while,
    variable,
)
from gpcompile.runtime.engines.native.emit import INT, Value, Vectors, emit, emit_formula
from gpcompile.runtime.kernel.build import Layout
from gpcompile.runtime.kernel.expr import Expr, where
from gpcompile.runtime.kernel.graph import ScalarGraph
from gpcompile.runtime.kernel.strict import FORMULAS, Formula


def run_policy(
    out: Vectors,
    code: Value,
    entry: Value,
    registers: Value,
    actions: Value,
    layout: Layout,
    mask: Value,
) -> None:
    """Run one program in an episode. A lane that lacks a reading skips the call."""
    if not layout.drops:
        return run_program(out, code, entry, registers, actions, layout.actions, mask)
    b = out.builder
    missing, since = _find_missing(out, code, entry, registers, layout.observations)
    missing = b.and_(mask, missing)
    run_program(out, code, entry, registers, actions, layout.actions, b.xor(mask, missing))
    for k in range(layout.actions):
        out.store_masked(out.const("f", np.nan), actions, k, missing)
    with b.if_then(b.icmp_signed(">", since, INT(0))):
        place, one = b.add(since, INT(layout.actions - 1)), out.const("f", 1)
        periods = out.load(actions, out.floats, place)
        counts = b.and_(missing, b.fcmp_ordered(">=", periods, one))
        out.store(b.select(counts, b.fadd(periods, one), periods), actions, place)
    return None


def _find_missing(
    out: Vectors, code: Value, entry: Value, registers: Value, observations: int
) -> tuple[Value, Value]:
    """Return the lanes where the program would read a NaN observation, and its STOP's `first`."""
    b = out.builder
    at, missing = variable(out, b.mul(entry, INT(4))), variable(out, out.const("b", False))

    def field(k: int) -> Value:
        return out.load(code, INT, b.add(b.load(at), INT(k)))

    with repeat_while(out, lambda: b.icmp_signed("!=", field(0), INT(STOP))):
        has_operands = b.icmp_signed("!=", field(0), INT(LOAD))
        for operand in (field(2), field(3)):
            with b.if_then(b.and_(has_operands, b.icmp_signed("<", operand, INT(observations)))):
                x = out.load(registers, out.floats, operand)
                b.store(b.or_(b.load(missing), b.fcmp_unordered("uno", x, x)), missing)
        b.store(b.add(b.load(at), INT(4)), at)
    return b.load(missing), field(2)


def run_program(
    out: Vectors,
    code: Value,
    entry: Value,
    registers: Value,
    actions: Value,
    count: int,
    mask: Value,
) -> None:
    """Run one program in all lanes, and keep its outputs in those of `mask`.

    The cells follow the `count` actions. Registers would not do, since every program writes them.
    """
    b = out.builder
    row = variable(out, out.address(code, INT, b.mul(entry, INT(4))))

    def field(k: int) -> Value:
        return out.load(b.load(row), INT, k)

    def advance(rows: int) -> None:
        b.store(out.address(b.load(row), INT, 4 * rows), row)

    def is_term(total: Value = None) -> Value:
        """Test for a product that the next instruction adds to a register, or to `total`."""
        result = variable(out, b.icmp_signed("==", field(0), INT(OPCODES["mul"])))
        with b.if_then(b.load(result)):  # then this is no STOP, and another row follows
            pairs = [(field(4), INT(OPCODES["add"])), (field(7), field(1))]
            pairs += [(field(6), total)] if total else []
            b.store(functools.reduce(b.and_, (b.icmp_signed("==", *x) for x in pairs)), result)
        return b.load(result)

    def operands() -> list[Value]:
        return [out.load(registers, out.floats, field(k)) for k in (2, 3)]

    def run_sums() -> Value:
        """Run weighted sums, which are most of a law, and say whether anything follows."""
        with repeat_while(out, is_term):
            out.store(product := b.fmul(*operands()), registers, field(1))
            total = variable(out, b.fadd(out.load(registers, out.floats, field(6)), product))
            out.store(b.load(total), registers, field(5))
            advance(2)
            # The sum stays in a register of the processor, so no term waits for a store.
            with repeat_while(out, lambda: is_term(field(-3))):
                out.store(product := b.fmul(*operands()), registers, field(1))
                b.store(b.fadd(b.load(total), product), total)
                out.store(b.load(total), registers, field(5))
                advance(2)
        return b.icmp_signed("!=", field(0), INT(STOP))

    with repeat_while(out, run_sums):
        target, (x, y) = field(1), operands()
        done = b.append_basic_block()
        switch = b.switch(field(0), done)
        for name, opcode in (*OPCODES.items(), ("load", LOAD), ("output", OUTPUT)):
            b.position_at_end(b.append_basic_block())
            switch.add_case(INT(opcode), b.block)
            if opcode == OUTPUT:
                out.store_masked(x, actions, target, mask)
            elif opcode == LOAD:
                cell = out.load(actions, out.floats, b.add(field(2), INT(count)))
                out.store(cell, registers, target)
            else:
                operator, xp = OPERATORS[name], _Namespace(out)
                result = operator.formula(xp, *map(xp.leaf, (x, y)[: operator.arity]))
                out.store(xp.value(result), registers, target)
            b.branch(done)
        b.position_at_end(done)
        advance(1)
    with b.if_then(b.icmp_signed(">", cells := field(1), INT(0))):
        _settle(out, actions, count, cells, mask)


def _settle(out: Vectors, outputs: Value, count: int, cells: Value, mask: Value) -> None:
    """Run a STOP: a NaN action or a cell that is not finite resets the actions and the cells."""
    b, nan = out.builder, out.const("f", np.nan)
    # x - x is NaN just where x is not finite, and a sum keeps every NaN.
    faults = variable(out, out.const("f", 0))
    with count_to(out, cells) as k:
        cell = out.load(outputs, out.floats, b.add(k, INT(count)))
        b.store(b.fadd(b.load(faults), b.fsub(cell, cell)), faults)
    values = [b.load(faults), *(out.load(outputs, out.floats, k) for k in range(count))]
    fails = b.and_(mask, functools.reduce(b.or_, (b.fcmp_unordered("uno", x, x) for x in values)))
    with b.if_then(out.any(fails), likely=False), count_to(out, b.add(cells, INT(count))) as k:
        fresh = b.select(b.icmp_signed("<", k, INT(count)), nan, out.const("f", 0))
        out.store(b.select(fails, fresh, out.load(outputs, out.floats, k)), outputs, k)


class _Namespace:
    """The `xp` of an operator's formula, which builds a strict scalar graph."""

    where = staticmethod(where)

    def __init__(self, out: Vectors) -> None:
        self.out = out
        self.g = ScalarGraph(strict=True)
        self.leaves: dict[int, Value] = {}

    def leaf(self, value: Value) -> Expr:
        node = self.g.leaf("argument", "f", len(self.leaves))
        self.leaves[node] = value
        return Expr(self.g, node)

    def value(self, x: Expr) -> Value:
        return emit(self.out, self.g, [x.node], self.leaves.__getitem__)[0]

    def __getattr__(self, name: str) -> Callable[..., Expr]:
        if name in ("abs", "sqrt", "floor", "trunc", "minimum", "maximum"):
            return lambda x, *others: x.op(name, *others)
        return functools.partial(self._call, FORMULAS[name])

    def float32(self, value: float) -> Expr:
        return Expr(self.g, self.g.const("f", value))

    def _call(self, formula: Formula, *args: Expr) -> Expr:
        values = map(self.value, args)
        return self.leaf(emit_formula(self.out, formula.function, *values, strict=formula.strict))
