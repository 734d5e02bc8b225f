"""PPO on our engine against Brax's own trainer: steps a second, and the return at equal steps.

python benchmarks/ppo.py [--task hopper] [--steps 600000] [--seed 0]

Both have our default networks and settings, and are scored on the same fresh episodes.
"""

import argparse
import functools
import tempfile
import time

import jax
from brax import envs
from brax.training.agents.ppo import networks, train

import gpcompile
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Stream, fresh_episodes
from gpcompile.runtime.tasks import resolve
from gpcompile.search.neural.settings import PpoSettings

SHARED = (
    "num_envs batch_size num_minibatches unroll_length num_updates_per_batch entropy_cost "
    "learning_rate discounting"
)
EPOCHS = 4


def on_brax(name: str, steps: int, seed: int, reward_scaling: float) -> tuple[int, float, float]:
    """Its steps, their rate without the epoch that compiles, and the mean return."""
    task, ours, marks = resolve(name), PpoSettings(task=name, algorithm="ppo"), []
    make_policy, params, _ = train.train(
        envs.get_environment(name, backend=task.interface.backend),
        num_timesteps=steps,
        episode_length=task.episode_steps,
        normalize_observations=True,
        reward_scaling=reward_scaling,
        max_grad_norm=1.0,
        network_factory=functools.partial(
            networks.make_ppo_networks,
            policy_hidden_layer_sizes=ours.policy_layers,
            value_hidden_layer_sizes=ours.value_layers,
        ),
        num_evals=EPOCHS + 1,
        run_evals=False,
        policy_params_fn=lambda done, *_: marks.append((done, time.perf_counter())),
        seed=seed,
        **{key: getattr(ours, key) for key in SHARED.split()},
    )
    (first, began), (last, ended) = marks[-EPOCHS + 1], marks[-1]
    policy = jax.jit(make_policy(params, deterministic=True))
    key = jax.random.PRNGKey(0)
    played = fresh_episodes(
        open_engine(task), [lambda x: policy(x, key)[0]], 100, seed, Stream.REPORTING
    )
    return last, (last - first) / (ended - began), played.returns.mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--task", default="hopper")
    parser.add_argument("--steps", type=int, default=600_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--reward-scaling",
        type=float,
        default=0.02,
        help="Brax's; about what ours comes to on hopper",
    )
    options = parser.parse_args()
    steps, rate, mean = on_brax(options.task, options.steps, options.seed, options.reward_scaling)
    with tempfile.TemporaryDirectory() as folder:
        run = gpcompile.learn(
            options.task, folder, method="ppo", steps=steps, seed=options.seed, progress=False
        )
    our_rate = run.steps / run.seconds
    print("| trainer | steps | a second | ratio | return |\n" + "| --- " * 5 + "|")
    print(f"| Brax | {steps:,} | {rate:,.0f} | 1 | {mean:,.0f} |")
    speed = f"{our_rate:,.0f} | {our_rate / rate:.1f}"
    print(f"| gpcompile | {run.steps:,} | {speed} | {run.evidence.mean:,.0f} |")


if __name__ == "__main__":
    main()
