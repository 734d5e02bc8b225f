"""Running a command as a user types it, and reading what it leaves."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from click.testing import CliRunner

from gpcompile.cli import main

SMALL_BATCHES = Path(__file__).with_name("small_batches.toml")
PROGRAM = (Path(sys.executable).with_name("gpcompile"),)


def cli(line, *more):
    return CliRunner().invoke(main, [*line.split(), *map(str, more)], catch_exceptions=False)


def launch(line, *more, program=PROGRAM):
    """In a process, and a process group, of its own."""
    command = [*program, *line.split(), *map(str, more)]
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    return subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
    )


def wait_until(condition, patience=180):
    deadline = time.monotonic() + patience
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


def history(folder):
    """Without the clocks, which differ from run to run."""
    clocks = dict.fromkeys(("seconds", "kernel_seconds", "update_seconds"))
    return [json.loads(x) | clocks for x in Path(folder, "history.jsonl").read_text().splitlines()]


def results(folder):
    """All that a run or a study delivers, without the clocks."""
    found = {}
    for path in Path(folder).rglob("*"):
        name = str(path.relative_to(folder))
        if path.name == "curve.jsonl":  # whose points the clock decides
            continue
        if path.name == "history.jsonl":
            found[name] = history(path.parent)
        elif path.name == "result.json":
            found[name] = json.loads(path.read_text()) | {"seconds": None}
        elif path.is_file() and path.suffix != ".msgpack" and not path.name.startswith("."):
            found[name] = path.read_bytes()
    return found
