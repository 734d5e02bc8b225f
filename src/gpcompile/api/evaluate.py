"""Scoring a policy on a task. JAX is loaded only once the input is checked."""

from pathlib import Path

import msgspec

from gpcompile.analysis.episode_log import check_log, write_log
from gpcompile.api.players import (
    NetworkOptions,
    interface_of,
    load_either,
    open_judge,
    player_for,
    with_seconds,
)
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.limits import MAX_EPISODES, check_count, check_seed
from gpcompile.compiler.log import working
from gpcompile.compiler.policy.conditions import ConditionSource
from gpcompile.compiler.policy.policy import Evidence, Policy
from gpcompile.runtime.evaluation import as_actor
from gpcompile.runtime.judging.checking import with_loop_requirements
from gpcompile.runtime.tasks import task_of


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
    seconds: float | None = None,
    trajectories: PathLike | None = None,
    engine: str = "auto",
    backend: str | None = None,
    task: str | None = None,
    conditions: ConditionSource | None = None,
    network: NetworkOptions = None,
    trust: bool = False,
) -> Evaluation:
    """Score a policy or an ONNX network on whole episodes under the task's own reward.

    The same seed gives the same starts, for any policy and in either engine. `task` and
    `backend` default to the policy's own, and so do `conditions`, a table or its file.
    `seconds` replaces the task's length of an episode. `trajectories` is a CSV file for every
    step of the episodes. `trust` lets the code of a task run that only the policy names.
    """
    loaded = load_either(policy, network)
    check_count("episodes", episodes, 1, MAX_EPISODES)
    check_seed(seed)
    resolved = task_of(interface_of(loaded), task, backend, trust=trust, conditions=conditions)
    resolved = with_seconds(resolved, seconds)
    player = player_for(loaded, resolved)
    interface = resolved.interface
    if trajectories is not None:
        check_log(Path(trajectories), interface, episodes, resolved.episode_steps)
    judge = open_judge(resolved, engine, seed, episodes)
    rollouts = judge.play(player)
    if trajectories is not None:
        with working("Recording the trajectories"):
            recorded = judge.engine.record(as_actor(player, resolved), judge.seeds(episodes))
            write_log(Path(trajectories), interface, recorded)
    return Evaluation(
        **msgspec.structs.asdict(with_loop_requirements(judge.returns(player), resolved, player)),
        task=str(interface.task),
        backend=str(interface.backend),
        returns=rollouts.returns[0].tolist(),
        lengths=rollouts.lengths[0].tolist(),
    )
