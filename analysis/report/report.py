"""What a report shows, given its runs, and the page that holds it."""

import itertools
import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from gpcompile.analysis.html import as_link
from gpcompile.analysis.policy_picture import picture_of
from gpcompile.analysis.report import figures
from gpcompile.analysis.report.readability import readability
from gpcompile.analysis.report.results import Groups, RunResult, divergences
from gpcompile.analysis.report.statistics import LEVEL, RankTest, Summary
from gpcompile.analysis.tables import Cell, Table, as_csv, format_cell
from gpcompile.compiler.codegen.evidence_text import RETURNS
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.policy.prototypes import Prototypes
from gpcompile.compiler.templating import fill
from gpcompile.search.history import Iteration

_MEASURES = ("operations", "\N{GREEK SMALL LETTER RHO}_c", "edges", "φ", "network weights")


class Exhibit(NamedTuple):
    """A figure, as SVG, or a table. The page's template has the words for each name."""

    name: str
    content: str | Table

    def as_file(self) -> tuple[str, str]:
        if isinstance(self.content, Table):
            return f"{self.name}.csv", as_csv(self.content)
        return f"{self.name}.svg", self.content


class _Champion(NamedTuple):
    run: RunResult
    size: str
    equations: list[str]
    picture: str
    remark: str = ""


def make_exhibits(
    groups: Groups, summaries: Sequence[Summary], comparisons: Sequence[RankTest]
) -> list[Exhibit]:
    """Make every figure and table that the runs allow. A CSV has only returns."""
    tests = [
        (
            comparison.task,
            comparison.a,
            comparison.b,
            comparison.p,
            comparison.adjusted_p,
            "too few runs" if comparison.too_few else "yes" if comparison.significant else "no",
            comparison.effect,
        )
        for comparison in comparisons
    ]
    quantiles = ("median", "lower quartile", "upper quartile", "worst", "best")
    tables = {
        "summary": Table(
            ("task", "method", "runs", *quantiles), [*map(structs.astuple, summaries)]
        ),
        "tests": Table(("task", "a", "b", "p", "adjusted p", "significant", "effect"), tests),
        **_tables_of_runs(groups),
    }
    return [
        *_figures(groups),
        *(Exhibit(name, table) for name, table in tables.items() if table.rows),
    ]


def render_page(
    title: str,
    groups: Groups,
    missing: Sequence[str],
    too_few: Sequence[str],
    shown: Sequence[Exhibit],
    trust: bool,
) -> str:
    champions = {
        (task, method): list(_champions(runs, trust))
        for task, methods in _where(groups, lambda run: run.policy).items()
        for method, runs in methods.items()
    }
    return fill(
        "pages/report.html.jinja",
        title=title,
        runs=sum(len(runs) for methods in groups.values() for runs in methods.values()),
        missing=missing,
        too_few=too_few,
        diverged=divergences(groups),
        unrewarded=_name_stand_ins(groups),
        exhibits={exhibit.name: exhibit for exhibit in shown},
        champions=champions,
        level=LEVEL,
        format_cell=format_cell,
        as_link=as_link,
    )


def _name_stand_ins(groups: Groups) -> dict[str, str]:
    """Return what stands in for the return, for each task that has no reward."""
    return {
        run.task: RETURNS[run.policy.evidence.objective]
        for run in _all_runs(groups)
        if run.policy and run.policy.evidence and run.policy.evidence.objective != "reward"
    }


def _figures(groups: Groups) -> Iterator[Exhibit]:
    colours = figures.colours_for(groups)
    traced = _where(groups, lambda run: run.history)
    evolved = _where(traced, lambda run: run.policy and not _has_prototypes(run))
    fronted = _where(groups, lambda run: run.front)
    training = "training return"
    returns, sizes = (figures.curve_painter("generation", read) for read in (_return, _size))
    whole = {
        task: {method: list(map(_on_whole_episodes, runs)) for method, runs in methods.items()}
        for task, methods in evolved.items()
    }
    plans = [
        ("returns", groups, figures.paint_boxes, None, "return"),
        ("return-by-generation", whole, returns, "generation", training),
        ("size-by-generation", evolved, sizes, "generation", "operations"),
        ("return-by-time", traced, figures.paint_against_time, "seconds", "return"),
        ("return-by-size", fronted, figures.paint_fronts, "operations", "return"),
    ]
    for name, shown, paint, x_label, y_label in plans:
        if shown:
            yield Exhibit(name, figures.draw_figure(shown, colours, paint, x_label, y_label))
    if learned := _by_prototypes(_where(traced, _has_prototypes)):
        paint = figures.curve_painter("steps", _return)
        colours = figures.colours_for(learned)
        yield Exhibit("learning", figures.draw_figure(learned, colours, paint, "steps", training))


def _return(line: Iteration) -> float | None:
    """Return the mean of a learner's policy, or else the best of a search."""
    return line.mean if line.mean is not None else line.best


def _on_whole_episodes(run: RunResult) -> RunResult:
    """Drop the generations with short episodes, whose returns would not compare."""
    longest = max(line.episode_steps for line in run.history)
    return structs.replace(
        run, history=[line for line in run.history if line.episode_steps == longest]
    )


def _budget(run: RunResult) -> str:
    limits = ((key, run.settings.get(key)) for key in ("minutes", "generations", "steps"))
    return " or ".join(f"{format_cell(limit)} {key}" for key, limit in limits if limit)


def _size(line: Iteration) -> float:
    return line.operations


def _has_prototypes(run: RunResult) -> bool:
    return run.policy is not None and isinstance(run.policy.source, Prototypes)


def _by_prototypes(groups: Groups) -> Groups:
    def label(run: RunResult) -> str:
        assert run.policy
        return f"K = {run.policy.provenance.settings.get('prototypes')} ({run.method})"

    return {
        task: {label(method[0]): method for method in methods.values()}
        for task, methods in groups.items()
    }


def _where(groups: Groups, test: Callable[[RunResult], object]) -> Groups:
    kept: Groups = {}
    for run in filter(test, _all_runs(groups)):
        kept.setdefault(run.task, {}).setdefault(run.method, []).append(run)
    return kept


def _all_runs(groups: Groups) -> Iterator[RunResult]:
    return (run for methods in groups.values() for runs in methods.values() for run in runs)


def _tables_of_runs(groups: Groups) -> dict[str, Table]:
    spent = ("steps", "seconds", "steps a second")
    rows = [
        (run.task, run.method, run.seed, run.value, *_measures(run), *_cost_cells(run))
        for run in _all_runs(groups)
        if run.policy or run.history
    ]
    medians = [
        (*names, *map(_median, list(zip(*method_rows, strict=True))[4:]))
        for names, method_rows in itertools.groupby(rows, lambda row: row[:2])
    ]
    cut = 2 + len(_MEASURES)
    return {
        "readability": Table(("task", "method", *_MEASURES), [median[:cut] for median in medians]),
        "cost": Table(
            ("task", "method", *spent, "budget"),
            [
                (*median[:2], *median[cut:], _budget(groups[str(median[0])][str(median[1])][0]))
                for median in medians
            ],
        ),
        "runs": Table(("task", "method", "seed", "return", *_MEASURES, *spent), rows),
    }


def _measures(run: RunResult) -> tuple[Cell, ...]:
    return (
        (*readability(run.policy), None)
        if run.policy
        else (run.operations, *[None] * 3, run.parameters)
    )


def _cost_cells(run: RunResult) -> tuple[Cell, ...]:
    if not run.history:
        return None, None, None
    last = run.history[-1]
    return last.steps, last.seconds, last.steps / last.seconds if last.seconds else None


def _median(cells: Iterable[Cell]) -> float | None:
    known = [cell for cell in cells if isinstance(cell, int | float) and not math.isnan(cell)]
    return statistics.median(known) if known else None


def _champions(runs: Sequence[RunResult], trust: bool) -> Iterator[_Champion]:
    """Yield each run's champion, the best first.

    Memberships need an episode, so only the best has them.
    """
    for rank, run in enumerate(sorted(runs, key=lambda run: -run.value)):
        assert run.policy
        listing = listing_of(run.policy)
        picture = ""
        remark = ""
        if rank == 0 or not _has_prototypes(run):
            try:
                picture = picture_of(listing, trust)
            except InputError as error:
                remark = f"Its memberships cannot be drawn here: {error}"
        yield _Champion(run, listing.size(), listing.equation_lines(), picture, remark)
