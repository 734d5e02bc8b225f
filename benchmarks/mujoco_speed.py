"""Whole evolutions on MuJoCo's physics, beside its C engine and MJX under XLA, on the same cores.

Run it on an idle machine: python benchmarks/mujoco_speed.py [TASK ...] [--a1 TASK_FILE]
With --against CHECKOUT, it compares this source with another checkout's instead.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import tomlkit
from speed import COMMAND, evolve

CHECKOUT = Path(__file__).parents[1]
ROBOTS = CHECKOUT / "examples/robots"
PLAYGROUND = """
    CartpoleSwingup AcrobotSwingup ReacherHard FingerSpin CheetahRun HopperHop WalkerWalk
    Go1JoystickFlatTerrain
"""
TASKS = [str(ROBOTS / f"{name}.toml") for name in ("furuta", "quadrotor", "balancer")]
TASKS += [f"playground:{name}" for name in PLAYGROUND.split()]
WITH_CONTACTS = ("Go1JoystickFlatTerrain", "a1", "WalkerWalk", "balancer")


def baselines(task: str) -> list[float]:
    script = Path(__file__).with_name("mujoco_baselines.py")
    return json.loads(subprocess.check_output([sys.executable, script, task]).splitlines()[-1])


def without_conditions(task: str, folder: str) -> str:
    """Strip conditions and requirements, which neither the C engine nor 0.2.0 would get."""
    if not task.endswith(".toml"):
        return task
    keys = tomllib.loads(Path(task).read_text())
    keys |= {"model": str(Path(task).resolve().parent / keys["model"]), "conditions": {}}
    keys.pop("requirements", None)
    for name, entry in keys["observations"].items():
        keys["observations"][name] = entry if isinstance(entry, str) else entry["value"]
    (path := Path(folder, Path(task).name)).write_text(tomlkit.dumps(keys))
    return str(path)


def measure_search(task: str, checkout: Path, minutes: str) -> float:
    """Return the steps a second of a checkout's search, and stop the run before its ending."""
    source = {"PYTHONPATH": str(checkout.resolve() / "src")}
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["evolve", task, "--engine", "native", "--minutes", minutes, "--out", folder]
        history, last = Path(folder, "history.jsonl"), {"seconds": 0}
        command = [*COMMAND, *arguments]
        with subprocess.Popen(command, env=os.environ | source, stdout=sys.stderr) as process:
            while last["seconds"] < 60 * float(minutes):
                if process.poll():
                    sys.exit(f"evolve {task} failed")
                time.sleep(0.1)
                whole_lines = history.read_text().split("\n")[:-1] if history.exists() else []
                last = json.loads(whole_lines[-1]) if whole_lines else last
            process.kill()
    return last["steps"] / last["seconds"]


def compare_checkouts(tasks: list[str], other: Path, minutes: str, repeats: int) -> None:
    """Print each checkout's best speed. They take turns, so that both meet the same machine."""
    print("| task | this checkout | the other | ratio |")
    print("| --- " * 4 + "|")
    ratios = {}
    for name in tasks:
        with tempfile.TemporaryDirectory() as folder:
            task = without_conditions(name, folder)
            speeds = [measure_search(task, x, minutes) for x in [CHECKOUT, other] * repeats]
        ours, theirs = max(speeds[0::2]), max(speeds[1::2])
        ratios[label(task)] = ours / theirs
        print(f"| {label(task)} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f} |", flush=True)
    if chosen := [name for name in WITH_CONTACTS if name in ratios]:
        mean = statistics.geometric_mean(ratios[name] for name in chosen)
        print(f"\nGeometric mean of {', '.join(chosen)}: {mean:.2f}")


def label(task: str) -> str:
    return Path(task.rpartition(":")[2]).stem


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=TASKS)
    parser.add_argument("--minutes", default="0.5", help="of each evolution")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--repeats", type=int, default=2, help="of each evolution, with --against")
    parser.add_argument(
        "--a1", metavar="TASK_FILE", help="also this one, such as benchmarks/robots/a1.toml"
    )
    options = parser.parse_args()
    tasks = [*options.tasks, *filter(None, [options.a1])]
    if options.against:
        compare_checkouts(tasks, options.against, options.minutes, options.repeats)
        return
    print("| task | gpcompile | C | ratio | XLA | ratio | in kernel | cold | warm | memory |")
    print("| --- " * 10 + "|")
    ratios = []
    for name in tasks:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["GPCOMPILE_CACHE"], task = cache, without_conditions(name, cache)
            (config := Path(cache, "few.toml")).write_text("fresh_episodes = 4")
            cold = evolve(task, "--generations", "1", "--config", str(config))
            run = evolve(task, "--minutes", options.minutes, "--config", str(config))
            c, xla = baselines(task)
        ours = run["steps"] / run["seconds"]
        ratios.append((ours / c, ours / xla))
        print(
            f"| {label(task)} | {ours:,.0f} | {c:,.0f} | {ours / c:.0f} "
            f"| {xla:,.0f} | {ours / xla:.0f} | {run['kernel_seconds'] / run['seconds']:.0%} "
            f"| {cold['start_seconds']:.0f} s | {run['start_seconds']:.1f} s "
            f"| {max(cold['megabytes'], run['megabytes']):,.0f} MB |",
            flush=True,
        )
    means = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print("\nGeometric means: {:.0f} times C, and {:.0f} times XLA".format(*means))


if __name__ == "__main__":
    main()
