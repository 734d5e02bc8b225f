"""One run of a study, as a worker does it."""

import io
import tempfile
import threading
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gpcompile.analysis.study.folder import Delivery, Result
from gpcompile.analysis.study.spec import Job
from gpcompile.api.evolve import evolve
from gpcompile.api.learn import learn
from gpcompile.compiler.errors import CheckError, DiskError
from gpcompile.compiler.files import write_output
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.compiler.policy.storage import read_policy
from gpcompile.runtime import tasks
from gpcompile.runtime.engines.base import Engine, engine_for
from gpcompile.runtime.evaluation import Stream, fresh_episodes, fresh_seeds, played_returns
from gpcompile.runtime.log import notify
from gpcompile.search.runs import folder as run_folder

_WEIGHTS = "weights.npz"
_ONE_AT_A_TIME = threading.Lock()  # a run uses all of its process's cores, and patches Brax


def perform(job: Job, scratch: Path | None = None) -> Delivery:
    """An earlier try goes on from its checkpoints in `scratch`. A failure becomes the result."""
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory(prefix="gpcompile-") as temporary:
        folder = scratch or Path(temporary)
        try:
            scores = _train(job, folder) if job.kind == "train" else _search(job, folder)
            last = run_folder.read_history(folder)[-1]
        except DiskError:
            raise
        except Exception as error:
            return failure(job, error)
        result = Result(job=job, steps=last.steps, seconds=last.seconds, **scores)
        return Delivery(result, run_folder.results_in(folder))


def failure(job: Job, error: Exception) -> Delivery:
    return Delivery(Result(job=job, error=f"{type(error).__name__}: {error}"), {})


def _search(job: Job, folder: Path) -> dict[str, Any]:
    resume = run_folder.holds_run(folder)
    try:
        run = evolve if job.kind == "evolve" else learn
        if not run(out=folder, resume=resume, progress=False, **job.settings).finished:
            raise KeyboardInterrupt  # the run took a signal that was meant for the whole study
    except CheckError as error:
        # Verification can be undecided on a chaotic policy. To drop those would bias the study.
        if not (folder / run_folder.POLICY).is_file():
            raise
        notify(f"Warning: {job}: {error}")
    paths = [*run_folder.front_paths(folder)[:-1], folder / run_folder.POLICY]
    graphs = [graph_of(read_policy(path)) for path in paths]
    rollouts = fresh_episodes(_judge(job), graphs, job.episodes, job.episode_seed, Stream.REPORTING)
    means = rollouts.returns.mean(axis=1).tolist()
    front = list(zip(map(count_operations, graphs), means, strict=True))
    return {"returns": rollouts.returns[-1].tolist(), "front": front}


def _train(job: Job, folder: Path) -> dict[str, Any]:
    import jax

    from gpcompile.search.neural import settings, training

    engine = _judge(job)
    try:
        network = training.train(engine, settings.convert(job.settings))
        seeds = fresh_seeds(job.episodes, job.episode_seed, Stream.REPORTING)
        returns = played_returns(engine, network.act, seeds)
    finally:
        jax.clear_caches()  # type: ignore[no-untyped-call]  # a worker lives for many runs
    weights = io.BytesIO()
    np.savez(weights, *network.weights)
    write_output(folder / _WEIGHTS, weights.getvalue())
    write_output(folder / run_folder.HISTORY, msgspec.json.Encoder().encode_lines(network.history))
    return {"returns": returns.tolist(), "parameters": network.parameters}


def _judge(job: Job) -> Engine:
    """The same engine scores every method, whichever one it trained on."""
    interface = tasks.describe(job.task, job.settings["backend"])
    return engine_for(interface, "auto" if tasks.is_gymnasium(job.task) else "native")
