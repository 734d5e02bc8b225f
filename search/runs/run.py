"""A whole run: the search with its checkpoints, and then the choice of what it delivers."""

import importlib.metadata
import shlex
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from gpcompile.compiler.policy.policy import Policy, Provenance, graph_of
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import idle_graph
from gpcompile.runtime.tasks import is_gymnasium
from gpcompile.search.champion import Choice, choose
from gpcompile.search.evolution.method import generations, make_algorithm
from gpcompile.search.evolution.settings import Settings, as_dict, as_flags
from gpcompile.search.evolution.to_genome import source_of, with_finite_constants
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs.checkpoints import Watch, identity_of, run_saving
from gpcompile.search.runs.history import Record

_LIBRARIES = ("gpcompile", "brax", "jax", "mujoco", "llvmlite", "numpy")
_GYMNASIUM_LIBRARIES = ("gpcompile", "gymnasium", "jax", "numpy")


def run(
    engine: Engine,
    folder: Path,
    settings: Settings,
    start: Policy | None,
    watch: Watch,
) -> tuple[Choice, Record]:
    """Begin or continue the run in `folder`. One that is stopped delivers the best so far."""
    interface = engine.interface
    start_graph = with_finite_constants(graph_of(start)) if start else None
    with threadpool_limits(1):  # so that rounding does not depend on the number of cores
        algorithm = make_algorithm(engine, settings, start_graph)
        loop = partial(generations, engine, algorithm, settings)
        identity = identity_of(settings, interface, start and start.source)
        saved = run_saving(folder, identity, algorithm, Record(), loop, watch)
        sources = algorithm.contenders()
    # With these among the contenders, no result is worse than its start or than doing nothing.
    baselines = [start_graph] if start_graph else []
    baselines += [] if settings.structure == "keep" else [idle_graph(len(interface.actions))]
    sources += [source_of(graph, settings.genome, interface) for graph in baselines]
    flags, complete = as_flags(settings)
    flags += [f"--from {run_folder.START}"] if start else []
    provenance = provenance_of("evolve", as_dict(settings), flags, complete)
    contenders = [Policy(interface=interface, source=x, provenance=provenance) for x in sources]
    return choose(engine, contenders, settings), saved


def provenance_of(
    verb: str, settings: dict[str, Any], flags: list[str], complete: bool
) -> Provenance:
    """`complete` says whether the flags express all the settings."""
    flags = flags if complete else [*flags, f"--config {run_folder.CONFIG}"]
    libraries = _GYMNASIUM_LIBRARIES if is_gymnasium(settings["task"]) else _LIBRARIES
    return Provenance(
        command=" ".join(["gpcompile", verb, shlex.quote(settings["task"]), *flags]),
        seed=settings["seed"],
        settings=settings,
        versions={name: importlib.metadata.version(name) for name in libraries},
    )
