"""Reports on a CSV: the tests, the runs that are missing, and files as people save them."""

import csv
import json
import math
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.command_line import cli
from support.strategies import equations, plain_interface, policy_of

from gpcompile.analysis.report.figures import resample
from gpcompile.analysis.report.readability import readability
from gpcompile.analysis.report.returns_csv import read_returns
from gpcompile.analysis.report.statistics import mann_whitney
from gpcompile.cli import main
from gpcompile.compiler.policy.genomes import Cgp, CgpNode, Lgp, LgpLine
from gpcompile.compiler.policy.policy import Policy, Provenance
from gpcompile.search.history import Iteration

HEADER = "task,method,seed,return\n"
CLEAN = HEADER + "hop,a,1,1200.5\nhop,a,2,-3\nhop,b,1,0.25\nhop,b,2,1e3\n"


def report(text, *options):
    Path("runs.csv").write_text(text, newline="")
    return cli("report runs.csv --json", *options)


def rows(**methods):
    lines = (
        f"hop,{name},{k},{x}\n" for name, returns in methods.items() for k, x in enumerate(returns)
    )
    return HEADER + "".join(lines)


def test_p_values_are_two_sided_and_corrected_for_a_tasks_pairs(here):
    text = rows(a=range(5), b=range(10, 15), c=(0.5, 10.5, 11.5, 12.5, 20))
    found = json.loads(report(text + "swim,a,0,1\nswim,b,0,2\n").stdout)["comparisons"]
    assert [(x["task"], x["a"], x["b"]) for x in found] == [
        ("hop", "a", "b"), ("hop", "a", "c"), ("hop", "b", "c"), ("swim", "a", "b")
    ]  # fmt: skip
    # Of the 252 ways to rank five and five, one on each side separates them wholly.
    assert found[0]["p"] == pytest.approx(2 / 252) and found[0]["effect"] == -1
    assert found[0]["adjusted_p"] == pytest.approx(6 / 252) and found[0]["significant"]
    assert found[1]["p"] == pytest.approx(24 / 252) and not found[1]["significant"]
    assert found[1]["effect"] == pytest.approx(2 * 4 / 25 - 1)


def test_ties_follow_the_normal_approximation():
    # U is 60 against a mean of 50, and 18 of the 20 values share a rank.
    deviation = math.sqrt(100 / 12 * (21 - (18**3 - 18) / (20 * 19)))
    p, _ = mann_whitney([1000] * 10, [1000] * 8 + [1, 2])
    assert p == pytest.approx(math.erfc(9.5 / deviation / math.sqrt(2)))
    assert mann_whitney([1000] * 10, [1000] * 4) == (1, 0)


def test_few_runs_with_ties_get_the_exact_p_value():
    # Of the 20 ways to rank three and three, one on each side separates them wholly.
    assert mann_whitney([1000] * 3, [5] * 3) == pytest.approx((2 / 20, 1))
    assert mann_whitney([1, 1, 2], [1, 2, 2])[0] == 1


def test_missing_runs_are_named_and_left_out(here):
    result = report(rows(a=(1, "NaN", "", 4), b=(5, 6, 7)))
    found = json.loads(result.stdout)
    assert [(x["runs"], x["median"]) for x in found["groups"]] == [(2, 2.5), (3, 6)]
    for name in ("hop, a, seed 1 is left out", "hop, a, seed 2", "hop, b, seed 3 is missing"):
        assert name in result.stderr and name in Path("report.html").read_text()
    assert len(found["missing"]) == 3


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("1200", "1,200"),
        CLEAN.replace("1200.5", '"1,200.5"').replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace(",", " , ").replace("hop , b , 2", "HOP , B , 2.0"),
        "Returns, final\n\n" + CLEAN.replace(HEADER, HEADER.upper()).replace("\n", "\n,,,\n\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("\n", ";\n"),
        CLEAN.replace("hop,b,1", HEADER + "hop,b,1"),
        "".join(f"note,{','.join(x.split(',')[::-1])}\n" for x in CLEAN.split()),
    ],
)
def test_a_csv_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    (path := tmp_path / "runs.csv").write_text(text, newline="")
    read = ["{} {} {} {}".format(*row) for row in read_returns(path)]
    assert read == ["hop a 1 1200.5", "hop a 2 -3.0", "hop b 1 0.25", "hop b 2 1000.0"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        (HEADER, "holds no runs"),
        (CLEAN.replace("return", "reward"), "lacks return"),
        (rows(a=(1, 2), b=("nan", "")), "no run of 'b' on 'hop' has a return"),
        (CLEAN + "hop,A,2,7\n", "lines 3 and 6 are both"),
        (CLEAN + "hop,a,3,good\n", "line 6: the return 'good' is not a number"),
        (CLEAN + "hop,a,3,1,5\n", "line 6 has more cells"),
        (CLEAN + ",a,3,1\n", "line 6 has no task"),
        (CLEAN + 'hop,a,3,"1,5"\n', "another decimal mark"),
        (CLEAN + 'hop,"a,3,1\n', "not valid CSV"),
        (HEADER + 'hop,a,1,"1,200"\n', "could mark decimals or thousands"),
        (rows(**{f"m{k}": [1] for k in range(51)}), "50 methods"),
    ],
)
def test_a_csv_that_is_wrong_or_ambiguous_gets_its_cause_named(here, text, message):
    result = report(text)
    assert result.exit_code == 2 and message in result.stderr and "runs.csv" in result.stderr
    assert not Path("report.html").exists()


def test_names_stay_text_in_saved_tables_and_read_back_the_same(here):
    names = ["=1+1", "-2", "@x", "<script>", "'quoted"]
    report(rows(**dict.fromkeys(names, (-1, -2))), "--assets", "saved")
    saved = list(csv.DictReader(Path("saved/summary.csv").read_text().splitlines()))
    assert [x["method"] for x in saved] == ["'=1+1", "'-2", "'@x", "<script>", "''quoted"]
    assert saved[0]["median"] == "-1.5"
    Path("again.csv").write_text(rows(**{x["method"]: [0] for x in saved}))
    assert [row.method for row in read_returns(Path("again.csv"))] == names


def test_any_name_can_be_printed_and_none_steers_the_terminal(here):
    Path("runs.csv").write_text(rows(**{"Zoë\x1b[2J": [1]}), encoding="utf-8")
    printed = CliRunner(charset="ascii").invoke(main, ["report", "runs.csv"]).stdout_bytes
    assert "Zoë\\x1b[2J".encode() in printed


def test_a_report_replaces_only_its_own_files(here):
    Path("mine.html").write_text("<p>mine")
    assert "not written by gpcompile" in report(CLEAN, "-o", "mine.html").stderr
    assert "ends in .html" in report(CLEAN, "-o", "runs.csv").stderr
    Path("tests.csv").write_text(CLEAN)
    assert "would replace tests.csv" in cli("report tests.csv --assets .").stderr
    assert Path("mine.html").read_text() == "<p>mine" and Path("tests.csv").read_text() == CLEAN


def test_phi_counts_each_equation_written_out():
    text = "x = i0 * 2\no0 = tanh(sin(exp(x)) + x)\no1 = tanh(i1)\no2 = tanh(i0 - i1)"
    # The first has 9 symbols, 5 operations, 2 that are not arithmetic, and 1 composition of those.
    first = 79.1 - 0.2 * 9 - 0.5 * 5 - 3.4 * 2 - 4.5
    alone = readability(equations("\n".join(text.splitlines()[:2])))
    assert (alone.phi, alone.edges, alone.operations) == (pytest.approx(first), 7, 4)
    assert readability(equations(text, actions=3)).phi == pytest.approx(79.1 - 0.6 - 0.5)


@pytest.mark.parametrize(
    ("genome", "share"),
    [
        (Cgp((), (CgpNode("add", 0, 1), CgpNode("mul", 0, 0), CgpNode("sin", 2, 3)), (4,)), 2 / 50),
        (
            Lgp((), 1, (LgpLine(3, "sin", 0, 0), LgpLine(2, "abs", 0, 3), LgpLine(3, "add", 2, 1))),
            2 / 15,
        ),
    ],
)
def test_the_complexity_used_counts_active_genes(genome, share):
    settings = {"algorithm": "ga", "nodes": 50, "lines": 15}
    provenance, interface = Provenance(command="test", settings=settings), plain_interface(2, 1)
    policy = Policy(interface=interface, source=genome, provenance=provenance)
    assert readability(policy).complexity_used == share
    assert readability(policy_of(genome, interface)).complexity_used is None


def test_curves_hold_a_run_that_has_ended_or_diverged():
    runs = [
        [Iteration(k, best) for k, best in enumerate(bests, 1)] for bests in ([1, 2], [5, None, 7])
    ]
    grid, values = resample(runs, "generation", lambda line: line.best)
    assert grid.tolist() == [1, 2, 3] and values.tolist() == [[1, 2, 2], [5, 5, 7]]
