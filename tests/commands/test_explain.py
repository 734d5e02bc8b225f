"""gpcompile explain"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.command_line import cli
from support.planted import pendulum_policy
from support.strategies import policy_of

import gpcompile
from gpcompile.compiler.policy.prototypes import Prototype, Prototypes
from gpcompile.compiler.policy.storage import write_policy
from gpcompile.runtime import tasks

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.xdist_group("explain")


@pytest.fixture(scope="module")
def plain():
    return gpcompile.explain(pendulum_policy())


def verdicts(explanation):
    return {x.term: x.verdict for x in explanation.terms}


def test_a_linear_laws_gains_are_its_weights(plain):
    gains = dict(zip(plain.gains.columns, plain.gains.matrix[0], strict=True))
    weights = {"slider_position": 0.1111, "hinge_angle": 2.346, "slider_velocity": 0.2222}
    assert gains == pytest.approx(weights | {"hinge_velocity": 0.2345})
    assert (
        np.abs([*plain.gains.outputs, *plain.gains.point[2:]]).max() < 1e-5
        and plain.evidence.mean == 1000
    )


def test_shares_add_up_and_a_needed_term_or_sensor_shows(plain):
    assert sum(x.share for x in plain.terms) == pytest.approx(1, abs=1e-3)
    assert verdicts(plain)["2.3456 * hinge_angle"] == "needed"
    angle = plain.observations[1]
    assert angle.stuck < 200 and -0.05 < angle.low < 0 < angle.high < 0.05
    assert not plain.actions[0].chatters and "hinge_angle" in " ".join(plain.findings)
    assert plain.margins[0].condition == "delay"


def test_it_finds_a_dead_term_and_a_constant_in_disguise():
    found = gpcompile.explain(
        pendulum_policy("+ 1e-4 * sin(hinge_angle) + 0.5 * cos(hinge_angle) - 0.5")
    )
    assert verdicts(found)["0.0001 * sin(hinge_angle)"] == "dead"
    assert verdicts(found)["0.5 * cos(hinge_angle)"] == "constant"
    assert verdicts(found)["-0.5"] == "needed"
    assert "constant in disguise: 0.5 does as well" in " ".join(found.findings)


def test_it_finds_an_action_that_chatters():
    found = gpcompile.explain(pendulum_policy("+ 0.07 * cos(phase(12.5))"))
    assert found.actions[0].chatters and found.actions[0].reversals > 0.9
    assert any("slide chatters" in x for x in found.findings)


def test_memory_has_columns_and_rows_of_its_own():
    before = "swing = rate(hinge_angle)\ndrift = integral(0.02 * slider_position, 1)"
    gains = gpcompile.explain(pendulum_policy("+ 0.01 * swing + drift", before)).gains
    slopes = {
        row: dict(zip(gains.columns, x, strict=True))
        for row, x in zip(gains.rows, gains.matrix, strict=True)
    }
    assert (slopes["slide"]["swing"], slopes["slide"]["drift"]) == (0.01, 1)
    assert slopes["into drift"]["slider_position"] == 0.02


def test_each_prototype_has_its_share():
    near = [Prototype(1.0, (k,), (0.05 * k, 0.5 * k, 0.1 * k, 0.1 * k)) for k in (-3.0, 3.0)]
    source = Prototypes(0.5, (1.0,) * 4, (*near, Prototype(1.0, (1.0,), (9.0, 0.0, 0.0, 0.0))))
    found = gpcompile.explain(policy_of(source, tasks.resolve("inverted_pendulum").interface))
    assert [x.verdict for x in found.prototypes] == ["needed", "needed", "dead"]
    assert found.prototypes[0].share > 0.1 > 1e-6 > found.prototypes[2].share and not found.terms


def test_saving_gives_an_imported_law_its_evidence_and_its_envelope(here):
    write_policy(pendulum_policy(), Path("law.json"))
    assert "nothing records" in Path(gpcompile.export("law.json", "a.py").files[0]).read_text()
    result = cli("explain law.json --save --json -o page.html")
    assert (
        json.loads(result.stdout)["page"] == "page.html"
        and "stroke-width" in Path("page.html").read_text()
    )
    assert not gpcompile.verify("law.json", "a.py").passed
    text = Path(gpcompile.export("law.json", "a.py").files[0]).read_text()
    assert "nothing records" not in text and "return if stuck" in gpcompile.show("law.json").text


@pytest.mark.parametrize(
    ("line", "message"),
    [("--save --backend spring", "own task"), ("--episodes 1", "episodes"), ("-o x.txt", ".html")],
)
def test_bad_options_are_refused(here, line, message):
    shutil.copy(ROOT / "generated/hopper/policy.json", here)
    result = cli(f"explain policy.json {line}")
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.slow
def test_saved_evidence_on_a_task_file_has_mujocos_opinion(here):
    write_policy(gpcompile.load_policy(ROOT / "generated/furuta"), Path("law.json"))
    gpcompile.explain("law.json", episodes=2, save=True)
    evidence = gpcompile.load_policy("law.json").evidence
    assert evidence.second_opinion.agrees and evidence.visited and evidence.margins
