"""The box of conditions, starts and commands, and the search in it."""

import dataclasses

import numpy as np
import pytest
from support.rail import rail
from support.task_files import ROBOTS

import gpcompile
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime import tasks
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import play_one
from gpcompile.runtime.judging.ranges import Ranges
from gpcompile.runtime.judging.worst_case import find_hard_cases

pytestmark = pytest.mark.usefixtures("here")
SEEDS = np.arange(4, dtype=np.uint64)


@pytest.mark.parametrize("robot", ["balancer", "quadrotor"])
def test_the_values_that_a_seed_draws_give_its_episode_back(robot):
    policy = gpcompile.load_policy(ROBOTS / "laws" / f"{robot}.json")
    task = dataclasses.replace(tasks.task_of(policy.interface), episode_steps=10)
    ranges, engine = Ranges(task), open_engine(task, "mujoco", threads=1)
    drawn = ranges.drawn(SEEDS)
    usual, given, swapped = (
        play_one(engine, graph_of(policy), x).finals
        for x in (SEEDS, ranges.cases(SEEDS, drawn), ranges.cases(SEEDS, drawn[::-1]))
    )
    assert np.allclose(usual, given, atol=1e-4) and not np.allclose(usual, swapped, atol=0.1)
    assert (drawn >= ranges.low).all() and (drawn <= ranges.high).all()


def test_a_sample_of_corners_has_those_where_the_parts_of_a_kind_go_together():
    ranges = Ranges(tasks.resolve(str(ROBOTS / "quadrotor.toml")))
    corners = ranges.corners(12, np.random.default_rng(0))
    worst = {"delay": 0.01, "frame.mass": 0.8} | {
        x.name: 1.05 for x in ranges.axes if x.kind == "strength"
    }
    assert len(corners) == 12 and worst in [ranges.named(x, "conditions") for x in corners]


@pytest.mark.slow
def test_the_search_finds_the_longest_step_with_the_heaviest_mass():
    policy = gpcompile.load_policy(rail("force = 30 * (goal - x) - 6 * v"))
    task = tasks.task_of(policy.interface)
    engine, rng = open_engine(task, "mujoco", threads=1), np.random.default_rng(0)
    hard = find_hard_cases(task, engine, graph_of(policy), rng, 224)
    found = dict(zip((x.name for x in Ranges(task).axes), hard.values[0], strict=True))
    assert found == pytest.approx({"cart.mass": 1.1, "target": 0.5, "slide.qpos": -0.1})
    assert (np.diff(hard.rollouts.returns[0]) >= 0).all()
