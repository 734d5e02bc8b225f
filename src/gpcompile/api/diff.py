"""How two policies differ: in text, in size, in action and in return."""

import math

import numpy as np
from msgspec import Struct

from gpcompile.api.load_policy import load_policy
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.codegen.vendoring import changed_lines
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.limits import MAX_EPISODES, check_count, check_seed
from gpcompile.compiler.policy.conditions import in_words
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.proof.proofs import Ranges, with_ranges
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import printable, shortest, wrap
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Stream, comparable_returns, fresh_episodes
from gpcompile.runtime.tasks import task_of
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.tasks.trust import UntrustedError
from gpcompile.runtime.transfer import graph_for, wiring
from gpcompile.runtime.verification.sampling import Difference, largest_difference


class PairedReturns(Struct, frozen=True):
    """Returns from the same starts. `change` is the mean of new - old, give or take `margin`.

    The margin is a 95% t interval over episodes. It speaks of these two policies alone.
    An episode that diverged counts as the worst of either policy, and is worse than any other.
    """

    backend: str | None
    seed: int
    old: list[float]
    new: list[float]
    old_mean: float
    new_mean: float
    change: float
    margin: float
    better: int
    worse: int
    old_diverged: int
    new_diverged: int


class Comparison(Struct, frozen=True):
    """`equations` and `interface` are lines of a unified diff, and empty where nothing changed.

    `difference` is None if the policies have other signals; `returns` is None unless they have
    the same task, and it may be run.
    """

    equations: list[str]
    interface: list[str]
    old_operations: int
    new_operations: int
    difference: Difference | None
    returns: PairedReturns | None
    text: str


def diff(
    old: Policy | PathLike,
    new: Policy | PathLike,
    *,
    ranges: Ranges | None = None,
    episodes: int = 100,
    seed: int = 0,
    engine: str = "auto",
    trust: bool = False,
) -> Comparison:
    """Compare two policies. With `episodes=0` nothing is simulated and JAX is not loaded.

    Actions are compared within the old policy's ranges, which `ranges` replaces by name.
    A task's own code runs only with `trust`, or if this user has run the same files before.
    """
    if episodes < 0 or episodes == 1:
        raise InputError(f"episodes must be at least 2, or 0 for no simulation, not {episodes}.")
    check_count("episodes", episodes, 0, MAX_EPISODES)
    check_seed(seed)
    before, after = listing_of(load_policy(old)), listing_of(load_policy(new))
    searched = with_ranges(before.interface, ranges or {}).observations
    difference = returns = None
    skipped = {"actions": "", "returns": "no episodes were asked for."}
    try:
        difference = largest_difference(before.policy, after.policy, searched)
    except InputError as error:
        skipped["actions"] = str(error)
    if before.interface.task is None or before.interface.task != after.interface.task:
        skipped["returns"] = "the policies do not share a task."
    elif episodes:
        try:
            task = task_of(before.policy, trust=trust)
        except UntrustedError as error:
            skipped["returns"] = str(error)
        else:
            returns = _paired_returns(task, before.policy, after.policy, episodes, seed, engine)
    facts = {
        "equations": changed_lines(before.equation_lines(), after.equation_lines()),
        "interface": changed_lines(_interface_lines(before), _interface_lines(after), context=0),
        "old_operations": before.operations,
        "new_operations": after.operations,
        "difference": difference,
        "returns": returns,
    }
    observation = []
    if difference:
        names = zip(before.plan.observations, difference.observation, strict=True)
        read = {*before.used, *wiring(after.interface, after.used, before.interface).observations}
        values = (f"{name}={shortest(x)}" for k, (name, x) in enumerate(names) if k in read)
        calls = f" (call {len(difference.earlier) + 1} of a sequence)" * bool(difference.earlier)
        observation = wrap((", ".join(values) or "any observation") + calls, 8)
    more = {"heading": after.heading, "skipped": skipped, "at": observation}
    text = fill("text/diff.txt.jinja", **facts, **more, printable=printable)
    return Comparison(**facts, text=text.rstrip())  # type: ignore[arg-type]


def _interface_lines(listing: Listing) -> list[str]:
    rows = listing.observation_table() + listing.action_table()
    given = [f"Conditions: {in_words(x)}" for x in [listing.interface.conditions] if x]
    return listing.title() + given + [" ".join(row.split()) for row in rows] + listing.notes()


def _paired_returns(
    task: Task, old: Policy, new: Policy, episodes: int, seed: int, engine: str
) -> PairedReturns:
    """Both on the old policy's backend, or the starts would not be the same."""
    from scipy.special import stdtrit

    graphs = [graph_for(policy, task) for policy in (old, new)]
    opened = open_engine(task, engine.lower(), width=2 * episodes)
    played = fresh_episodes(opened, graphs, episodes, seed, Stream.REPORTING)
    before, after = comparable_returns(played)
    changes, ranks = after - before, np.where(played.diverged, -np.inf, played.returns)
    return PairedReturns(
        backend=task.interface.backend,
        seed=seed,
        old=before.tolist(),
        new=after.tolist(),
        old_mean=float(before.mean()),
        new_mean=float(after.mean()),
        change=float(changes.mean()),
        margin=float(stdtrit(episodes - 1, 0.975) * changes.std(ddof=1) / math.sqrt(episodes)),
        better=int((ranks[1] > ranks[0]).sum()),
        worse=int((ranks[1] < ranks[0]).sum()),
        old_diverged=int(played.diverged[0].sum()),
        new_diverged=int(played.diverged[1].sum()),
    )
