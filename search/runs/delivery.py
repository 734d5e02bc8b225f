"""Writing what a run has found into its folder."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpcompile.compiler.codegen.targets import render
from gpcompile.compiler.generated_files import check_replaceable, write_generated
from gpcompile.compiler.ir.graph import count_operations
from gpcompile.compiler.log import working
from gpcompile.compiler.policy.policy import Policy, graph_of
from gpcompile.compiler.policy.storage import write_policy
from gpcompile.runtime.networks.label import Label, set_label
from gpcompile.runtime.networks.perceptron import Perceptron
from gpcompile.runtime.networks.reading import NETWORK
from gpcompile.runtime.verification.verify import Verdict, reference_for, verify_file
from gpcompile.search.runs.folder import CONTROLLER, FRONT, POLICY, WEIGHTS, front_paths


def check_unedited(folder: Path) -> None:
    """Refuse edited results before any work, since a run that goes on will replace them."""
    for name in (POLICY, CONTROLLER, NETWORK, WEIGHTS):
        check_replaceable(folder / name)
    for path in front_paths(folder):
        check_replaceable(path)


def deliver_policy(
    champion: Policy, front: Sequence[Policy], folder: Path
) -> tuple[list[Path], Verdict]:
    """Write the policies and the controller. Return the front's files, and the verdict."""
    check_unedited(folder)
    paths = [folder / FRONT / f"{count_operations(graph_of(policy)):03}.json" for policy in front]
    for policy, path in zip(front, paths, strict=True):
        write_policy(policy, path)
    write_generated(dict.fromkeys(set(front_paths(folder)) - set(paths)))  # of an earlier stop
    write_policy(champion, folder / POLICY)
    controller = folder / CONTROLLER
    with working("Writing the controller and its test vectors"):
        write_generated({controller: render(champion, "jax", CONTROLLER)[CONTROLLER]})
    with working("Verifying the controller"):
        return paths, verify_file(reference_for(champion), controller, str(controller))


def deliver_network(network: Perceptron, label: Label, folder: Path) -> None:
    from gpcompile.runtime.networks.writing import as_onnx

    check_unedited(folder)
    set_label(model := as_onnx(network), label, folder)
    np.savez(weights := io.BytesIO(), *network.weights.arrays())
    write_generated(
        {folder / NETWORK: model.SerializeToString(), folder / WEIGHTS: weights.getvalue()}
    )
