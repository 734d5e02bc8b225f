"""Studies of 0.1.0 and 0.2.0."""

from typing import Any

# The default search had hidden units before its default operators named tanh.
_FORMER_OPERATORS = "add sub mul div abs exp sin cos log lt gt sqrt"
_FORMER_MEMORY = (0, 16)  # a task's own limit, which was stored as if the user had given it
_FORMER_DEFAULTS: dict[str, dict[str, float]] = {
    "ppo": {
        "steps": 1_000_000,
        "num_envs": 64,
        "batch_size": 8,
        "num_minibatches": 8,
        "discounting": 0.97,
        "learning_rate": 1e-3,
        "num_updates_per_batch": 4,
    },
    "sac": {"num_envs": 16, "batch_size": 64, "grad_updates_per_step": 4, "learning_rate": 1e-3},
}


def upgrade_job_settings(kind: str, stored: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """Replace the former defaults by the present ones, since the user changed nothing."""
    if now.get("memory") is None and stored.get("memory") in _FORMER_MEMORY:
        stored = {key: value for key, value in stored.items() if key != "memory"}
    operators = _FORMER_OPERATORS.split()
    if stored.get("operators") == operators and now.get("operators") == [*operators, "tanh"]:
        return stored | {"operators": now["operators"]}
    if kind != "train" or stored["algorithm"] != now["algorithm"]:
        return stored
    former = _FORMER_DEFAULTS[now["algorithm"]]
    return now | {key: value for key, value in stored.items() if (key, value) not in former.items()}
