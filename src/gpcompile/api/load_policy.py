"""Opening a policy."""

import os
from pathlib import Path

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.policy.storage import read_policy
from gpcompile.compiler.policy.validation import validate
from gpcompile.runtime.networks.reading import network_path
from gpcompile.runtime.tasks import with_evidence_checked


def policy_file(path: PathLike) -> Path:
    """Return the file itself, or the one in a run folder."""
    return Path(path, "policy.json") if os.path.isdir(path) else Path(path)


def load_policy(path: Policy | PathLike) -> Policy:
    """Read and check a policy file, or the one in a run folder. A Policy is only checked."""
    if isinstance(path, Policy):
        validate(path)
        return path
    if network := network_path(path):
        raise InputError(
            f"{network} is a network, which has no equations. `gpcompile distill` finds some."
        )
    file = policy_file(path)
    policy = read_policy(file)
    with located(file):
        return with_evidence_checked(policy)
