"""Time and memory at ten times the usual population, genome and generations.

Run it on an idle machine: python benchmarks/scaling.py
"""

import tempfile
from pathlib import Path

import tomlkit
from speed import evolve

TASK = "reacher"  # no episode ends early, and its cheap physics lets the search's own work show
# For each search, its usual settings and those of them that are multiplied.
SEARCHES = {
    "GA, CGP": ({"preset": "paper", "nodes": 50}, ("population", "nodes", "generations")),
    "GA, LGP": ({"preset": "paper", "genome": "lgp", "lines": 15}, ("lines",)),
    "NSGA-II": ({"algorithm": "nsga2"}, ("population",)),
    "default": (
        {"population": 128, "generations": 200, "max_operations": 20},
        ("population", "max_operations", "generations"),
    ),
}


def measure(settings: dict) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "config.toml")).write_text(tomlkit.dumps(settings))
        return evolve(TASK, "--config", str(config))


def main() -> None:
    measure({"generations": 1})  # fills the cache
    print("| search | setting | steps | time | peak memory |\n" + "| --- " * 5 + "|")
    for name, (chosen, keys) in SEARCHES.items():
        settings = {"population": 100, "generations": 100} | chosen
        usual = measure(settings)
        cells = f"{usual['steps'] / 1e6:,.0f} million | {usual['seconds']:.1f} s"
        print(f"| {name} | usual | {cells} | {usual['megabytes']:.0f} MB |", flush=True)
        for key in keys:
            large = measure(settings | {key: 10 * settings[key]})
            ratios = (f"{large[x] / usual[x]:.2f} times" for x in ("steps", "seconds", "megabytes"))
            print(f"| | `{key}` {10 * settings[key]:,} | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    main()
