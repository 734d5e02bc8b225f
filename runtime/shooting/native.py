"""Replays on the native engine: a window in each lane, and one candidate after another."""

import ctypes
import functools
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from msgspec.structs import replace

from gpcompile.compiler.log import working
from gpcompile.runtime.cases import Inputs
from gpcompile.runtime.digests import digest, source_digest
from gpcompile.runtime.engines.cache import Compiled, kernel_for
from gpcompile.runtime.engines.native import jit
from gpcompile.runtime.engines.native.control_flow import count_to
from gpcompile.runtime.engines.native.emit import INT, POINTER, Vectors
from gpcompile.runtime.engines.native.physics import write_physics
from gpcompile.runtime.kernel.build import Layout, build_kernel
from gpcompile.runtime.shooting.rig import Job, Rig, Shooter, Shots
from gpcompile.runtime.simulator import Simulator
from gpcompile.runtime.tasks.brax.adapter import without_notices
from gpcompile.runtime.tasks.file.lazy import lazy_simulator
from gpcompile.runtime.tasks.file.loader import as_plain, digest_model

_KEY_WORDS = 2  # of `begin`'s arguments. The parameters and the state follow, and then two settings


class NativeShooter(Shooter):
    name = "native"

    def __init__(self, rig: Rig, threads: int | None) -> None:
        super().__init__(rig, threads)
        self.lanes = jit.host_lanes()
        simulator = _simulator(rig)
        build = functools.partial(_build, simulator, len(rig.readings), self.lanes)
        compiled = kernel_for(simulator, (self.lanes, jit.host()), "this processor", build)
        self.layout = compiled.layout
        self._library = jit.Library(compiled.objects, ["shoot"])
        self._shoot = self._library.function("shoot", *[ctypes.c_void_p] * 5, *[ctypes.c_int32] * 2)

    def play(self, job: Job) -> Shots:
        values, offsets, late_steps, states, actions, rows = job
        windows, count, size = states.shape
        in_lanes = np.arange(self.lanes) % windows  # a spare lane repeats a window
        arguments = np.zeros((count, self.layout.arguments, self.lanes), np.float32)
        arguments[:, _KEY_WORDS : -size - 2] = np.column_stack([values, late_steps])[..., None]
        arguments[:, -size - 2 : -2] = states[in_lanes].transpose(1, 2, 0)
        arguments[:, -2] = rows
        sent = np.ascontiguousarray(actions[in_lanes].transpose(1, 2, 0), np.float32)
        slots = np.zeros((count, self.layout.slots, self.lanes), np.float32)
        readings = np.empty((count, rows, len(self.rig.readings), self.lanes), np.float32)
        arrays = arguments, slots, sent, np.ascontiguousarray(offsets, np.int32), readings
        self._shoot(*(array.ctypes.data for array in arrays), count, rows)
        finals = self.layout.named(slots.transpose(2, 0, 1))["observation"][:windows, :, -size:]
        return Shots(readings.transpose(2, 3, 0, 1)[:, :windows], finals)


def _simulator(rig: Rig) -> Simulator:
    scenario = rig.scenario

    def make() -> Any:
        with without_notices():
            from gpcompile.runtime.shooting.on_mjx import MjxReplay

        return MjxReplay(rig)

    parameters = [f"{field}[{k}]" for field, places in rig.varying.items() for k in places]
    described = scenario.substeps, scenario.start.fixed, scenario.motors, rig.varying, rig.readings
    source = source_digest(Path(__file__).parent.glob("*.py"))
    return lazy_simulator(
        replace(rig.interface, actions=rig.interface.actions * 2),
        make,
        inputs=Inputs((*parameters, "delay"), start=rig.sizes),
    ).with_fingerprint(digest(digest_model(scenario.model), as_plain(described), source))


def _build(simulator: Simulator, readings: int, lanes: int) -> Compiled:
    kernel = build_kernel(simulator)
    with working("Compiling the physics"):
        physics, loop = ir.Module(), ir.Module()
        write_physics(physics, kernel, lanes)
        _write_loop(loop, kernel.layout, readings, lanes)
        objects = [jit.compile_object(physics, False), jit.compile_object(loop, True)]
    return Compiled(kernel.layout, objects)


def _write_loop(module: Any, layout: Layout, readings: int, lanes: int) -> None:
    """Add `shoot`, whose arrays have a vector wherever `play` has the lanes as a last axis."""
    of_physics = ir.FunctionType(ir.VoidType(), [POINTER] * 2)
    begin, advance = (ir.Function(module, of_physics, name) for name in ("begin", "advance"))
    out = Vectors(module, "shoot", [POINTER] * 5 + [INT] * 2, lanes)
    arguments, all_slots, actions, offsets, results, count, rows = out.function.args
    b = out.builder

    def row_of(table: Any, index: Any, width: int) -> Any:
        return out.address(table, out.floats, b.mul(index, INT(width)))

    with count_to(out, count) as candidate:
        slots = row_of(all_slots, candidate, layout.slots)
        b.call(begin, [row_of(arguments, candidate, layout.arguments), slots])
        offset = out.load(offsets, INT, candidate)
        with count_to(out, rows) as row:
            # A step reads two rows of actions, which lie side by side.
            b.call(advance, [slots, row_of(actions, b.add(offset, row), layout.actions // 2)])
            result = row_of(results, b.add(b.mul(candidate, rows), row), readings)
            for k in range(readings):
                out.store(out.load(slots, out.floats, layout.first("observation") + k), result, k)
    b.ret_void()
