"""What conditions and memory cost the native engine, as ratios within one run.

Run it on an idle machine: python benchmarks/conditions.py

Each robot plays its law from examples/robots, so that it meets the states that a good policy does.
"""

import time
from pathlib import Path

import numpy as np

import gpcompile
from gpcompile.compiler.ir.expansion import ensure_expanded
from gpcompile.compiler.ir.graph import Graph, Node
from gpcompile.compiler.policy.conditions import merge_conditions, read_conditions
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime.bytecode import encode
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.tasks import resolve

ROBOTS = Path(__file__).parents[1] / "examples/robots"
SEEDS, TRIES = np.arange(512, dtype=np.uint64), 15
EVERYTHING = {
    "delay": [0, 0.01],
    "mass": [0.9, 1.1],
    "damping": [0.9, 1.1],
    "joint_friction": [0.9, 1.1],
    "strength": [0.95, 1.05],
    "friction": [0.9, 1.1],
    "push": {"speed": 0.1, "every": 2},
    "bias": [-0.001, 0.001],
    "noise": 0.001,
    "resolution": 0.001,
}


def costs(*contenders) -> list[float]:
    """The share of the first one's speed that each other loses, from tries that take turns."""
    speeds = np.zeros((TRIES, len(contenders)))
    for row in speeds:
        for k, (engine, graph) in enumerate(contenders):
            programs = encode([graph], len(engine.interface.observations))
            began = time.perf_counter()
            played = engine.run(programs, SEEDS, engine.episode_steps, may_end=False)
            row[k] = played.lengths.sum() / (time.perf_counter() - began)
    return list(1 - np.median(speeds[:, 1:] / speeds[:, :1], axis=0))


def idle_twin(graph: Graph, has_cells: bool) -> Graph:
    """All of the law's arithmetic, but with actions of 0, so that the physics is the same."""
    graph = ensure_expanded(graph)
    nodes = [x if has_cells or x.op != "prev" else Node("const", (), 1.0) for x in graph.nodes]
    return Graph((*nodes, Node("const")), (len(nodes),) * len(graph.outputs))


def main() -> None:
    print("| robot | the task file's conditions | all that it can take | memory | cells |")
    print("| --- " * 5 + "|")
    for name in ("furuta", "quadrotor", "balancer"):
        task = resolve(str(ROBOTS / f"{name}.toml"))
        law = graph_of(gpcompile.load_policy(ROBOTS / "laws" / f"{name}.json"))
        refused, size = task.varying.subject().refusals, len(task.interface.observations)
        taken = read_conditions({x: y for x, y in EVERYTHING.items() if x not in refused})
        tasks = task.under(()), task, task.under(merge_conditions(task.conditions, taken))
        engines = [open_engine(x, "native") for x in tasks]
        shares = costs(*((engine, law) for engine in engines))
        shares += costs(*((engines[1], idle_twin(law, x)) for x in (False, True)))
        cells = encode([law], size).cells
        print(f"| {name} | " + " | ".join(f"{x:.0%}" for x in shares) + f" | {cells} |", flush=True)


if __name__ == "__main__":
    main()
