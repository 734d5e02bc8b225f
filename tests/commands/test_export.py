"""`import`, `export`, `verify`, `show` and `diff` on the command line."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from scipy import stats

import gpcompile
from gpcompile.cli import main

IMPORT = "import law.txt -o policy.json --task inverted_pendulum"


def run(command, status=0):
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("law.txt").write_text("slide = tanh(2 * hinge_angle + 0.36 * hinge_velocity)")
    run(IMPORT)


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_json_results():
    shown = json.loads(run("show policy.json --json --range hinge_angle=-0.2:0.2").stdout)
    assert shown["equations"] == ["slide = tanh(2 * hinge_angle + 0.36 * hinge_velocity)"]
    assert shown["operations"] == json.loads(run(f"{IMPORT} --json").stdout)["operations"] == 3
    assert shown["proved"]["nan"]["ruled_out"]
    files = json.loads(run("export policy.json -o vendor/law.c --json").stdout)["files"]
    assert files == ["vendor/law.c", "vendor/law.h"]
    assert json.loads(run("verify policy.json vendor/law.c --json").stdout)["passed"]


def test_check_exits_1_with_a_diff_when_the_policy_has_changed():
    run("export policy.json -o law.py --target numpy")
    Path("law.py").write_bytes(Path("law.py").read_bytes().replace(b"\n", b"\r\n"))
    assert "up to date" in run("export policy.json -o law.py --check").stdout
    Path("law.txt").write_text(Path("law.txt").read_text().replace("0.36", "0.4"))
    run(IMPORT)
    before = snapshot()
    diff = run("export policy.json -o law.py --check", 1).stdout
    assert "+K_SLIDE_HINGE_VELOCITY = 0.4" in diff
    assert "differs from the policy" in run("verify policy.json law.py", 1).stdout
    assert snapshot() == before
    assert "(numpy)" in run("export policy.json -o law.py").stdout


def test_check_covers_the_header_and_a_missing_file():
    run("export policy.json -o law.c")
    Path("law.h").write_text(Path("law.h").read_text().replace("0.04f", "0.05f"))
    assert "-#define LAW_PERIOD 0.05f" in run("export policy.json -o law.c --check", 1).stdout
    assert "period in its header" in run("verify policy.json law.c", 1).stdout
    Path("law.h").unlink()
    assert "law.h does not exist" in run("export policy.json -o law.c --check", 1).stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("export missing.json -o law.py", "cannot read missing.json"),
        ("export law.txt -o law.py", "use `gpcompile import`"),
        ("export policy.json -o law.rs", "ends in .py or .c"),
        ("export policy.json -o mine.c", "mine.h was not written by gpcompile"),
        ("export policy.json -o law.txt/law.py", "cannot write law.txt/law.py"),
        ("export policy.json -o law.py --targte c", "Did you mean"),
        ("verify policy.json missing.py", "cannot read missing.py"),
        ("show policy.json --format tex", "Did you mean 'text'"),
        ("show policy.json --range hinge_angel=0:1", "Did you mean 'hinge_angle'"),
        ("show policy.json --range i0=1", "NAME=LOW:HIGH"),
        ("show policy.json --range i0=2:1", "low 2.0 above high 1.0"),
        ("diff policy.json policy.json --episodes 1", "at least 2"),
        ("import law.txt -o law.txt --task inverted_pendulum", "is not an imported policy"),
        ("import law.txt -o policy.json", "--task TASK or --observations N"),
        ("import law.txt -o policy.json --task hoper", "Did you mean 'hopper'"),
        ("import law.txt -o policy.json --task hopper", "line 1, column 18: unknown name"),
        ("import law.txt -o policy.json --task hopper --observations 3", "Leave out"),
        ("import law.txt -o policy.json --observations 1000000000", "from 1 to 4,096"),
        ("import law.txt -o policy.json --observations a,a", "a name of its own"),
        ("import genome.npy -o policy.json", "--config"),
    ],
)
def test_bad_input_exits_2_and_harms_nothing(command, message):
    Path("mine.h").write_text("/* a person's header */")
    before = snapshot()
    result = run(command, 2)
    assert message in result.stderr
    assert not result.stdout
    assert snapshot() == before


def test_import_does_not_replace_an_evolved_policy():
    Path("policy.json").write_text(Path("policy.json").read_text().replace('"import"', '"evolve"'))
    assert "is not an imported policy" in run(IMPORT, 2).stderr


def test_import_warns_on_stderr():
    assert "Warning: i4 and i5 are read as" in run(f"{IMPORT} --cgpax").stderr


def test_these_commands_never_load_jax():
    commands = ["--help", IMPORT, "diff policy.json policy.json --episodes 0"]
    commands += [f"export policy.json -o {rest}" for rest in ("a.c", "b.py --target numpy", "c.py")]
    commands += [f"show policy.json --format {name}" for name in ("text", "latex", "svg")]
    script = (
        "import sys; from gpcompile.cli import main\n"
        f"for command in {commands}: main(command.split(), standalone_mode=False)\n"
        "sys.exit('jax' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "</svg>" in done.stdout


def test_every_public_name_loads():
    assert all(callable(getattr(gpcompile, name)) for name in gpcompile.__all__)


def test_diff_pairs_returns_from_the_same_starts():
    Path("law.txt").write_text("slide = 0")
    run(IMPORT.replace("policy.json", "idle.json"))
    result = json.loads(run("diff idle.json policy.json --episodes 8 --seed 3 --json").stdout)
    returns = result["returns"]
    assert returns["old"] == list(gpcompile.evaluate("idle.json", episodes=8, seed=3).returns)
    assert (returns["better"], returns["worse"]) == (8, 0)
    interval = stats.ttest_rel(returns["new"], returns["old"]).confidence_interval()
    change, margin = returns["change"], returns["margin"]
    assert (change - margin, change + margin) == pytest.approx(interval)
    assert "over 8 paired episodes" in result["text"]
