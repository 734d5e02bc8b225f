"""What requirements cost the native engine, as a ratio within one run.

Run it on an idle machine: python benchmarks/requirements.py [TASK.toml POLICY.json]...

Each task is timed with its requirements and the model's limits, and without either. A task that has
none gets five of the usual kinds. Without arguments, it takes the robots of examples/robots.
"""

import sys
import tempfile
from pathlib import Path

import tomlkit
from conditions import ROBOTS, costs

import gpcompile
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.tasks import resolve
from gpcompile.runtime.transfer import graph_for


def usual_requirements(task) -> dict[str, str]:
    x, y = (signal.name for signal in task.interface.observations[:2])
    return {
        "overshoot": f"overshoot({x}, 1) < 0.05",
        "settles": f"settling_time({x}, 0.05) < 3",
        "steady": f"rms({y}, 4) < 0.05",
        "bounded": f"abs({y}) < 5",
        "smooth": f"abs(rate({task.interface.actions[0].name})) < 100",
    }


def with_and_without(path: Path, folder: Path) -> list:
    """Return the task with no requirement at all, and with them."""
    written = tomlkit.parse(path.read_text()).unwrap()
    written["model"] = str(path.resolve().parent / written["model"])
    requirements = written.pop("requirements", None) or usual_requirements(resolve(str(path)))
    plain = written | {"model_limits": False} | ({} if "reward" in written else {"reward": "1"})
    plain.pop("score", None)
    tasks = []
    for name, keys in (("plain", plain), ("required", written | {"requirements": requirements})):
        (copy := folder / f"{path.stem}_{name}.toml").write_text(tomlkit.dumps(keys))
        tasks.append(resolve(str(copy)))
    return tasks


def main() -> None:
    given = list(map(Path, sys.argv[1:]))
    laws = sorted(ROBOTS.glob("laws/*.json"))
    pairs = list(zip(given[::2], given[1::2], strict=True))
    print("| task | requirements | speed lost |\n| --- | --- | --- |")
    for path, law in pairs or [(ROBOTS / f"{x.stem}.toml", x) for x in laws]:
        with tempfile.TemporaryDirectory() as folder:
            tasks = with_and_without(path, Path(folder))
        graph = graph_for(gpcompile.load_policy(law), tasks[1])
        (share,) = costs(*((open_engine(x, "native"), graph) for x in tasks))
        print(f"| {path.stem} | {len(tasks[1].requirements)} | {share:.1%} |", flush=True)


if __name__ == "__main__":
    main()
