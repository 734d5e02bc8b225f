"""The vendoring guide's examples, run as their readers would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gpcompile
from gpcompile.compiler.codegen.targets.c import c_compiler

EXAMPLES = Path(__file__).parents[3] / "examples"


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_the_policy_is_the_import_of_its_equations():
    fresh = gpcompile.import_policy(EXAMPLES / "balance.txt", task="inverted_pendulum")
    stored = gpcompile.load_policy(EXAMPLES / "policy.json")
    assert (fresh.source, fresh.interface) == (stored.source, stored.interface)


def test_the_python_loop_balances_with_only_numpy_installed(tmp_path):
    for package in Path(np.__file__).parents[1].glob("numpy*"):
        (tmp_path / package.name).symlink_to(package)
    only_numpy = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}, "cwd": tmp_path}
    assert run(sys.executable, "-S", "-c", "import gpcompile", **only_numpy).returncode
    done = run(sys.executable, "-SWerror", EXAMPLES / "python/control_loop.py", **only_numpy)
    assert done.returncode == 0, done.stderr
    assert abs(float(re.search(r"leans (\S+) rad", done.stdout)[1])) < 0.001


def test_the_c_program_drives_the_motor_and_stops_on_a_fault(tmp_path):
    sources = [EXAMPLES / "c/main.c", EXAMPLES / "c/balance.c"]
    run(*c_compiler(), "-std=c99", "-O2", *sources, "-lm", "-o", tmp_path / "main", check=True)
    done = run(tmp_path / "main", input="0 0.1 0 0\n0 nan 0 0\n0 0 0 0\n")
    command, fault = done.stdout.splitlines()
    assert float(command) == pytest.approx(3 * np.tanh(0.2), abs=1e-4)
    assert (done.returncode, "stopping" in fault) == (1, True)


def test_the_ci_step_passes_until_a_controller_is_edited(tmp_path):
    copy = shutil.copytree(EXAMPLES, tmp_path / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = run("sh", copy / "check.sh", env=os.environ | {"PATH": path})
    assert done.returncode == 0, done.stdout + done.stderr
    controller = copy / "python/balance.py"
    controller.write_text(controller.read_text().replace("np.tanh(", "np.sin("))
    done = run("sh", copy / "check.sh", env=os.environ | {"PATH": path})
    assert done.returncode == 1
    assert "-    slide = np.sin(" in done.stdout
