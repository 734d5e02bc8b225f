"""Choosing what a run delivers. Training scores are lucky, so none of them counts here."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.errors import CheckError
from gpcompile.compiler.ir.graph import Graph, count_operations, has_memory
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.log import notify, working
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.runtime.engines.base import Engine, Rollouts
from gpcompile.runtime.evaluation import (
    Player,
    Stream,
    comparable_returns,
    fresh_episodes,
    play_one,
    roughness,
)
from gpcompile.runtime.judging import requirements
from gpcompile.runtime.judging.judge import Judge
from gpcompile.runtime.judging.loop_losses import loops_of
from gpcompile.runtime.judging.ranges import Ranges
from gpcompile.runtime.linear.loop import Loop, analyse_loop
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.loop_margins import DECENT, list_margins, relative_margins
from gpcompile.search.method import RunSettings
from gpcompile.search.pareto import front_of

_KEPT = 0.995  # of the best law's gain over the zero-action baseline, by a smaller one
_KEPT_MARGIN = 0.9  # the same of its smallest margin, where there is no reward
_KEPT_IF_DECENT = 0.98  # by a law whose loop has decent margins
_KEPT_IF_SAFER = 0.75  # by a law that fails less, or that passes a review which the best does not
_AS_NEAR = 1.05  # times the least shortfall, where no law meets the requirements
_AS_SAFE = 1.5  # times the fewest failures in extreme episodes
_CHOOSING, _MOST_EPISODES = 0.04, 2000  # a share of the steps of the search
_REVIEWS = 6  # after so many laws have failed theirs, only those without integrators are tried
_UNSTABLE = "has an unstable loop in a corner of the conditions"
_WORTH_A_LOOP = 2000  # episodes of a search, under which a loop is linearised only if required
_IN_A_REVIEW = 2000  # episodes
_THIN = -0.1  # a relative margin, against the decent ones


class Choice(NamedTuple):
    champion: Policy
    smaller: list[Policy]  # the rest of the Pareto front, smallest first
    reserves: list[Policy]  # to try in this order, if the tidied champion fails the review


class Standing(NamedTuple):
    """How one contender did. The shares are of its episodes."""

    operations: int
    gain: float  # over the baseline, or without a reward its smallest margin
    roughness: float
    failing: float  # the share that fails, or misses any requirement or limit of the model
    missing: float  # the share that meets a task file's `fails`, or misses a user's requirement
    shortfall: float  # how far it misses those, on a logarithmic scale
    is_thin: bool = False  # whether its loop has thin margins
    falling: float = 0.0  # the share of extreme episodes that meet a task file's `fails`


@working("Choosing the champion")
def choose_champion(judge: Judge, contenders: Sequence[Policy], spent: int = 0) -> Choice:
    """Choose on episodes that the evidence does not use.

    A search that has `spent` many steps can afford more episodes, which show smaller differences.
    """
    distinct = {graph_of(policy): policy for policy in reversed(contenders)}
    graphs = list(distinct)[::-1]
    steps = judge.task.episode_steps
    least = judge.affordable(judge.episodes, np.inf if judge.is_fast else 0.15 / len(graphs), 16)
    count = max(least, min(int(_CHOOSING * spent) // (len(graphs) * steps), _MOST_EPISODES))
    played = _play_held_out(judge.task, judge.engine, [*graphs, judge.idle], count, judge.seed)
    means = _average_returns(played)[:-1]
    if not np.isfinite(means.max()):
        raise diverged_error(judge.task)
    has_time = judge.task.mujoco is not None and spent >= _WORTH_A_LOOP * steps
    of_loop = _measure_loop_margins(judge.task, graphs, int(means.argmax()), has_time)
    standings = _sum_up(judge.task, graphs, played, of_loop)
    if has_time and judge.is_fast:
        falls = _measure_extreme_falls(judge, graphs, count // 4)
        standings = [x._replace(falling=y) for x, y in zip(standings, falls, strict=True)]
    champion, rejected = _find_first_passing(judge, graphs, standings, has_time)
    sizes = [x.operations for x in standings]
    smaller = [k for k in front_of(means, sizes) if sizes[k] < sizes[champion]]
    front = [distinct[graphs[k]] for k in smaller if k not in rejected]
    reserves = _choose_reserves(judge.task, standings, of_loop, champion, rejected)
    reserves = reserves[: judge.affordable(len(reserves) * _IN_A_REVIEW, 0.2, 0) // _IN_A_REVIEW]
    return Choice(distinct[graphs[champion]], front, [distinct[graphs[k]] for k in reserves])


def _measure_extreme_falls(judge: Judge, graphs: Sequence[Graph], count: int) -> list[float]:
    """Return for each law the share that fails of episodes at the ends of all ranges."""
    rng = np.random.default_rng([Stream.CHOOSING, judge.seed, 1])
    extremes = Ranges(judge.task).draw_extremes(count, rng)
    return [float(requirements.failed(play_one(judge.engine, x, extremes)).mean()) for x in graphs]


def _choose_reserves(
    task: Task, standings: Sequence[Standing], of_loop: Floats, champion: int, rejected: list[int]
) -> list[int]:
    """Return the laws that may pass a review which the tidied champion fails.

    Neighbours in rank mostly share a fault. So after the champion itself come the law with the
    widest loop margins, and then laws from ever further down the ranking.
    """
    allowed = 1 - task.pass_rate + 1e-9
    hopeful = [k for k in rank(task, standings) if standings[k].failing <= allowed]
    hopeful = [k for k in hopeful if k not in rejected]
    if all(x.implied for x in task.requirements):  # then a law that does little may pass too
        kept = _select_near_best([standings[k] for k in (champion, *hopeful)], _KEPT_IF_SAFER)
        hopeful = [k for k in hopeful if standings[k] in kept]
    if not hopeful:
        return []
    widest = max(hopeful, key=lambda k: of_loop[k].min())
    spaced = [hopeful[2**k - 1] for k in range(len(hopeful).bit_length())]
    return list(dict.fromkeys([spaced[0], widest, *spaced[1:], hopeful[-1]]))


def _sum_up(
    task: Task, graphs: Sequence[Graph], played: Rollouts, of_loop: Floats
) -> list[Standing]:
    """Sum up each law's episodes. Those of the zero-action baseline come last in `played`."""
    means = _average_returns(played)
    baseline = means[-1] if task.has_reward and np.isfinite(means[-1]) else 0
    if task.mujoco and task.objective == "reward":
        # As if it had lasted, or a constant in the reward would count as a gain.
        baseline *= task.episode_steps / played.lengths[-1].mean()
    gains = means - baseline
    is_written = np.array([not x.implied for x in task.requirements], bool)
    margins = requirements.margins(task, played)[:-1, :, is_written]
    are_thin = (of_loop[:, -len(DECENT) :].min(axis=1) < _THIN).tolist()
    of_loop = of_loop[:, : len(task.loop_requirements)]
    of_loop = np.broadcast_to(of_loop[:, None], (*margins.shape[:2], of_loop.shape[1]))
    margins = np.concatenate([margins, of_loop], axis=-1)
    # Only a task file says that an early end is a failure.
    failed = requirements.failed(played)[:-1] & (task.mujoco is not None)
    missing = (margins <= 0).any(axis=-1) | failed
    failing = missing | ~requirements.passes(task, played)[:-1]
    unplayed = 1 - played.lengths[:-1] / task.episode_steps
    shortfalls = np.log1p(-margins.clip(max=0)).sum(axis=-1) + failed * (1 + unplayed)
    shares = (roughness(played, task.interface.actions), failing, missing, shortfalls)
    columns = (x.mean(axis=1).tolist() for x in shares)
    return list(map(Standing, map(count_operations, graphs), gains.tolist(), *columns, are_thin))


def _measure_loop_margins(task: Task, graphs: Sequence[Graph], best: int, has_time: bool) -> Floats:
    """Return the relative margins [law, requirement], about the rest of the `best` law.

    The task's requirements on the loop come first, and then the preferred margins.
    """
    near = analyse_loop(task, graphs[best]) if task.loop_requirements or has_time else None
    loops = map(near.with_law, graphs) if isinstance(near, Loop) else [None] * len(graphs)
    return np.array([relative_margins(x, list_margins(task)) for x in loops])


def rank(task: Task, standings: Sequence[Standing]) -> Iterator[int]:
    """Yield the champion's number, then that of the champion among the rest, and so on."""
    allowed = 1 - task.pass_rate + 1e-9
    kept = _KEPT if task.has_reward else _KEPT_MARGIN
    left = {k: x for k, x in enumerate(standings) if np.isfinite(x.gain)}
    while left:
        nearest = min(x.shortfall for x in left.values())
        pool = [x for x in left.values() if x.missing <= allowed]
        pool = pool or [x for x in left.values() if x.shortfall <= _AS_NEAR * nearest]
        pool = _select_near_best(pool, _KEPT_IF_SAFER)
        # A law well above the pass rate comes first, so that the verdict is no toss-up.
        safe = ([x for x in pool if x.failing <= allowed * share] for share in (0.4, 1))
        pool = next(filter(None, safe), pool)
        decent = [x for x in _select_near_best(pool, min(kept, _KEPT_IF_DECENT)) if not x.is_thin]
        pool = _select_near_best(decent or pool, kept)
        best = max(pool, key=lambda x: x.gain)
        pool = [x for x in pool if x.failing <= max(best.failing, 0.2 * allowed)]
        fewest = min(x.falling for x in pool)
        pool = [x for x in pool if x.falling <= _AS_SAFE * fewest]
        chosen = min(pool, key=lambda x: (x.operations, x.roughness))
        yield (number := next(k for k, x in left.items() if x is chosen))
        del left[number]


def _select_near_best(standings: Sequence[Standing], share: float) -> list[Standing]:
    """Return those that keep this share of the best gain."""
    best = max(x.gain for x in standings)
    return [x for x in standings if x.gain >= best - (1 - share) * abs(best)]


def _find_first_passing(
    judge: Judge, graphs: Sequence[Graph], standings: Sequence[Standing], tests_corners: bool
) -> tuple[int, list[int]]:
    """Return the best law that is stable and lasts, and those that were rejected before it.

    A law that declines without drifting may do so because of the task, so it gives way only to
    one that earns more in the end. If none passes, the best is returned all the same.
    """
    rejected: dict[int, str] = {}  # with the reason
    declining: dict[int, float] = {}  # the late return of each
    for k in rank(judge.task, standings):
        if len(rejected) >= _REVIEWS and _integrates(graphs[k]):
            continue
        first = standings[next(iter(rejected), k)]
        misses_more = standings[k].missing > max(first.missing, 1 - judge.task.pass_rate)
        earns_far_less = standings[k] not in _select_near_best(
            [first, standings[k]], _KEPT_IF_SAFER
        )
        only_unstable = set(rejected.values()) == {_UNSTABLE}
        if len(rejected) == 2 * _REVIEWS or misses_more or (earns_far_less and only_unstable):
            break
        if tests_corners and not all(x.stable for x in loops_of(judge.task, graphs[k])):
            rejected[k] = _UNSTABLE
            continue
        run = judge.long_run(graphs[k], always=bool(declining))
        if run is None or (run.passed and run.late > max(declining.values(), default=-np.inf)):
            if rejected:
                notify(
                    f"Note: the law that scored best {next(iter(rejected.values()))}, so the next "
                    "best that does not is the champion."
                )
            return k, list(rejected)
        if run.passed or not has_memory(graphs[k]):
            break
        rejected[k] = "gets worse after its episode's end"
        declining |= {} if run.drifts else {k: run.late}
    return next(iter(declining or rejected)), list(rejected)


def _integrates(graph: Graph) -> bool:
    return any(node.op in ("integral", "prev", "prev_action") for node in graph.nodes)


def fresh_means(
    task: Task, engine: Engine, players: Sequence[Player], settings: RunSettings
) -> Floats:
    """Return each player's mean on held-out episodes, or -inf if all of its episodes diverge."""
    return _average_returns(
        _play_held_out(task, engine, players, settings.fresh_episodes, settings.seed)
    )


def _play_held_out(
    task: Task, engine: Engine, players: Sequence[Player], episodes: int, seed: int
) -> Rollouts:
    played = fresh_episodes(engine, players, episodes, seed, Stream.CHOOSING)
    if played.diverged.all():
        raise diverged_error(task)
    return played


def _average_returns(played: Rollouts) -> Floats:
    return np.where(played.diverged.all(axis=1), -np.inf, comparable_returns(played).mean(axis=1))


def diverged_error(task: Task) -> CheckError:
    advice = " Try another backend." if len(task.periods) > 1 else ""
    return CheckError(
        f"every episode of {task.name} diverged: its state became NaN or physically absurd.{advice}"
    )
