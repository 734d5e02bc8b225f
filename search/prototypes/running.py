"""A whole run of `learn`: the learner with its checkpoints, and the choice of what it delivers."""

from pathlib import Path

import jax

from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.policy.prototypes import unrolled
from gpcompile.runtime.engines.base import Engine
from gpcompile.runtime.evaluation import gather_evidence
from gpcompile.search.champion import fresh_means
from gpcompile.search.prototypes.learner import PrototypeLearner
from gpcompile.search.prototypes.settings import LearnSettings, as_flags
from gpcompile.search.runs.checkpoints import Watch, identity_of, run_saving
from gpcompile.search.runs.config import as_dict
from gpcompile.search.runs.history import Iteration
from gpcompile.search.runs.run import provenance_of


def run(
    engine: Engine, folder: Path, settings: LearnSettings, watch: Watch
) -> tuple[Policy, Iteration]:
    """Begin or continue the run in `folder`. One that is stopped delivers the best so far."""
    # An update is thousands of tiny steps, one after another, which a GPU would only slow down.
    with jax.default_device(jax.devices("cpu")[0]), jax.enable_x64(False):
        learning = PrototypeLearner(engine, settings)
        identity = identity_of(settings, engine.interface, None)
        last = run_saving(folder, identity, learning, Iteration(), learning.iterations, watch)
    # Training returns had noise in their actions, so fresh episodes without it choose.
    contenders = learning.contenders()
    graphs, count = list(map(unrolled, contenders)), settings.fresh_episodes
    best = int(fresh_means(engine, graphs, -(-count // 2), settings.seed).argmax())
    (evidence,), _ = gather_evidence(engine, [graphs[best]], count, settings.seed)
    provenance = provenance_of("learn", as_dict(settings), *as_flags(settings))
    policy = Policy(
        interface=engine.interface,
        source=contenders[best],
        evidence=evidence,
        provenance=provenance,
    )
    return policy, last
