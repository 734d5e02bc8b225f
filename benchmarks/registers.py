"""Registers and spills of some tasks' CUDA kernels, from NVIDIA's assembler. No GPU needed.

python benchmarks/registers.py [TASK ...]
"""

import argparse
import importlib.metadata
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from gpcompile.runtime.engines.cuda.engine import build
from gpcompile.runtime.kernel.build import build_kernel
from gpcompile.runtime.tasks import resolve

ARCHITECTURES = ("sm_80", "sm_90")
TASKS = [f"examples/robots/{name}.toml" for name in ("furuta", "quadrotor", "balancer")]
TASKS += ["hopper", "playground:CheetahRun", "playground:Go1JoystickFlatTerrain"]


class Usage(NamedTuple):
    registers: int
    stores: int  # bytes of spills, in the code as it is written and not as it runs
    loads: int


def assembled(ptx: bytes, architecture: str) -> Usage:
    """As relocatable code, which is how the driver's linker takes it."""
    files = importlib.metadata.files("nvidia-cuda-nvcc")
    ptxas = next(x.locate() for x in files if x.stem == "ptxas")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_bytes(ptx)
        command = [ptxas, "--verbose", "--compile-only", f"-arch={architecture}", "kernel.ptx"]
        said = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=True
        ).stderr
    patterns = (r"(\d+) registers", r"(\d+) bytes spill stores", r"(\d+) bytes spill loads")
    return Usage(*(sum(map(int, re.findall(x, said))) for x in patterns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=TASKS)
    columns = " | ".join(f"{x}: registers | spill stores / loads" for x in ARCHITECTURES)
    print(f"| task | {columns} | assembling |\n" + "| --- " * 6 + "|")
    for task in parser.parse_args().tasks:
        ptx = build(build_kernel(resolve(task).simulator)).objects[0]
        began = time.perf_counter()
        usages = [assembled(ptx, x) for x in ARCHITECTURES]
        seconds = (time.perf_counter() - began) / len(usages)
        cells = " | ".join(f"{x.registers} | {x.stores:,} / {x.loads:,}" for x in usages)
        name = Path(task).stem.removeprefix("playground:")
        print(f"| {name} | {cells} | {seconds:.0f} s |", flush=True)


if __name__ == "__main__":
    main()
