"""Tidying a policy's equations."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gpcompile.api.load_policy import load_policy
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.generated_files import check_replaceable
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.limits import MAX_REVIEWED_OPERATIONS, check_count, check_seed
from gpcompile.compiler.log import notify, working
from gpcompile.compiler.policy.interface import with_task_descriptions
from gpcompile.compiler.policy.policy import Evidence, Policy, graph_of
from gpcompile.compiler.policy.prototypes import Prototypes
from gpcompile.compiler.policy.sketches import Sketch, parse_sketch
from gpcompile.compiler.policy.storage import write_policy
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.judging.checking import with_review
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.tasks import task_of
from gpcompile.runtime.transfer import graph_for
from gpcompile.search.tidying.scope import Scope
from gpcompile.search.tidying.tidy import tidy_policy

_EPISODES = {True: 10_000, False: 500}  # by whether the physics is compiled


class Tidied(Struct, frozen=True):
    """`mean_before` and `pass_rate_before` are from the same starts as the evidence."""

    policy: str
    operations: int
    operations_before: int
    equations: list[str]
    evidence: Evidence
    mean_before: float
    dropped: list[str]  # each term that went, after the name of its equation
    pass_rate_before: float | None = None


def tidy(
    policy: Policy | PathLike,
    output: PathLike,
    *,
    steps: int | None = None,
    seed: int = 0,
    trust: bool = False,
) -> Tidied:
    """Write the policy to `output` without its dead terms, centred, ordered and rounded.

    A search does this to its champion. Each edit is tried on the policy's own task, in about
    `steps` control steps in all, and the result gets new evidence, with a new design review if it
    had one. If the policy came from a sketch, the terms that a person wrote stay.
    """
    loaded = load_policy(policy)
    path = Path(output)
    if isinstance(loaded.source, Prototypes):
        raise InputError("this policy holds prototypes, which have no terms to tidy.")
    if loaded.interface.task is None:
        raise InputError("the policy names no task to try edits on. Import it with --task.")
    check_count(
        "operations", size := count_operations(graph_of(loaded)), 0, MAX_REVIEWED_OPERATIONS
    )
    check_count("steps", 1 if steps is None else steps, 1, 10**12)
    check_seed(seed)
    check_replaceable(path)
    task = task_of(loaded.interface, trust=trust)
    loaded = replace(loaded, interface=with_task_descriptions(loaded.interface, task.interface))
    judge = Judge(task, open_engine(task), seed)
    budget = steps or _EPISODES[judge.is_fast] * task.episode_steps
    with working("Tidying"):
        scope = Scope(sketch=_sketch_of(loaded))
        result, dropped = tidy_policy(judge.ablation(loaded), loaded, seed, budget, scope)
    original = graph_for(loaded, task)
    if not judge.lasts(graph_for(result, task)) and judge.lasts(original):
        notify(
            "Note: the tidied policy would get worse after its episode's end, so no edit is kept."
        )
        result = loaded
        dropped = []
    flags = (f" --steps {steps}" if steps else "") + (f" --seed {seed}" if seed else "")
    origin = replace(
        loaded.provenance, command=f"{loaded.provenance.command}; gpcompile tidy{flags}"
    )
    evidence = judge.assess(result).evidence
    if task.loop_requirements or (loaded.evidence and loaded.evidence.review):
        evidence = with_review(evidence, judge, graph_for(result, task))
    write_policy(result := replace(result, evidence=evidence, provenance=origin), path)
    listing = Listing(result)
    before = judge.returns(original)
    episodes = evidence.review.episodes if evidence.review else 0
    return Tidied(
        policy=str(path),
        operations=listing.operations,
        operations_before=size,
        equations=listing.equation_texts(),
        evidence=evidence,
        mean_before=before.mean,
        dropped=dropped,
        pass_rate_before=judge.returns(original, episodes).pass_rate,
    )


def _sketch_of(policy: Policy) -> Sketch | None:
    """Return the sketch whose holes a search filled, if any did."""
    text = str(policy.provenance.settings.get("sketch", ""))
    return parse_sketch(text, policy.interface) if "?" in text else None
