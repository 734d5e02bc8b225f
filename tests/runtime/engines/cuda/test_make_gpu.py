"""`make gpu` itself, on a machine that seems to have a driver and neither Brax nor MuJoCo."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[4]
PRETENDING = """
import sys
sys.modules.update(dict.fromkeys(["brax", "mujoco", "mujoco_playground", "gymnasium"]))
from support import stand_in
stand_in.installed()
stand_in.ptx.to_ptx = stand_in.remembering
"""


@pytest.mark.slow
def test_it_runs_on_kernels_that_were_traced_elsewhere(tmp_path):
    trace = [sys.executable, "benchmarks/gpu_kernels.py", tmp_path, "inverted_pendulum"]
    subprocess.run(trace, cwd=ROOT, check=True)
    (tmp_path / "sitecustomize.py").write_text(PRETENDING)
    own = {"PYTHONPATH": f"{tmp_path}:{ROOT}/src:{ROOT}/tests", "CUDA_VISIBLE_DEVICES": "0"}
    command = ["make", "gpu", f"KERNELS={tmp_path}", f"PYTHON={sys.executable}", "SECONDS=2"]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | own, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    assert "8 passed" in done.stdout and done.stdout.count("| inverted_pendulum |") == 3
