"""What tidying does to a tuned first law, whose structure it keeps."""

import pytest
from support.slider import slider, slider_law

import gpcompile
from gpcompile.compiler.policy.equations import parse_for
from gpcompile.compiler.policy.sketches import parse_sketch
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.judging.ablation import Ablation
from gpcompile.runtime.tasks import resolve
from gpcompile.search.starts.limit import LIMIT
from gpcompile.search.tidying.polishing import with_short_products, without_idle_filters
from gpcompile.search.tidying.tidy import Scope, tidy_policy

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture
def task():
    return resolve(slider('near = "abs(rail.qpos) < 0.9"', 'reward = "-abs(rail.qpos - goal)"'))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("-1 * x + 1 * v - 1 * goal", "-x + v - goal"),
        ("2 * (x * v) - 3 * (v * v)", "2 * x * v - 3 * v^2"),
        ("(-0.2 * x)^2 + (-0.2 * x)^3", "(0.2 * x)^2 + (-0.2 * x)^3"),
    ],
)
def test_products_are_written_plainly(task, before, after):
    (line,) = with_short_products(parse_for(f"u = {before}", task.interface))
    assert line.body.text == after


@pytest.mark.parametrize(("seconds", "after"), [(0.001, "2 * rate(x)"), (0.01, "2 * smooth(x)")])
def test_a_filter_goes_only_if_it_is_far_quicker_than_the_period(task, seconds, after):
    law = parse_for(f"smooth(y) = lowpass(rate(y), {seconds})\nu = 2 * smooth(x)", task.interface)
    assert without_idle_filters(law, task.interface.period)[-1].body.text == after


def test_limits_that_no_episode_reaches_go_or_shrink_and_like_terms_merge(task):
    text = f"""{LIMIT.source}
error = goal - x
total = integral(limit(error, 7), 500)
u = 60 * limit(error, 0.1) - 5 * v + 20 * total - 7 * v + 1e-6 * x"""
    policy = gpcompile.load_policy(slider_law(text))
    ablation = Ablation(task, open_engine(task, "mujoco", threads=1), policy)
    tidied = tidy_policy(ablation, policy, 0, 10_000, Scope(False, None, is_derived=True)).policy
    assert tidied.source.lines[-2:] == (
        "total = integral(error, 0.5)",
        "u = 60 * limit(error, 0.1) - 12 * v + 20 * total",
    )


def test_tuning_cannot_turn_a_band_negative(task):
    sketch = parse_sketch(f"{LIMIT.source}\nu = 3 * limit(x, 0.5) + clip(v, 2, 4)", task.interface)
    assert [x.value for x in sketch.constants if x.positive] == [0.5]


def test_an_integral_that_needs_much_of_the_action_still_gets_a_limit_near_its_need(task):
    """It reaches 0.3 to 0.4, where a quarter of the action's range would allow only 0.5."""
    text = (
        "total = integral(fixed(0.35) + 0.1 * x, 500)\nu = 200 * (goal - x) - 25 * v + 20 * total"
    )
    policy = gpcompile.load_policy(slider_law(text))
    ablation = Ablation(task, open_engine(task, "mujoco", threads=1), policy)
    tidied = tidy_policy(ablation, policy, 0, 10_000, Scope(False, None, is_derived=True)).policy
    assert tidied.source.lines[0].endswith(", 1)")
