"""Models that others wrote, through `init`, a short `evolve`, `export` and `verify`.

They come from packages. For all of them: pip install --no-deps dm_control pybullet
"""

import importlib.util
import sys
import tempfile
import time
from pathlib import Path

import gpcompile

MODELS = {
    "gymnasium": (
        "envs/mujoco/assets",
        "ant hopper humanoid pusher swimmer inverted_double_pendulum",
    ),
    "brax": ("envs/assets", "half_cheetah reacher"),
    "mujoco_playground": (
        "_src",
        "dm_control_suite/xmls/fish locomotion/go1/xmls/scene_mjx_feetonly_flat_terrain",
    ),
    "dm_control": ("suite", "ball_in_cup finger manipulator point_mass quadruped"),
    "pybullet_data": (
        "",
        "cartpole.urdf kuka_iiwa/model.urdf franka_panda/panda.urdf r2d2.urdf! a1/a1.urdf!",
    ),
}  # ! for one that stands loose on a floor


def try_out(model: Path, free: bool) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder, began = Path(name), time.perf_counter()
        task = gpcompile.init(model, folder / "task.toml", free=free)
        settings = {"generations": 3, "population": 16, "fresh_episodes": 4, "episode_steps": 100}
        run = gpcompile.evolve(
            str(folder / "task.toml"), folder / "run", progress=False, **settings
        )
        gpcompile.export(run.policy, folder / "law.c")
        if not gpcompile.verify(run.policy, folder / "law.c").passed:
            sys.exit(f"the controller for {model} is wrong")
    opinion = run.evidence.second_opinion
    why = task.obstacle or ("MuJoCo agrees" if opinion and opinion.agrees else "MuJoCo DISAGREES")
    return f"{task.engine} | {why} | {time.perf_counter() - began:.0f}"


def main() -> None:
    print("| package | model | engine | | seconds |\n" + "| --- " * 5 + "|")
    for package, (folder, names) in MODELS.items():
        if (found := importlib.util.find_spec(package)) is None:
            continue
        for name in names.split():
            if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
                continue
            file = name.rstrip("!") + ".xml" * (".urdf" not in name)
            try:
                result = try_out(Path(found.origin).parent / folder / file, name.endswith("!"))
            except gpcompile.InputError as error:
                result = f"refused | {error} |"
            print(f"| {package} | {file} | {result} |", flush=True)


if __name__ == "__main__":
    main()
