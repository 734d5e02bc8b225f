"""A champion of a task file is scored once more, in MuJoCo's own engine."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.log import notify
from gpcompile.compiler.policy.policy import Evidence, Opinion
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import Player, gather_evidence
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.method import RunSettings

_STANDARD_ERRORS = 3
_NEGLIGIBLE = 0.01  # of the lead over doing nothing
_ROUNDING = 1e-4  # of the return


def checked_evidence(
    task: Task,
    engine: Engine,
    players: Sequence[Player],
    settings: RunSettings,
    threads: int | None,
) -> list[Evidence]:
    """The champion is the last. Where the engines disagree on it, all figures are MuJoCo's."""
    episodes = settings.fresh_episodes, settings.seed
    evidence, played = gather_evidence(task, engine, players, *episodes)
    if task.mujoco is None or engine.name == "mujoco":
        return evidence
    mujoco, own = open_engine(task, "mujoco", threads=threads), evidence[-1]
    (other,), again = gather_evidence(task, mujoco, players[-1:], *episodes)
    gaps = again.returns[0] - played.returns[-2]
    chance = _STANDARD_ERRORS * gaps.std() / np.sqrt(len(gaps))
    small = _NEGLIGIBLE * abs(other.mean - other.idle_mean) + _ROUNDING * abs(other.mean)
    if abs(gaps.mean()) <= max(chance, small):
        return [*evidence[:-1], replace(own, second_opinion=Opinion(mujoco.name, other.mean, True))]
    notify(
        f"Warning: the champion scores {own.mean:,.1f} on the {engine.name} engine, but "
        f"{other.mean:,.1f} in MuJoCo, whose figure is the evidence. To search there, give "
        "--engine mujoco."
    )
    smaller = gather_evidence(task, mujoco, players[:-1], *episodes)[0]
    return [*smaller, replace(other, second_opinion=Opinion(engine.name, own.mean, False))]
