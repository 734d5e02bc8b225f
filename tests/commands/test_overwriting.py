"""No command replaces a file that a person made or edited."""

from pathlib import Path

import pytest
from support.command_line import cli

SAMPLES = Path(__file__).parents[1] / "compatibility/samples"
IMPORT = "import law.txt -o policy.json --task inverted_pendulum"
EVOLVE = "evolve inverted_pendulum --generations 2 --out run --resume"
STUDY = "study study.toml --out out --workers 0"


@pytest.fixture(autouse=True)
def project(here, unverified):
    Path("law.txt").write_text("slide = tanh(2 * hinge_angle + 0.36 * hinge_velocity)")
    Path("runs.csv").write_text("task,method,seed,return\nhop,a,1,3\nhop,b,1,4")
    Path("study.toml").write_text(
        'tasks="inverted_pendulum"\nmethods="cgp"\nseeds=1\ngenerations=1'
    )
    assert cli(IMPORT).exit_code == 0


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "file", "old", "new"),
    [
        (IMPORT, "policy.json", "0.36", "0.4"),
        ("export policy.json -o law.py", "law.py", "ANGLE = 2.0", "ANGLE = 3.0"),
        ("export policy.json -o law.c", "law.h", "#endif", "#define MINE 1\n#endif"),
        (EVOLVE, "run/controller.py", "import jax", "import os, jax"),
        (EVOLVE, "run/policy.json", '"unit": "rad"', '"unit": "rad", "low": -1'),
        (EVOLVE, "run/front/000.json", '"unit": "rad"', '"unit": "rad", "low": -1'),
        (STUDY, "out/returns.csv", "return", "return,my notes"),
        ("report runs.csv", "report.html", "</h1>", "</h1><p>My conclusions"),
        ("report runs.csv --assets figs", "figs/summary.csv", "hop", "Hopper"),
        ("replay policy.json -o page.html", "page.html", "</h1>", "</h1><p>Mine"),
    ],
)  # fmt: skip
def test_its_own_file_is_replaced_only_until_it_is_edited(line, file, old, new):
    assert cli(line).exit_code == 0
    path = Path(file)
    path.write_bytes(
        path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    )  # as git may
    assert cli(line).exit_code == 0 and not any(Path().rglob("*.bak"))
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    before, result = snapshot(), cli(line)
    assert result.exit_code == 2 and path.name in result.stderr and snapshot() == before


def test_assets_spare_a_users_file_of_the_same_name():
    Path("figs").mkdir()
    Path("figs/tests.csv").write_text("mine")
    before, result = snapshot(), cli("report runs.csv --assets figs")
    assert result.exit_code == 2 and "figs/tests.csv" in result.stderr and snapshot() == before


def test_a_controller_without_a_checksum_is_kept_aside_and_not_imported_if_it_shows_an_edit():
    head, _, code = (SAMPLES / "controller.c").read_text().partition("do not edit.")
    edited = f"{head}do not edit.{code.replace('tanhf(', 'sinf(')}"
    Path("law.c").write_text(edited)
    assert "was edited since" in cli("import law.c -o again.json").stderr
    assert "kept as law.c.bak" in cli("export policy.json -o law.c").stderr
    assert Path("law.c.bak").read_text() == edited


def test_the_comment_of_an_edited_controller_is_not_imported():
    assert cli("export policy.json -o law.c").exit_code == 0
    Path("law.c").write_text(Path("law.c").read_text().replace("0.36f", "0.9f"))
    result = cli("import law.c -o again.json")
    assert result.exit_code == 2 and "its code and its comment may differ" in result.stderr
