"""How two policies differ: in text, in size, in action and in return."""

import math
import statistics

from msgspec import Struct

from gpcompile.api.load_policy import load_policy
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.codegen.vendoring import changed_lines
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.proof.proofs import Ranges, with_ranges
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import printable, shortest, wrap
from gpcompile.runtime.verification.sampling import Difference, largest_difference


class PairedReturns(Struct, frozen=True):
    """Returns from the same starts. `change` is the mean of new - old, give or take `margin`.

    The margin is a 95% t interval over episodes. It speaks of these two policies alone.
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


class Comparison(Struct, frozen=True):
    """`equations` and `interface` are lines of a unified diff, and empty where nothing changed.

    `difference` is None if the policies have other numbers of signals; `returns` is None unless
    they have the same task.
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
) -> Comparison:
    """Compare two policies. With `episodes=0` nothing is simulated and JAX is not loaded.

    Actions are compared within the old policy's ranges, which `ranges` replaces by name.
    """
    if episodes < 0 or episodes == 1:
        raise InputError(f"episodes must be at least 2, or 0 for no simulation, not {episodes}.")
    before, after = listing_of(load_policy(old)), listing_of(load_policy(new))
    searched = with_ranges(before.interface, ranges or {}).observations
    difference = returns = None
    if _sizes(before) == _sizes(after):
        difference = largest_difference(before.policy, after.policy, searched)
    same_task = before.interface.task is not None and before.interface.task == after.interface.task
    if same_task and episodes:
        returns = _paired_returns(before.policy, after.policy, episodes, seed, engine)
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
        used = sorted({*before.used, *after.used})
        values = (
            f"{before.plan.observations[k]}={shortest(difference.observation[k])}" for k in used
        )
        observation = wrap(", ".join(values) or "any observation", 8)
    more = {"heading": after.heading, "same_task": same_task, "at": observation}
    text = fill("text/diff.txt.jinja", **facts, **more, printable=printable)
    return Comparison(**facts, text=text.rstrip())  # type: ignore[arg-type]


def _sizes(listing: Listing) -> tuple[int, int]:
    return len(listing.interface.observations), len(listing.interface.actions)


def _interface_lines(listing: Listing) -> list[str]:
    rows = listing.observation_table() + listing.action_table()
    return listing.title() + [" ".join(row.split()) for row in rows] + listing.notes()


def _paired_returns(
    old: Policy, new: Policy, episodes: int, seed: int, engine: str
) -> PairedReturns:
    from scipy.special import stdtrit

    from gpcompile.api.evaluate import evaluate

    backend = old.interface.backend  # for both, or the starts would not be the same
    before, after = (
        list(evaluate(policy, episodes=episodes, seed=seed, engine=engine, backend=backend).returns)
        for policy in (old, new)
    )
    changes = [y - x for x, y in zip(before, after, strict=True)]
    margin = float(stdtrit(episodes - 1, 0.975)) * statistics.stdev(changes) / math.sqrt(episodes)
    old_mean, new_mean, change = map(statistics.fmean, (before, after, changes))
    better, worse = sum(x > 0 for x in changes), sum(x < 0 for x in changes)
    return PairedReturns(
        backend, seed, before, after, old_mean, new_mean, change, margin, better, worse
    )
