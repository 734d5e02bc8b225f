"""The review's one table, as text and as Markdown."""

import re
import textwrap
from typing import NamedTuple

from gpcompile.compiler.codegen.evidence_text import percent, stated_value
from gpcompile.compiler.text import printable, task_label
from gpcompile.runtime.judging import findings
from gpcompile.runtime.judging.verdicts import Check, NotApplied, RequirementCheck

TITLES = ("check", "verdict", "limit", "median", "worst", "pass rate", "at least")
_WIDTH = 100


class Row(NamedTuple):
    name: str
    verdict: str
    figures: tuple[str, ...]  # under the last five titles. A part of the review has none
    remark: str


def rows_of(check: Check) -> list[Row]:
    """Return a row for each requirement, one for whole episodes, and one for each other part."""
    # Limits of the model that never came near would be a row for every joint.
    shown = [x for x in check.requirements if not (x.implied and x.pass_rate == 1)]
    rows = list(map(_requirement_row, shown))
    if hidden := len(check.requirements) - len(shown):
        remark = f"No episode breaks {'this limit' if hidden == 1 else f'these {hidden} limits'}: "
        names = ", ".join(printable(x.name) for x in check.requirements if x not in shown)
        rows.append(Row("model limits", "pass", (), f"{remark}{textwrap.shorten(names, 200)}."))
    passes = check.pass_rate >= check.required_pass_rate
    figures = (percent(check.required_pass_rate), "", "", *_rates(check))
    worst_case, long_run, loop = check.worst_case, check.long_run, check.loop
    return [
        *rows,
        Row("episodes", _verdict(passes), figures, findings.failures_in_words(check)),
        Row(
            "worst case",
            _verdict(worst_case.passed, not isinstance(worst_case, NotApplied)),
            (),
            findings.worst_case_in_words(check),
        ),
        Row(
            "long run",
            _verdict(long_run.passed, not isinstance(long_run, NotApplied)),
            (),
            findings.long_run_in_words(check),
        ),
        Row("loop", _verdict(loop.passed, loop.applies), (), findings.loop_in_words(loop)),
    ]


def headline(check: Check) -> str:
    return f"The review on {task_label(check.task)} {'passed' if check.passed else 'FAILED'}."


def footnote(check: Check) -> str:
    return (
        f"{check.episodes:,} held-out episodes, {check.engine} engine, seed {check.seed}. "
        'The true pass rate is "at least" that with 95% confidence (Clopper-Pearson).'
    )


def as_text(check: Check) -> str:
    rows = [Row(*TITLES[:2], TITLES[2:], ""), *rows_of(check)]
    cells = [(x.name, x.verdict, *x.figures) for x in rows]
    widths = [max(len(x[k]) for x in cells if k < len(x)) for k in range(len(TITLES))]
    lines = [headline(check)]
    for finding in check.findings:
        lines += _wrapped(finding, "  - ")
    lines.append("")
    for row, texts in zip(rows, cells, strict=True):
        first = "  ".join(map(str.ljust, texts, widths)) + "  "
        lines += _wrapped(row.remark, first) or [first.rstrip()]
    return "\n".join([*lines, "", *_wrapped(footnote(check), "")])


def as_markdown(check: Check) -> str:
    table: list[tuple[str, ...]] = [(*TITLES, "remark")]
    table += [(x.name, x.verdict, *(x.figures or [""] * 5), x.remark) for x in rows_of(check)]
    lines = [f"| {' | '.join(map(_escaped, cells))} |" for cells in table]
    lines.insert(1, "|" + " --- |" * len(table[0]))
    parts = [
        f"### {_escaped(headline(check))}",
        "\n".join(f"- {_escaped(x)}" for x in check.findings),
        "\n".join(lines),
        footnote(check),
    ]
    return "\n\n".join(filter(None, parts))


def _requirement_row(row: RequirementCheck) -> Row:
    figures = tuple(map(stated_value, (row.limit, row.median, row.worst)))
    rates = ("", "") if row.pass_rate_bound is None else _rates(row)
    return Row(printable(row.name), _verdict(row.passed), figures + rates, printable(row.text))


def _rates(found: Check | RequirementCheck) -> tuple[str, str]:
    # The bound is rounded down, so that it never claims more than was shown.
    return percent(found.pass_rate), percent(int(1000 * (found.pass_rate_bound or 0)) / 1000)


def _verdict(passed: bool, applies: bool = True) -> str:
    return "n/a" if not applies else "pass" if passed else "FAIL"


def _wrapped(text: str, first: str) -> list[str]:
    width = max(_WIDTH, len(first) + 50)
    return textwrap.wrap(
        text,
        width,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _escaped(text: str) -> str:
    """Keep users' text from becoming markup."""
    return re.sub(r"[\\`*_\[\]<>|&$~#!@]", r"\\\g<0>", text)
