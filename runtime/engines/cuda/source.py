"""What one thread does, as LLVM IR for no particular processor.

It takes an episode from a counter, resets it, and then acts and steps until that is over and it
takes the next. A launch makes only so many passes. All that a thread carries from one pass to the
next is in its rows of memory, so another launch goes on where it stopped.
"""

from typing import Any

from llvmlite import ir

from gpcompile.runtime.engines.native.bytecode import run_policy
from gpcompile.runtime.engines.native.control_flow import count_to, repeat_while, variable
from gpcompile.runtime.engines.native.emit import BOOL, FLOAT, INT, Value, Vectors, emit_formula
from gpcompile.runtime.engines.native.physics import write_body
from gpcompile.runtime.kernel.build import Kernel, Layout
from gpcompile.runtime.kernel.graph import UnsupportedError
from gpcompile.runtime.kernel.strict import FORMULAS

WARP = 32
GLOBAL, WIDE = ir.PointerType(addrspace=1), ir.IntType(64)

POINTERS = (
    "counters",  # int: how many jobs have been taken, and how many are done
    "jobs",  # int [job, n]: its policy, and the words of its Given
    "code",  # the next three are those of a Programs
    "entries",
    "constants",
    "stats",  # float [job, reported + cell]: the named slots, and the cells of the sample
    "rows",  # float [warp, row, thread], so that a warp reads one row in one access
)
COUNTS = (
    "job_count",
    "constant_count",
    "cell_count",
    "row_count",
    "steps",
    "may_end",
    "passes",
    "first",
)
ARGUMENT_TYPES = [GLOBAL] * len(POINTERS) + [INT] * len(COUNTS)
# A target defines this: whether a test holds in any thread of the warp, all of which meet there.
VOTE = "any_in_warp"

# A thread's rows: its job, the arguments of `begin`, the slots, the actions, the cells, the cells
# of the sample, and the policy's registers.
_JOB, _ARGUMENTS = 0, 1
_BETWEEN, _NONE_LEFT = -1, -2  # in place of a job


def rows_of(layout: Layout, cells: int, registers: int) -> int:
    return _ARGUMENTS + layout.arguments + layout.slots + layout.actions + 2 * cells + registers


def write_source(kernel: Kernel) -> str:
    """Write the IR of `play`, which takes the arguments and then the thread's number."""
    module = ir.Module()
    _Play(module, kernel).write()
    return str(module)


class Thread(Vectors):
    """One lane, whose vectors lie a warp apart in memory, and which can call no library."""

    def __init__(self, module: Value, name: str, args: list[Value]) -> None:
        super().__init__(module, name, args, 1)

    def address(self, base: Value, element: Value, index: Value) -> Value:
        if isinstance(element, ir.VectorType):
            element = ir.ArrayType(FLOAT, WARP)
        return super().address(base, element, index)

    def call(self, name: str, *args: Value, result: Any = None) -> Value:
        if not name.startswith("llvm.") and name != VOTE:
            raise UnsupportedError(f"the function {name}, which a GPU lacks")
        return super().call(name, *args, result=result)

    def wave(self, name: str, x: Value) -> Value:
        return emit_formula(self, FORMULAS[name].function, x, strict=True)


class _Play:
    def __init__(self, module: Value, kernel: Kernel) -> None:
        self.out = out = Thread(module, "play", [*ARGUMENT_TYPES, INT])
        self.b, self.kernel, self.layout = (b := out.builder), kernel, kernel.layout
        *arguments, thread = out.function.args
        self.arg = arg = dict(zip((*POINTERS, *COUNTS), arguments, strict=True))
        warp = self.row("rows", b.udiv(thread, INT(WARP)), b.mul(arg["row_count"], INT(WARP)))
        self.rows = out.address(warp, FLOAT, b.urem(thread, INT(WARP)))
        self.slots = self.after(self.rows, _ARGUMENTS + self.layout.arguments)
        self.actions = self.after(self.slots, self.layout.slots)
        self.cells = self.after(self.actions, self.layout.actions)
        self.sampled = self.after(self.cells, arg["cell_count"])
        self.registers = self.after(self.sampled, arg["cell_count"])

    def write(self) -> None:
        out, b = self.out, self.b
        with b.if_then(b.icmp_signed("!=", self.arg["first"], INT(0))):
            self.set_job(INT(_BETWEEN))
        passes = variable(out, self.arg["passes"])

        def goes_on() -> Value:
            # The vote also brings a warp's threads together again, whichever ways they went.
            busy = out.call(VOTE, b.icmp_signed("!=", self.job(), INT(_NONE_LEFT)), result=BOOL)
            return b.and_(busy, b.icmp_signed(">", b.load(passes), INT(0)))

        with repeat_while(out, goes_on):
            b.store(b.sub(b.load(passes), INT(1)), passes)
            with b.if_then(b.icmp_signed("==", self.job(), INT(_BETWEEN))):
                self.take()
            playing = b.icmp_signed(">=", self.job(), INT(0))
            with b.if_then(b.and_(out.call(VOTE, playing, result=BOOL), playing)):
                self.step()
        b.ret_void()

    def take(self) -> None:
        out, b, arg = self.out, self.b, self.arg
        job = b.atomic_rmw("add", arg["counters"], INT(1), "monotonic")
        exists = b.icmp_signed("<", job, arg["job_count"])
        self.set_job(b.select(exists, job, INT(_NONE_LEFT)))
        with b.if_then(exists):
            arguments = self.after(self.rows, _ARGUMENTS)
            words = self.layout.arguments - 2
            with count_to(out, INT(words)) as k:
                out.store(out.load(self.details(), INT, b.add(k, INT(1))), self.after(arguments, k))
            for place, name in enumerate(("steps", "may_end"), words):
                out.store(b.sitofp(arg[name], FLOAT), self.after(arguments, place))
            pointers = {"argument": arguments, "slot": self.slots}
            write_body(out, pointers, self.kernel.graph, self.kernel.begin)
            constants = self.row("constants", self.policy(), arg["constant_count"])
            first = self.after(self.registers, self.layout.observations)
            with count_to(out, arg["constant_count"]) as k:
                out.store(out.load(constants, FLOAT, k), self.after(first, k))
            with count_to(out, arg["cell_count"]) as k:
                out.store(FLOAT(0), self.after(self.cells, k))

    def step(self) -> None:
        out, b, layout = self.out, self.b, self.layout
        for k in range(layout.observations):
            out.store(self.slot("observation", k), self.after(self.registers, k))
        entry, mask = out.load(self.arg["entries"], INT, self.policy()), out.const("b", True)
        run_policy(out, self.arg["code"], entry, self.registers, self.actions, layout, mask)
        pointers = {"slot": self.slots, "action": self.actions}
        write_body(out, pointers, self.kernel.graph, self.kernel.advance_live)
        resampled = b.fcmp_ordered(">", self.slot("resampled"), FLOAT(0))
        with b.if_then(resampled), count_to(out, self.arg["cell_count"]) as k:
            out.store(out.load(self.cells, out.floats, k), self.sampled, k)
        with b.if_then(b.fcmp_unordered("<=", self.slot("steps_left"), FLOAT(0))):
            self.report()

    def report(self) -> None:
        out, b, named, cells = self.out, self.b, INT(self.layout.reported), self.arg["cell_count"]
        stats = self.row("stats", self.job(), b.add(named, cells))
        for rows, first, count in ((self.slots, INT(0), named), (self.sampled, named, cells)):
            with count_to(out, count) as k:
                out.store(out.load(self.after(rows, k), FLOAT), stats, b.add(first, k))
        b.atomic_rmw("add", out.address(self.arg["counters"], INT, 1), INT(1), "monotonic")
        self.set_job(INT(_BETWEEN))

    def job(self) -> Value:
        return self.out.load(self.after(self.rows, _JOB), INT)

    def set_job(self, job: Value) -> None:
        self.out.store(job, self.after(self.rows, _JOB))

    def details(self) -> Value:
        return self.row("jobs", self.job(), INT(self.layout.arguments - 1))

    def policy(self) -> Value:
        return self.out.load(self.details(), INT)

    def slot(self, name: str, k: int = 0) -> Value:
        return self.out.load(self.after(self.slots, self.layout.first(name) + k), FLOAT)

    def after(self, base: Value, rows: Value) -> Value:
        return self.out.address(base, self.out.floats, rows)

    def row(self, table: str, index: Value, width: Value) -> Value:
        offset = self.b.mul(self.b.zext(index, WIDE), self.b.zext(width, WIDE))
        return self.out.address(self.arg[table], FLOAT, offset)
