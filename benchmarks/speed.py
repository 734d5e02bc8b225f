"""Live steps per second over whole `--preset paper` evolutions, beside Brax and MuJoCo.

Run it on an idle machine: python benchmarks/speed.py [TASK ...]
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpcompile.runtime.tasks import resolve

TASKS = ("swimmer", "hopper", "walker2d", "halfcheetah", "ant")
PAPER = ("--preset", "paper")
COMMAND = [sys.executable, "-c", "from gpcompile.cli import main; main()"]


def evolve(task: str, *options: str) -> dict:
    """One run in a process of its own, with that process's wall time and peak memory."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        arguments = ["evolve", task, "--engine", "native", *options]
        began = time.time()
        process = subprocess.Popen([*COMMAND, *arguments, "--out", folder, "--json"], stdout=output)
        # The history is opened just before the first generation.
        while not Path(folder, "history.jsonl").exists() and process.poll() is None:
            time.sleep(0.02)
        start_seconds = time.time() - began
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"evolve {task} failed")
        output.seek(0)
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        return json.load(output) | {"start_seconds": start_seconds, "megabytes": megabytes}


def baselines(task: str) -> list[float]:
    """Also in a process of its own, so that no thread of XLA's is left to disturb a run."""
    script = Path(__file__).with_name("baselines.py")
    return json.loads(subprocess.check_output([sys.executable, script, task]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=TASKS)
    parser.add_argument("--minutes", help="stop a run here, short of the paper's generations")
    parser.add_argument("--save", type=Path, help="a JSON file for each run's whole result")
    options = parser.parse_args()
    limit = ["--minutes", options.minutes] if options.minutes else []

    print("| task | gpcompile | Brax | ratio | MuJoCo | ratio | in kernel | start | memory | run |")
    print("| --- " * 10 + "|")
    ratios, runs = [], {}
    for task in options.tasks:
        evolve(task, *PAPER, "--generations", "1")  # fills the cache
        brax, mujoco = baselines(task)
        whole = resolve(task).generations
        run = runs[task] = evolve(task, *PAPER, "--generations", str(whole), *limit)
        ours = run["steps"] / run["seconds"]
        ratios.append(ours / brax)
        print(
            f"| {task} | {ours:,.0f} | {brax:,.0f} | {ours / brax:.0f} | {mujoco:,.0f} "
            f"| {ours / mujoco:.1f} | {run['kernel_seconds'] / run['seconds']:.0%} "
            f"| {run['start_seconds']:.1f} s | {run['megabytes']:,.0f} MB "
            f"| {run['generations']:,} of {whole:,} generations, {run['seconds']:.0f} s |",
            flush=True,
        )
    print(f"\nGeometric mean against Brax: {math.prod(ratios) ** (1 / len(ratios)):.0f}")
    if options.save:
        options.save.write_text(json.dumps(runs, indent=1))


if __name__ == "__main__":
    main()
