"""Compare searches at equal wall time. Each run has one core to itself, several at a time.

python benchmarks/searches.py --minutes 2 --methods default paper -- hopper ant:positional
"""

import argparse
import functools
import itertools
import multiprocessing
import os
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from gpcompile.compiler.graph import count_operations
from gpcompile.compiler.policy import graph_of
from gpcompile.runtime import tasks
from gpcompile.runtime.engine import open_engine, usable_cores
from gpcompile.search import running
from gpcompile.search.settings import resolve

METHODS = {
    "default": {},
    "prune": {"structure": "prune"},
    "linear": {"algorithm": "linear"},
    "paper": {"preset": "paper"},
    "nsga2": {"algorithm": "nsga2"},
    "map-elites": {"algorithm": "map-elites"},
}


def take_a_core(cores: multiprocessing.Queue) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[cores.get()]])


@functools.cache
def engine_for(task: str, backend: str):
    return open_engine(tasks.load(task, backend), "native", threads=1)


def run(minutes: float, limit: int | None, case: tuple[str, str, int]) -> tuple[float, int, float]:
    """The champion's mean return and operations, and the search's share of time in the kernel."""
    place, method, seed = case
    given = dict(zip(("task", "backend"), place.split(":"), strict=False))
    given |= {} if method == "linear" else {"max_operations": limit}
    settings = resolve(given | METHODS[method] | {"minutes": minutes, "seed": seed})
    with tempfile.TemporaryDirectory() as folder:
        engine = engine_for(settings.task, settings.backend)
        (champion, _), last = running.run(engine, Path(folder), settings, None, lambda _: None)
    size = count_operations(graph_of(champion))
    print(*case, champion.evidence, size, file=sys.stderr, flush=True)
    return champion.evidence.mean, size, last.kernel_seconds / last.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", metavar="TASK[:BACKEND]")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["default", "paper"])
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--max-operations", type=int, help="for all but the dense linear policy")
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13])
    options = parser.parse_args()

    context = multiprocessing.get_context("spawn")
    cores = context.Queue()
    for core in range(usable_cores()):
        cores.put(core)
    rows = list(itertools.product(options.tasks, options.methods))
    cases = [(*row, seed) for row in rows for seed in options.seeds]
    print("| task | method | median return | each seed | median operations | in kernel |")
    print("| --- " * 6 + "|")
    with ProcessPoolExecutor(usable_cores(), context, take_a_core, (cores,)) as pool:
        results = pool.map(functools.partial(run, options.minutes, options.max_operations), cases)
        for place, method in rows:
            means, sizes, shares = zip(*itertools.islice(results, len(options.seeds)), strict=True)
            print(
                f"| {place} | {method} | {statistics.median(means):,.0f} "
                f"| {' / '.join(f'{mean:,.0f}' for mean in means)} "
                f"| {statistics.median(sizes):g} | {min(shares):.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
