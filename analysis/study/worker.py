"""One run of a study, as a worker does it."""

import sys
import tempfile
import threading
from collections.abc import Sequence
from multiprocessing import parent_process
from pathlib import Path

from msgspec import Struct

from gpcompile.analysis.study.folder import Delivery, Result
from gpcompile.analysis.study.spec import Job
from gpcompile.compiler.errors import CheckError, DiskError, InputError
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.log import notify, working
from gpcompile.compiler.policy.policy import graph_of
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.engines.accelerated import NARROW
from gpcompile.runtime.engines.cuda.sharing import side_by_side
from gpcompile.runtime.evaluation import Player, Stream, fresh_episodes
from gpcompile.runtime.networks.perceptron import Perceptron
from gpcompile.runtime.trajectories import waves
from gpcompile.search.methods import method_for
from gpcompile.search.runs import folder as run_folder
from gpcompile.search.runs.resume import make_request
from gpcompile.search.runs.run import run

_ONE_AT_A_TIME = threading.Lock()  # a run uses all of its process's cores, and patches Brax
_MOST_SHARING = 32


class Work(Struct, frozen=True):
    job: Job
    scratch: Path | None = None  # an earlier try goes on from its checkpoints there


def group_for_gpu(work: Sequence[Work]) -> list[list[Work]]:
    """Group a task's evolutions to share a GPU, except timed ones, which need all of it."""
    groups: dict[object, list[Work]] = {}
    for k, piece in enumerate(work):
        job = piece.job
        shares = job.kind == "evolve" and not job.settings.get("minutes")
        groups.setdefault((job.task, job.method) if shares else k, []).append(piece)
    return [group[part] for group in groups.values() for part in waves(len(group), _MOST_SHARING)]


def wants_gpu(group: Sequence[Work]) -> bool:
    engine = group[0].job.settings["engine"]
    is_wide = sum(work.job.width for work in group) >= NARROW
    return engine in ("cuda", "xla") or (engine == "auto" and is_wide)


def perform(group: Sequence[Work]) -> list[Delivery]:
    """Do a group of runs. A run's failure becomes its result."""
    # The study's own process shows the progress of all its workers.
    with _ONE_AT_A_TIME, working("Running the study", shown=not parent_process()):
        return side_by_side(_perform, group) if group[1:] else [_perform(group[0])]


def _perform(work: Work) -> Delivery:
    job = work.job
    with tempfile.TemporaryDirectory(prefix="gpcompile-") as temporary:
        folder = work.scratch or Path(temporary)
        try:
            return Delivery(_result(job, folder), run_folder.results_in(folder))
        except DiskError:
            raise
        except Exception as error:
            return failure(job, error)
        finally:
            if job.kind == "learn" and "jax" in sys.modules:
                sys.modules["jax"].clear_caches()  # a worker lives for many runs


def failure(job: Job, error: Exception) -> Delivery:
    return Delivery(Result(job=job, error=f"{type(error).__name__}: {error}"), {})


def _result(job: Job, folder: Path) -> Result:
    settings = {key: value for key, value in job.settings.items() if value is not None}
    request = make_request(
        method_for(settings).command, folder, settings, None, run_folder.holds_run(folder)
    )
    if not job.task_version.matches(request.task.version):
        raise InputError(f"{job.task} is not what it was where and when the study began.")
    champion, _, last, _, front, verdict, signalled = run(request, folder)
    if signalled:
        raise KeyboardInterrupt  # the run took a signal that was meant for the whole study
    if verdict and not verdict.passed:
        if not verdict.undecided:
            raise CheckError(verdict.summary)
        # That can happen to a chaotic policy. To drop those would bias the study.
        notify(f"Warning: {job}: {verdict.summary}")
    policies = (
        []
        if isinstance(champion, Perceptron)
        else [*(policy for policy, _ in front[:-1]), champion]
    )
    graphs = list(map(graph_of, policies))
    players: Sequence[Player] = [champion] if isinstance(champion, Perceptron) else graphs
    # The same engine scores every method, whichever one it trained on.
    # For a task file that is MuJoCo itself, so that no flaw of a faster one can decide a study.
    judge = open_engine(request.task, "mujoco" if request.task.mujoco else "auto")
    played = fresh_episodes(judge, players, job.episodes, job.episode_seed, Stream.REPORTING)
    return Result(
        job=job,
        returns=played.returns[-1].tolist(),
        front=list(
            zip(map(count_operations, graphs), played.returns.mean(axis=1).tolist(), strict=False)
        ),
        parameters=champion.parameters if isinstance(champion, Perceptron) else None,
        steps=last.steps,
        seconds=last.seconds,
        diverged=int(played.diverged[-1].sum()),
    )
