"""Laws from a log alone. Its first stretch is fitted, its second chooses, and its last judges."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.graph import count_operations, inputs_read
from gpcompile.compiler.policy.envelope import visited_in
from gpcompile.compiler.policy.policy import Fit, named_graph_of
from gpcompile.search.distillation.least_squares import Fitted, Regression
from gpcompile.search.distillation.logs import Log
from gpcompile.search.distillation.structure import Student
from gpcompile.search.laws.model import size_of
from gpcompile.search.laws.space import LawSettings
from gpcompile.search.laws.to_genome import Source
from gpcompile.search.pareto import front_of

_CUTS = (0.6, 0.8)
_LEAST_ROWS = 50
_ALIKE = 0.05  # more of the mean square error is not worth one operation more
_EXACT = 1e-7


class Law(NamedTuple):
    source: Source
    fit: Fit


def fit_log(log: Log, settings: LawSettings) -> list[Law]:
    """Smallest first. The champion is the last."""
    student = Student(log.interface, settings, log.data, settings.memory)
    fitting, choosing, judging = (
        Regression(student.frame, log.data, rows, every_row=k == 2)
        for k, rows in enumerate(_stretches(log, settings))
    )
    whole = Regression(student.frame, log.data, np.ones(len(log.data.firsts), bool))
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
    losses = np.array([choosing.losses(x.model, x.distribution.mean[None])[0] for x in fits])
    sources = [student.source(whole, x) for x in fits]
    sizes = [count_operations(named_graph_of(x, log.interface).graph) for x in sources]
    front = sorted(front_of(-losses, sizes), key=sizes.__getitem__)
    champion = next(k for k in front if losses[k] <= (1 + _ALIKE) * losses.min() + _EXACT)
    return [
        Law(sources[k], _judged(log, judging, sources[k]))
        for k in front[: front.index(champion) + 1]
    ]


def _stretches(log: Log, settings: LawSettings) -> list[NDArray[np.bool_]]:
    """A rate is not known at the first row after a gap."""
    usable = (
        ~log.data.firsts
        if settings.memory or settings.sketch
        else np.ones(len(log.data.firsts), bool)
    )
    if usable.sum() < _LEAST_ROWS:
        raise InputError(
            f"{log.name} has {usable.sum()} usable rows, after {log.dropped} with a value missing "
            f"and {log.gaps} gaps in time. It needs {_LEAST_ROWS}."
        )
    parts = np.searchsorted(_CUTS, np.cumsum(usable) / usable.sum())
    return [usable & (parts == k) for k in range(3)]


def _judged(log: Log, judging: Regression, source: Source) -> Fit:
    """The law as it is printed."""
    errors = judging.errors_of(graph := named_graph_of(source, log.interface).graph)
    sizes, spreads = (
        np.sqrt(np.square(errors, dtype=float).mean(axis=0)),
        judging.targets.std(axis=0),
    )
    return Fit(
        log=log.name,
        rows=len(log.data.firsts),
        held_out=len(errors),
        dropped=log.dropped,
        gaps=log.gaps,
        errors=tuple(float(f"{x:.3g}") for x in sizes),
        deviations=tuple(float(f"{x:.3g}") for x in spreads),
        visited=visited_in(log.data.observations, inputs_read(graph)),
    )
