"""Opening a policy."""

import os
from pathlib import Path

from gpcompile.compiler.errors import located
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.policy.storage import read_policy
from gpcompile.compiler.policy.validation import validate
from gpcompile.runtime.tasks import describe
from gpcompile.runtime.tasks.brax.catalog import TASKS


def load_policy(path: Policy | PathLike) -> Policy:
    """Read and check a policy file, or the one in a run folder. A Policy is only checked."""
    if isinstance(path, Policy):
        validate(path)
        return path
    file = Path(path, "policy.json") if os.path.isdir(path) else Path(path)
    policy = read_policy(file)
    if (task := policy.interface.task) is not None and task in TASKS:
        with located(file):
            describe(task, policy.interface.backend)  # refuses a wrong backend
    return policy
