"""The default search on an engine that plays thousands of episodes in the time of one."""

import numpy as np
import pytest
from support.toys import as_task, exactly, imitation, settings_for

from gpcompile.compiler.policy.policy import named_graph_of
from gpcompile.runtime.evaluation import generator
from gpcompile.search import methods
from gpcompile.search.champion import fresh_means
from gpcompile.search.history import Record

WIDTH = 16_896


def search(generations, speed=1.0, **budget):
    """Gives the shape of each batch, the most lineages, and the best return."""
    task = as_task(imitation(lambda x: 2 * x[0] * x[1]))
    engine, settings = exactly("native", task.simulator), settings_for(task, **budget)
    engine.width, batches, run, rivals = WIDTH, [], engine.run, 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gpcompile.search.evolution.method.speed_of", lambda *_: speed)
        optimizer = methods.METHODS["default"].start(task, engine, settings, None)
    engine.run = lambda *args: batches.append((played := run(*args)).returns.shape) or played
    for k in range(generations):
        optimizer.step(generator(0, k), k / generations, Record(k))
        state = optimizer.state
        rivals = max(rivals, len(state.lineages))
    engine.run = run
    graphs = [named_graph_of(x, task.interface).graph for x in optimizer.contenders()]
    return np.array(batches), rivals, fresh_means(task, engine, graphs, settings).max()


@pytest.mark.parametrize(("speed", "expected"), [(1, 16), (1e12, 40)], ids=["plain", "shapes"])
def test_a_timed_run_fills_it_with_islands_and_episodes_and_few_candidates(speed, expected):
    batches, rivals, best = search(150, speed, minutes=1)
    episodes = batches.prod(axis=1)  # a few are first looks at new lineages
    assert np.quantile(episodes, 0.1) > 0.85 * WIDTH and episodes.max() <= WIDTH
    assert batches[:, 0].max() <= 2200 and rivals == expected
    assert best > -0.5  # a linear law gets -23


def test_a_budget_of_steps_is_not_spent_on_filling_it():
    batches, rivals, _ = search(20, steps=10**6)
    assert batches.prod(axis=1).max() <= 256 and rivals == 8
