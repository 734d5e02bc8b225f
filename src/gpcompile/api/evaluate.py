"""Scoring a policy on a task. JAX is loaded only once the input is checked."""

import msgspec

from gpcompile.api.load_policy import load_policy
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.limits import check_count, check_seed
from gpcompile.compiler.policy.policy import Evidence, Interface, Policy
from gpcompile.runtime import tasks as catalog
from gpcompile.runtime.engines.base import engine_for
from gpcompile.runtime.evaluation import gather_evidence
from gpcompile.runtime.transfer import graph_for

MAX_EPISODES = 100_000


class Evaluation(Evidence, frozen=True, kw_only=True):
    """The evidence, with each episode's return and length."""

    task: str
    backend: str
    returns: list[float]
    lengths: list[int]


def evaluate(
    policy: Policy | PathLike,
    *,
    episodes: int = 100,
    seed: int = 0,
    engine: str = "auto",
    backend: str | None = None,
    task: str | None = None,
) -> Evaluation:
    """Score a policy on whole episodes under the task's own reward.

    The same seed gives the same starts, for any policy and in either engine. `task` and
    `backend` default to the policy's own.
    """
    loaded = load_policy(policy)
    check_count("episodes", episodes, 1, MAX_EPISODES)
    check_seed(seed)
    interface = task_for(loaded, task, backend)
    graph = graph_for(loaded, interface)

    opened = engine_for(interface, engine.lower(), width=min(2 * episodes, 4096))
    (evidence,), rollouts = gather_evidence(opened, [graph], episodes, seed)
    return Evaluation(
        **msgspec.structs.asdict(evidence),
        task=str(interface.task),
        backend=str(interface.backend),
        returns=rollouts.returns[0].tolist(),
        lengths=rollouts.lengths[0].tolist(),
    )


def task_for(policy: Policy, task: str | None, backend: str | None) -> Interface:
    """The task to run a policy on: the one that is given, or else its own."""
    own = policy.interface
    name = catalog.canonical(task) if task else own.task
    if name is None:
        raise InputError("the policy names no task. Give one with --task.")
    catalog.forget()
    return catalog.describe(
        name, backend.lower() if backend else own.backend if name == own.task else None
    )
