"""Live steps per second of whole default evolutions on each engine, in one run. See `make gpu`.

python benchmarks/gpu.py FOLDER [--seconds 30]
"""

import argparse
import time
from pathlib import Path

from gpu_kernels import Traced, load
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from gpcompile.compiler.policy.policy import named_graph_of
from gpcompile.runtime.engines.base import usable_cores
from gpcompile.runtime.engines.cuda.driver import find_gpus
from gpcompile.runtime.evaluation import generator
from gpcompile.search import methods
from gpcompile.search.champion import fresh_means
from gpcompile.search.evolution.grow_prune.method import default_method
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.history import Record


def evolve(traced: Traced, name: str, seconds: float) -> tuple[float, str]:
    """The steps in a second, and the rest of its row. The first generation compiles."""
    began, task, engine = time.perf_counter(), traced.task(), traced.engine(name)
    method = default_method(Plan(derives=False))  # a first law needs the model, and MuJoCo
    given = {"task": task.name, "minutes": seconds / 60}
    settings = methods.resolve(method, given, task)
    optimizer = method.start(task, engine, settings, None)
    last = replace(optimizer.step(generator(0, 1), 0, Record()), generation=1, steps=0)
    ready, kernel_zero = time.perf_counter(), engine.kernel_seconds
    while (spent := time.perf_counter() - ready) < seconds:
        number = last.generation + 1
        last = replace(
            optimizer.step(generator(0, number), spent / seconds, last), generation=number
        )
    share = (engine.kernel_seconds - kernel_zero) / spent
    graphs = [named_graph_of(x, task.interface).graph for x in optimizer.algorithm.contenders()]
    best = fresh_means(task, traced.engine("native"), graphs, settings).max()
    cells = f"{engine.width:,} | {last.generation:,} | {share:.0%} | {ready - began:.0f} s"
    return last.steps / spent, f"{cells} | {best:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as benchmarks/gpu_kernels.py fills it")
    parser.add_argument("--seconds", type=float, default=30, help="of each evolution")
    options = parser.parse_args()

    print(f"{', '.join(x.name for x in find_gpus())}, and {usable_cores()} cores\n")
    columns = ["task", "engine", "steps a second", "cuda's lead", "width", "generations"]
    columns += ["in the kernel", "start", "best return"]
    print(f"| {' | '.join(columns)} |\n" + "| --- " * len(columns) + "|")
    for path in sorted(options.folder.glob("*.pickle")):
        speeds = {}
        for name in ("cuda", "native", "xla"):
            with threadpool_limits(1):
                speeds[name], rest = evolve(load(path), name, options.seconds)
            lead = speeds["cuda"] / speeds[name]
            print(
                f"| {path.stem} | {name} | {speeds[name]:,.0f} | {lead:.1f} | {rest} |", flush=True
            )


if __name__ == "__main__":
    main()
