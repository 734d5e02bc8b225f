"""Compare searches at equal wall time or steps. Each run has one core to itself, several at a time.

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

import gpcompile
from gpcompile.runtime.engines.base import usable_cores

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


def open_pool() -> ProcessPoolExecutor:
    """Start a process on each core."""
    context = multiprocessing.get_context("spawn")
    cores = context.Queue()
    for core in range(usable_cores()):
        cores.put(core)
    return ProcessPoolExecutor(usable_cores(), context, take_a_core, (cores,))


def run(budget: dict, limit: int | None, case: tuple[str, str, int]) -> list:
    """Return the champion's mean return, its share of failed episodes, and its operations."""
    place, method, seed = case
    parts = [place] if place.startswith("playground:") else place.split(":")
    given = dict(zip(("task", "backend"), parts, strict=False))
    given |= {} if method == "linear" else {"max_operations": limit}
    with tempfile.TemporaryDirectory() as folder:
        given |= METHODS[method] | budget | {"seed": seed, "engine": "native"}
        done = gpcompile.evolve(out=folder, threads=1, progress=False, **given)
    print(*case, done.evidence, done.operations, file=sys.stderr, flush=True)
    return [done.evidence.mean, done.evidence.failed / done.evidence.episodes, done.operations]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", metavar="TASK[:BACKEND]")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["default", "paper"])
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--steps", type=int, help="in place of minutes")
    parser.add_argument("--max-operations", type=int, help="for all but the dense linear policy")
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13])
    options = parser.parse_args()

    budget = {"steps": options.steps} if options.steps else {"minutes": options.minutes}
    rows = list(itertools.product(options.tasks, options.methods))
    cases = [(*row, seed) for row in rows for seed in options.seeds]
    print("| task | method | median return | each seed | episodes that fail | operations |")
    print("| --- " * 6 + "|")
    with open_pool() as pool:
        results = pool.map(functools.partial(run, budget, options.max_operations), cases)
        for place, method in rows:
            means, falls, sizes = zip(*itertools.islice(results, len(options.seeds)), strict=True)
            print(
                f"| {place} | {method} | {statistics.median(means):,.0f} "
                f"| {' / '.join(f'{mean:,.0f}' for mean in means)} "
                f"| {' / '.join(f'{share:.0%}' for share in falls)} "
                f"| {' / '.join(map(str, sizes))} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
