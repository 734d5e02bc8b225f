"""The interpreter for programs, as vector code.

Unlike physics, this is strict IEEE arithmetic: an operator means what the operator table says.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpcompile.compiler.ir.operators import OPERATORS
from gpcompile.runtime.bytecode import LOAD, OPCODES, OUTPUT, STOP
from gpcompile.runtime.engines.native.control_flow import (
    count_to,
    each_lane,
    repeat_while,
    variable,
)
from gpcompile.runtime.engines.native.emit import INT, Value, Vectors, emit
from gpcompile.runtime.kernel import elementary
from gpcompile.runtime.kernel.expr import Expr
from gpcompile.runtime.kernel.graph import ScalarGraph

_INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "minimum": "minimum", "maximum": "maximum"}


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
                operands = [_Lanes(xp, value) for value in (x, y)[: operator.arity]]
                out.store(operator.formula(xp, *operands).value, registers, target)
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


@dataclass(frozen=True)
class _Lanes:
    """A vector with Python's operators, for the formulas of the operator table."""

    xp: "_Namespace"
    value: Value

    def _with(self, instruction: str, other: "_Lanes | float", *before: str) -> "_Lanes":
        make = getattr(self.xp.out.builder, instruction)
        return _Lanes(self.xp, make(*before, self.value, self.xp.float32(other).value))

    def __add__(self, other: "_Lanes | float") -> "_Lanes":
        return self._with("fadd", other)

    def __sub__(self, other: "_Lanes | float") -> "_Lanes":
        return self._with("fsub", other)

    def __mul__(self, other: "_Lanes | float") -> "_Lanes":
        return self._with("fmul", other)

    def __truediv__(self, other: "_Lanes | float") -> "_Lanes":
        return self._with("fdiv", other)

    def __and__(self, other: "_Lanes") -> "_Lanes":
        return self._with("and_", other)

    def __lt__(self, other: "_Lanes | float") -> "_Lanes":
        return self._with("fcmp_ordered", other, "<")

    def __ge__(self, other: "_Lanes | float") -> "_Lanes":
        return self._with("fcmp_ordered", other, ">=")

    def __neg__(self) -> "_Lanes":
        return _Lanes(self.xp, self.xp.out.builder.fneg(self.value))


class _Namespace:
    """Stands in for NumPy. A function that it does not know is libm's."""

    def __init__(self, out: Vectors, mask: Value) -> None:
        self.out, self.mask = out, mask

    def __getattr__(self, name: str) -> Callable[..., _Lanes]:
        if name in _INTRINSICS:
            return lambda *xs: _Lanes(
                self, self.out.intrinsic(_INTRINSICS[name], *(x.value for x in xs))
            )
        return functools.partial(self._libm, f"{name.replace('arc', 'a')}f")

    def float32(self, x: _Lanes | float) -> _Lanes:
        return (
            x if isinstance(x, _Lanes) else _Lanes(self, self.out.const("f", float(np.float32(x))))
        )

    def where(self, test: _Lanes, yes: _Lanes, no: _Lanes) -> _Lanes:
        return _Lanes(self, self.out.builder.select(test.value, yes.value, no.value))

    def tanh(self, x: _Lanes) -> _Lanes:
        """Every action ends in one, so it is worth having as vector arithmetic."""
        g = ScalarGraph()
        result = elementary.tanh(Expr(g, g.leaf("argument", "f", 0)))
        return _Lanes(self, emit(self.out, g, [result.node], lambda node: x.value)[0])

    def fmod(self, x: _Lanes, y: _Lanes) -> _Lanes:
        """Most angles are within a turn already."""
        far = self.out.builder.fcmp_unordered(">=", self.abs(x).value, self.abs(y).value)
        return _Namespace(self.out, self.out.builder.and_(self.mask, far))._libm("fmodf", x, y)

    def _libm(self, name: str, *xs: _Lanes) -> _Lanes:
        """Evolved programs feed these any float, so they get libm's full range, lane by lane."""
        out, b, result = self.out, self.out.builder, variable(self.out, xs[0].value)
        with each_lane(out, out.bits(self.mask)) as lane:
            value = out.call(name, *(b.extract_element(x.value, lane) for x in xs))
            b.store(b.insert_element(b.load(result), value, lane), result)
        return _Lanes(self, b.load(result))
