"""Laws from a log alone. Its first stretch is fitted, its second chooses, and its last judges."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.graph import FILTERS, count_operations, inputs_read
from gpcompile.compiler.log import notify
from gpcompile.compiler.logs.reading import Log
from gpcompile.compiler.policy.envelope import visited_in
from gpcompile.compiler.policy.policy import Equations, Fit, named_graph_of
from gpcompile.search.distillation.least_squares import Demonstrations, Fitted, Regression
from gpcompile.search.distillation.plain import PlainLaws, find_plain_laws
from gpcompile.search.distillation.structure import Student
from gpcompile.search.laws.model import size_of
from gpcompile.search.laws.space import LawSettings
from gpcompile.search.laws.to_genome import Source
from gpcompile.search.pareto import front_of

_CUTS = (0.6, 0.8)
_LEAST_ROWS = 50
_ALIKE = 0.05  # more of the mean square error is not worth one operation more
_EXACT = 1e-7
_STRAY, _FEW = 0.1, 0.02  # an error in half ranges, and the share of rows that may have it
_MOST_VALUES, _ROW_LIMITS = 400_000, (10_000, 60_000)  # that are taken from a long log
_PIECES = 10  # in which those are spread over it


class Law(NamedTuple):
    source: Source
    fit: Fit


class _Rows(NamedTuple):
    log: Log
    data: Demonstrations
    dropped: int  # with a value missing


def fit_log(log: Log, settings: LawSettings, may_hold_outputs: bool = False) -> list[Law]:
    """Return the laws worth their size, the smallest first. The champion is the last.

    The observations `may_hold_outputs` of the controller if the user did not name them.
    """
    rows = _take_rows(log)
    parts, data = _stretches(rows, settings), rows.data
    student = Student(log.interface, settings, data, settings.memory)
    fitting, choosing, judging = (
        Regression(student.frame, data, part, every_row=k == 2) for k, part in enumerate(parts)
    )
    sources: list[Source] = []
    is_exact = False
    if not settings.sketch:
        found = find_plain_laws(
            log.interface, data, parts[0] | parts[1], settings.memory > 0, may_hold_outputs
        )
        laws, is_exact = _held_to_limits(
            found, Regression(student.frame, data, parts[0] | parts[1])
        )
        limit = settings.max_operations or (None if is_exact else student.limit)
        sources += [x for x in laws if _is_allowed(x, log, settings, limit)]
        is_exact = is_exact and sources[-1:] == laws[-1:]
    plain = len(sources)
    if not is_exact:
        sources += _grow_laws(student, fitting, settings)
    graphs = [named_graph_of(x, log.interface).graph for x in sources]
    errors = (choosing.errors_of(x) / choosing.reaches for x in graphs)
    losses = np.array([np.square(x, dtype=float).mean() for x in errors])
    losses[:plain] /= 1 + _ALIKE  # where it is as good, the plain law wins
    if is_exact:  # those rows alone may not need every term
        losses[-1] = 0
        losses[:-1] = np.maximum(losses[:-1], 2 * _EXACT)
    sizes = [count_operations(x) for x in graphs]
    front = sorted(front_of(-losses, sizes), key=sizes.__getitem__)
    champion = next(k for k in front if losses[k] <= (1 + _ALIKE) * losses.min() + _EXACT)
    if may_hold_outputs:
        _check_no_copy(rows, inputs_read(graphs[champion]))
    return [
        Law(sources[k], _judged(rows, judging, sources[k]))
        for k in front[: front.index(champion) + 1]
    ]


def _take_rows(log: Log) -> _Rows:
    """Return the whole rows. An observation that the log lacks is 0, so that no law reads it."""
    count, firsts = len(log.actions), np.zeros(len(log.actions), bool)
    firsts[[x.start for x in log.stretches]] = True
    most = int(np.clip(_MOST_VALUES // log.observations.shape[1], *_ROW_LIMITS))
    taken = np.arange(count)
    if count > most:
        starts = np.linspace(0, count - most // _PIECES, _PIECES).astype(int)
        taken = np.unique(starts[:, None] + np.arange(most // _PIECES))
        notify(f"Note: the law is fitted to {len(taken):,} rows, from {_PIECES} parts of the log.")
    is_logged = [x.name in log.columns for x in log.interface.observations]
    seen = np.where(is_logged, log.observations[taken], 0).astype("f")
    whole = np.isfinite(seen).all(axis=1)
    taken = taken[whole]
    firsts = firsts[taken] | (np.diff(taken, prepend=-2) > 1)
    data = Demonstrations(seen[whole], log.actions[taken].astype("f"), firsts, False)
    return _Rows(log, data, log.dropped + int(np.sum(~whole)))


def _held_to_limits(found: PlainLaws, regression: Regression) -> tuple[list[Equations], bool]:
    """Try the plain laws on the rows at a limit too. Return them, and whether the last is exact."""
    if found.kicked is None:
        return [], False
    plain, kicked = (
        regression.errors_of(named_graph_of(x, regression.frame.interface).graph)
        / regression.reaches
        for x in (found.laws[-1], found.kicked)
    )
    kicks = np.square(kicked).mean() < (1 - _ALIKE) * np.square(plain).mean()
    strays = np.mean(np.abs(kicked if kicks else plain) > _STRAY, axis=0).max()
    laws = [*found.laws[:-1], found.kicked if kicks else found.laws[-1]]
    return laws, found.is_exact and bool(strays < _FEW)


def _is_allowed(source: Source, log: Log, settings: LawSettings, limit: int | None) -> bool:
    graph = named_graph_of(source, log.interface).graph
    cells = sum(node.op in FILTERS for node in graph.nodes)
    return cells <= settings.memory and (limit is None or count_operations(graph) <= limit)


def _check_no_copy(rows: _Rows, read: Sequence[int]) -> None:
    """Refuse a law that only copies a column, which is more likely a second motor's command."""
    interface, data = rows.log.interface, rows.data
    for k, j in itertools.product(read, range(len(interface.actions))):
        column, action = data.observations[:, k], data.actions[:, j]
        if len(interface.observations) > 1 and np.allclose(np.abs(column), np.abs(action), 1e-4, 0):
            raise InputError(
                f"{rows.log.path}: {interface.observations[k].name} only repeats "
                f"{interface.actions[j].name}, so it may be another output. Name the columns that "
                "the controller read with --observations."
            )


def _grow_laws(student: Student, fitting: Regression, settings: LawSettings) -> list[Source]:
    """Return laws of every size, with any of the operators."""
    # An early term may only have stood in for a later one, so each stage is pruned a little. And
    # a measurement's rate can hide that of its error, so one path is not offered it.
    fits = list[Fitted]()
    for errors_only in (True, False) if settings.memory else (False,):
        path = student.grown(fitting, student.first, errors_only)
        fits += [
            x for own in path[:-1] for x in student.pruned(fitting, own, size_of(own.model) - 4)
        ]
        fits += student.pruned(fitting, path[-1])
    half = student.halfway(path)
    for blocks in student.recipes if path[-1].loss > _EXACT else ():
        if (bent := student.bent(fitting, half, blocks)).loss < (1 - _ALIKE) * half.loss:
            fits += student.pruned(fitting, bent, student.limit // 2)
    whole = Regression(student.frame, fitting.data, np.ones(len(fitting.data.firsts), bool))
    return [student.source(whole, x) for x in fits]


def _stretches(rows: _Rows, settings: LawSettings) -> list[NDArray[np.bool_]]:
    """Return the rows that fit, choose and judge. A rate is not known at a stretch's first row."""
    log, data = rows.log, rows.data
    usable = ~data.firsts if settings.memory or settings.sketch else np.ones_like(data.firsts)
    if usable.sum() < _LEAST_ROWS:
        raise InputError(
            f"{log.path} has {usable.sum()} usable rows, after {rows.dropped} with a value missing "
            f"and {log.gaps} gaps in time. It needs {_LEAST_ROWS}."
        )
    if not np.ptp(data.observations, axis=0).any():
        names = ", ".join(
            log.columns[x.name] for x in log.interface.observations if x.name in log.columns
        )
        raise InputError(f"{log.path}: no reading ever changes ({names}). Were the sensors on?")
    parts = np.searchsorted(_CUTS, np.cumsum(usable) / usable.sum())
    return [usable & (parts == k) for k in range(3)]


def _judged(rows: _Rows, judging: Regression, source: Source) -> Fit:
    """Measure the law as it is printed."""
    log = rows.log
    errors = judging.errors_of(graph := named_graph_of(source, log.interface).graph)
    sizes, spreads = (
        np.sqrt(np.square(errors, dtype=float).mean(axis=0)),
        judging.targets.std(axis=0),
    )
    return Fit(
        log=log.path.name,
        rows=len(rows.data.firsts),
        held_out=len(errors),
        dropped=rows.dropped,
        gaps=log.gaps,
        errors=tuple(float(f"{x:.3g}") for x in sizes),
        deviations=tuple(float(f"{x:.3g}") for x in spreads),
        visited=visited_in(rows.data.observations, inputs_read(graph)),
    )
