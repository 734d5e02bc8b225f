"""Score a controller file in unmodified Brax, in a process that never imports gpcompile.

python benchmarks/plain_brax.py CONTROLLER.py TASK BACKEND [--frames PICTURE.png]

Besides the return, it reports what shows a gait to be one: speed, height and contacts.
"""

import argparse
import contextlib
import io
import json
import runpy
import sys

import jax
import jax.numpy as jnp
import numpy as np
from plain_controller import open_controller

with contextlib.redirect_stdout(io.StringIO()):
    from brax import contact, envs

STEPS = 1000
GROUND_GAP = 0.005  # m


def play(environment, controller, episodes: int, seed: int) -> dict[str, np.ndarray]:
    """Arrays [episode, step, ..]. `live` is false after the step that ended an episode."""
    first_memory, control = open_controller(controller)

    def step(carry, _):
        state, memory, live = carry
        action, memory = control(state.obs, memory)
        state = environment.step(state, action)
        physics = state.pipeline_state
        seen = {"reward": state.reward, "live": live, "pos": physics.x.pos, "rot": physics.x.rot}
        if (contacts := contact.get(environment.sys, physics.x)) is not None:
            first, second = contacts.link_idx
            grounded = (first < 0) & (contacts.dist < GROUND_GAP)
            links = jnp.arange(environment.sys.num_links())
            seen["touching"] = (grounded & (second == links[:, None])).any(axis=1)
        return (state, memory, live & (state.done == 0)), seen

    def episode(key):
        return jax.lax.scan(step, (environment.reset(key), first_memory, True), length=STEPS)[1]

    keys = jax.random.split(jax.random.PRNGKey(seed), episodes)
    return jax.device_get(jax.jit(jax.vmap(episode))(keys))


def summarise(environment, played: dict[str, np.ndarray]) -> dict:
    live, torso = played["live"], played["pos"][:, :, 0]
    returns = np.where(live, played["reward"], 0).sum(axis=1, dtype=float)
    speeds = np.diff(torso[..., 0], axis=1)[live[:, 1:]] / float(environment.dt)
    facts = {
        "mean": returns.mean(),
        "standard_error": returns.std() / np.sqrt(len(returns)),
        "lasted": live[:, -1].mean(),
        "speed": speeds.mean(),
        "top_speed": np.abs(speeds).max(),
        "lowest": torso[..., 2][live].min(),
        "highest": torso[..., 2][live].max(),
    }
    facts = {name: round(float(value), 2) for name, value in facts.items()}
    if "touching" in played:
        touching = played["touching"][live]
        facts["airborne"] = round(float((~touching.any(axis=1)).mean()), 2)
        facts["links_on_ground"] = touching.mean(axis=0).round(2).tolist()
    return facts


def draw_frames(environment, played: dict[str, np.ndarray], path: str) -> None:
    """Twelve moments from the middle of the first episode, 0.1 s apart."""
    from PIL import Image, ImageDraw
    from scipy.spatial.transform import Rotation

    model, side = environment.sys.mj_model, 220
    flat = np.ptp(played["pos"][0, :, :, 2]) < 0.05  # then it is seen from above
    scale = side / (3.2 * np.abs(model.geom_pos[1:]).max() + 0.8 * model.stat.extent)
    picture = Image.new("RGB", (6 * side, 2 * side), "white")
    for frame in range(12):
        step = 400 + frame * round(0.1 / float(environment.dt))
        places, turns = played["pos"][0, step], played["rot"][0, step]
        cell = Image.new("RGB", (side, side), "white")
        pen, ground = ImageDraw.Draw(cell), side * (0.5 if flat else 0.9)
        pen.line([0, ground, side, ground], "gray")
        for geom in np.flatnonzero(model.geom_bodyid):
            link, (radius, half, _) = model.geom_bodyid[geom] - 1, model.geom_size[geom]
            axis = Rotation.from_quat(model.geom_quat[geom], scalar_first=True).apply([0, 0, half])
            local = model.geom_pos[geom] + np.array([axis, -axis])
            ends = places[link] + Rotation.from_quat(turns[link], scalar_first=True).apply(local)
            across = side / 2 + scale * (ends[:, 0] - places[0, 0])
            down = ground - scale * (ends[:, 1] - places[0, 1] if flat else ends[:, 2])
            colour, r = f"hsl({47 * link % 360}, 60%, 45%)", scale * radius
            pen.line(list(zip(across, down, strict=True)), colour, round(2 * r))
            for point in zip(across, down, strict=True):
                pen.circle(point, r, colour)
        picture.paste(cell, (frame % 6 * side, frame // 6 * side))
    picture.save(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("controller", "task", "backend"):
        parser.add_argument(name)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--frames")
    options = parser.parse_args()
    environment = envs.get_environment(options.task, backend=options.backend)
    controller = runpy.run_path(options.controller)
    played = play(environment, controller, options.episodes, options.seed)
    if "gpcompile" in sys.modules:
        sys.exit("the controller imported gpcompile")
    print(json.dumps(summarise(environment, played)))
    if options.frames:
        draw_frames(environment, played, options.frames)


if __name__ == "__main__":
    main()
