"""The loop that each thread runs: fill empty lanes, act, step, until no episode is left."""

import ctypes

from llvmlite import ir

from gpcompile.runtime.engines.native.bytecode import run_policy
from gpcompile.runtime.engines.native.control_flow import (
    count_to,
    each_lane,
    first_lane,
    repeat_while,
    variable,
)
from gpcompile.runtime.engines.native.emit import FLOAT, INT, POINTER, Value, Vectors
from gpcompile.runtime.kernel.build import Layout

_POINTERS = (
    "taken",  # int: how many jobs the threads have taken
    "jobs",  # int [job, 2]: its policy and its start
    "starts",  # float [start, slot]
    "code",  # the next three are those of a Programs
    "entries",
    "constants",
    "stats",  # float [job, reported]: the named slots, as each episode ends
    "memories",  # float [job, cell]: the cells that go with the sample among those
    "slots",  # the last three are this thread's own, with a vector for each
    "registers",
    "actions",  # and then the cells, and then those that go with the sample
)
_COUNTS = ("job_count", "constant_count", "cell_count")
ARGUMENTS = (*_POINTERS, *_COUNTS)
ARGUMENT_TYPES = (*[ctypes.c_void_p] * len(_POINTERS), *[ctypes.c_int32] * len(_COUNTS))


def write_rollout(module: Value, layout: Layout, lanes: int) -> None:
    _Rollout(module, layout, lanes).write()


class _Rollout:
    def __init__(self, module: Value, layout: Layout, lanes: int) -> None:
        self.advance = ir.Function(module, ir.FunctionType(ir.VoidType(), [POINTER] * 2), "advance")
        types = [POINTER] * len(_POINTERS) + [INT] * len(_COUNTS)
        self.out = out = Vectors(module, "rollout", types, lanes)
        self.b, self.layout = out.builder, layout
        self.arg = dict(zip(ARGUMENTS, out.function.args, strict=True))
        self.job_in = variable(out, out.const("i", 0))
        self.entry_in = variable(out, out.const("i", 0))

    def write(self) -> None:
        out, b = self.out, self.b
        with count_to(out, INT(out.lanes)) as lane:
            self.refill(lane)
        with repeat_while(out, lambda: out.any(self.live())):
            was_live = self.live()
            self.act(was_live)
            b.call(self.advance, [self.arg["slots"], self.arg["actions"]])
            self.sample_cells(was_live)
            with each_lane(out, b.xor(out.bits(was_live), out.bits(self.live()))) as lane:
                self.report(lane)
                self.refill(lane)
        b.ret_void()

    def live(self) -> Value:
        steps_left = self.out.load(
            self.arg["slots"], self.out.floats, self.layout.first("steps_left")
        )
        return self.b.fcmp_ordered(">", steps_left, self.out.const("f", 0))

    def sample_cells(self, was_live: Value) -> None:
        out, b, cells = self.out, self.b, self.arg["cell_count"]
        flag = out.load(self.arg["slots"], out.floats, self.layout.first("resampled"))
        resampled = b.and_(was_live, b.fcmp_ordered(">", flag, out.const("f", 0)))
        with b.if_then(out.any(resampled), likely=False), count_to(out, cells) as k:
            cell = b.add(k, INT(self.layout.actions))
            new, old = (
                out.load(self.arg["actions"], out.floats, x) for x in (cell, b.add(cell, cells))
            )
            out.store(b.select(resampled, new, old), self.arg["actions"], b.add(cell, cells))

    def cell(self, vectors: str, index: Value, lane: Value) -> Value:
        return self.out.address(
            self.out.address(self.arg[vectors], self.out.floats, index), FLOAT, lane
        )

    def row(self, table: str, index: Value, width: Value) -> Value:
        wide = ir.IntType(64)
        offset = self.b.mul(self.b.zext(index, wide), self.b.zext(width, wide))
        return self.out.address(self.arg[table], FLOAT, offset)

    def fill_lane(self, vectors: str, first: int, lane: Value, row: Value, width: Value) -> None:
        with count_to(self.out, width) as k:
            place = self.cell(vectors, self.b.add(k, INT(first)), lane)
            self.out.store(self.out.load(row, FLOAT, k), place)

    def refill(self, lane: Value) -> None:
        out, b, arg = self.out, self.b, self.arg
        job = b.atomic_rmw("add", arg["taken"], INT(1), "monotonic")
        exists = b.icmp_signed("<", job, arg["job_count"])
        # A lane without a job still computes, so it gets the first job's harmless start.
        details = self.row("jobs", b.select(exists, job, INT(0)), INT(2))
        policy, start = out.load(details, INT, 0), out.load(details, INT, 1)
        slots, constants = INT(self.layout.slots), arg["constant_count"]
        self.fill_lane("slots", 0, lane, self.row("starts", start, slots), slots)
        values = self.row("constants", policy, constants)
        self.fill_lane("registers", self.layout.observations, lane, values, constants)
        with count_to(out, arg["cell_count"]) as k:
            out.store(FLOAT(0), self.cell("actions", b.add(k, INT(self.layout.actions)), lane))
        entry = out.load(arg["entries"], INT, policy)
        for vector, value in ((self.job_in, job), (self.entry_in, entry)):
            b.store(b.insert_element(b.load(vector), value, lane), vector)
        with b.if_then(b.not_(exists)):
            out.store(FLOAT(0), self.cell("slots", self.layout.first("steps_left"), lane))

    def act(self, live: Value) -> None:
        """Run each distinct program once, for all the lanes that have it."""
        out, b, arg = self.out, self.b, self.arg
        with count_to(out, INT(self.layout.observations)) as k:
            slot = b.add(k, INT(self.layout.first("observation")))
            out.store(out.load(arg["slots"], out.floats, slot), arg["registers"], k)
        waiting = variable(out, out.bits(live))
        with repeat_while(out, lambda: b.icmp_unsigned("!=", b.load(waiting), INT(0))):
            entries = b.load(self.entry_in)
            entry = b.extract_element(entries, first_lane(out, b.load(waiting)))
            zeros = out.type("i")(None)
            spread = b.shuffle_vector(b.insert_element(zeros, entry, INT(0)), zeros, zeros)
            mask = b.and_(live, b.icmp_signed("==", entries, spread))
            run_policy(out, arg["code"], entry, arg["registers"], arg["actions"], self.layout, mask)
            b.store(b.xor(b.load(waiting), out.bits(mask)), waiting)

    def report(self, lane: Value) -> None:
        out, b, width = self.out, self.b, INT(self.layout.reported)
        job, cells = b.extract_element(b.load(self.job_in), lane), self.arg["cell_count"]
        with count_to(out, width) as k:
            out.store(
                out.load(self.cell("slots", k, lane), FLOAT), self.row("stats", job, width), k
            )
        with count_to(out, cells) as k:
            kept = self.cell("actions", b.add(b.add(k, cells), INT(self.layout.actions)), lane)
            out.store(out.load(kept, FLOAT), self.row("memories", job, cells), k)
