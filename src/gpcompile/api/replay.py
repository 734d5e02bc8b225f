"""Replaying an episode."""

from pathlib import Path

import numpy as np
from msgspec import Struct

from gpcompile.analysis.html import check_page
from gpcompile.analysis.replay import page
from gpcompile.api.evaluate import task_for
from gpcompile.api.load_policy import load_policy
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.files import PathLike, write_output
from gpcompile.compiler.limits import check_seed
from gpcompile.compiler.policy.policy import Policy
from gpcompile.runtime import tasks
from gpcompile.runtime.bytecode import actor_of, encode
from gpcompile.runtime.evaluation import Stream, fresh_seeds
from gpcompile.runtime.transfer import graph_for


class Replay(Struct, frozen=True):
    page: str
    steps: int
    episode_return: float


def replay(
    policy: Policy | PathLike,
    output: PathLike,
    *,
    seed: int = 0,
    backend: str | None = None,
    task: str | None = None,
) -> Replay:
    """Write an offline page that plays one episode, from the first start of `evaluate`'s `seed`.

    `task` and `backend` default to the policy's own.
    """
    loaded, path = load_policy(policy), Path(output)
    check_page(path)
    check_seed(seed)
    seeds, interface = fresh_seeds(1, seed, Stream.REPORTING), task_for(loaded, task, backend)
    programs = encode([graph_for(loaded, interface)], len(interface.observations))
    film = tasks.film(interface, actor_of(programs, np.zeros(1, np.intp)), seeds)
    write_output(path, page(listing_of(loaded), interface, film, seed))
    return Replay(str(path), len(film.episode.rewards), float(film.episode.rewards.sum()))
