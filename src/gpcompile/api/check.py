"""The design review of a policy."""

from gpcompile.api.evaluate import Evaluation, evaluate
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.policy.policy import Policy


def check(policy: Policy | PathLike) -> Evaluation:
    """Review a policy on 1,000 held-out episodes."""
    return evaluate(policy, episodes=1000)
