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
from gpcompile.compiler.policy.interface import with_task_descriptions
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.policy.storage import write_policy
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.judging.checking import with_review
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.tasks import task_of
from gpcompile.runtime.transfer import graph_for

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
    """Measure what a policy reads and does on its task, and what each term or prototype is worth.

    `output` is an offline page. `episodes` are played without each term and with each sensor
    stuck. `save` makes what was measured the evidence in the policy's file, so that its controllers
    state it and get an envelope. The other arguments are as for `evaluate`.
    """
    loaded = load_policy(policy)
    path = None if output is None else Path(output)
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
    judge = Judge(resolved, open_engine(resolved, engine.lower(), width=256), seed)
    parts = len(listing.table.rules) if listing.table else listing.operations // 2
    affordable = _SLOW_IN_ALL // max(len(listing.used) + parts, 1)
    fewest = 4 if save else 2
    count = episodes or min(_EPISODES, _EPISODES if judge.is_fast else max(affordable, fewest))
    judge.episodes = max(count, 100 if judge.is_fast or save else 8)
    measures, visits, first = measure(listing, judge, count, second_opinion=save)
    if path:
        write_page(path, as_page(listing, measures, visits, first))
    if file:
        interface = with_task_descriptions(loaded.interface, resolved.interface)
        evidence = measures.evidence
        if resolved.loop_requirements or (loaded.evidence and loaded.evidence.review):
            evidence = with_review(evidence, judge, graph_for(loaded, resolved))
        write_policy(structs.replace(loaded, interface=interface, evidence=evidence), file)
    return Explanation(
        **structs.asdict(measures),
        findings=findings(measures),
        text=as_text(listing, measures),
        page=None if path is None else str(path),
    )


def _file_of(policy: Policy | PathLike) -> Path:
    if isinstance(policy, Policy):
        raise InputError("to save the evidence, give the policy's file.")
    file = policy_file(policy)
    check_replaceable(file)
    return file
