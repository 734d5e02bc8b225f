"""The order in which a champion is chosen: requirements, safety, margins, and then size."""

from types import SimpleNamespace

import pytest
from support.slider import slider, slider_law

import gpcompile
from gpcompile.runtime import tasks
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.judging.judge import Judge
from gpcompile.search.champion import Standing, choose_champion, rank
from gpcompile.search.runs.finishing import review_champion


def law(operations, gain, failing=0.0, missing=0.0, shortfall=0.0, is_thin=False, falling=0.0):
    return Standing(operations, gain, 0.0, failing, missing, shortfall, is_thin, falling)


@pytest.mark.parametrize(
    ("has_reward", "loser", "winner"),
    [
        (True, law(50, 1000), law(20, 996)),
        (True, law(20, 994), law(50, 1000)),
        (False, law(50, 0.5), law(20, 0.46)),
        (False, law(20, 0.44), law(50, 0.5)),
        (True, law(20, 1000, 0.1, 0.1, 0.01), law(50, 100)),
        (True, law(20, 1000, 1, 1, 0.5), law(50, 100, 1, 1, 0.1)),
        (True, law(20, 1000, 0.04, 0.04, 0.01), law(50, 900)),
        (True, law(20, 1000, failing=0.5), law(50, 800)),
        (True, law(0, 10), law(20, 1000, failing=0.5)),
        (True, law(20, 1000, is_thin=True), law(50, 985)),
        (True, law(50, 900), law(20, 1000, is_thin=True)),
        (True, law(20, 1000, falling=0.01), law(50, 996)),
        (True, law(50, 990), law(20, 1000, falling=0.01)),
    ],
    ids=[
        "a smaller law keeps 99.5%",
        "a smaller law does not",
        "a smaller law keeps most of the margin",
        "a smaller law loses too much margin",
        "requirements come before any gain",
        "the nearest miss",
        "well above the pass rate",
        "off the hard stop",
        "but not by doing nothing",
        "decent margins",
        "but not at any price",
        "fewer falls in extreme episodes",
        "but only among the best",
    ],
)
def test_the_winner_of_two(has_reward, loser, winner):
    task = SimpleNamespace(pass_rate=0.95, has_reward=has_reward)
    assert list(rank(task, [loser, winner])) == [1, 0]
    assert list(rank(task, [winner, loser])) == [0, 1]


def choose(task_file, *equations, spent=0):
    task = tasks.resolve(task_file)
    judge = Judge(task, open_engine(task, "mujoco", threads=1), episodes=16)
    laws = [gpcompile.load_policy(slider_law(x, name=f"law{k}")) for k, x in enumerate(equations)]
    return laws.index(choose_champion(judge, laws, spent).champion)


@pytest.mark.usefixtures("here")
def test_a_requirement_on_the_loop_decides_against_the_better_return():
    ringing, damped = "u = 100 * (goal - x) - 9 * v", "u = 20 * (goal - x) - 9 * v"
    head = 'reward = "-abs(rail.qpos - goal)"'
    assert choose(slider('near = "abs(rail.qpos) < 0.9"', head), ringing, damped) == 0
    assert choose(slider('robust = "phase_margin > 55"', head), ringing, damped) == 1


@pytest.mark.slow
@pytest.mark.usefixtures("here")
def test_a_champion_that_fails_the_review_gives_way_to_a_reserve_that_passes():
    head = 'reward = "-abs(rail.qpos - goal)"'
    task = tasks.resolve(slider('gentle = "abs(rail.qvel) < 0.6"', head))
    judge = Judge(task, open_engine(task, "mujoco", threads=1), episodes=16)
    judge.budget = 100 * task.episode_steps
    hasty, brisk, calm = (
        gpcompile.load_policy(slider_law(f"u = {gain} * (goal - x) - 12 * v", name=f"law{gain}"))
        for gain in (90, 70, 15)
    )

    def delivered(*reserves):
        champion, evidence = review_champion(judge, hasty, reserves, lambda x: x, lambda x: x)
        return champion, not evidence.review.findings

    assert delivered(hasty, brisk, calm) == (calm, True)
    assert delivered(hasty, brisk) == (hasty, False)
