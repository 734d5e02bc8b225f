"""The manual's links lead somewhere, its tables are current, and its study is one."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from gpcompile.analysis.study.spec import read_study

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), ROOT / "generated/README.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_has_its_target(page):
    for path, heading in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings]


def test_the_tables_of_figures_are_those_of_the_stored_results():
    command = [sys.executable, ROOT / "benchmarks/write_tables.py", "--check"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_example_of_a_study_means_what_it_says(tmp_path):
    text = (ROOT / "docs/reference/studies.md").read_text()
    (file := tmp_path / "study.toml").write_text(text.split("```toml")[1].split("```")[0])
    jobs = read_study(file)
    budgets = {job.method: (job.kind, job.settings["minutes"]) for job in jobs}
    assert len(jobs) == 35
    assert budgets["tiny"] == ("evolve", 2) and budgets["five-prototypes"] == ("learn", None)
