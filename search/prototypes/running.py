"""A whole run of `learn`: the learner with its checkpoints, and the choice of what it delivers."""

from pathlib import Path

import jax

from gpcompile.compiler.policy import Policy
from gpcompile.compiler.prototypes import unrolled
from gpcompile.runtime.engine import Engine
from gpcompile.runtime.scoring import gather_evidence
from gpcompile.search.champions import fresh_means
from gpcompile.search.checkpointing import Watch, identity_of, run_saving
from gpcompile.search.configs import as_dict
from gpcompile.search.history import Iteration
from gpcompile.search.prototypes.learning import Learning
from gpcompile.search.prototypes.settings import LearnSettings, as_flags
from gpcompile.search.running import provenance_of


def run(
    engine: Engine, folder: Path, settings: LearnSettings, watch: Watch
) -> tuple[Policy, Iteration]:
    """Begin or continue the run in `folder`. One that is stopped delivers the best so far."""
    # An update is thousands of tiny steps, one after another, which a GPU would only slow down.
    with jax.default_device(jax.devices("cpu")[0]), jax.enable_x64(False):
        learning = Learning(engine, settings)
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
