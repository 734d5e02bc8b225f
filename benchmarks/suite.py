"""Evolve a law for each task file with the defaults, and judge it as C on MuJoCo's C library.

python benchmarks/suite.py benchmarks/suite/held_out/*.toml --minutes 3 --seeds 0 1 2
python benchmarks/suite.py benchmarks/suite/held_out/*.toml --minutes 0.1 --ablate

With --ablate it runs the search again without each part of the first laws. Each run has one core.
"""

import argparse
import functools
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
from plain_mujoco import Controller
from searches import open_pool

import gpcompile
from gpcompile.runtime.judging.requirements import passes
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.trajectories import play
from gpcompile.search.evolution.grow_prune.method import default_method
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.methods import METHODS
from gpcompile.search.starts.derive import derive_starts
from gpcompile.search.starts.start import Parts

EPISODES = 100
PLANS = {
    "all parts": Plan(),
    **{f"no {x}": Plan(parts=Parts(**{x: False})) for x in Parts.__struct_fields__},
    "no first law": Plan(derives=False),
}


def count_passes(task, source: Path, lengths: int) -> int:
    """Play the exported C for so many episode lengths, from starts that no run has seen."""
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
    return sum(bool(passes(task, episode.metrics)) for episode in played)


def evolve(options, path: Path, plan: str, seed: int):
    METHODS["default"] = default_method(PLANS[plan])
    out = options.out / f"{path.stem}-{plan.replace(' ', '_')}-{seed}"
    run = gpcompile.evolve(
        str(path), out, minutes=options.minutes, seed=seed, threads=1, progress=False
    )
    print(out.name, run.evidence.pass_rate, run.evidence.mean, run.operations, file=sys.stderr)
    return run


def judge(options, path: Path, seed: int) -> list[str]:
    run, task = evolve(options, path, "all parts", seed), resolve(str(path))
    gpcompile.export(run.policy, source := Path(run.policy).with_name("law.c"))
    return [
        *(str(count_passes(task, source, lengths)) for lengths in (1, 10)),
        "passes" if gpcompile.check(run.policy).passed else "fails",
        str(run.operations),
        f"{run.evidence.mean:.4g}" if task.has_reward else "",
    ]


def ablate(options, path: Path, seed: int) -> list[str]:
    """Leave a cell empty where the part changes none of the task's first laws."""
    task = resolve(str(path))
    usual, cells = [x.text for x in derive_starts(task)], []
    for name, plan in PLANS.items():
        if plan.parts != Parts() and [x.text for x in derive_starts(task, plan.parts)] == usual:
            cells.append("")
        else:
            run = evolve(options, path, name, seed)
            cells.append(f"{run.evidence.pass_rate:.0%} ({run.operations})")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", type=Path)
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--ablate", action="store_true")
    parser.add_argument("--out", type=Path, help="a folder in which to keep the runs")
    options = parser.parse_args()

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
            cells = [", ".join(filter(None, cell)) for cell in zip(*rows, strict=True)]
            print(f"| {path.stem} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
