"""One object that holds the task, the engine and the seed, and measures policies with them."""

import contextlib
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from gpcompile.compiler.ir.graph import Graph, has_memory
from gpcompile.compiler.log import notify, working
from gpcompile.compiler.policy.policy import Evidence, LongRun, Margin, Opinion, Policy
from gpcompile.compiler.policy.requirements import Objective
from gpcompile.runtime.conditions.setup import SHORT
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.engines.base import Engine, Rollouts
from gpcompile.runtime.evaluation import Player, Stream, fresh_episodes, fresh_seeds, idle_graph
from gpcompile.runtime.judging.ablation import Ablation
from gpcompile.runtime.judging.comparison import Loss, scores_of
from gpcompile.runtime.judging.evidence import evidence_of, round_to_digits
from gpcompile.runtime.judging.long_run import play_long
from gpcompile.runtime.judging.margins import LOSS, Trials, find_margins
from gpcompile.runtime.judging.review import with_envelope, with_stuck_sensors
from gpcompile.runtime.judging.stability import nominal_loop
from gpcompile.runtime.judging.worst_case import HardCases, find_hard_cases, severity_of
from gpcompile.runtime.linear.loop import Loop, NoLoop
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.task import Task
from gpcompile.runtime.trajectories import Seeds, Trajectory
from gpcompile.runtime.transfer import graph_for
from gpcompile.runtime.visits import Visits

_DISAGREEING = 0.01  # of the gain: the least that counts, between two engines
_ROUNDING = 1e-4  # of the return
_IN_MUJOCO = 2_000_000  # time steps: the budget, where MuJoCo stands in for a faster engine
_WIDER = 5  # times the episodes of the evidence, so that an envelope holds the rare ones too
_FEW = 16  # episodes of the long run, and for each value of a margin
# Episodes in a search for the worst, with compiled physics and without.
_SEARCHED = 1000
_SEARCHED_SLOWLY = 100
_WORTH_A_KERNEL = 1000  # episodes of a search, after which margins may need a second compile
WORTH_A_REVIEW = 2000  # episodes of a search, under which only the requirements are judged


class Margins(Struct, frozen=True):
    """`mean` and `idle_mean` are under the task's conditions. A mean under `threshold` fails.

    On a task without a reward or a score, `threshold` is 0 and only the requirements count.
    """

    mean: float
    idle_mean: float
    threshold: float
    engine: str
    margins: list[Margin]
    failed: int  # episodes, under the task's conditions
    objective: Objective  # what the returns are


class Assessment(NamedTuple):
    """`margins` also has those that could not be measured, each with its note."""

    evidence: Evidence
    margins: list[Margin]
    ablation: Ablation
    episodes: list[Trajectory]
    visits: Visits


class Judge:
    """Evidence is of `episodes` held-out episodes, which start alike for every policy.

    `budget` bounds the rest of the work. After a search it is that search's control steps, of
    which each measurement takes a share, so that a short run has a short ending.
    """

    def __init__(
        self,
        task: Task,
        engine: Engine,
        seed: int = 0,
        episodes: int = 100,
        threads: int | None = None,
    ) -> None:
        self.task = task
        self.engine = engine
        self.seed = seed
        self.episodes = episodes
        self.threads = threads
        self.budget: float = math.inf
        self.idle = idle_graph(task.interface)
        self._engines: dict[tuple[str, str], Engine] = {}
        self._played: dict[tuple[str, Graph | int, int], tuple[Rollouts, Player]] = {}
        self._long_runs: dict[Player, LongRun | None] = {}

    @property
    def is_fast(self) -> bool:
        """Tell whether the physics is compiled, and not stepped from Python."""
        return self.engine.name in ("native", "cuda")

    def affordable(self, wanted: int, share: float, least: int = 2) -> int:
        """Return how many of the `wanted` episodes fit into that share of the budget."""
        return int(min(wanted, max(least, share * self.budget / self.task.episode_steps)))

    def seeds(self, count: int) -> Seeds:
        return fresh_seeds(count, self.seed, Stream.REPORTING)

    def play(self, player: Player, count: int = 0, engine: Engine | None = None) -> Rollouts:
        """Play the first `count` held-out episodes, or all. Each player plays them only once."""
        engine = engine or self.engine
        count = count or self.episodes
        # An actor cannot be hashed. It is kept with its episodes, so that its id stays its own.
        key = engine.name, player if isinstance(player, Graph) else id(player), count
        if key not in self._played:
            with working(f"Playing {count:,} episodes on the {engine.name} engine"):
                played = fresh_episodes(engine, [player], count, self.seed, Stream.REPORTING)
            self._played[key] = played, player
        return self._played[key][0]

    def returns(self, player: Player, count: int = 0) -> Evidence:
        """Sum up the first `count` held-out episodes, or all, on the engine whose figures count."""
        idle_mean = float(self.play(self.idle).returns[0, : count or None].mean())
        played = self.play(player, count)
        return evidence_of(self.task, self.engine.name, self.seed, played, idle_mean)

    def evidence(self, player: Player) -> Evidence:
        """Measure the returns, and the long run of a law that has memory."""
        return replace(self.returns(player), long_run=self.long_run(player))

    def confirm(self, player: Player) -> Evidence:
        """Measure the evidence, with MuJoCo's second opinion where the task has one."""
        opinion = self._second_opinion(player)
        return replace(self.evidence(player), second_opinion=opinion)

    def _second_opinion(self, player: Player) -> Opinion | None:
        """Score a task file's policy in MuJoCo too, which takes over if the engines disagree."""
        if self.task.mujoco is None or self.engine.name == "mujoco":
            return None
        mujoco = self._engine_for(self.task, "mujoco")
        played = [self.play(player, engine=engine) for engine in (self.engine, mujoco)]
        mean, other = (round_to_digits(rollouts.returns.mean()) for rollouts in played)
        loss = Loss.between(
            *(scores_of(rollouts, self.task.episode_steps)[0] for rollouts in played)
        )
        gain = abs(other - self.play(self.idle).returns.mean())
        if abs(loss.mean) <= max(3 * loss.error, _DISAGREEING * gain + _ROUNDING * abs(other)):
            return Opinion(mujoco.name, other, True)
        notify(
            f"Warning: the champion scores {mean:,.1f} on the {self.engine.name} engine, but "
            f"{other:,.1f} in MuJoCo, whose figure is the evidence. To search there, give "
            "--engine mujoco."
        )
        overruled = self.engine
        self.engine = mujoco
        self.budget = min(self.budget, _IN_MUJOCO / self.task.setup.substeps)
        return Opinion(overruled.name, mean, False)

    def long_run(self, player: Player, always: bool = False) -> LongRun | None:
        """Play a policy for ten episode lengths, if it is a law with memory or `always`."""
        if not (always or (isinstance(player, Graph) and has_memory(player))):
            return None
        if player not in self._long_runs:
            seeds = self.seeds(_FEW if self.is_fast else _FEW // 2)
            idle_mean = float(self.play(self.idle).returns.mean())
            quiet = mujoco_warnings() if self.task.mujoco else contextlib.nullcontext()
            with working("Playing ten episode lengths"), quiet:
                run = play_long(self.task, self.engine, player, seeds, idle_mean)
            self._long_runs[player] = run
        return self._long_runs[player]

    def hard_cases(self, player: Player, episodes: int) -> HardCases:
        """Search for the worst episode, from the corners and the worst of the held-out ones."""
        severity = severity_of(self.task, self.play(player, episodes))
        known = self.seeds(episodes)[np.argsort(-severity)[: _FEW // 2]]
        count = self.affordable(_SEARCHED if self.is_fast else _SEARCHED_SLOWLY, 0.1)
        rng = np.random.default_rng([Stream.REPORTING, self.seed, 1])
        with working("Searching for the worst case"):
            return find_hard_cases(self.task, self.engine, player, rng, count, known)

    def lasts(self, player: Player) -> bool:
        run = self.long_run(player)
        return run is None or run.passed

    def margins(self, player: Player, episodes: int, kinds: Sequence[str]) -> Margins:
        """Measure margins, with so many episodes for each value. Where there is none, say why."""
        evidence = self.returns(player)
        gain = evidence.mean - evidence.idle_mean
        notes = self._without_margins(player, kinds)
        margins = [Margin(kind, None, None, note=notes[kind]) for kind in kinds if kind in notes]
        if possible := [kind for kind in kinds if kind not in notes]:
            with working("Measuring margins"):
                task = self.task.taking(possible)
                engine = self._engine_for(task, self.engine.name)
                trials = Trials(task, engine, player, self.seeds(episodes), gain)
                margins += find_margins(trials, possible, self._loop_for_margins(task, player))
        margins.sort(key=lambda margin: kinds.index(margin.condition.rpartition(".")[2]))
        threshold = 0.0 if evidence.objective == "margin" else evidence.mean - LOSS * gain
        return Margins(
            mean=evidence.mean,
            idle_mean=evidence.idle_mean,
            threshold=threshold,
            engine=self.engine.name,
            margins=margins,
            failed=evidence.failed,
            objective=evidence.objective,
        )

    def _loop_for_margins(self, task: Task, player: Player) -> Loop | NoLoop:
        if self.budget < WORTH_A_REVIEW * task.episode_steps:
            return NoLoop("the run was too short for it")
        return nominal_loop(task, player)

    def _without_margins(self, player: Player, kinds: Sequence[str]) -> dict[str, str]:
        """Say why, for each kind of condition that has no margin."""
        if (evidence := self.returns(player)).mostly_fails:
            return dict.fromkeys(kinds, "the policy fails in most episodes")
        steps = self.task.episode_steps
        gain = Loss.between(
            *(scores_of(self.play(policy), steps)[0] for policy in (player, self.idle))
        )
        if not gain.earns_less(1e-6 * abs(evidence.idle_mean), 2):
            return dict.fromkeys(kinds, "the policy does not beat the zero-action baseline")
        varying = self.task.varying
        return varying.subject().refusals if varying else dict.fromkeys(kinds, "it takes none")

    def _short_margins(self, player: Player, episodes: int) -> list[Margin]:
        """Measure the short form of `stress`, in bounded time. A slow engine plays `episodes`."""
        kinds = list(SHORT if self.is_fast else SHORT[:2])
        wanted, least = (_FEW, 8) if self.is_fast else (episodes, 2)
        is_short = self.budget < _WORTH_A_KERNEL * self.task.episode_steps
        if is_short and self.task.simulator and self.engine.name != "mujoco":
            kinds = [kind for kind in kinds if kind in self.engine.inputs.columns]
        # A kind takes about 25 trials, and all of them together get a third of the budget.
        count = self.affordable(min(wanted, self.episodes), 1 / (3 * 25 * len(SHORT)), least)
        return self.margins(player, max(count, 2), kinds).margins

    def _engine_for(self, task: Task, name: str) -> Engine:
        """Open an engine on the task, or on a form of it with more conditions, at most once."""
        is_usual = task is self.task or task.setup.inputs == self.engine.inputs
        if name == self.engine.name and is_usual:
            return self.engine
        if (key := (name, task.setup.identity)) not in self._engines:
            # A trial has too few episodes to be worth a second compile for a GPU.
            name = {"gymnasium": "auto", "cuda": "native"}.get(name, name)
            self._engines[key] = open_engine(task, name, width=512, threads=self.threads)
        return self._engines[key]

    def ablation(self, policy: Policy) -> Ablation:
        return Ablation(self.task, self.engine, policy)

    def measure_briefly(self, policy: Policy, share: float) -> Evidence:
        """Measure only the returns and the envelope, within a share of the budget."""
        ablation = self.ablation(policy)
        count = self.affordable(self.episodes, share, _FEW // 2)
        evidence = self.returns(ablation.player, 0 if self.is_fast else count)
        with working("Recording episodes"):
            return with_envelope(evidence, ablation, ablation.record(self.seeds(count))[0])

    def assess(self, policy: Policy, second_opinion: bool = True, stuck: int = 8) -> Assessment:
        """Measure all that a policy's evidence holds.

        Each sensor is stuck for the evidence's episodes, or for `stuck` on a slow engine.
        """
        opinion = self._second_opinion(graph_for(policy, self.task)) if second_opinion else None
        ablation = self.ablation(policy)
        evidence = replace(self.evidence(player := ablation.player), second_opinion=opinion)
        with working("Recording episodes"):
            wanted = self.episodes * (_WIDER if self.is_fast else 1)
            episodes, visits = ablation.record(self.seeds(self.affordable(wanted, 0.1, _FEW)))
            evidence = with_envelope(evidence, ablation, episodes)
        if sensors := len(ablation.used):
            count = self.affordable(self.episodes if self.is_fast else stuck, 0.1 / sensors)
            with working("Playing with each sensor stuck"):
                evidence = with_stuck_sensors(evidence, ablation, visits, self.seeds(count))
        margins = self._short_margins(player, min(stuck, _FEW))
        evidence = replace(
            evidence, margins=tuple(margin for margin in margins if margin.at_corners)
        )
        return Assessment(evidence, margins, ablation, episodes, visits)
