"""Loops and variables for hand-written LLVM IR."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpcompile.runtime.engines.native.emit import BOOL, INT, Value, Vectors


def variable(out: Vectors, first: Value) -> Value:
    """Make a place to load from and store to. LLVM turns it into a register."""
    here = out.builder.block
    out.builder.position_at_start(out.function.entry_basic_block)
    place = out.builder.alloca(first.type)
    out.builder.position_at_end(here)
    out.builder.store(first, place)
    return place


@contextmanager
def repeat_while(out: Vectors, condition: Callable[[], Value]) -> Iterator[None]:
    b = out.builder
    head, body, after = (b.append_basic_block() for _ in range(3))
    b.branch(head)
    b.position_at_end(head)
    b.cbranch(condition(), body, after)
    b.position_at_end(body)
    yield
    b.branch(head)
    b.position_at_end(after)


@contextmanager
def count_to(out: Vectors, stop: Value) -> Iterator[Value]:
    b, index = out.builder, variable(out, INT(0))
    with repeat_while(out, lambda: b.icmp_signed("<", b.load(index), stop)):
        yield b.load(index)
        b.store(b.add(b.load(index), INT(1)), index)


def first_lane(out: Vectors, bits: Value) -> Value:
    return out.call("llvm.cttz.i32", bits, BOOL(1))


@contextmanager
def each_lane(out: Vectors, bits: Value) -> Iterator[Value]:
    """Visit the lanes whose bit is set."""
    b, left = out.builder, variable(out, bits)
    with repeat_while(out, lambda: b.icmp_unsigned("!=", b.load(left), INT(0))):
        rest = b.load(left)
        b.store(b.and_(rest, b.sub(rest, INT(1))), left)
        yield first_lane(out, rest)
