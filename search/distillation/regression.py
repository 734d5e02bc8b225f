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
_STRAY = 0.1  # an error, in half ranges
_FEW = 0.02  # the share of rows that may have such an error
# How much is taken from a long log.
_MOST_VALUES = 400_000
_ROW_LIMITS = (10_000, 60_000)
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
    parts = _split_rows(rows, settings)
    data = rows.data
    student = Student(log.interface, settings, data, settings.memory)
    fitting, choosing, judging = (
        Regression(student.frame, data, part, every_row=k == 2) for k, part in enumerate(parts)
    )
    sources: list[Source] = []
    is_exact = False
    if not settings.sketch:
        plain_laws = find_plain_laws(
            log.interface, data, parts[0] | parts[1], settings.memory > 0, may_hold_outputs
        )
        laws, is_exact = _try_on_saturated_rows(
            plain_laws, Regression(student.frame, data, parts[0] | parts[1])
        )
        limit = settings.max_operations or (None if is_exact else student.limit)
        sources += [law for law in laws if _is_allowed(law, log, settings, limit)]
        is_exact = is_exact and sources[-1:] == laws[-1:]
    plain = len(sources)
    if not is_exact:
        sources += _grow_laws(student, fitting, settings)
    graphs = [named_graph_of(source, log.interface).graph for source in sources]
    errors = (choosing.errors_of(graph) / choosing.reaches for graph in graphs)
    losses = np.array([np.square(error, dtype=float).mean() for error in errors])
    losses[:plain] /= 1 + _ALIKE  # where it is as good, the plain law wins
    if is_exact:  # those rows alone may not need every term
        losses[-1] = 0
        losses[:-1] = np.maximum(losses[:-1], 2 * _EXACT)
    sizes = [count_operations(graph) for graph in graphs]
    front = sorted(front_of(-losses, sizes), key=sizes.__getitem__)
    champion = next(k for k in front if losses[k] <= (1 + _ALIKE) * losses.min() + _EXACT)
    if may_hold_outputs:
        _check_no_copy(rows, inputs_read(graphs[champion]))
    return [
        Law(sources[k], _measure_fit(rows, judging, sources[k]))
        for k in front[: front.index(champion) + 1]
    ]


def _take_rows(log: Log) -> _Rows:
    """Return the whole rows. An observation that the log lacks is 0, so that no law reads it."""
    count = len(log.actions)
    firsts = np.zeros(len(log.actions), bool)
    firsts[[stretch.start for stretch in log.stretches]] = True
    most = int(np.clip(_MOST_VALUES // log.observations.shape[1], *_ROW_LIMITS))
    taken = np.arange(count)
    if count > most:
        starts = np.linspace(0, count - most // _PIECES, _PIECES).astype(int)
        taken = np.unique(starts[:, None] + np.arange(most // _PIECES))
        notify(f"Note: the law is fitted to {len(taken):,} rows, from {_PIECES} parts of the log.")
    is_logged = [observation.name in log.columns for observation in log.interface.observations]
    seen = np.where(is_logged, log.observations[taken], 0).astype("f")
    whole = np.isfinite(seen).all(axis=1)
    taken = taken[whole]
    firsts = firsts[taken] | (np.diff(taken, prepend=-2) > 1)
    data = Demonstrations(seen[whole], log.actions[taken].astype("f"), firsts, False)
    return _Rows(log, data, log.dropped + int(np.sum(~whole)))


def _try_on_saturated_rows(
    plain_laws: PlainLaws, regression: Regression
) -> tuple[list[Equations], bool]:
    """Try the plain laws on the saturated rows too. Return them, and whether the last is exact."""
    if plain_laws.kicked is None:
        return [], False
    plain, kicked = (
        regression.errors_of(named_graph_of(law, regression.frame.interface).graph)
        / regression.reaches
        for law in (plain_laws.laws[-1], plain_laws.kicked)
    )
    kicks = np.square(kicked).mean() < (1 - _ALIKE) * np.square(plain).mean()
    strays = np.mean(np.abs(kicked if kicks else plain) > _STRAY, axis=0).max()
    laws = [*plain_laws.laws[:-1], plain_laws.kicked if kicks else plain_laws.laws[-1]]
    return laws, plain_laws.is_exact and bool(strays < _FEW)


def _is_allowed(source: Source, log: Log, settings: LawSettings, limit: int | None) -> bool:
    graph = named_graph_of(source, log.interface).graph
    cells = sum(node.op in FILTERS for node in graph.nodes)
    return cells <= settings.memory and (limit is None or count_operations(graph) <= limit)


def _check_no_copy(rows: _Rows, read: Sequence[int]) -> None:
    """Refuse a law that only copies a column, which is more likely a second motor's command."""
    interface = rows.log.interface
    data = rows.data
    for k, j in itertools.product(read, range(len(interface.actions))):
        column = data.observations[:, k]
        action = data.actions[:, j]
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
        path = student.grow(fitting, student.first, errors_only)
        fits += [
            fit
            for stage in path[:-1]
            for fit in student.prune(fitting, stage, size_of(stage.model) - 4)
        ]
        fits += student.prune(fitting, path[-1])
    half = student.halfway(path)
    if path[-1].loss > _EXACT:
        for blocks in student.recipes:
            if (wider := student.add_hidden_units(fitting, half, blocks)).loss < (
                1 - _ALIKE
            ) * half.loss:
                fits += student.prune(fitting, wider, student.limit // 2)
    whole = Regression(student.frame, fitting.data, np.ones(len(fitting.data.firsts), bool))
    return [student.source(whole, fit) for fit in fits]


def _split_rows(rows: _Rows, settings: LawSettings) -> list[NDArray[np.bool_]]:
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
            log.columns[observation.name]
            for observation in log.interface.observations
            if observation.name in log.columns
        )
        raise InputError(f"{log.path}: no reading ever changes ({names}). Were the sensors on?")
    parts = np.searchsorted(_CUTS, np.cumsum(usable) / usable.sum())
    return [usable & (parts == k) for k in range(3)]


def _measure_fit(rows: _Rows, judging: Regression, source: Source) -> Fit:
    """Measure the law as it is printed."""
    log = rows.log
    errors = judging.errors_of(graph := named_graph_of(source, log.interface).graph)
    sizes = np.sqrt(np.square(errors, dtype=float).mean(axis=0))
    deviations = judging.targets.std(axis=0)
    return Fit(
        log=log.path.name,
        rows=len(rows.data.firsts),
        held_out=len(errors),
        dropped=rows.dropped,
        gaps=log.gaps,
        errors=tuple(float(f"{size:.3g}") for size in sizes),
        deviations=tuple(float(f"{deviation:.3g}") for deviation in deviations),
        visited=visited_in(rows.data.observations, inputs_read(graph)),
    )
