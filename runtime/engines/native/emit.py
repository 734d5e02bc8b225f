"""ScalarGraph as LLVM IR in which each one is a vector: one episode in each lane."""

import functools
import hashlib
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from gpcompile.runtime.kernel.expr import Expr
from gpcompile.runtime.kernel.graph import FAR_ANGLE, TOP, ScalarGraph
from gpcompile.runtime.kernel.schedule import Block, Schedule

Value = Any  # llvmlite has no annotations
BOOL, INT, FLOAT, POINTER = ir.IntType(1), ir.IntType(32), ir.FloatType(), ir.PointerType()

_ELEMENTS = {"f": FLOAT, "d": ir.DoubleType(), "i": INT, "u": INT, "b": BOOL}
_ARITHMETIC = ("add", "sub", "mul", "div", "rem", "neg")
_FLOAT_FLAGS = ("contract", "nsz")
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "=="}
_INTRINSICS = {"abs": "fabs", "round": "roundeven"}
_INTRINSICS |= {name: name for name in ("sqrt", "floor", "trunc", "fma", "minimum", "maximum")}
_BITWISE = {
    "and": "and_",
    "or": "or_",
    "xor": "xor",
    "not": "not_",
    "shl": "shl",
    "shr": "lshr",
    "sar": "ashr",
}
_CASTS = {"if": "sitofp", "uf": "uitofp", "fd": "fpext", "df": "fptrunc"}
_SATURATING = {"i": "fptosi", "u": "fptoui"}


class Vectors:
    """An IR builder for one function, with what vector code needs beyond llvmlite's own."""

    def __init__(self, module: Value, name: str, args: list[Value], lanes: int) -> None:
        self.function = ir.Function(module, ir.FunctionType(ir.VoidType(), args), name)
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        self.lanes = lanes
        self.floats = self.type("f")

    def type(self, kind: str) -> Value:
        return ir.VectorType(_ELEMENTS[kind], self.lanes)

    def const(self, kind: str, value: Any) -> Value:
        text = f"0x{struct.pack('>d', value).hex()}" if kind in "fd" else int(value)
        constant = ir.FormattedConstant(self.type(kind), "")
        constant.constant = f"splat ({_ELEMENTS[kind]} {text})"  # llvmlite has no splat
        return constant

    def address(self, base: Value, element: Value, index: Value) -> Value:
        index = INT(index) if isinstance(index, int) else index
        return self.builder.gep(base, [index], source_etype=element)

    def load(self, base: Value, element: Value, index: Value = 0) -> Value:
        return self.builder.load(self.address(base, element, index), typ=element, align=4)

    def store(self, value: Value, base: Value, index: Value = 0) -> None:
        self.builder.store(value, self.address(base, value.type, index), align=4)

    def call(self, name: str, *args: Value, result: Value = None) -> Value:
        """Call a function that returns the type `result`, or else that of its first argument."""
        module = self.function.module
        if name not in module.globals:
            ir.Function(
                module,
                ir.FunctionType(args[0].type if result is None else result, [x.type for x in args]),
                name,
            )
        return self.builder.call(module.globals[name], args)

    def intrinsic(self, name: str, *args: Value) -> Value:
        return self.call(f"llvm.{name}.v{self.lanes}{args[0].type.element.intrinsic_name}", *args)

    def wave(self, name: str, x: Value) -> Value:
        """libm's "sin" or "cos"."""
        return self.intrinsic(name, x)

    def unread(self, type_: Value) -> Value:
        """Return a stand-in for a value that a skipped branch leaves uncomputed.

        In a GPU's thread, `undef` would keep a register alive around the whole loop, and spill.
        """
        return type_(None if self.lanes == 1 else ir.Undefined)

    def bits(self, mask: Value) -> Value:
        """One bit for each lane."""
        return self.builder.zext(self.builder.bitcast(mask, ir.IntType(self.lanes)), INT)

    def any(self, mask: Value) -> Value:
        return self.builder.icmp_unsigned("!=", self.bits(mask), INT(0))


def emit(
    out: Vectors, g: ScalarGraph, outputs: list[int], read: Callable[[int], Value]
) -> list[Value]:
    """Write the instructions that compute `outputs`; `read` gives the value of an input node."""
    writer = _Writer(out, Schedule(g, outputs), read)
    writer.scope(TOP)
    return [writer.get(node) for node in outputs]


def emit_formula(out: Vectors, formula: Callable[..., Expr], *args: Value, strict: bool) -> Value:
    """Write the instructions of a formula of float32 vectors."""
    g = ScalarGraph(strict)
    leaves = {g.leaf("argument", "f", k): x for k, x in enumerate(args)}
    result = formula(*(Expr(g, leaf) for leaf in leaves))
    return emit(out, g, [result.node], leaves.__getitem__)[0]


class _Writer:
    """Masks are kept 32 bits wide. Between blocks, LLVM would pack and unpack narrower ones."""

    def __init__(self, out: Vectors, schedule: Schedule, read: Callable[[int], Value]) -> None:
        self.out, self.schedule, self.g, self.read = out, schedule, schedule.g, read
        self.values: dict[int, Value] = {}
        self.anywhere: dict[int, Value] = {}  # for each test, whether it holds in any lane
        self.masks: dict[tuple[int, Value], Value] = {}

    def get(self, node: int) -> Value:
        if self.g.nodes[node].kind != "b":
            return self.values[node]
        b = self.out.builder
        if (node, b.block) not in self.masks:
            zero = self.out.const("i", 0)
            self.masks[node, b.block] = b.icmp_signed("<", self.values[node], zero)
        return self.masks[node, b.block]

    def scope(self, scope: int) -> None:
        for step in self.schedule.steps[scope]:
            if isinstance(step, Block):
                self.block(step)
            elif step < 0:
                self.loop(-step)
            else:
                self.node(step)

    def block(self, block: Block) -> None:
        b, before = self.out.builder, self.out.builder.block
        with b.if_then(functools.reduce(b.and_, map(self.anywhere.get, sorted(block.guard)))):
            for node in block.nodes:
                self.node(node)
            inside = b.block
        for node in filter(self.schedule.shared.__contains__, block.nodes):
            value, (op, _, args, _) = self.values[node], self.g.nodes[node]
            skipped = self.values[args[2]] if op == "when" else self.out.unread(value.type)
            self.values[node] = b.phi(value.type)
            self.values[node].add_incoming(skipped, before)
            self.values[node].add_incoming(value, inside)
        for node in block.nodes:
            self.note_test(node)

    def loop(self, scope: int) -> None:
        b, loop, positions = self.out.builder, self.g.loops[scope], self.schedule.carried[scope]
        before = b.block
        head, body, after = (b.append_basic_block() for _ in range(3))
        b.branch(head)
        b.position_at_end(head)
        count = b.phi(INT)
        count.add_incoming(INT(0), before)
        phis = {k: b.phi(self.values[loop.inits[k]].type) for k in positions}
        for k, phi in phis.items():
            phi.add_incoming(self.values[loop.inits[k]], before)
            self.values[loop.carries[k]] = phi
        again = BOOL(1) if loop.length is None else b.icmp_signed("<", count, INT(loop.length))
        if loop.flag is not None:
            again = b.and_(again, self.out.any(self.get(loop.carries[loop.flag])))
        b.cbranch(again, body, after)
        b.position_at_end(body)
        if loop.last is not None and loop.length:
            self.anywhere[loop.last] = b.icmp_signed("==", count, INT(loop.length - 1))
        self.scope(scope)
        count.add_incoming(b.add(count, INT(1)), b.block)
        for k, phi in phis.items():
            phi.add_incoming(self.values[loop.nexts[k]], b.block)
        b.branch(head)
        b.position_at_end(after)

    def node(self, node: int) -> None:
        op, kind, args, tag = self.g.nodes[node]
        if op == "last":
            return
        if op == "const":
            value = self.g.values[node]
            self.values[node] = self.out.const(
                *(("i", -int(value)) if kind == "b" else (kind, value))
            )
        elif op == "table":
            self.values[node] = _table(self.out.function.module, tag)
        elif op == "result":
            self.values[node] = self.values[self.g.loops[tag[0]].carries[tag[1]]]
        elif op == "when":
            self.values[node] = self.values[args[1]]
            return
        elif op != "carry":
            value = self.computed(node) if args else self.read(node)
            if kind == "b":
                self.masks[node, self.out.builder.block] = value
                value = self.out.builder.sext(value, self.out.type("i"))
            self.values[node] = value
        self.note_test(node)

    def note_test(self, node: int) -> None:
        if node in self.schedule.tests:
            self.anywhere[node] = self.out.any(self.get(node))

    def computed(self, node: int) -> Value:
        op, kind, args, _ = self.g.nodes[node]
        operands = list(map(self.get, args))
        if op in ("far_sin", "far_cos"):
            return _far_wave(self.out, op.removeprefix("far_"), *operands)
        if op == "lookup":
            return _lookup(self.out, *operands)
        if kind in "fd" and op in _ARITHMETIC:
            flags = () if self.g.strict else _FLOAT_FLAGS
            return getattr(self.out.builder, f"f{op}")(*operands, flags=flags)
        result = _instruction(self.out, op, kind, self.g.nodes[args[0]].kind, *operands)
        if op in ("min", "max") and kind == "f" and np.isnan(self.g.values.get(args[1], np.nan)):
            b = self.out.builder
            return b.select(b.fcmp_unordered("uno", operands[1], operands[1]), operands[1], result)
        return result


def _table(module: Value, content: bytes) -> Value:
    """Return the module's constant with these bytes."""
    name = f"table_{hashlib.sha256(content).hexdigest()[:16]}"
    if name not in module.globals:
        table = ir.GlobalVariable(module, ir.ArrayType(ir.IntType(8), len(content)), name)
        table.initializer = table.value_type(bytearray(content))
        table.linkage = "private"
        table.global_constant = True
        table.align = 4
    return module.globals[name]


def _lookup(out: Vectors, table: Value, rows: Value) -> Value:
    """Load one float of a table in each lane, and never from outside the table."""
    b, zero = out.builder, out.const("f", 0)
    end = out.const("f", table.value_type.count // 4)
    inside = b.and_(b.fcmp_ordered(">=", rows, zero), b.fcmp_ordered("<", rows, end))
    addresses = out.address(table, FLOAT, b.fptosi(b.select(inside, rows, zero), out.type("i")))
    addresses.type = ir.VectorType(POINTER, out.lanes)  # llvmlite expects a single address
    name = f"llvm.masked.gather.v{out.lanes}f32.v{out.lanes}p0"
    return out.call(name, addresses, INT(4), out.const("b", 1), zero, result=out.floats)


def _far_wave(out: Vectors, name: str, x: Value, near: Value) -> Value:
    """libm works lane by lane, so it is called only if a lane needs it."""
    b = out.builder
    far = b.fcmp_ordered(">=", out.intrinsic("fabs", x), out.const("f", FAR_ANGLE))
    before = b.block
    with b.if_then(out.any(far), likely=False):
        exact, rare = b.select(far, out.wave(name, x), near), b.block
    result = b.phi(near.type)
    result.add_incoming(near, before)
    result.add_incoming(exact, rare)
    return result


def _instruction(out: Vectors, op: str, kind: str, source: str, *args: Value) -> Value:
    b = out.builder
    compare = {"f": b.fcmp_ordered, "i": b.icmp_signed}.get(source, b.icmp_unsigned)
    if op == "select":
        return b.select(*args)
    if op in _COMPARISONS:
        return compare(_COMPARISONS[op], *args)
    if op in ("min", "max"):
        # One instruction on x86. It keeps a NaN on the left; the caller sees to the right.
        return b.select(compare("<" if op == "min" else ">", args[1], args[0]), args[1], args[0])
    if op in _BITWISE:
        if op == "not":
            return b.xor(args[0], out.const(kind, -1))
        return getattr(b, _BITWISE[op])(*args)
    if op == "cast" and source == "f" and kind in _SATURATING:
        name = f"llvm.{_SATURATING[kind]}.sat.v{out.lanes}i32.v{out.lanes}f32"
        return out.call(name, *args, result=out.type(kind))
    if op in ("cast", "bitcast"):
        how = _CASTS.get(source + kind, "bitcast") if op == "cast" else "bitcast"
        return getattr(b, how)(args[0], out.type(kind))
    if kind in "fd":
        return out.intrinsic(_INTRINSICS[op], *args)
    return _integer_instruction(out, op, kind, *args)


def _integer_instruction(out: Vectors, op: str, kind: str, *args: Value) -> Value:
    b, zero = out.builder, out.const(kind, 0)
    if op == "neg":
        return b.sub(zero, args[0])
    if op == "abs":
        return b.select(b.icmp_signed("<", args[0], zero), b.sub(zero, args[0]), args[0])
    if op in ("div", "rem"):
        # The processor would kill the process for x / 0, and for the least integer over -1.
        # XLA gives -1 and a remainder of x for the first, and takes the second as x / 1.
        is_zero = risky = b.icmp_signed("==", args[1], zero)
        if kind == "i":
            ends = zip(args, (-(2**31), -1), strict=True)
            overflows = b.and_(*(b.icmp_signed("==", x, out.const(kind, end)) for x, end in ends))
            risky = b.or_(is_zero, overflows)
        divisor = b.select(risky, out.const(kind, 1), args[1])
        result = getattr(b, ("s" if kind == "i" else "u") + op)(args[0], divisor)
        return b.select(is_zero, out.const(kind, -1) if op == "div" else args[0], result)
    return getattr(b, op)(*args)
