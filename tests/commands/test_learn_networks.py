"""`learn --method ppo|sac`, and `distill` from what it writes."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from jax.experimental.compilation_cache import compilation_cache
from support.command_line import cli, history
from support.task_files import cart

import gpcompile
from gpcompile.search.neural.acting import Moments, sample_actions, weights_of
from gpcompile.search.neural.ppo import networks
from gpcompile.search.neural.training import NetworkTrainer

pytestmark = pytest.mark.usefixtures("here")
DIAL = "gymnasium:support.gym_toys:Dial-v0"
SMALL = {
    "ppo": "num_minibatches = 8\nbatch_size = 8\npolicy_layers = [16]\nvalue_layers = [16]",
    "sac": "max_replay_size = 3000\npolicy_layers = [16]\nvalue_layers = [16]",
}


@pytest.fixture
def compiled_once(tmp_path):
    """XLA then compiles a learner's update once for all the runs of a test."""
    compilation_cache.reset_cache()
    compilation_cache.set_cache_dir(str(tmp_path / "xla"))
    yield
    compilation_cache.set_cache_dir(None)
    compilation_cache.reset_cache()


@pytest.mark.parametrize("method", ["ppo", pytest.param("sac", marks=pytest.mark.slow)])
def test_a_stopped_run_resumes_to_the_same_network(method, compiled_once, monkeypatch):
    Path("small.toml").write_text(SMALL[method] + "\nfresh_episodes = 4")
    command, step = (
        f"learn {cart()} --method {method} --steps 5000 --config small.toml",
        NetworkTrainer.step,
    )
    run = json.loads(cli(f"{command} --out whole --json").stdout)

    def interrupting(self, rng, progress, last):
        if last.generation == 2:
            os.kill(os.getpid(), signal.SIGINT)
        return step(self, rng, progress, last)

    monkeypatch.setattr(NetworkTrainer, "step", interrupting)
    assert cli(f"{command} --out run --threads 1").exit_code == 130
    assert len(history("run")) == 3 < len(history("whole"))
    stopped = (file := Path("run/network.onnx")).read_bytes()
    file.write_bytes(stopped + b"mine")
    assert "was edited" in cli("learn task.toml --out run --resume").stderr
    file.write_bytes(stopped)
    assert cli("learn task.toml --out run --resume").exit_code == 0
    assert history("run") == history("whole")
    assert file.read_bytes() == Path(run["network"]).read_bytes()
    # It has a state, and finds its task from where it lies.
    monkeypatch.chdir("run")
    again = gpcompile.evaluate("network.onnx", episodes=4)
    assert again.mean == pytest.approx(run["evidence"]["mean"], rel=1e-4)


@pytest.mark.slow
def test_a_network_learns_in_gymnasium_and_distils_to_the_law(unverified, monkeypatch):
    monkeypatch.setattr("gpcompile.search.distillation.dagger._STEPS", 200)
    settings = {"num_minibatches": 8, "batch_size": 4, "discounting": 0.1, "threads": 1}
    run = gpcompile.learn(DIAL, "net", method="PPO", steps=16_000, progress=False, **settings)
    assert run.evidence.mean > 0.1 * run.evidence.idle_mean  # both are negative
    assert run.operations == 2 * (2 * 32 + 3 * 32 * 32 + 32)
    # One generation is no search, so this is what imitation found.
    command = "distill net --out law --generations 1 --max-operations 2 --threads 1 --trust --json"
    law = json.loads(cli(command).stdout)
    assert law["operations"] == 2 and law["teacher"]["kept"] > 0.95, law["equations"]
    assert law["teacher"]["mean"] == pytest.approx(run.evidence.mean, abs=1e-3)
    assert json.loads(cli(command, "--resume").stdout) == law
    assert "already holds a run" in cli(command).stderr


@pytest.mark.slow
def test_a_policy_with_memory_is_distilled_into_a_sketch(unverified):
    Path("big.txt").write_text("force = 40 * angle + 6 * rate(angle) + 0.001 * sin(speed)^3")
    assert cli(f"import big.txt --task {cart()} -o big.json").exit_code == 0
    Path("sketch.txt").write_text(
        "# N/rad\nstiffness = 10\nforce = stiffness * angle + ?(rate(angle))"
    )
    run = gpcompile.distill(
        "big.json", "run", sketch="sketch.txt", generations=1, max_operations=4, threads=1
    )
    start = gpcompile.show("run/start.json").equations
    assert float(start[0].removeprefix("stiffness = ")) == pytest.approx(40, rel=0.01), start
    assert run.teacher.kept > 0.9 and "# N/rad" in Path(run.controller).read_text()


def test_numpy_acts_as_braxs_policy_does():
    import jax

    ppo, seen = networks.make_ppo_networks(3, 2), np.array([[0.3, -1, 2]] * 20_000, "f")
    policy = ppo.policy_network.init(jax.random.PRNGKey(0))
    weights = weights_of(policy, Moments(1, np.zeros(3), np.ones(3)), "silu")
    logits = ppo.policy_network.apply(None, policy, seen[:1])
    assert weights.logits(seen[:1]) == pytest.approx(np.array(logits), abs=1e-6)
    expected = ppo.parametric_action_distribution.create_dist(logits[0])
    drawn = sample_actions(weights, seen, np.random.default_rng(0))
    assert drawn.mean(axis=0) == pytest.approx(np.array(expected.loc), abs=0.02)
    assert drawn.std(axis=0) == pytest.approx(np.array(expected.scale), rel=0.02)
