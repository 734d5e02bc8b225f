"""ScalarGraph as LLVM IR in which each one is a vector: one episode in each lane."""

import contextlib
import functools
import hashlib
import struct
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir

from gpcompile.runtime.kernel.expr import Expr
from gpcompile.runtime.kernel.graph import FAR_ANGLE, TOP, Loop, ScalarGraph
from gpcompile.runtime.kernel.guards import Guard
from gpcompile.runtime.kernel.schedule import Block, Schedule, Step

Value = Any  # llvmlite has no annotations
BOOL, INT, FLOAT, POINTER = ir.IntType(1), ir.IntType(32), ir.FloatType(), ir.PointerType()
VOID = ir.VoidType()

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


class VolatileLoad(ir.LoadInstr):  # type: ignore[misc]
    """A load that LLVM neither moves nor merges, which llvmlite cannot print."""

    def descr(self, buf: list[str]) -> None:
        buf.append(f"load volatile {self.type}, ptr {self.operands[0].get_reference()}, align 4\n")


class _VolatileStore(ir.StoreInstr):  # type: ignore[misc]
    def descr(self, buf: list[str]) -> None:
        value, pointer = (f"{x.type} {x.get_reference()}" for x in self.operands)
        buf.append(f"store volatile {value}, {pointer}, align 4\n")


class Vectors:
    """An IR builder for one function, with what vector code needs beyond llvmlite's own."""

    def __init__(
        self, module: Value, name: str, args: list[Value], lanes: int, result: Value = VOID
    ) -> None:
        self.function = ir.Function(module, ir.FunctionType(result, args), name)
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

    def load_volatile(self, pointer: Value, element: Value) -> Value:
        self.builder._insert(load := VolatileLoad(self.builder.block, pointer, typ=element))
        return load

    def store_volatile(self, value: Value, pointer: Value) -> Value:
        self.builder._insert(store := _VolatileStore(self.builder.block, value, pointer))
        return store

    def store_masked(self, value: Value, base: Value, index: Value, mask: Value) -> None:
        """Store the lanes of `mask`, by a blend. AMD's masked store takes some twenty cycles."""
        pointer = self.address(base, value.type, index)
        load = self.load_volatile if self.lanes > 1 else self.load
        self.store(self.builder.select(mask, value, load(pointer, value.type)), pointer)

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
        """Call libm's "sin" or "cos" on each lane, in a function that all callers share."""
        module, shared = self.function.module, f"{name}_of_lanes"
        if shared not in module.globals:
            inner = Vectors(module, shared, [self.floats], self.lanes, self.floats)
            inner.function.linkage = "private"
            inner.builder.ret(inner.intrinsic(name, inner.function.args[0]))
        return self.call(shared, x)

    def unread(self, type_: Value) -> Value:
        """Return a stand-in for a value that a skipped branch leaves uncomputed.

        In a GPU's thread, `undef` would keep a register alive around the whole loop, and spill.
        """
        return type_(None if self.lanes == 1 else ir.Undefined)

    def bits(self, mask: Value) -> Value:
        """Pack a mask into an integer, with one bit for each lane."""
        return self.builder.zext(self.builder.bitcast(mask, ir.IntType(self.lanes)), INT)

    def any(self, mask: Value) -> Value:
        return self.builder.icmp_unsigned("!=", self.bits(mask), INT(0))


def emit(
    out: Vectors, g: ScalarGraph, outputs: list[int], read: Callable[[int], Value]
) -> list[Value]:
    """Write the instructions that compute `outputs`; `read` gives the value of an input node."""
    writer = Writer(out, Schedule(g, outputs), read)
    writer.write_steps(writer.schedule.steps[TOP])
    return [writer.get(node) for node in outputs]


def emit_formula(out: Vectors, formula: Callable[..., Expr], *args: Value, strict: bool) -> Value:
    """Write the instructions of a formula of float32 vectors."""
    g = ScalarGraph(strict)
    leaves = {g.leaf("argument", "f", k): x for k, x in enumerate(args)}
    result = formula(*(Expr(g, leaf) for leaf in leaves))
    return emit(out, g, [result.node], leaves.__getitem__)[0]


class Writer:
    """Writes a schedule as IR. Masks are kept 32 bits wide, or LLVM would pack and unpack them."""

    def __init__(self, out: Vectors, schedule: Schedule, read: Callable[[int], Value]) -> None:
        self.out, self.schedule, self.g, self.read = out, schedule, schedule.g, read
        self.values: dict[int, Value] = {}
        self.is_last: dict[int, Value] = {}  # for each loop's `last`, whether this pass is

    def get(self, node: int) -> Value:
        """Return a node's value as an operand."""
        if self.g.nodes[node].kind != "b":
            return self.get_wide(node)
        if node in self.schedule.inlined:
            return self.compute(node)
        return self.out.builder.icmp_signed("<", self.get_wide(node), self.out.const("i", 0))

    def get_wide(self, node: int) -> Value:
        """Return a node's value in the form in which it is kept, and compute it if no step has."""
        return self.values.get(node) or self.compute_wide(node)

    def compute_wide(self, node: int) -> Value:
        value, is_mask = self.compute(node), self.g.nodes[node].kind == "b"
        return self.out.builder.sext(value, self.out.type("i")) if is_mask else value

    def test(self, guard: Guard) -> Value:
        """Return whether each test of a guard holds in some lane."""
        holds = [self.is_last.get(x) or self.out.any(self.get(x)) for x in sorted(guard)]
        return functools.reduce(self.out.builder.and_, holds)

    def write_steps(self, steps: list[Step]) -> None:
        for step in steps:
            if isinstance(step, Block):
                self.write_block(step)
            elif step < 0:
                self.write_loop(-step)
            else:
                self.write_statement(step)

    def write_statement(self, node: int) -> None:
        op, _, args, tag = self.g.nodes[node]
        if op == "result":
            self.values[node] = self.values[self.g.loops[tag[0]].carries[tag[1]]]
        else:
            self.values[node] = self.get_wide(args[1] if op == "when" else node)

    def write_block(self, block: Block) -> None:
        b, exported = self.out.builder, self.schedule.read_outside(block)
        with b.if_else(self.test(block.guard)) as (taken, skipped):
            with taken:
                self.write_steps(block.steps)
                taken_end = b.block
            with skipped:
                fallbacks = block.find_fallbacks(self.g)
                stand_ins = [
                    self.out.unread(self.values[node].type)
                    if (fallback := fallbacks[node]) is None
                    else self.get_wide(fallback)
                    for node in exported
                ]
                skipped_end = b.block
        for node, stand_in in zip(exported, stand_ins, strict=True):
            phi = b.phi(stand_in.type)
            phi.add_incoming(stand_in, skipped_end)
            phi.add_incoming(self.values[node], taken_end)
            self.values[node] = phi

    def write_loop(self, scope: int) -> None:
        b, loop, positions = self.out.builder, self.g.loops[scope], self.schedule.carried[scope]
        inits = {k: self.get_wide(loop.inits[k]) for k in positions}
        before, head = b.block, self.begin_loop()
        phis = {k: b.phi(init.type) for k, init in inits.items()}
        for k, phi in phis.items():
            phi.add_incoming(inits[k], before)
            self.values[loop.carries[k]] = phi
        with self.repeat(loop, before, head):
            self.write_steps(self.schedule.steps[scope])
            nexts = {k: self.get_wide(loop.nexts[k]) for k in positions}
            for k, phi in phis.items():
                phi.add_incoming(nexts[k], b.block)

    def begin_loop(self) -> Value:
        """Go on in a new block, the head of a loop, and return that block."""
        b = self.out.builder
        b.branch(head := b.append_basic_block())
        b.position_at_end(head)
        return head

    @contextlib.contextmanager
    def repeat(self, loop: Loop, before: Value, head: Value) -> Iterator[None]:
        """Write a loop's test, and then the jump back after its body."""
        b = self.out.builder
        body, after = b.append_basic_block(), b.append_basic_block()
        count = b.phi(INT)
        count.add_incoming(INT(0), before)
        again = BOOL(1) if loop.length is None else b.icmp_signed("<", count, INT(loop.length))
        if loop.flag is not None:
            again = b.and_(again, self.out.any(self.get(loop.carries[loop.flag])))
        b.cbranch(again, body, after)
        b.position_at_end(body)
        if loop.last is not None and loop.length:
            self.is_last[loop.last] = b.icmp_signed("==", count, INT(loop.length - 1))
        yield
        count.add_incoming(b.add(count, INT(1)), b.block)
        b.branch(head)
        b.position_at_end(after)

    def compute(self, node: int) -> Value:
        op, kind, args, tag = self.g.nodes[node]
        if op == "const":
            return self.out.const(kind, self.g.values[node])
        if op == "table":
            return _table(self.out.function.module, tag)
        if not args:
            return self.read(node)
        if op in ("add", "sub") and kind == "f" and not self.g.strict:
            return self.compute_sum(node)
        operands = list(map(self.get, args))
        if op in ("far_sin", "far_cos"):
            return _write_far_wave(self.out, op.removeprefix("far_"), *operands)
        if op == "lookup":
            return _lookup(self.out, *operands)
        if kind in "fd" and op in _ARITHMETIC:
            flags = () if self.g.strict else _FLOAT_FLAGS
            return getattr(self.out.builder, f"f{op}")(*operands, flags=flags)
        result = _write_instruction(self.out, op, kind, self.g.nodes[args[0]].kind, *operands)
        if op in ("min", "max") and kind == "f" and np.isnan(self.g.values.get(args[1], np.nan)):
            b = self.out.builder
            return b.select(b.fcmp_unordered("uno", operands[1], operands[1]), operands[1], result)
        return result

    def compute_sum(self, node: int) -> Value:
        """Write a + (b * c + d * e) as (a + b * c) + d * e, which is two fused instructions."""
        b, (op, _, (left, right), _) = self.out.builder, self.g.nodes[node]
        sign = 1 if op == "add" else -1
        if terms := self.find_products(right, sign):
            total = self.get(left)
        elif terms := self.find_products(left, 1):
            total = self.get(right) if sign > 0 else b.fneg(self.get(right), flags=_FLOAT_FLAGS)
        else:
            total, terms = self.get(left), [(sign, right)]
        for sign, term in terms:
            total = (b.fadd if sign > 0 else b.fsub)(total, self.get(term), flags=_FLOAT_FLAGS)
        return total

    def find_products(self, node: int, sign: int) -> list[tuple[int, int]]:
        """Return the signed terms of a sum of products that only one statement reads, or none."""
        op, _, args, _ = self.g.nodes[node]
        if node not in self.schedule.inlined or op not in ("mul", "neg", "add", "sub"):
            return []
        if op == "mul":
            return [(sign, node)]
        signs = {"neg": [-sign], "add": [sign, sign], "sub": [sign, -sign]}[op]
        parts = list(map(self.find_products, args, signs))
        return [term for part in parts for term in part] if all(parts) else []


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


def _write_far_wave(out: Vectors, name: str, x: Value, near: Value) -> Value:
    """Call libm only if a lane has a huge angle, since libm works lane by lane."""
    b = out.builder
    far = b.fcmp_ordered(">=", out.intrinsic("fabs", x), out.const("f", FAR_ANGLE))
    before = b.block
    with b.if_then(out.any(far), likely=False):
        exact, rare = b.select(far, out.wave(name, x), near), b.block
    result = b.phi(near.type)
    result.add_incoming(near, before)
    result.add_incoming(exact, rare)
    return result


def _write_instruction(out: Vectors, op: str, kind: str, source: str, *args: Value) -> Value:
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
    return _write_integer_instruction(out, op, kind, *args)


def _write_integer_instruction(out: Vectors, op: str, kind: str, *args: Value) -> Value:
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
