"""Everything that decides what a run of PPO or SAC does. The keys are Brax's own."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from gpcompile.compiler.errors import InputError
from gpcompile.runtime import tasks
from gpcompile.search.runs import config as configs
from gpcompile.search.runs.config import Count, Minutes, Seed, Share, Steps

ALGORITHMS = ("ppo", "sac")
MAX_SAMPLES = 20_000_000  # steps held at once, in a batch or a replay buffer

Rate = Annotated[float, Meta(ge=0, le=1e6)]
Size = Annotated[int, Meta(ge=1, le=MAX_SAMPLES)]

# The paper's batches are made for a GPU: a processor would need minutes for one update of PPO.
_SMALL: dict[str, dict[str, Any]] = {
    "ppo": {
        "num_envs": 64, "batch_size": 8, "num_minibatches": 8, "unroll_length": 16,
        "num_updates_per_batch": 4, "learning_rate": 1e-3, "entropy_cost": 1e-3,
        "discounting": 0.97, "reward_scaling": 1,
    },
    "sac": {
        "num_envs": 16, "batch_size": 64, "grad_updates_per_step": 4, "learning_rate": 1e-3,
        "discounting": 0.99, "reward_scaling": 5, "min_replay_size": 1024,
        "max_replay_size": 1_048_576,
    },
}  # fmt: skip
_PAPERS_SAC = {
    "steps": 7_864_320, "num_envs": 128, "batch_size": 128, "grad_updates_per_step": 32,
    "learning_rate": 6e-4, "discounting": 0.997, "reward_scaling": 5, "min_replay_size": 8192,
    "max_replay_size": 1_048_576,
}  # fmt: skip
_PPO_COLUMNS = (
    "steps", "num_envs", "batch_size", "unroll_length", "num_updates_per_batch", "entropy_cost",
    "discounting", "reward_scaling",
)  # fmt: skip
_PAPERS_PPO = {
    "inverted_pendulum": (2_000_000, 2048, 1024, 5, 4, 1e-2, 0.97, 10),
    "inverted_double_pendulum": (20_000_000, 2048, 1024, 5, 4, 1e-2, 0.97, 10),
    "reacher": (50_000_000, 2048, 256, 50, 8, 1e-3, 0.95, 5),
    "swimmer": (50_000_000, 2048, 512, 20, 8, 1e-3, 0.95, 1),
    "hopper": (50_000_000, 4096, 2048, 20, 4, 1e-3, 0.97, 10),
    "walker2d": (50_000_000, 4096, 2048, 20, 4, 1e-3, 0.97, 10),
    "halfcheetah": (50_000_000, 2048, 512, 20, 8, 1e-3, 0.95, 1),
    "ant": (50_000_000, 4096, 2048, 5, 4, 1e-2, 0.97, 10),
}
_DEFAULT_STEPS = 1_000_000


class NetworkSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """docs/reference/studies.md explains each."""

    task: str
    backend: str | None = None
    algorithm: str
    preset: str = "default"
    seed: Seed = 0
    steps: Steps | None = None
    minutes: Minutes | None = None
    fresh_episodes: Count = 100
    # From here on, each goes to Brax's trainer as it is.
    num_envs: Count | None = None
    batch_size: Count | None = None
    learning_rate: Rate | None = None
    discounting: Share | None = None
    reward_scaling: Rate | None = None
    num_minibatches: Count | None = None
    unroll_length: Count | None = None
    num_updates_per_batch: Count | None = None
    entropy_cost: Rate | None = None
    grad_updates_per_step: Count | None = None
    min_replay_size: Size | None = None
    max_replay_size: Size | None = None


def trainer_options(settings: NetworkSettings) -> dict[str, Any]:
    return {key: getattr(settings, key) for key in _SMALL[settings.algorithm]}


def convert(values: Mapping[str, Any]) -> NetworkSettings:
    choices = {"algorithm": ALGORITHMS, "preset": ("default", "paper")}
    return configs.convert(values, NetworkSettings, choices)


def resolve(given: Mapping[str, Any]) -> NetworkSettings:
    """Check what the user gave, and fill in the rest from the preset and the task."""
    asked = convert(given)
    if tasks.is_gymnasium(asked.task):
        raise InputError(f"{asked.algorithm} is Brax's trainer, so it cannot run {asked.task}.")
    own = _SMALL[asked.algorithm]
    for key in given:
        if key not in own and any(key in options for options in _SMALL.values()):
            raise InputError(f"{key} is not a setting of {asked.algorithm}.")
    filled = {"steps": _DEFAULT_STEPS} | (_papers(asked) if asked.preset == "paper" else own)
    if asked.minutes is not None:
        del filled["steps"]
    filled["backend"] = tasks.describe(asked.task, asked.backend).backend
    settings = convert(filled | dict(given))
    _check_batches(settings.algorithm, trainer_options(settings))
    return settings


def _papers(asked: NetworkSettings) -> dict[str, Any]:
    if asked.algorithm == "sac":
        return _PAPERS_SAC
    if asked.task not in _PAPERS_PPO:
        raise InputError(f"the paper has no settings of PPO for {asked.task}. Leave out preset.")
    row = dict(zip(_PPO_COLUMNS, _PAPERS_PPO[asked.task], strict=True))
    return row | {"num_minibatches": 32, "learning_rate": 3e-4}


def _check_batches(algorithm: str, options: Mapping[str, Any]) -> None:
    if algorithm == "ppo":
        rows = options["batch_size"] * options["num_minibatches"]
        if rows % options["num_envs"]:
            raise InputError("batch_size times num_minibatches must be a multiple of num_envs.")
        samples = rows * options["unroll_length"]
    else:
        if max(options["min_replay_size"], options["num_envs"]) > options["max_replay_size"]:
            raise InputError("max_replay_size must be at least min_replay_size and num_envs.")
        samples = options["batch_size"] * options["grad_updates_per_step"]
    if samples > MAX_SAMPLES:
        raise InputError(f"one update may use at most {MAX_SAMPLES:,} steps, not {samples:,}.")
