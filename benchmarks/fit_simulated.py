"""How often `fit`'s intervals hold the truth, on the example robots with random true parameters.

    python benchmarks/fit_simulated.py beam furuta balancer --seeds 0 10

Each robot is logged on the mujoco engine under its own hand-written law, and fitted on the native
one. With an even seed the masses and their centres are true and given. With an odd seed the
masses are off too, and everything is fitted.
"""

import argparse
import collections
import tempfile
from pathlib import Path

import numpy as np
from markdown_tables import print_table

import gpcompile
from gpcompile.runtime.tasks import resolve

ROBOTS = Path(__file__).parents[1] / "examples/robots"
BEAM_LAW = """
lean = clip(1.2 * (goal - x) - 0.7 * lowpass(rate(x), 0.01), -0.3, 0.3)
torque = 3 * (lean - angle) - 0.4 * lowpass(rate(angle), 0.01) - x
"""
FACTORS = ("mass", "damping", "joint_friction", "strength")
LOSSES = ("strength", "damping", "joint_friction")
SECONDS = 40  # of logs
# Each column is one count out of another.
COLUMNS = {
    "99% intervals that hold the truth": ("intervals that hold the truth", "intervals"),
    "identified, and within 5% or the interval": ("identified and right", "identified"),
    "delay right to a time step": ("delays right to a time step", "fits"),
    "motors and losses identified, with masses given": ("of them identified", "motors and losses"),
}


def draw_truth(task, seed):
    """Return conditions that fix every part at a value up to 35% from the model's."""
    rng, subject = np.random.default_rng(seed), task.varying.subject()
    scenario, truth = task.scenario, {"mass": 1, "friction": 1}
    for kind in FACTORS[1 - seed % 2 :]:
        for part in [x for x in subject.parts[kind] if x not in subject.idle[kind]]:
            truth[f"{part}.{kind}"] = float(np.exp(rng.uniform(-0.3, 0.3)))
    truth |= {x.key: rng.uniform(x.low, x.high) for x in task.conditions if x.kind == "bias"}
    truth |= {x.key: 0 for x in task.conditions if x.kind == "added_mass"}
    truth["delay"] = int(rng.integers(scenario.substeps + 1)) * scenario.model.opt.timestep
    return {key: x for key, x in truth.items() if key.rpartition(".")[2] not in subject.refusals}


def true_value(parameter, truth):
    part, _, kind = parameter.name.rpartition(".")
    if kind in ("delay", "bias"):
        return truth.get(parameter.name, 0)
    scaled_by = {"inertia": "mass", "kp": "strength", "kv": "strength"}.get(
        kind.split("_")[0], kind
    )
    return parameter.before * truth.get(f"{part}.{scaled_by}", 1)


def try_robot(name, seed, folder, counts):
    path, law = ROBOTS / f"{name}.toml", folder / "law.txt"
    law.write_text(BEAM_LAW if name == "beam" else (ROBOTS / f"laws/{name}.txt").read_text())
    task = resolve(str(path))
    truth, log = draw_truth(task, seed), folder / "log.csv"
    episodes = round(SECONDS / task.episode_steps / task.interface.period)
    policy = gpcompile.import_policy(law, task=str(path))
    options = {"engine": "mujoco", "episodes": episodes, "seed": seed}
    gpcompile.evaluate(policy, conditions=truth, trajectories=log, **options)
    found = gpcompile.fit(path, log, folder / "fit", parameters=() if seed % 2 else "-mass,-com")
    counts["fits"] += 1
    step = task.scenario.model.opt.timestep
    counts["delays right to a time step"] += abs(found.delay - truth["delay"]) < step
    for x in found.parameters:
        true = true_value(x, truth)
        is_covered = x.low <= true <= x.high
        is_right = is_covered or abs(x.value - true) <= 0.05 * abs(true)
        is_wanted = not seed % 2 and x.name.rpartition(".")[2] in LOSSES
        counts.update({"intervals": 1, "intervals that hold the truth": is_covered})
        counts.update(
            {"identified": x.identified, "identified and right": x.identified and is_right}
        )
        counts.update(
            {"motors and losses": is_wanted, "of them identified": is_wanted and x.identified}
        )
        if not is_covered or (is_wanted and not x.identified):
            print(f"  seed {seed}: {x}, but the truth is {true:.6g}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("robots", nargs="+")
    parser.add_argument("--seeds", nargs=2, type=int, default=(0, 10), metavar=("FIRST", "END"))
    arguments = parser.parse_args()
    rows = [["robot", *COLUMNS]]
    for name in arguments.robots:
        counts = collections.Counter()
        for seed in range(*arguments.seeds):
            with tempfile.TemporaryDirectory() as folder:
                try_robot(name, seed, Path(folder), counts)
        rows.append([name, *(f"{counts[x]} of {counts[y]}" for x, y in COLUMNS.values())])
    print_table(rows)


if __name__ == "__main__":
    main()
