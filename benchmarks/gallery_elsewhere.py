"""Play the gallery's exported controllers in simulators that gpcompile has not touched.

python benchmarks/gallery_elsewhere.py mujoco|real_ai_gym|mjx|brax|gymnasium

Each row comes from one of the plain scripts of this folder, in a process of its own.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from gallery_tables import GALLERY, format_return, load_entry
from markdown_tables import print_table

import gpcompile

LEADERBOARD = {"acrobot": 0.655, "pendubot": 0.682}  # the best entries, both by History SAC
GYMNASIUM = {
    "inverted_pendulum": "InvertedPendulum-v5",
    "inverted_double_pendulum": "InvertedDoublePendulum-v5",
    "swimmer": "Swimmer-v5",
    "hopper": "Hopper-v5",
    "walker2d": "Walker2d-v5",
    "halfcheetah": "HalfCheetah-v5",
    "ant": "Ant-v5",
}


def run_script(script: str, *arguments) -> dict:
    command = [sys.executable, Path(__file__).with_name(script), *map(str, arguments)]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def run_exported(name: str, file: str, script: str, *arguments, **export) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        gpcompile.export(GALLERY / name, source := Path(folder, file), **export)
        return run_script(script, source, *arguments)


def format_mean(played: dict) -> str:
    mean, error = played["mean"], played["standard_error"]
    return f"{format_return(mean)} ± {format_return(error, mean)}"


def mujoco():
    yield "robot", "episodes that pass, of 100", "at ten times the length, of 20"
    for name in ("furuta", "quadrotor", "balancer", "beam"):
        lengths = ((), ("--times", 10, "--episodes", 20))
        played = (run_exported(name, "law.c", "plain_mujoco.py", name, *x) for x in lengths)
        yield name, *(x["passed"] for x in played)


def real_ai_gym():
    yield "robot", "the leaderboard's best", "the gallery's law"
    for robot, best in LEADERBOARD.items():
        yield robot, best, f"{run_exported(robot, 'law.c', 'real_ai_gym.py', robot)['score']:.3f}"


def mjx():
    yield "task", "return", "episodes that fall", "speed error, m/s", "turn error, rad/s"
    for name in ("go1", "humanoid", "cheetah_run", "walker_walk", "hopper_hop"):
        task = load_entry(name).interface.task.removeprefix("playground:")
        played = run_script("plain_mjx.py", GALLERY / name / "controller.py", task)
        errors = (f"{played[x]:.2f}" if x in played else "" for x in ("speed_error", "turn_error"))
        yield name, format_mean(played), f"{played['falls']:.0%}", *errors


def brax():
    yield "task", "return", "episodes that last", "speed, m/s", "torso height, m", "in the air"
    for name in ("hopper", "walker2d", "halfcheetah", "ant"):
        backend = load_entry(name).interface.backend
        played = run_script("plain_brax.py", GALLERY / name / "controller.py", name, backend)
        yield (
            name,
            format_mean(played),
            f"{played['lasted']:.0%}",
            played["speed"],
            f"{played['lowest']} to {played['highest']}",
            f"{played['airborne']:.0%}",
        )


def gymnasium():
    yield "controller", "Gymnasium's task", "return there", "mean steps, of 1,000"
    for name, task in GYMNASIUM.items():
        played = run_exported(name, "law.py", "plain_gymnasium.py", task, target="numpy")
        yield name, task, format_mean(played), f"{played['mean_length']:,.0f}"


def main() -> None:
    tables = {table.__name__: table for table in (mujoco, real_ai_gym, mjx, brax, gymnasium)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulator", choices=tables)
    print_table(tables[parser.parse_args().simulator]())


if __name__ == "__main__":
    main()
