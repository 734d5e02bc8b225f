"""Run benchmarks, and store the tables that they print in benchmarks/results.

python benchmarks/measure.py NAME...

The file benchmarks/results/NAME.toml holds the command, which runs in the repository's root. This
script adds the build, the processor, the cores and the tables. Run it on idle cores.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import tomlkit
from markdown_tables import Table, find_tables

from gpcompile.runtime.engines.base import usable_cores

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "benchmarks/results"
SOURCE = ("analysis", "compiler", "runtime", "search", "src", "templates")


def read_git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=ROOT, text=True).strip()


def find_build() -> str:
    """Return the last commit that changed the product's source."""
    if read_git("status", "--porcelain", "--", *SOURCE):
        sys.exit("Commit the source first, because a result names the commit that it measured.")
    return read_git("log", "-1", "--format=%h", "--", *SOURCE)


def describe_processor() -> str:
    if not (listing := Path("/proc/cpuinfo")).exists():
        return platform.processor()
    text = listing.read_text()
    model = re.search(r"model name\s*: (.*)", text)
    vectors = "AVX-512" if "avx512f" in text else "AVX2" if "avx2" in text else platform.machine()
    return f"{model[1] if model else platform.machine()} ({vectors})"


def write_result(path: Path, facts: dict, tables: list[Table]) -> None:
    document = tomlkit.item(facts)
    document["tables"] = [{"rows": tomlkit.item(x).multiline(True)} for x in tables]
    path.write_text(tomlkit.dumps(document))


def measure(name: str) -> None:
    path = RESULTS / f"{name}.toml"
    command = tomlkit.parse(path.read_text())["command"]
    facts = {"command": command, "build": find_build(), "processor": describe_processor()}
    facts["cores"] = usable_cores()
    programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = subprocess.check_output(
        command, shell=True, cwd=ROOT, env=os.environ | {"PATH": programs}, text=True
    )
    print(printed, flush=True)
    write_result(path, facts, find_tables(printed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=sorted(x.stem for x in RESULTS.glob("*.toml")))
    for name in parser.parse_args().names:
        measure(name)


if __name__ == "__main__":
    main()
