"""Scoring a policy on a task. JAX is loaded only once the input is checked."""

import msgspec

from gpcompile.api.players import NetworkOptions, interface_of, load_either, player_for
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.limits import MAX_EPISODES, check_count, check_seed
from gpcompile.compiler.policy.conditions import ConditionSource
from gpcompile.compiler.policy.policy import Evidence, Policy
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.judging.judge import Judge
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
    `trust` lets the code of a task run that only the
    policy names.
    """
    loaded = load_either(policy, network)
    check_count("episodes", episodes, 1, MAX_EPISODES)
    check_seed(seed)
    resolved = task_of(interface_of(loaded), task, backend, trust=trust, conditions=conditions)
    player, interface = player_for(loaded, resolved), resolved.interface
    judge = Judge(resolved, open_engine(resolved, engine.lower(), width=episodes), seed, episodes)
    rollouts = judge.play(player)
    return Evaluation(
        **msgspec.structs.asdict(judge.returns(player)),
        task=str(interface.task),
        backend=str(interface.backend),
        returns=rollouts.returns[0].tolist(),
        lengths=rollouts.lengths[0].tolist(),
    )
