"""A whole run: the search with its checkpoints, and then the choice of what it delivers."""

import contextlib
import importlib.metadata
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from threadpoolctl import threadpool_limits

from gpcompile.compiler.policy import Policy, Provenance, graph_of
from gpcompile.runtime.engine import Engine
from gpcompile.runtime.scoring import idle_graph
from gpcompile.search import run_folder
from gpcompile.search.champions import Choice, choose
from gpcompile.search.encoding import source_of, with_finite_constants
from gpcompile.search.evolution import Record, generations, make_algorithm
from gpcompile.search.settings import Settings, as_dict, as_flags

_SAVE_EVERY = 5.0  # seconds
_LIBRARIES = ("gpcompile", "brax", "jax", "mujoco", "llvmlite", "numpy")


def run(
    engine: Engine,
    folder: Path,
    settings: Settings,
    start: Policy | None,
    watch: Callable[[Record], None],
) -> tuple[Choice, Record]:
    """Begin or continue the run in `folder`. Ctrl-C ends it early, with the best so far."""
    interface = engine.interface
    start_graph = with_finite_constants(graph_of(start)) if start else None
    # BLAS threads would spin on the engine's cores, and make rounding depend on their number.
    with threadpool_limits(1), _interruption() as interrupted:
        algorithm = make_algorithm(engine, settings, start_graph)
        saved, algorithm.state = run_folder.restore(folder, algorithm.state)
        unsaved: list[Record] = []
        for record in generations(engine, algorithm, settings, saved):
            unsaved.append(record)
            if record.seconds - saved.seconds > _SAVE_EVERY:
                run_folder.save(folder, unsaved, algorithm.state)
                saved, unsaved = record, []
            watch(record)
            if interrupted.is_set():
                break
        if unsaved:
            run_folder.save(folder, unsaved, algorithm.state)
            saved = unsaved[-1]
        sources = algorithm.contenders()
    # With these among the contenders, no result is worse than its start or than doing nothing.
    baselines = [start_graph] if start_graph else []
    baselines += [] if settings.structure == "keep" else [idle_graph(len(interface.actions))]
    sources += [source_of(graph, settings.genome, interface) for graph in baselines]
    provenance = _provenance(settings, start)
    contenders = [Policy(interface=interface, source=x, provenance=provenance) for x in sources]
    return choose(engine, contenders, settings), saved


def _provenance(settings: Settings, start: Policy | None) -> Provenance:
    flags, complete = as_flags(settings)
    flags += [] if complete else [f"--config {run_folder.CONFIG}"]
    flags += [f"--from {run_folder.START}"] if start else []
    return Provenance(
        command=" ".join(["gpcompile evolve", settings.task, *flags]),
        seed=settings.seed,
        settings=as_dict(settings),
        versions={name: importlib.metadata.version(name) for name in _LIBRARIES},
    )


@contextlib.contextmanager
def _interruption() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event, so that a generation is never cut in half."""
    interrupted = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield interrupted
        return

    def note(number: int, frame: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
