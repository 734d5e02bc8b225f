"""The review's one table, as text and as Markdown."""

import re
import textwrap
from typing import NamedTuple

from gpcompile.compiler.codegen.evidence_text import percent, stated_value
from gpcompile.compiler.text import printable, task_label
from gpcompile.runtime.judging import findings
from gpcompile.runtime.judging.verdicts import Check, NotApplied, RequirementCheck

_TITLES = ("check", "verdict", "limit", "median", "worst", "pass rate", "at least")
_WIDTH = 100


class Row(NamedTuple):
    name: str
    verdict: str
    figures: tuple[str, ...]  # under the titles after the first two. A part of the review has none
    remark: str


class Sheet(NamedTuple):
    """All that a review says in words."""

    headline: str
    findings: tuple[str, ...]
    titles: tuple[str, ...]
    rows: list[Row]
    footnote: str


def sheet_of(check: Check) -> Sheet:
    return Sheet(_headline(check), check.findings, _TITLES, _rows_of(check), _footnote(check))


def _rows_of(check: Check) -> list[Row]:
    """Return a row for each requirement, one for whole episodes, and one for each other part."""
    # Limits of the model that never came near would be a row for every joint.
    shown = [
        requirement
        for requirement in check.requirements
        if not (requirement.implied and requirement.pass_rate == 1)
    ]
    rows = list(map(_requirement_row, shown))
    if hidden := len(check.requirements) - len(shown):
        remark = f"No episode breaks {'this limit' if hidden == 1 else f'these {hidden} limits'}: "
        names = ", ".join(
            printable(requirement.name)
            for requirement in check.requirements
            if requirement not in shown
        )
        rows.append(Row("model limits", "pass", (), f"{remark}{textwrap.shorten(names, 200)}."))
    passes = check.pass_rate >= check.required_pass_rate
    figures = (percent(check.required_pass_rate), "", "", *_rates(check))
    worst_case, long_run, loop = check.worst_case, check.long_run, check.loop
    return [
        *rows,
        Row("episodes", verdict_of(passes), figures, findings.failures_in_words(check)),
        Row(
            "worst case",
            verdict_of(worst_case.passed, not isinstance(worst_case, NotApplied)),
            (),
            findings.worst_case_in_words(check),
        ),
        Row(
            "long run",
            verdict_of(long_run.passed, not isinstance(long_run, NotApplied)),
            (),
            findings.long_run_in_words(check),
        ),
        Row("loop", verdict_of(loop.passed, loop.applies), (), findings.loop_in_words(loop)),
    ]


def _headline(check: Check) -> str:
    return f"The review on {task_label(check.task)} {'passed' if check.passed else 'FAILED'}."


def _footnote(check: Check) -> str:
    return (
        f"{check.episodes:,} held-out episodes, {check.engine} engine, seed {check.seed}. "
        'The column "at least" bounds the true pass rate, with 95% confidence (Clopper-Pearson).'
    )


def as_text(sheet: Sheet) -> str:
    rows = [Row(sheet.titles[0], sheet.titles[1], sheet.titles[2:], ""), *sheet.rows]
    cells = [(row.name, row.verdict, *row.figures) for row in rows]
    widths = [
        max(len(cell[k]) for cell in cells if k < len(cell)) for k in range(len(sheet.titles))
    ]
    lines = [sheet.headline]
    for finding in sheet.findings:
        lines += _wrap(finding, "  - ")
    lines.append("")
    for row, texts in zip(rows, cells, strict=True):
        first = "  ".join(map(str.ljust, texts, widths)) + "  "
        lines += _wrap(row.remark, first) or [first.rstrip()]
    return "\n".join([*lines, "", *_wrap(sheet.footnote, "")])


def as_markdown(sheet: Sheet) -> str:
    blank = [""] * len(sheet.titles[2:])
    table: list[tuple[str, ...]] = [(*sheet.titles, "remark")]
    table += [(row.name, row.verdict, *(row.figures or blank), row.remark) for row in sheet.rows]
    lines = [f"| {' | '.join(map(_escape, cells))} |" for cells in table]
    lines.insert(1, "|" + " --- |" * len(table[0]))
    parts = [
        f"### {_escape(sheet.headline)}",
        "\n".join(f"- {_escape(finding)}" for finding in sheet.findings),
        "\n".join(lines),
        sheet.footnote,
    ]
    return "\n\n".join(filter(None, parts))


def _requirement_row(row: RequirementCheck) -> Row:
    figures = tuple(map(stated_value, (row.limit, row.median, row.worst)))
    rates = ("", "") if row.pass_rate_bound is None else _rates(row)
    return Row(printable(row.name), verdict_of(row.passed), figures + rates, printable(row.text))


def _rates(result: Check | RequirementCheck) -> tuple[str, str]:
    # The bound is rounded down, so that it never claims more than was shown.
    return percent(result.pass_rate), percent(int(1000 * (result.pass_rate_bound or 0)) / 1000)


def verdict_of(passed: bool, applies: bool = True) -> str:
    return "n/a" if not applies else "pass" if passed else "FAIL"


def _wrap(text: str, first: str) -> list[str]:
    width = max(_WIDTH, len(first) + 50)
    return textwrap.wrap(
        text,
        width,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _escape(text: str) -> str:
    """Keep users' text from becoming markup."""
    return re.sub(r"[\\`*_\[\]<>|&$~#!@]", r"\\\g<0>", text)
