"""A run's ending: choose the champion, save it, then tidy, judge and deliver it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.limits import MAX_REVIEWED_OPERATIONS
from gpcompile.compiler.log import notify, working
from gpcompile.compiler.policy.policy import Evidence, Policy, Provenance, graph_of
from gpcompile.compiler.policy.sketches import parse_sketch
from gpcompile.compiler.policy.storage import write_policy
from gpcompile.runtime.judging.checking import review_policy, with_review
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.networks.label import Label
from gpcompile.runtime.networks.perceptron import Perceptron
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.verification.verify import Verdict
from gpcompile.search.champion import choose_champion, fresh_means
from gpcompile.search.evolution.settings import keeps_structure
from gpcompile.search.history import Record, progress_of
from gpcompile.search.laws.to_genome import encoded
from gpcompile.search.pareto import front_of
from gpcompile.search.runs.delivery import check_unedited, deliver_network, deliver_policy
from gpcompile.search.runs.folder import CONTROLLER, POLICY
from gpcompile.search.runs.resume import Request
from gpcompile.search.tidying.scope import Scope
from gpcompile.search.tidying.tidy import tidy_policy

_TIDYING, _FRONT = 0.05, 0.05  # shares of the steps of the search
_LEAST_EPISODES = 500  # for tidying, where the physics is compiled and the search had as many
# Time steps times actuators, which is roughly what physics costs: four minutes of two cores.
_LONG_SEARCH = 15_000_000_000
_AMPLE_EPISODES = 20_000  # of a search, with which every measurement of the ending is made

_Edit = Callable[[Policy], Policy]


class Ending(NamedTuple):
    """Only a policy has a front and a verdict."""

    champion: Policy | Perceptron
    evidence: Evidence
    front: Sequence[tuple[Policy, Path]] = ()  # for `evolve`: smallest first, and the champion last
    verdict: Verdict | None = None


def finish(
    request: Request,
    judge: Judge,
    contenders: Sequence[Policy | Perceptron],
    provenance: Provenance,
    last: Record,
    folder: Path,
) -> Ending:
    """Write the results of a search into `folder`. A stopped run gets only the quick steps."""
    judge.budget = spent = cap_steps(judge.task, last.steps)
    is_finished = progress_of(last, request.settings) == 1
    if networks := [x for x in contenders if isinstance(x, Perceptron)]:
        return _finish_network(request, judge, networks, provenance, folder, is_finished)
    policies = [x for x in contenders if isinstance(x, Policy)]
    law, smaller, reserves = choose_champion(judge, policies, spent)
    encode = partial(encoded, settings=request.settings, start=request.start)
    champion, *smaller = map(encode, (law, *smaller))
    has_front = request.method.command == "evolve"
    # A kill during the slow steps must lose nothing.
    champion = replace(champion, evidence=judge.evidence(graph_of(champion)))
    if (folder / CONTROLLER).exists():  # from an earlier stop, and no longer the champion's
        deliver_policy(champion, [champion] * has_front, folder)
    else:
        check_unedited(folder)
        write_policy(champion, folder / POLICY)
    if is_finished:
        tidy = partial(_tidy_champion, request, judge, spent=spent)
        champion, evidence = review_champion(judge, law, reserves, tidy, encode)
    else:
        evidence = judge.confirm(graph_of(champion))
    champion = replace(champion, evidence=evidence)
    if evidence.long_run and evidence.long_run.drifts and getattr(request.settings, "sketch", None):
        notify(
            "Warning: the sketch drifts with all the constants that were tried. Look for an "
            "integral of a constant or of a biased sensor, which no feedback can stop."
        )
    front = _measure_front(judge, smaller, champion) if has_front else []
    paths, verdict = deliver_policy(champion, front, folder)
    return Ending(champion, evidence, list(zip(front, paths, strict=True)), verdict)


def cap_steps(task: Task, steps: int) -> int:
    """Cap the steps of which the ending takes shares, so that a long search has a short ending."""
    substeps = task.varying.subject().substeps if task.varying else 1
    most = _LONG_SEARCH // (substeps * len(task.interface.actions))
    return min(steps, max(most, _AMPLE_EPISODES * task.episode_steps))


def review_champion(
    judge: Judge, law: Policy, reserves: Sequence[Policy], tidy: _Edit, encode: _Edit
) -> tuple[Policy, Evidence]:
    """Tidy the law and review it. If it fails, the first reserve that passes takes its place."""

    def assess(policy: Policy) -> tuple[Policy, Evidence]:
        return policy, with_review(judge.assess(policy).evidence, judge, graph_of(policy))

    def passes(policy: Policy) -> bool:
        return review_policy(judge, graph_of(policy)).check.passed

    rough, tidied = encode(law), encode(tidy(law))
    is_harmed = not judge.lasts(graph_of(tidied)) and judge.lasts(graph_of(rough))
    champion, evidence = assess(rough if is_harmed else tidied)
    if evidence.review is None or not evidence.review.findings:
        return champion, evidence
    for reserve in reserves:
        rough = encode(reserve)
        if graph_of(rough) == graph_of(champion) or not passes(rough):
            continue
        if reserve is law:  # so tidying did the harm
            return assess(rough)
        notify("Note: the law that scored best fails the review, so one that passes replaces it.")
        tidied = encode(tidy(reserve))
        return assess(tidied if passes(tidied) else rough)
    return champion, evidence


def _finish_network(
    request: Request,
    judge: Judge,
    networks: Sequence[Perceptron],
    provenance: Provenance,
    folder: Path,
    is_finished: bool,
) -> Ending:
    with working("Choosing the champion"):
        means = fresh_means(judge.task, judge.engine, networks, request.settings)
    best = networks[int(means.argmax())]
    # It is saved before the slow steps too.
    deliver_network(best, Label(judge.task.interface, judge.evidence(best), provenance), folder)
    evidence = judge.confirm(best)
    if is_finished:
        evidence = with_review(evidence, judge, best)
    deliver_network(best, Label(judge.task.interface, evidence, provenance), folder)
    return Ending(best, evidence)


def _tidy_champion(request: Request, judge: Judge, champion: Policy, spent: int) -> Policy:
    if not request.method.tidies or count_operations(graph_of(champion)) > MAX_REVIEWED_OPERATIONS:
        return champion
    text = getattr(request.settings, "sketch", None)
    sketch = parse_sketch(text, judge.task.interface) if text and request.start is None else None
    least = min(_LEAST_EPISODES * judge.task.episode_steps, spent) if judge.is_fast else 0
    # A law that was derived from the model has comments. It keeps its mixer, and is only rounded.
    is_derived = bool(champion.comments) and request.start is None and not text
    scope = Scope(not (keeps_structure(request.settings) or is_derived), sketch, is_derived)
    steps = max(int(_TIDYING * spent), least)
    with working("Tidying"):
        return tidy_policy(judge.ablation(champion), champion, judge.seed, steps, scope).policy


def _measure_front(judge: Judge, smaller: Sequence[Policy], champion: Policy) -> list[Policy]:
    """Measure the smaller policies, and put the champion last."""
    size = count_operations(graph_of(champion))
    smaller = [x for x in smaller if count_operations(graph_of(x)) < size]
    evidence = [judge.measure_briefly(x, _FRONT / len(smaller)) for x in smaller]
    # These episodes may show a smaller policy's place on the front to have been luck.
    kept = front_of([x.mean for x in evidence], range(len(smaller)))
    return [*(replace(smaller[k], evidence=evidence[k]) for k in kept), champion]
