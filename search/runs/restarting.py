"""Going on from a checkpoint whose state this release cannot read."""

import contextlib
import math
from pathlib import Path

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.graph import Graph, count_operations
from gpcompile.compiler.log import notify
from gpcompile.compiler.policy.policy import named_graph_of
from gpcompile.compiler.policy.storage import read_policy
from gpcompile.runtime.engines.base import Engine
from gpcompile.search.method import Law
from gpcompile.search.runs.checkpoints import Checkpoint, Restart
from gpcompile.search.runs.curve import pick_best
from gpcompile.search.runs.folder import POLICY
from gpcompile.search.runs.resume import Request

_EPISODES = 16


def plan_restart(
    request: Request, engine: Engine, folder: Path, checkpoint: Checkpoint, progress: float
) -> Restart:
    """Choose the best of the checkpoint's laws, and of what the run delivered, to go on from."""
    delivered = [read_policy(folder / POLICY).source] if (folder / POLICY).exists() else []
    graphs: dict[Law, Graph] = {}
    for law in (*delivered, *checkpoint.laws, *checkpoint.drafts):
        with contextlib.suppress(InputError):  # as for a weight that has run away to infinity
            graphs[law] = named_graph_of(law, request.task.interface).graph
    if progress < 1:
        place = "the best law in it" if graphs else "its start, since it holds no law yet"
        notify(f"Note: another release saved this search, so it goes on from {place}.")
    if not graphs:
        return Restart(progress)
    best = list(graphs)[pick_best(engine, [*graphs.values()], _EPISODES, request.settings.seed)]
    limit = getattr(request.settings, "max_operations", None)
    limit = math.inf if limit is None else limit
    laws = [
        law
        for law in graphs
        if law not in checkpoint.drafts and count_operations(graphs[law]) <= limit
    ]
    return Restart(progress, best, tuple(laws))
