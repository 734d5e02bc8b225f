"""Tidying, by the command and at the end of a run."""

import json
from pathlib import Path

import pytest
from support.command_line import cli
from support.planted import pendulum_policy
from support.strategies import policy_of
from support.toys import as_task, imitation

import gpcompile
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.policy.sketches import parse_sketch
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.judging.ablation import Ablation
from gpcompile.search.tidying.tidy import Scope, tidy_policy

GALLERY = Path(__file__).parents[2] / "generated"


@pytest.fixture(scope="module")
def tidy_fully():
    """On a task that pays for tanh(2 * i0 - 0.5 * i1 + 0.3), and so for every digit of that."""
    task = as_task(imitation(lambda x: 2 * x[0] - 0.5 * x[1] + 0.3))
    engine = open_engine(task)

    def result_of(text, sketch=None, sums=True):
        policy = policy_of(text, task.interface)
        scope = Scope(sums, sketch and parse_sketch(sketch, task.interface))
        return tidy_policy(Ablation(task, engine, policy), policy, 0, 2_000_000, scope)

    return result_of


@pytest.fixture(scope="module")
def tidy(tidy_fully):
    return lambda *args, **options: list(tidy_fully(*args, **options).policy.source.lines)


def test_what_costs_nothing_goes_and_the_rest_is_ordered_and_rounded(tidy):
    text = "idle = 3e-6 * i3\no0 = tanh(0.30001 - 0.49999 * i1 + 1e-6 * i2 + idle + 2.00002 * i0)"
    assert tidy(text) == ["o0 = tanh(2 * i0 - 0.5 * i1 + 0.3)"]


def test_a_definition_is_tidied_in_place(tidy):
    text = """
        parts(x):
            idle = 3e-6 * i3
            return 2.00002 * x + idle, 0.49999 * i1
        push, pull = parts(i0)
        o0 = tanh(push - pull + 0.3)
    """
    assert tidy(text)[:3] == ["parts(x):", "    return 2 * x, 0.5 * i1", "push, pull = parts(i0)"]


def test_a_constant_in_disguise_joins_the_offset(tidy):
    (line,) = tidy("o0 = tanh(2 * i0 - 0.5 * i1 + 0.7 * cos(1e-4 * i2) - 0.4)")
    assert line == "o0 = tanh(2 * i0 - 0.5 * i1 + 0.3)"


def test_digits_that_matter_stay(tidy):
    text = "o0 = tanh(2 * i0 - 0.5 * i1 + 0.3 + 1234.5 * i2 - fixed(1234.5) * i2)"
    assert tidy(text, sums=False) == [text]


def test_a_persons_own_terms_and_fixed_numbers_stay(tidy):
    sketch = "o0 = tanh(1e-6 * i3 + fixed(0.300001) + ?(i0, i1, i2))"
    text = sketch.replace("?(i0, i1, i2)", "(-0.50001 * i1 + 1e-6 * i2 + 2.00001 * i0)")
    assert tidy(text, sketch) == ["o0 = tanh(1e-6 * i3 + fixed(0.300001) + (2 * i0 - 0.5 * i1))"]


@pytest.mark.parametrize(
    "lines",
    [
        ["o0 = tanh({} - 0.050001 * max(i2 - 300.01, 0))"],
        ["o0 = tanh({} - 0.050001 * (i2 - clip(i2, -300.01, 300.01)))"],
        ["o0 = clip(tanh({}), -5.0001, 5.0001)"],
        ["o0 = where(abs(i2) < 99.99, tanh({}), 1e-6 * i3 + 0.10001 * i2 + 0.2 * i2)"],
        ["o0 = (abs(i2) < 99.99) * tanh({})"],
        ["brake(w) = 0.050001 * max(w - 300.01, 0)", "o0 = tanh({} - brake(i2) - brake(i3))"],
        ["top = 300.01", "over = max(i2 - top, 0)", "o0 = tanh({} - 0.050001 * over)"],
    ],
)
def test_what_no_episode_exercises_stays_as_written(tidy_fully, lines):
    text = "\n".join(lines).format("2.00002 * i0 + 1e-6 * i3 - 0.5 * i1 + 0.3")
    policy, dropped = tidy_fully(text)
    # An offset goes last in its sum.
    after = "\n".join(policy.source.lines).replace(" + 0.3", "")
    assert after == "\n".join(lines).format("2 * i0 - 0.5 * i1")
    assert dropped == ["o0: 1e-6 * i3"]


def test_the_comments_of_what_is_dropped_go_too(tidy_fully):
    policy, _ = tidy_fully(
        "idle = 3e-6 * i3  # unused\n# The law.\n"
        "o0 = tanh(2 * i0\n - 0.5 * i1  # damping\n + idle\n + 1e-6 * i2  # faint\n + 0.3)"
    )
    assert Listing(policy).equation_lines() == [
        "# The law. damping",
        "o0 = tanh(2 * i0 - 0.5 * i1 + 0.3)",
    ]


def test_the_command_writes_new_evidence_and_leaves_its_input(here):
    policy = pendulum_policy("+ 1e-4 * sin(hinge_angle)")
    result = gpcompile.tidy(policy, "tidy.json", steps=400_000)
    saved = gpcompile.load_policy("tidy.json")
    assert result.evidence.mean == result.mean_before == 1000 and "sin" not in result.equations[0]
    assert result.operations < result.operations_before
    assert saved.evidence == result.evidence and Listing(saved).envelope


def test_prototypes_are_refused(here):
    result = cli("tidy -o x.json", GALLERY / "bipedal_walker")
    assert result.exit_code == 2 and "prototypes" in result.stderr


def test_a_run_scores_what_it_prints_and_every_policy_has_an_envelope(here):
    run = gpcompile.evolve("inverted_pendulum", "run", generations=150, progress=False)
    assert run.evidence.mean == gpcompile.evaluate("run").mean
    assert all(x.evidence.visited or x.evidence.mostly_fails for x in run.front)
    assert run.evidence.visited and any(run.evidence.stuck)
    constants = json.loads(Path(run.policy).read_text())["source"]["constants"]
    assert all(float(f"{x:.3g}") == x for x in constants)


def test_a_number_in_a_holes_brackets_stays(tidy):
    sketch = "o0 = tanh(?(i0 + 0.150001, i1))"
    (line,) = tidy("o0 = tanh((2.00001 * (i0 + 0.150001) - 0.5 * i1))", sketch)
    assert "2 * (i0 + 0.150001)" in line
