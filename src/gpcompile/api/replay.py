"""Replaying an episode."""

from pathlib import Path

from msgspec import Struct

from gpcompile.analysis.html import check_page, write_page
from gpcompile.analysis.replay import render_replay
from gpcompile.api.players import NetworkOptions, interface_of, load_either, open_judge, player_for
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.limits import check_seed
from gpcompile.compiler.log import working
from gpcompile.compiler.policy.conditions import ConditionSource
from gpcompile.compiler.policy.policy import Policy
from gpcompile.runtime.evaluation import Stream, as_actor, fresh_seeds
from gpcompile.runtime.judging.findings import case_in_words
from gpcompile.runtime.recording import record
from gpcompile.runtime.tasks import task_of


class Replay(Struct, frozen=True):
    page: str
    steps: int
    episode_return: float  # what it had earned when it ended
    diverged: bool
    worst_case: str = ""  # with `worst`, what that episode is


@working("Recording the replay")
def replay(
    policy: Policy | PathLike,
    output: PathLike,
    *,
    seed: int = 0,
    worst: bool = False,
    backend: str | None = None,
    task: str | None = None,
    conditions: ConditionSource | None = None,
    network: NetworkOptions = None,
    trust: bool = False,
) -> Replay:
    """Write an offline page that plays one episode, from the first start of `evaluate`'s `seed`.

    With `worst`, the episode is the worst case that `check` finds with that seed.
    `task` and `backend` default to the policy's own, and so do `conditions`, a table or its file.

    `trust` lets the code of a task run that only the policy names.
    """
    loaded = load_either(policy, network)
    path = Path(output)
    check_page(path)
    check_seed(seed)
    resolved = task_of(interface_of(loaded), task, backend, trust=trust, conditions=conditions)
    player = player_for(loaded, resolved)
    cases = fresh_seeds(1, seed, Stream.REPORTING)
    about = ""
    if worst:
        from gpcompile.runtime.judging.checking import find_worst_case  # which loads MuJoCo

        case, cases = find_worst_case(open_judge(resolved, "auto", seed, 100), player)
        values = case_in_words(case.conditions, case.commands, case.start)
        about = f"The worst case has {values}." if values else "This is the worst case."
    law = listing_of(loaded) if isinstance(loaded, Policy) else loaded
    recording = record(resolved, as_actor(player, resolved), cases)
    write_page(path, render_replay(law, resolved.interface, recording, seed, about))
    rewards, diverged = recording.episode.rewards, recording.episode.diverged
    return Replay(str(path), len(rewards), float(rewards.sum()), diverged, about)
