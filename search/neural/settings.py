"""Everything that decides what a run of PPO or SAC does. Most keys are Brax's own."""

import math
from typing import Annotated, Any

from msgspec import Meta

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.policy.conditions import check_learnable
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.method import Count, Origin, RunSettings, Share, Steps

MAX_SAMPLES = 20_000_000  # steps held at once, in a batch or a replay buffer

Rate = Annotated[float, Meta(ge=0, le=1e6)]
Size = Annotated[int, Meta(ge=1, le=MAX_SAMPLES)]
Layers = Annotated[tuple[Annotated[int, Meta(ge=1, le=2048)], ...], Meta(max_length=8)]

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
_PAPERS_LAYERS = {"ppo": ((32,) * 4, (256,) * 5), "sac": ((256, 256), (256, 256))}
_DEFAULT_STEPS = {"ppo": 10_000_000, "sac": 1_000_000}


class NetworkSettings(RunSettings, frozen=True, kw_only=True):
    """The defaults suit a processor, which would need minutes for one of the paper's batches."""

    preset: str = "default"
    steps: Steps | None = None
    discounting: Share = 0.99
    action_repeat: Annotated[int, Meta(ge=1, le=100)] = 1
    recall: bool = False


class PpoSettings(NetworkSettings, frozen=True, kw_only=True):
    policy_layers: Layers = (32,) * 4
    value_layers: Layers = (64, 64)
    learning_rate: Rate = 3e-3
    num_envs: Count = 256
    batch_size: Count = 32
    reward_scaling: Rate = 1.0
    num_minibatches: Count = 16
    unroll_length: Count = 16
    num_updates_per_batch: Count = 2
    entropy_cost: Rate = 1e-3


class SacSettings(NetworkSettings, frozen=True, kw_only=True):
    policy_layers: Layers = (64, 64)
    value_layers: Layers = (64, 64)
    learning_rate: Rate = 2e-3
    num_envs: Count = 64
    batch_size: Count = 128
    reward_scaling: Rate = 5.0
    grad_updates_per_step: Count = 8
    min_replay_size: Size = 1024
    max_replay_size: Size = 1_048_576


def network_defaults(asked: PpoSettings | SacSettings, task: Task) -> dict[str, Any]:
    filled = {"steps": _DEFAULT_STEPS[asked.algorithm], "recall": task.mujoco is not None}
    if isinstance(asked, PpoSettings):
        most = 32 if task.simulator is None else 256  # where Python steps each one, few are as fast
        while most * task.episode_steps > MAX_SAMPLES:
            most //= 2
        filled["num_envs"] = math.gcd(most, asked.batch_size * asked.num_minibatches)
    filled |= _papers(asked) if asked.preset == "paper" else {}
    return {key: value for key, value in filled.items() if key != "steps" or not asked.minutes}


def _papers(asked: NetworkSettings) -> dict[str, Any]:
    layers = dict(
        zip(("policy_layers", "value_layers"), _PAPERS_LAYERS[asked.algorithm], strict=True)
    )
    if asked.algorithm == "sac":
        return _PAPERS_SAC | layers
    if asked.task not in _PAPERS_PPO:
        raise InputError(f"the paper has no settings of PPO for {asked.task}. Leave out preset.")
    row = dict(zip(_PPO_COLUMNS, _PAPERS_PPO[asked.task], strict=True))
    repeat = 4 if asked.task == "reacher" else 1
    return row | layers | {"num_minibatches": 32, "learning_rate": 3e-4, "action_repeat": repeat}


def check_network(settings: PpoSettings | SacSettings, task: Task, start: Origin | None) -> None:
    check_learnable(task.conditions)
    if settings.num_envs * task.episode_steps > MAX_SAMPLES:
        raise InputError(f"num_envs times an episode's steps may be at most {MAX_SAMPLES:,}.")
    if isinstance(settings, PpoSettings):
        rows = settings.batch_size * settings.num_minibatches
        if rows % settings.num_envs:
            raise InputError("batch_size times num_minibatches must be a multiple of num_envs.")
        samples = rows * settings.unroll_length
    else:
        if max(settings.min_replay_size, settings.num_envs) > settings.max_replay_size:
            raise InputError("max_replay_size must be at least min_replay_size and num_envs.")
        samples = settings.batch_size * settings.grad_updates_per_step
    if samples > MAX_SAMPLES:
        raise InputError(f"one update may use at most {MAX_SAMPLES:,} steps, not {samples:,}.")
