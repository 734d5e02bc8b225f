"""Learning a prototype policy or a network."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from gpcompile.api.runs import perform_run
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.policy.policy import Evidence, Policy
from gpcompile.compiler.policy.prototypes import Prototypes
from gpcompile.runtime.networks.reading import NETWORK, read_network
from gpcompile.search.runs import folder as run_folder


class LearningRun(Struct, frozen=True):
    """What `learn` delivers. `policy` and `controller` are files, and `rules` their text.

    `steps` and `seconds` are the learner's, and `update_seconds` the part not spent simulating.
    `finished` is false if a signal ended the run early.
    """

    policy: str
    controller: str
    prototypes: int
    operations: int
    rules: list[str]
    evidence: Evidence
    verification: str
    iterations: int
    steps: int
    seconds: float
    update_seconds: float
    finished: bool


class NetworkRun(Struct, frozen=True):
    """What `learn` delivers for PPO and SAC. `network` is the ONNX file. The rest is as above."""

    network: str
    parameters: int
    operations: int
    evidence: Evidence
    iterations: int
    steps: int
    seconds: float
    update_seconds: float
    finished: bool


def learn(
    task: PathLike,
    out: PathLike,
    *,
    method: str | None = None,
    config: PathLike | None = None,
    resume: bool = False,
    threads: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> LearningRun | NetworkRun:
    """Learn prototypes, of the form "if close to this state, do this", into the folder `out`.

    With the `method` "ppo" or "sac", learn a network.
    `settings` are the keys of a config file, such as `prototypes`, `steps` or `seed`, and take
    precedence over those in `config`. With `resume`, the run in `out` goes on. `threads` limits
    the cores that simulate.
    """
    folder = Path(out)
    results = perform_run(
        "learn",
        task,
        folder,
        settings | ({"algorithm": method} if method else {}),
        config=config,
        resume=resume,
        threads=threads,
        progress=progress,
    )
    policy, last = results.champion, results.last
    shared = {
        "evidence": results.evidence,
        "iterations": last.generation,
        "steps": last.steps,
        "seconds": last.seconds,
        "finished": results.finished,
    }
    if not isinstance(policy, Policy):
        network = read_network(folder / NETWORK)
        return NetworkRun(
            network=str(network.path),
            parameters=network.parameters,
            operations=network.operations,
            update_seconds=round(last.seconds - last.kernel_seconds, 4),
            **shared,
        )
    assert isinstance(policy.source, Prototypes) and results.verdict
    listing = listing_of(policy)
    return LearningRun(
        policy=str(folder / run_folder.POLICY),
        controller=str(folder / run_folder.CONTROLLER),
        prototypes=len(policy.source.rules),
        operations=listing.operations,
        rules=listing.equation_texts(),
        verification=results.verdict.summary,
        update_seconds=last.update_seconds,
        **shared,
    )
