"""Traces tasks for `make gpu`, so that it can run on a machine without Brax or MuJoCo.

python benchmarks/gpu_kernels.py FOLDER [TASK ...]

The files are pickles, so use only your own, from the same commit.
"""

import argparse
import pickle
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from gpcompile.compiler.policy.interface import Interface
from gpcompile.runtime.cases import Inputs
from gpcompile.runtime.engines.accelerated import open_cuda
from gpcompile.runtime.engines.native.engine import NativeEngine
from gpcompile.runtime.engines.xla.compiling import in_float32
from gpcompile.runtime.engines.xla.engine import XlaEngine
from gpcompile.runtime.engines.xla.physics import Physics, physics_of
from gpcompile.runtime.kernel.build import Kernel, build_kernel
from gpcompile.runtime.simulator import Simulator
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.tasks.task import Task

TASKS = ("hopper", "examples/robots/furuta.toml")


class Traced(NamedTuple):
    interface: Interface
    feet: int
    episode_steps: int
    inputs: Inputs
    memory: int
    kernel: Kernel
    physics: list[bytes]  # for the xla engine, as jax.export writes them

    def simulator(self) -> Simulator:
        return Simulator(
            self.interface, None, None, self.feet, self.episode_steps, inputs=self.inputs
        )

    def task(self) -> Task:
        return Task(
            summary="",
            interface=self.interface,
            periods={},
            usual_backend=self.interface.backend,
            libraries=(),
            simulator=self.simulator(),
            episode_steps=self.episode_steps,
            memory=self.memory,
        )

    def engine(self, name: str, width: int = 10**6):
        if name == "xla":
            jax.numpy.linalg.cholesky(np.eye(2))  # loads LAPACK, which exported code takes as given
            physics = Physics(*(jax.export.deserialize(bytearray(x)).call for x in self.physics))
            return XlaEngine(self.simulator(), width, physics=physics)
        open_one = open_cuda if name == "cuda" else NativeEngine
        return open_one(self.simulator(), threads=None, trace=lambda _: self.kernel)


def load(path: Path) -> Traced:
    return Traced(*pickle.loads(path.read_bytes()))


def exported(simulator: Simulator) -> list[bytes]:
    """For batches of any size."""
    (batch,), (begin, advance) = jax.export.symbolic_shape("batch"), physics_of(simulator)

    def each(dtype, *shape):
        return jax.ShapeDtypeStruct((batch, *shape), dtype)

    def export(function, *arguments):
        return jax.export.export(jax.jit(function), platforms=("cuda", "cpu"))(*arguments)

    with in_float32():
        given = simulator.inputs.unpack(np.zeros((), np.uint64))
        given = [each(x.dtype, *x.shape) for x in given]
        first = export(begin, given, each(np.float32), each(bool))
        state, _ = jax.tree.unflatten(first.out_tree, first.out_avals)
        state = [each(x.dtype, *x.shape[1:]) for x in state]
        second = export(advance, state, each(np.float32, len(simulator.interface.actions)))
    return [bytes(x.serialize()) for x in (first, second)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tasks", nargs="*", default=TASKS)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.tasks:
        simulator = (task := resolve(name)).simulator
        facts = (
            simulator.interface,
            simulator.feet,
            simulator.episode_steps,
            simulator.inputs,
            task.memory,
        )
        path = options.folder / f"{Path(name).stem.removeprefix('playground:')}.pickle"
        path.write_bytes(pickle.dumps((*facts, build_kernel(simulator), exported(simulator))))


if __name__ == "__main__":
    main()
