"""Writing what a run has found into its folder."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpcompile.compiler.codegen.targets import render
from gpcompile.compiler.codegen.targets.base import BANNER
from gpcompile.compiler.files import write_output
from gpcompile.compiler.generated_files import check_replaceable, keep_if_unsealed, write_sealed
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.compiler.policy.storage import POLICY_MARK, write_policy
from gpcompile.runtime.verification.verify import Verdict, reference_for, verify_file
from gpcompile.search.method import Network
from gpcompile.search.runs.folder import CONTROLLER, FRONT, POLICY, WEIGHTS, front_paths


def check_unedited(folder: Path) -> None:
    """Before any work: a run that goes on will replace what it delivered when it stopped."""
    for path in (folder / POLICY, *front_paths(folder)):
        check_replaceable(path, POLICY_MARK)
    check_replaceable(folder / CONTROLLER, BANNER)


def deliver_policy(
    champion: Policy, front: Sequence[Policy], folder: Path
) -> tuple[list[Path], Verdict]:
    """Returns the files of the front, and the verdict on the champion's controller."""
    check_unedited(folder)
    paths = [folder / FRONT / f"{count_operations(graph_of(x)):03}.json" for x in front]
    for policy, path in zip(front, paths, strict=True):
        write_policy(policy, path)
    for path in set(front_paths(folder)) - set(paths):  # left by an earlier stop
        keep_if_unsealed(path)
        path.unlink(missing_ok=True)
    write_policy(champion, folder / POLICY)
    controller = folder / CONTROLLER
    write_sealed({controller: render(champion, "jax", CONTROLLER)[CONTROLLER]}, BANNER)
    return paths, verify_file(reference_for(champion), controller, str(controller))


def deliver_network(network: Network, folder: Path) -> None:
    weights = io.BytesIO()
    np.savez(weights, *network.weights)
    write_output(folder / WEIGHTS, weights.getvalue())
