"""The trial of first laws that come in several versions."""

import numpy as np
import pytest
from support.slider import slider

from gpcompile.compiler.policy.equations import parse_for
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.tasks import resolve
from gpcompile.search.evolution.ask_tell import Problem
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.evolution.grow_prune.screening import screen_versions
from gpcompile.search.evolution.settings import GrowPruneSettings
from gpcompile.search.starts.start import Start


@pytest.mark.parametrize(
    ("budget", "gains", "episodes"),
    [(600, [40, 4, 0.5, -40], 16), (400, [4, 0.5, -40], 12), (10, [0.5], 0)],
)
def test_the_best_version_that_the_budget_could_try_comes_first(
    tmp_path, monkeypatch, budget, gains, episodes
):
    monkeypatch.chdir(tmp_path)
    task = resolve(slider('near = "peak(abs(x - goal), 0.8) < 0.02"'))
    engine, played = open_engine(task, "mujoco", threads=1), []

    def play(programs, steps):
        played.append(len(programs.entries))
        return engine.run(programs, np.arange(played[-1], dtype=np.uint64)[:, None], steps)

    def start(name, gain):
        return Start(name, parse_for(f"u = {gain} * (goal - x) - 10 * v", task.interface))

    versions = {gain: start("spring", gain) for gain in (0.5, -40, 4, 40)}
    alone = start("alone", 1)
    settings = GrowPruneSettings(task="", algorithm="")
    problem = Problem(task.interface, settings, None, 0, np.zeros((1, 3)), 50, play=play, task=task)
    best, others = screen_versions([*versions.values(), alone], problem, Plan(), budget)
    assert best == [versions[gains[0]], alone]
    assert others == [versions[gain] for gain in gains[1:]]
    assert sum(played) == episodes
