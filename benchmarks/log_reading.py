"""How the time and the memory to read a log grow with its length, beside plain `np.loadtxt`.

python benchmarks/log_reading.py [SECONDS ..]

Each log has a clock and 30 columns at 1 kHz. An hour takes 1 GB of temporary disk space.
"""

import io
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from gpcompile.compiler.logs.reading import read_columns

COLUMNS = 30
READERS = {
    "gpcompile": lambda path: read_columns(path, ["c0"], [], None),
    "np.loadtxt": lambda path: np.loadtxt(path, delimiter=",", skiprows=1),
}


def write_log(path, seconds):
    np.savetxt(
        text := io.StringIO(), np.random.default_rng(0).normal(size=(1000, COLUMNS)), "%.5f", ","
    )
    lines = text.getvalue().splitlines()
    with path.open("w") as file:
        print("time_ms", *(f"c{k}" for k in range(COLUMNS)), sep=",", file=file)
        for second in range(seconds):
            file.writelines(f"{1000 * second + k},{line}\n" for k, line in enumerate(lines))


def measure(reader, path):
    """Print the CPU seconds and the peak megabytes of this process."""
    began = time.process_time()
    READERS[reader](Path(path))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{time.process_time() - began:.1f} | {peak:,.0f}")


def main():
    if sys.argv[1:2] and sys.argv[1] in READERS:
        return measure(*sys.argv[1:])
    print(
        "| seconds of log | CPU s | peak MB | CPU s of np.loadtxt | its MB |\n" + "| --- " * 5 + "|"
    )
    for seconds in map(int, sys.argv[1:] or (360, 3600)):
        with tempfile.TemporaryDirectory() as folder:
            write_log(path := Path(folder, "log.csv"), seconds)
            commands = ([sys.executable, __file__, reader, path] for reader in READERS)
            cells = [subprocess.check_output(x, text=True).strip() for x in commands]
        print(f"| {seconds:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
