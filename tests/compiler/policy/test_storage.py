import json
import re

import msgspec
import pytest
from hypothesis import given
from msgspec import structs
from support.strategies import policies, policy_of

import gpcompile
from gpcompile.compiler.policy.genomes import Cgp, CgpNode
from gpcompile.compiler.policy.policy import Evidence
from gpcompile.compiler.policy.storage import read_policy, write_policy
from gpcompile.runtime import tasks

EVIDENCE = Evidence(
    episodes=100,
    episode_steps=1000,
    seed=1,
    engine="native",
    mean=990.5,
    median=1000.0,
    deviation=9.5,
    worst=50.0,
    best=1000.0,
    ended_early=1,
    diverged=0,
    idle_mean=23.5,
)
GENOME = Cgp((0.5,), (CgpNode("sin", 1, 0, 2.5), CgpNode("add", 5, 3)), (6,))
POLICY = structs.replace(
    policy_of(GENOME, tasks.resolve("inverted_pendulum").interface), evidence=EVIDENCE
)


@pytest.fixture
def edited(tmp_path):
    def read(old, new):
        (path := tmp_path / "policy.json").unlink(missing_ok=True)
        write_policy(POLICY, path)
        text = path.read_text()
        assert old in text
        path.write_bytes(text.replace(old, new).encode())
        return gpcompile.load_policy(path)

    return read


@given(policies())
def test_policies_come_back_unchanged(tmp_path_factory, policy):
    write_policy(policy, path := tmp_path_factory.getbasetemp() / "round-trip.json")
    assert read_policy(path) == policy


def test_each_gene_has_a_line_of_its_own(tmp_path):
    write_policy(POLICY, tmp_path / "policy.json")
    assert '      ["sin", 1, 0, 2.5],' in (tmp_path / "policy.json").read_text().splitlines()
    assert gpcompile.load_policy(tmp_path) == POLICY


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ('{\n  "format', '\ufeff{"format'),
        ('"format_version": 3', '"format_version": 3.0'),
        ("1, 0, 2.5", '1.0, "0", "2.5"'),
    ],
)
def test_untidy_files_give_the_same_policy(edited, old, new):
    assert edited(old, new) == POLICY


def test_evidence_survives_a_stated_range_but_not_a_changed_gene(edited):
    assert edited('"unit": "rad",', '"unit": "rad", "low": -1, "high": 1,').evidence == EVIDENCE
    assert edited("2.5]", "2.6]").evidence is None


def test_nor_a_changed_period_name_unit_or_order(edited):
    position, angle = (
        json.dumps(msgspec.to_builtins(x)) + ",\n      " for x in POLICY.interface.observations[:2]
    )
    for old, new in [
        ('"period": 0.04', '"period": 0.02'),
        (position + angle, angle + position),
        ('"unit": "rad",', '"unit": "deg",'),
        ('"high": 1.0', '"high": 0.5'),
    ]:
        assert edited(old, new).evidence is None, new


def test_the_controller_states_the_evidence_and_the_period():
    text = gpcompile.show(POLICY).text
    assert "Call it every 0.04 s." in text
    assert (
        "Mean return 990.5 over 100 held-out episodes; the zero-action baseline scores 23.5."
        in text
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            'version": 3',
            'version": 4',
            "format version is 4, but this gpcompile reads up to version 3",
        ),
        ('"format_version": 3,', "", 'it needs "format_version"'),
        ('"sin"', '"sinn"', "unknown operator 'sinn'. Did you mean 'sin'?"),
        ('"period"', '"periode"', "unknown key 'periode'. Did you mean 'period'?"),
        ('"generalized"', '"Generalised"', "Did you mean 'generalized'?"),
        ('"add", 5', '"add", 6', "source.nodes[1], which is value 6: it reads 6"),
        ("[6]", "[6, 6]", "2 entries for 1 actions"),
        ("[6]", "[6,]", "no comma after a last item"),
        ("2.5]", "1e39]", "not a finite float32"),
        ('"low": -1.0', '"low": 2', "low 2.0 above high 1.0"),
        ('"period"', '"task": null, "period"', "'task' is given twice"),
    ],
)
def test_mistakes_are_refused(edited, old, new, message):
    with pytest.raises(gpcompile.InputError, match=rf"policy\.json: .*{re.escape(message)}"):
        edited(old, new)
