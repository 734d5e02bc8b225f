"""The gallery's tables, from each entry's policy.json and run.toml, and from entries.toml."""

import functools
import math
import tomllib

from markdown_tables import Table
from measure import ROOT

import gpcompile

GALLERY = ROOT / "generated"
SECTIONS = tomllib.loads((GALLERY / "entries.toml").read_text())


@functools.cache
def load_entry(name: str):
    return gpcompile.load_policy(GALLERY / name)


def read_run(name: str) -> dict:
    return tomllib.loads((GALLERY / name / "run.toml").read_text())


def format_return(value: float, size: float | None = None) -> str:
    """Round to at least three significant digits of `size`, which is the value by default."""
    size = abs(value if size is None else size)
    decimals = 0 if size >= 100 else 1 if size >= 10 else 3
    return f"{round(value, decimals) + 0.0:,.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def describe_return(name: str) -> str:
    evidence = load_entry(name).evidence
    if evidence.objective == "margin":
        return "no reward"
    error = evidence.deviation / math.sqrt(evidence.episodes)
    mean = format_return(evidence.mean)
    return f"{mean} ± {format_return(error, evidence.mean)}" if error > 1e-6 else mean


def describe_baseline(name: str) -> str:
    evidence = load_entry(name).evidence
    return format_return(evidence.idle_mean, evidence.mean)


def describe_failures(name: str) -> str:
    evidence = load_entry(name).evidence
    return f"{evidence.failed / evidence.episodes:.0%}"


def describe_pass_rate(name: str) -> str:
    return f"{load_entry(name).evidence.pass_rate:.1%}"


def describe_review(name: str) -> str:
    return "passes" if load_entry(name).evidence.review.passed else "fails"


def describe_delay(name: str) -> str:
    margins = load_entry(name).evidence.margins
    delay = next((x.high for x in margins if x.condition == "delay"), None)
    return "" if delay is None else f"{1e3 * delay:.3g}"


def describe_size(name: str) -> str:
    return str(gpcompile.show(load_entry(name)).operations)


def describe_minutes(name: str) -> str:
    run = read_run(name)
    return f"{run['cores'] * run['seconds'] / 60:.1f}" if "seconds" in run else ""


def describe_build(name: str) -> str:
    return read_run(name)["build"]


RESULT = {"return": describe_return, "operations": describe_size}
REVIEW = {"pass rate": describe_pass_rate, "`check`": describe_review}
BASELINE = {
    "zero-action baseline": describe_baseline,
    "episodes that fail": describe_failures,
    "delay margin, ms": describe_delay,
}
ORIGIN = {"core-minutes": describe_minutes, "build": describe_build}


def tabulate_section(section: str, columns: dict) -> Table:
    rows = [
        [f"[{name}]({name}/controller.py)", *(cell(name) for cell in columns.values()), summary]
        for name, summary in SECTIONS[section].items()
    ]
    return [["task", *columns, "what the law does"], *rows]


def tabulate_headline() -> Table:
    columns = RESULT | REVIEW | {"core-minutes": describe_minutes}
    headings, *rows = tabulate_section("robots", columns)
    return [headings, *([link.replace("](", "](generated/"), *rest] for link, *rest in rows)]


def tabulate_hand_written() -> Table:
    rows = [["robot", "evolved law", "operations", "hand-written law, tuned", "operations"]]
    for path in sorted(ROOT.glob("examples/robots/laws/*.json")):
        policy = gpcompile.load_policy(path)
        evolved = format_return(load_entry(path.stem).evidence.mean), describe_size(path.stem)
        written = format_return(policy.evidence.mean), str(gpcompile.show(policy).operations)
        rows.append([path.stem, *evolved, *written])
    return rows


TABLES = {
    "headline": tabulate_headline,
    "hand_written": tabulate_hand_written,
    "robots": functools.partial(tabulate_section, "robots", RESULT | REVIEW | ORIGIN),
    "leaderboard": functools.partial(tabulate_section, "leaderboard", RESULT | ORIGIN),
    **{
        section: functools.partial(tabulate_section, section, RESULT | BASELINE | ORIGIN)
        for section in ("playground", "brax", "robust")
    },
}
