"""How two policies differ: in text, in size, in action and in return."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from gpcompile.analysis.comparison import (
    LoopChanges,
    LoopMargin,
    MarginChange,
    PairedReturns,
    RequirementChange,
    Witness,
    find_largest_difference,
    loop_changes,
    margin_changes,
    margin_row,
    pair_returns,
    requirement_changes,
    requirement_row,
)
from gpcompile.api.players import NetworkOptions, interface_of, load_each, operations_of, player_for
from gpcompile.compiler.codegen.evidence_text import percent
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.codegen.vendoring import changed_lines
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.limits import MAX_EPISODES, check_count, check_seed
from gpcompile.compiler.policy.conditions import describe_conditions
from gpcompile.compiler.policy.interface import names_of
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.proof.proofs import Ranges, with_ranges
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import printable, shortest, wrap
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Player
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.networks.reading import Network
from gpcompile.runtime.tasks import is_same_task, task_of
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.tasks.trust import UntrustedError
from gpcompile.runtime.transfer import wiring
from gpcompile.runtime.verification.sampling import Difference, largest_difference


class Comparison(Struct, frozen=True):
    """`equations` and `interface` are lines of a unified diff, and empty where nothing changed.

    `difference` is None if the policies have other signals; `returns` is None unless they have
    the same task, and it may be run. So is `visited`. `regressions` says in which ways the new
    one is worse.
    """

    equations: list[str]
    interface: list[str]
    old_operations: int
    new_operations: int
    difference: Difference | None
    returns: PairedReturns | None
    text: str
    visited: Witness | None = None
    margins: list[MarginChange] = []
    regressions: list[str] = []
    markdown: str = ""
    requirements: list[RequirementChange] = []
    loop: list[LoopMargin] = []


def diff(
    old: Policy | PathLike,
    new: Policy | PathLike,
    *,
    ranges: Ranges | None = None,
    episodes: int = 100,
    seed: int = 0,
    engine: str = "auto",
    task: str | None = None,
    margins: bool = True,
    network: NetworkOptions = None,
    trust: bool = False,
    fail_if_worse: bool = False,
) -> Comparison:
    """Compare two policies or networks. With `episodes=0` nothing runs, and JAX is not loaded.

    Actions are compared within the old policy's ranges, which `ranges` replaces by name.
    A task's own code runs only with `trust`, or if this user has run the same files before.
    With `fail_if_worse`, it is an error if no episodes can be played.
    """
    if episodes < 0 or episodes == 1:
        raise InputError(f"episodes must be at least 2, or 0 for no simulation, not {episodes}.")
    check_count("episodes", episodes, 0, MAX_EPISODES)
    check_seed(seed)
    before, after = both = load_each([old, new], network)
    listings = [listing_of(loaded) for loaded in both if isinstance(loaded, Policy)]
    facts, shown = _compare_texts(listings, ranges or {}) if listings[1:] else _unreadable()
    facts |= {"old_operations": operations_of(before), "new_operations": operations_of(after)}
    facts |= {"returns": None, "visited": None, "margins": [], "regressions": []}
    shown |= {"warnings": [], "requirement_rows": [], "loop_rows": []}
    resolved = _shared_task(both, task, trust) if episodes else "no episodes were asked for."
    if isinstance(resolved, str):
        if fail_if_worse:
            raise InputError(f"nothing shows whether the new policy is worse: {resolved}")
        shown["no_returns"] = resolved
    else:
        players = [player_for(loaded, resolved) for loaded in both]
        judge = Judge(
            resolved, open_engine(resolved, engine.lower(), width=episodes), seed, episodes
        )
        played, told = _compare_on_task(judge, players, margins)
        facts |= played
        shown |= told
    shown |= {
        "margin_rows": list(map(margin_row, facts["margins"])),
        "printable": printable,
        "as_code": _as_code,
    }
    text, markdown = (
        fill(f"text/diff.{suffix}.jinja", **facts, **shown).rstrip() for suffix in ("txt", "md")
    )
    return Comparison(**facts, text=text, markdown=markdown)


def _compare_on_task(
    judge: Judge, players: Sequence[Player], margins: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Compare the policies on a task. Return the facts, and what only the text shows."""
    task = judge.task
    evidence = list(map(judge.returns, players))
    returns, regressions = pair_returns(judge, players)
    requirements, missed = requirement_changes(judge, players)
    if not judge.lasts(players[1]) and judge.lasts(players[0]):
        regressions.append("it gets worse after its episode's end")
    witness = find_largest_difference(judge, players)
    has_margins = margins and task.varying and not task.environment
    changes = margin_changes(judge, players) if has_margins else []
    shrunk = (margin_row(change) for change in changes if change.shrunk)
    regressions += [f"its {name} margin is {now}, and was {was}" for name, was, now in shrunk]
    loop = loop_changes(judge, players) if margins or task.loop_requirements else LoopChanges()
    facts = {
        "returns": returns,
        "visited": witness,
        "margins": changes,
        "requirements": requirements + loop.requirements,
        "loop": loop.margins,
        "regressions": missed + regressions + loop.regressions,
    }
    # The model's limits are many, so only those that either policy breaks are listed.
    listed = [
        requirement
        for requirement in requirements
        if not requirement.old.implied or requirement.old.pass_rate * requirement.new.pass_rate < 1
    ]
    return facts, {
        "warnings": [
            f"WARNING: the {age} policy fails in {outcome.failed} of {judge.episodes} episodes."
            for age, outcome in zip(("old", "new"), evidence, strict=True)
            if outcome.mostly_fails
        ],
        "visited_at": _readings(names_of(task.interface.observations), witness.observation),
        "objective": task.objective,
        "pass_rates": [percent(outcome.pass_rate or 0) for outcome in evidence],
        "requirement_rows": list(map(requirement_row, listed)),
        "loop_rows": loop.rows,
    }


def _shared_task(both: Sequence[Policy | Network], name: str | None, trust: bool) -> Task | str:
    """Return the task of both policies, or why there is none.

    It is on the old policy's backend, so that the starts are the same.
    """
    stated = [interface for interface in map(interface_of, both) if interface]
    first = stated[0] if stated else None
    if not name and not (first and first.task and is_same_task(first.task, stated[-1].task)):
        return "the policies do not share a task. Name one with --task."
    try:
        return task_of(first, name, trust=trust)
    except UntrustedError as error:
        return str(error)


def _unreadable() -> tuple[dict[str, Any], dict[str, Any]]:
    facts: dict[str, Any] = {"equations": [], "interface": [], "difference": None}
    return facts, {"heading": "", "at": [], "no_actions": "", "fence": ""}


def _compare_texts(
    listings: Sequence[Listing], ranges: Ranges
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Compare what needs no task. Return the facts, and what only the text shows."""
    before, after = listings
    searched = with_ranges(before.interface, ranges).observations
    shown = dict[str, Any](at=[], no_actions="")
    try:
        difference = largest_difference(before.policy, after.policy, searched)
    except InputError as error:
        difference = None
        shown["no_actions"] = str(error)
    if difference:
        read = {*before.used, *wiring(after.interface, after.used, before.interface).observations}
        names = [name if k in read else "" for k, name in enumerate(before.plan.observations)]
        calls = f" (call {len(difference.earlier) + 1} of a sequence)" if difference.earlier else ""
        shown["at"] = _readings(names, difference.observation, calls)
    is_same = before.digest == after.digest and before.policy.comments == after.policy.comments
    equations = [] if is_same else changed_lines(before.equation_lines(), after.equation_lines())
    interface = changed_lines(_interface_lines(before), _interface_lines(after), context=0)
    shown |= {"heading": after.heading, "fence": _fence("".join(equations + interface), 3)}
    return {"equations": equations, "interface": interface, "difference": difference}, shown


def _readings(names: Sequence[str], values: Sequence[float], ending: str = "") -> list[str]:
    pairs = (
        f"{printable(name)}={shortest(value)}"
        for name, value in zip(names, values, strict=True)
        if name
    )
    return wrap((", ".join(pairs) or "any observation") + ending, 8)


def _fence(text: str, least: int) -> str:
    """Return more backticks than any run in the text, so that it stays text."""
    return "`" * max([least, *(len(ticks) + 1 for ticks in re.findall("`+", text))])


def _as_code(text: str) -> str:
    return f"{(fence := _fence(text, 1))} {printable(text)} {fence}"


def _interface_lines(listing: Listing) -> list[str]:
    rows = listing.observation_table() + listing.action_table()
    conditions = listing.interface.conditions
    stated = [f"Conditions: {describe_conditions(conditions)}"] if conditions else []
    return listing.title() + stated + [" ".join(row.split()) for row in rows] + listing.notes()
