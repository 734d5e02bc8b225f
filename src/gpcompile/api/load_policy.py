"""Opening a policy."""

import os
from pathlib import Path

from gpcompile.compiler.errors import located
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.policy.storage import read_policy
from gpcompile.compiler.policy.validation import validate
from gpcompile.runtime.tasks import with_evidence_checked


def load_policy(path: Policy | PathLike) -> Policy:
    """Read and check a policy file, or the one in a run folder. A Policy is only checked."""
    if isinstance(path, Policy):
        validate(path)
        return path
    file = Path(path, "policy.json") if os.path.isdir(path) else Path(path)
    policy = read_policy(file)
    with located(file):
        return with_evidence_checked(policy)
