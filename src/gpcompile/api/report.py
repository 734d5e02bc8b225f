"""Reporting on runs."""

import os
from pathlib import Path

from msgspec import Struct

from gpcompile.analysis.html import check_page
from gpcompile.analysis.report.results import grouped, read_runs
from gpcompile.analysis.report.statistics import RankTest, Summary, comparisons, summaries
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike, write_output

_PAGE = "report.html"


class Report(Struct, frozen=True):
    """`missing` has a line for each run without a return, and `files` the saved assets."""

    page: str
    groups: list[Summary]
    comparisons: list[RankTest]
    missing: list[str]
    files: list[str]


def report(
    source: PathLike, output: PathLike | None = None, *, assets: PathLike | None = None
) -> Report:
    """Write one offline page about a run folder, a study's folder or a CSV of returns.

    `output` defaults to report.html, in the folder if `source` is one. With `assets`, each figure
    is also saved in that folder as SVG, and each table as CSV.
    """
    source = Path(source)
    page = Path(output or (source / _PAGE if os.path.isdir(source) else _PAGE))
    check_page(page)
    groups, missing = grouped(read_runs(source), source)

    from gpcompile.analysis.report import report as reporting  # Matplotlib is slow to load

    summed, compared = summaries(groups), comparisons(groups)
    exhibits = reporting.exhibits(groups, summed, compared)
    files = {}
    if assets is not None:
        files = {Path(assets, name): text for name, text in (x.as_file() for x in exhibits)}
    if source.resolve() in (path.resolve() for path in files):
        raise InputError(f"a table would replace {source}. Choose another folder for --assets.")
    write_output(page, reporting.page(source.resolve().name, groups, missing, exhibits))
    for path, text in files.items():
        write_output(path, text)
    return Report(str(page), summed, compared, missing, list(map(str, files)))
