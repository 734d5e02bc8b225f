"""Explaining a policy to its reviewer."""

from pathlib import Path

from msgspec import structs

from gpcompile.analysis.explanation.explanation import Measures, measure
from gpcompile.analysis.explanation.telling import as_page, as_text, findings
from gpcompile.analysis.html import check_page, write_page
from gpcompile.api.load_policy import load_policy, policy_file
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.generated_files import check_replaceable
from gpcompile.compiler.limits import MAX_REVIEWED_OPERATIONS, check_count, check_seed
from gpcompile.compiler.policy.conditions import ConditionSource
from gpcompile.compiler.policy.interface import described_by
from gpcompile.compiler.policy.policy import Evidence, Policy
from gpcompile.compiler.policy.storage import POLICY_MARK, write_policy
from gpcompile.runtime.ablation import Ablation
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.tasks import task_of
from gpcompile.search.method import RunSettings
from gpcompile.search.second_opinion import checked_evidence

_EPISODES = 24
_SLOW_IN_ALL = 80  # episodes of all variants, where Python steps the physics


class Explanation(Measures, frozen=True, kw_only=True):
    """`findings` are what a reviewer would ask about, and `text` is the whole."""

    findings: list[str]
    text: str
    page: str | None


def explain(
    policy: Policy | PathLike,
    output: PathLike | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    save: bool = False,
    engine: str = "auto",
    backend: str | None = None,
    task: str | None = None,
    conditions: ConditionSource | None = None,
    trust: bool = False,
) -> Explanation:
    """What a policy reads and does on its task, and what each term or prototype is worth.

    `output` is an offline page. `episodes` are played without each term and with each sensor
    stuck. `save` makes what was measured the evidence in the policy's file, so that its controllers
    state it and get an envelope. The other arguments are as for `evaluate`.
    """
    loaded, path = load_policy(policy), None if output is None else Path(output)
    listing = listing_of(loaded)
    check_count("operations", listing.operations, 0, MAX_REVIEWED_OPERATIONS)
    check_count("episodes", 2 if episodes is None else episodes, 2, 10_000)
    check_seed(seed)
    if path:
        check_page(path)
    if save and (task or backend or conditions is not None):
        raise InputError(
            "evidence is of a policy's own task. Leave out --save, or what changes it."
        )
    file = _file_of(policy) if save else None
    resolved = task_of(loaded.interface, task, backend, trust=trust, conditions=conditions)
    ablation = Ablation(resolved, open_engine(resolved, engine.lower(), width=256), loaded)
    variants = len(ablation.used) + (
        len(listing.table.rules) if listing.table else listing.operations // 2
    )
    affordable = min(max(_SLOW_IN_ALL // max(variants, 1), 4 if save else 2), _EPISODES)
    count = episodes or (_EPISODES if ablation.is_fast else affordable)
    whole = max(count, 100 if ablation.is_fast or save else 8)
    measures, visits, first = measure(listing, ablation, count, whole, seed)
    if path:
        write_page(path, as_page(listing, measures, visits, first))
    if file:
        interface = described_by(loaded.interface, resolved.interface)
        evidence = _with_second_opinion(ablation, measures.evidence)
        write_policy(structs.replace(loaded, interface=interface, evidence=evidence), file)
    return Explanation(
        **structs.asdict(measures),
        findings=findings(measures),
        text=as_text(listing, measures),
        page=None if path is None else str(path),
    )


def _with_second_opinion(ablation: Ablation, found: Evidence) -> Evidence:
    """As after a run: on a task file, MuJoCo's returns count where the engines disagree."""
    task, player = ablation.task, ablation.adapted(ablation.graph)
    if task.mujoco is None:
        return found
    settings = RunSettings(
        task=task.name, algorithm="explain", seed=found.seed, fresh_episodes=found.episodes
    )
    (checked,) = checked_evidence(task, ablation.engine, [player], settings, None)
    review = {key: getattr(found, key) for key in ("margins", "reversals", "visited", "stuck")}
    return structs.replace(checked, **review)


def _file_of(policy: Policy | PathLike) -> Path:
    if isinstance(policy, Policy):
        raise InputError("to save the evidence, give the policy's file.")
    file = policy_file(policy)
    check_replaceable(file, POLICY_MARK)
    return file
