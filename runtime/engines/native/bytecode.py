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
    each_lane,
    repeat_while,
    variable,
)
from gpcompile.runtime.engines.native.emit import INT, Value, Vectors, emit, emit_formula
from gpcompile.runtime.kernel import elementary
from gpcompile.runtime.kernel.build import Layout
from gpcompile.runtime.kernel.expr import Expr, where
from gpcompile.runtime.kernel.graph import ScalarGraph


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
        action = out.load(actions, out.floats, k)
        out.store(b.select(missing, out.const("f", np.nan), action), actions, k)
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
    at = variable(out, b.mul(entry, INT(4)))

    def field(k: int) -> Value:
        return out.load(code, INT, b.add(b.load(at), INT(k)))

    with repeat_while(out, lambda: b.icmp_signed("!=", field(0), INT(STOP))):
        target = field(1)
        x, y = (out.load(registers, out.floats, field(k)) for k in (2, 3))
        done = b.append_basic_block()
        switch = b.switch(field(0), done)
        for name, opcode in (*OPCODES.items(), ("load", LOAD), ("output", OUTPUT)):
            b.position_at_end(b.append_basic_block())
            switch.add_case(INT(opcode), b.block)
            if opcode == OUTPUT:
                out.store(b.select(mask, x, out.load(actions, out.floats, target)), actions, target)
            elif opcode == LOAD:
                out.store(
                    out.load(actions, out.floats, b.add(field(2), INT(count))), registers, target
                )
            else:
                operator, xp = OPERATORS[name], _Namespace(out, mask)
                result = operator.formula(xp, *map(xp.leaf, (x, y)[: operator.arity]))
                out.store(xp.value(result), registers, target)
            b.branch(done)
        b.position_at_end(done)
        b.store(b.add(b.load(at), INT(4)), at)
    with b.if_then(b.icmp_signed(">", cells := field(1), INT(0))):
        _settle(out, actions, count, cells, mask)


def _settle(out: Vectors, outputs: Value, count: int, cells: Value, mask: Value) -> None:
    """What a STOP does."""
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

    def __init__(self, out: Vectors, mask: Value) -> None:
        self.out = out
        self.mask = mask
        self.g = ScalarGraph(strict=True)
        self.leaves: dict[int, Value] = {}

    def leaf(self, value: Value) -> Expr:
        node = self.g.leaf("argument", "f", len(self.leaves))
        self.leaves[node] = value
        return Expr(self.g, node)

    def value(self, x: Expr) -> Value:
        return emit(self.out, self.g, [x.node], self.leaves.__getitem__)[0]

    def __getattr__(self, name: str) -> Callable[..., Expr]:
        if name in ("abs", "sqrt", "minimum", "maximum"):
            return lambda x, *others: x.op(name, *others)
        return functools.partial(self._libm, f"{name.replace('arc', 'a')}f", self.mask)

    def float32(self, value: float) -> Expr:
        return Expr(self.g, self.g.const("f", value))

    def tanh(self, x: Expr) -> Expr:
        """Every action ends in one, so it is worth having as vector arithmetic."""
        return self.leaf(emit_formula(self.out, elementary.tanh, self.value(x), strict=False))

    def fmod(self, x: Expr, y: Expr) -> Expr:
        """Most angles are within a turn already."""
        far = self.value(~(abs(x) < abs(y)))
        return self._libm("fmodf", self.out.builder.and_(self.mask, far), x, y)

    def _libm(self, name: str, mask: Value, *args: Expr) -> Expr:
        """Call libm lane by lane, since evolved programs feed it any float."""
        out, b = self.out, self.out.builder
        vectors = list(map(self.value, args))
        result = variable(out, vectors[0])
        with each_lane(out, out.bits(mask)) as lane:
            value = out.call(name, *(b.extract_element(x, lane) for x in vectors))
            b.store(b.insert_element(b.load(result), value, lane), result)
        return self.leaf(b.load(result))
