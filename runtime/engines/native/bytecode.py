"""The interpreter for programs, as vector code.

Unlike physics, this is strict IEEE arithmetic: an operator means what the operator table says.
"""

from collections.abc import Callable

from gpcompile.runtime.bytecode import OPCODES, OUTPUT, STOP
from gpcompile.runtime.engines.native.control_flow import each_lane, repeat_while, variable
from gpcompile.runtime.engines.native.emit import INT, Value, Vectors, emit
from gpcompile.runtime.kernel import elementary as functions
from gpcompile.runtime.kernel.graph import ScalarGraph


def run_program(
    out: Vectors, code: Value, entry: Value, registers: Value, actions: Value, mask: Value
) -> None:
    """Run one program in all lanes, and keep its actions in those of `mask`."""
    b = out.builder
    at = variable(out, b.mul(entry, INT(4)))

    def field(k: int) -> Value:
        return out.load(code, INT, b.add(b.load(at), INT(k)))

    with repeat_while(out, lambda: b.icmp_signed("!=", field(0), INT(STOP))):
        target = field(1)
        x, y = (out.load(registers, out.floats, field(k)) for k in (2, 3))
        done = b.append_basic_block()
        switch = b.switch(field(0), done)
        for name, opcode in (*OPCODES.items(), ("output", OUTPUT)):
            b.position_at_end(b.append_basic_block())
            switch.add_case(INT(opcode), b.block)
            if opcode == OUTPUT:
                out.store(b.select(mask, x, out.load(actions, out.floats, target)), actions, target)
            else:
                out.store(_OPERATORS[name](out, x, y, mask), registers, target)
            b.branch(done)
        b.position_at_end(done)
        b.store(b.add(b.load(at), INT(4)), at)


def _libm(name: str, out: Vectors, x: Value, mask: Value) -> Value:
    """Evolved programs feed these any float, so they get libm's full range, lane by lane."""
    b, result = out.builder, variable(out, x)
    with each_lane(out, out.bits(mask)) as lane:
        value = out.call(name, b.extract_element(x, lane))
        b.store(b.insert_element(b.load(result), value, lane), result)
    return b.load(result)


def _tanh(out: Vectors, x: Value) -> Value:
    """Every action ends in one, so it is worth having as vector arithmetic."""
    g = ScalarGraph()
    result = functions.tanh(functions.Expr(g, g.leaf("argument", "f", 0)))
    return emit(out, g, [result.node], lambda node: x)[0]


def _divide(out: Vectors, x: Value, y: Value) -> Value:
    b = out.builder
    return b.select(b.fcmp_ordered("==", y, out.const("f", 0)), out.const("f", 1), b.fdiv(x, y))


def _less(out: Vectors, x: Value, y: Value) -> Value:
    return out.builder.uitofp(out.builder.fcmp_ordered("<", x, y), out.floats)


_OPERATORS: dict[str, Callable[[Vectors, Value, Value, Value], Value]] = {
    "add": lambda out, x, y, mask: out.builder.fadd(x, y),
    "sub": lambda out, x, y, mask: out.builder.fsub(x, y),
    "mul": lambda out, x, y, mask: out.builder.fmul(x, y),
    "div": lambda out, x, y, mask: _divide(out, x, y),
    "abs": lambda out, x, y, mask: out.intrinsic("fabs", x),
    "exp": lambda out, x, y, mask: _libm("expf", out, x, mask),
    "sin": lambda out, x, y, mask: _libm("sinf", out, x, mask),
    "cos": lambda out, x, y, mask: _libm("cosf", out, x, mask),
    "log": lambda out, x, y, mask: _libm("logf", out, out.intrinsic("fabs", x), mask),
    "lt": lambda out, x, y, mask: _less(out, x, y),
    "gt": lambda out, x, y, mask: _less(out, y, x),
    "sqrt": lambda out, x, y, mask: out.intrinsic("sqrt", out.intrinsic("fabs", x)),
    "neg": lambda out, x, y, mask: out.builder.fneg(x),
    "tanh": lambda out, x, y, mask: _tanh(out, x),
    "min": lambda out, x, y, mask: out.intrinsic("minimum", x, y),
    "max": lambda out, x, y, mask: out.intrinsic("maximum", x, y),
}
