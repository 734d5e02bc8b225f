"""Evolve a law for each task file with the defaults, and judge it as C on MuJoCo's C library.

python benchmarks/suite.py benchmarks/suite/held_out/*.toml --minutes 3 --seeds 0 1 2
python benchmarks/suite.py benchmarks/suite/held_out/*.toml --minutes 0.15 --ablate

With --ablate it searches again without each part of the first laws, and judges each champion as it
was chosen, on the engine of the search. A dash means that the part changes none of the task's first
laws. Each run has one core.
"""

import argparse
import functools
import itertools
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
from plain_mujoco import Controller
from searches import open_pool

import gpcompile
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime.judging.requirements import passes
from gpcompile.runtime.tasks import canonical, resolve
from gpcompile.runtime.trajectories import play
from gpcompile.search.champion import choose_champion
from gpcompile.search.evolution.grow_prune.method import default_method
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.methods import METHODS
from gpcompile.search.runs.checkpoints import Watch
from gpcompile.search.runs.resume import make_request
from gpcompile.search.runs.run import as_policies, open_judge, search
from gpcompile.search.starts.derive import derive_starts
from gpcompile.search.starts.start import Parts

EPISODES = 100
ABLATION_EPISODES = 300
PLANS = {
    "all parts": Plan(),
    **{
        f"no {x}".replace("_", " "): Plan(parts=Parts(**{x: False}))
        for x in Parts.__struct_fields__
    },
    "no first law": Plan(derives=False),
}


def play_exported(task, source: Path, lengths: int) -> np.ndarray:
    """Play the exported C for so many episode lengths, from new starts. Return the metrics."""
    controller, actions = Controller(source), len(task.interface.actions)
    controller.reset()
    states = np.tile(controller.state, (EPISODES, 1))

    def act(observations):
        rows = []
        for controller.state, row in zip(states, observations, strict=True):
            rows.append(controller(row, actions))
        return np.array(rows)

    seeds = np.random.default_rng(2026).integers(2**64, size=EPISODES, dtype=np.uint64)
    played = play(task.mujoco.stepper(True), act, seeds, lengths * task.episode_steps)
    return np.array([episode.metrics for episode in played])


def judge(options, path: Path, seed: int) -> list[str]:
    task, out = resolve(str(path)), options.out / f"{path.stem}-{seed}"
    run = gpcompile.evolve(str(path), out, seed=seed, threads=1, progress=False, **options.budget)
    print(out.name, run.evidence.pass_rate, run.evidence.mean, run.operations, file=sys.stderr)
    gpcompile.export(run.policy, source := Path(run.policy).with_name("law.c"))
    usual, long = (play_exported(task, source, lengths) for lengths in (1, 10))
    return [
        *(str(passes(task, metrics).sum()) for metrics in (usual, long)),
        "passes" if gpcompile.check(run.policy).passed else "fails",
        str(run.operations),
        f"{usual['return'].mean():.4g}" if task.has_reward else "",
    ]


def search_with(plan: Plan, options, path: Path, seed: int) -> str:
    """Run a search without its tidying and its review, and describe its champion."""
    METHODS["default"] = default_method(plan)
    given = {"task": canonical(path), "seed": seed, **options.budget}
    with tempfile.TemporaryDirectory() as scratch:
        request = make_request("evolve", Path(scratch), given, None, False)
        referee = open_judge(request, threads=1)
        watch = Watch(lambda _: None, threading.Event())
        contenders, last, _ = search(request, referee.engine, Path(scratch), watch)
    referee.budget = last.steps
    law = graph_of(choose_champion(referee, as_policies(request, contenders)).champion)
    evidence = referee.returns(law, ABLATION_EPISODES)
    mean = f", {evidence.mean:.4g}" if request.task.has_reward else ""
    return f"{evidence.pass_rate or 0:.0%}{mean} ({count_operations(law)})"


def ablate(options, path: Path, seed: int) -> list[str]:
    """Return the share of episodes that pass, the return and the operations, for each plan."""
    task, cells = resolve(str(path)), []
    results = {}  # by the first laws, since plans that derive the same ones search alike
    for name, plan in PLANS.items():
        starts = tuple(x.text for x in derive_starts(task, plan.parts)) if plan.derives else ()
        if cells and starts == next(iter(results)):
            cells.append("-")
            continue
        if starts not in results:
            results[starts] = search_with(plan, options, path, seed)
            print(path.stem, name, seed, results[starts], file=sys.stderr, flush=True)
        cells.append(results[starts])
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--steps", type=int, help="in place of minutes")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--ablate", action="store_true")
    parser.add_argument("--out", type=Path, help="a folder in which to keep the runs")
    options = parser.parse_args()
    options.budget = {"steps": options.steps} if options.steps else {"minutes": options.minutes}

    judged = ["episodes that pass", "at ten times the length", "`check`", "operations", "return"]
    measure, columns = (ablate, list(PLANS)) if options.ablate else (judge, judged)
    print("| task |", " | ".join(columns), "|")
    print("| --- " * (1 + len(columns)) + "|")
    paths, seeds = zip(*itertools.product(options.tasks, options.seeds), strict=True)
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_pool() as pool,
    ):
        options.out = options.out or Path(scratch)
        results = pool.map(functools.partial(measure, options), paths, seeds)
        for path in options.tasks:
            rows = itertools.islice(results, len(options.seeds))
            cells = [" / ".join(filter(None, cell)) for cell in zip(*rows, strict=True)]
            print(f"| {path.stem} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
