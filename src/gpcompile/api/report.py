"""Reporting on runs."""

import os
from pathlib import Path

from msgspec import Struct

from gpcompile.analysis.html import check_page, write_page
from gpcompile.analysis.report.results import divergences, group_runs, read_runs
from gpcompile.analysis.report.statistics import RankTest, Summary, compare_methods, summarise
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.generated_files import check_replaceable, write_generated
from gpcompile.compiler.log import working

_PAGE = "report.html"


class Report(Struct, frozen=True):
    """`missing` has a line for each run without a return, and `files` the saved assets."""

    page: str
    groups: list[Summary]
    comparisons: list[RankTest]
    missing: list[str]
    files: list[str]
    diverged: list[str]  # a line for each run in whose episodes the simulation diverged


@working("Making the report")
def report(
    source: PathLike,
    output: PathLike | None = None,
    *,
    assets: PathLike | None = None,
    trust: bool = False,
) -> Report:
    """Write one offline page about a run folder, a study's folder or a CSV of returns.

    `output` defaults to report.html, in the folder if `source` is one. With `assets`, each figure
    is also saved in that folder as SVG, and each table as CSV. `trust` lets a task's own code run,
    to draw the memberships of prototypes along an episode.
    """
    source = Path(source)
    page = Path(output or (source / _PAGE if os.path.isdir(source) else _PAGE))
    check_page(page)
    groups, missing = group_runs(read_runs(source), source)

    from gpcompile.analysis.report import report as reporting  # Matplotlib is slow to load

    summed = summarise(groups)
    compared = compare_methods(groups)
    exhibits = reporting.make_exhibits(groups, summed, compared)
    files = {}
    if assets is not None:
        files = {
            Path(assets, name): text for name, text in (exhibit.as_file() for exhibit in exhibits)
        }
    if source.resolve() in (path.resolve() for path in files):
        raise InputError(f"a table would replace {source}. Choose another folder for --assets.")
    for path in files:
        check_replaceable(path)
    too_few = list(dict.fromkeys(test.task for test in compared if test.too_few))
    write_page(
        page,
        reporting.render_page(source.resolve().name, groups, missing, too_few, exhibits, trust),
    )
    write_generated(files)
    return Report(str(page), summed, compared, missing, list(map(str, files)), divergences(groups))
