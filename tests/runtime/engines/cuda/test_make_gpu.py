"""`make gpu` itself, on a machine that seems to have a driver and neither Brax nor MuJoCo."""

import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[4]
PRETENDING = """
import sys
sys.modules.update(dict.fromkeys(["brax", "mujoco", "mujoco_playground", "gymnasium"]))
from support import stand_in
stand_in.installed()
stand_in.ptx.to_ptx = stand_in.remembering
"""


def test_its_tests_and_its_benchmark_import_only_what_the_docs_ask_for():
    """The GPU machine has the packages that engines.md lists, and what those depend on."""
    page = (ROOT / "docs/reference/engines.md").read_text()
    listed = re.search(r"needs JAX for CUDA, and `([^`]*)`", page)[1].split()
    wanted, allowed = ["jax", *listed], {"gpcompile"}
    while wanted:
        if (name := canonicalize_name(wanted.pop())) not in allowed:
            allowed.add(name)
            needs = map(Requirement, metadata.requires(name) or ())
            wanted += [x.name for x in needs if not x.marker or x.marker.evaluate({"extra": ""})]
    absent = [
        module
        for module, packages in metadata.packages_distributions().items()
        if allowed.isdisjoint(map(canonicalize_name, packages))
    ]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); import gpu, test_on_a_gpu"
    assert {"brax", "mujoco"} <= set(absent)
    folders = [str(ROOT / x) for x in ("src", "benchmarks", "tests", "tests/gpu")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(folders)}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


@pytest.mark.slow
def test_it_runs_on_kernels_that_were_traced_elsewhere(tmp_path):
    trace = [sys.executable, "benchmarks/gpu_kernels.py", tmp_path, "inverted_pendulum"]
    subprocess.run(trace, cwd=ROOT, check=True)
    (tmp_path / "sitecustomize.py").write_text(PRETENDING)
    variables = {"PYTHONPATH": f"{tmp_path}:{ROOT}/src:{ROOT}/tests", "CUDA_VISIBLE_DEVICES": "0"}
    command = ["make", "gpu", f"KERNELS={tmp_path}", f"PYTHON={sys.executable}", "SECONDS=2"]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    assert "8 passed" in done.stdout and done.stdout.count("| inverted_pendulum |") == 3
