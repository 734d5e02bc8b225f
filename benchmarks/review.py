"""Each gallery controller's envelope on fresh episodes, and what `explain` finds in it.

python benchmarks/review.py [--episodes 200] [--no-explain] [furuta hopper ..]
"""

import argparse
import math
import runpy
import tempfile
import time
from pathlib import Path

import numpy as np

import gpcompile
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Stream, fresh_seeds
from gpcompile.runtime.judging.ablation import Ablation
from gpcompile.runtime.judging.requirements import failed
from gpcompile.runtime.tasks import task_of

GALLERY = Path(__file__).parents[1] / "generated"
SLIPS = {"millimetres": (("m", "m/s"), 1000), "degrees": (("rad", "rad/s"), 180 / math.pi)}
SEED, CALLS = 99, 10


def envelope_figures(name, episodes):
    """The share of calls inside, and for each slip whether it shows within ten calls.

    That is asked of the episodes in which it takes a used reading well outside what was visited.
    """
    policy = gpcompile.load_policy(GALLERY / name)
    with tempfile.TemporaryDirectory() as folder:
        gpcompile.export(policy, path := Path(folder, "law.py"), target="numpy")
        in_envelope = runpy.run_path(str(path))["in_envelope"]
    ablation = Ablation(task := task_of(policy.interface), open_engine(task), policy)
    recorded, _ = ablation.record(fresh_seeds(episodes, SEED, Stream.REPORTING))
    # An envelope is meant to refuse the readings of a fall.
    visits = ablation.visits_of([x for x in recorded if not failed(x.metrics)])
    low, high = (np.array(x) for x in (policy.evidence.visited.low, policy.evidence.visited.high))
    signals, first, caught = policy.interface.observations, visits.table[:CALLS], {}
    slipped = {
        slip: first * [factor if x.unit in units else 1 for x in signals]
        for slip, (units, factor) in SLIPS.items()
    }
    for slip, rows in (slipped | {"zeros": 0 * first}).items():
        room = 0 if slip == "zeros" else (high - low) / 4
        is_far = ((rows < low - room) | (rows > high + room))[..., ablation.used].any(axis=(0, 2))
        is_far |= slip == "zeros" and policy.evidence.visited.clearance > 0.5
        if is_far.any():
            caught[slip] = not in_envelope(rows).all(axis=0)[is_far].any()
    return in_envelope(visits.rows).mean(), caught


def explained(name):
    began = time.perf_counter()
    found = gpcompile.explain(GALLERY / name)
    verdicts = [x.verdict for x in (*found.terms, *found.prototypes)]
    counts = (verdicts.count(x) for x in ("needed", "unclear", "dead", "constant"))
    return *counts, f"{time.perf_counter() - began:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--no-explain", action="store_true")
    options = parser.parse_args()
    print("| controller | inside | slips | needed | unclear | dead | constant | seconds |")
    for name in options.names or sorted(x.parent.name for x in GALLERY.glob("*/policy.json")):
        inside, caught = envelope_figures(name, options.episodes)
        slips = ", ".join(slip + " MISSED" * (not x) for slip, x in caught.items())
        cells = name, f"{inside:.3%}", slips, *(() if options.no_explain else explained(name))
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
