"""How much of a search's steps its ending may take shares of."""

from pathlib import Path

from gpcompile.runtime import tasks
from gpcompile.search.runs.finishing import cap_steps

BALANCER = Path(__file__).parents[2] / "examples/robots/balancer.toml"


def test_only_a_long_search_is_capped():
    task = tasks.resolve(BALANCER)  # five time steps in a period, and two actuators
    assert cap_steps(task, 10**8) == 10**8
    assert cap_steps(task, 10**10) == cap_steps(task, 10**11) == 1_500_000_000
