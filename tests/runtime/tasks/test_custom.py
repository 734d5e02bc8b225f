"""path/to/file.py:Class"""

import json
import shutil
from pathlib import Path

import pytest
from support.command_line import cli

import gpcompile

WHEEL = Path(__file__).parents[3] / "examples/wheel"

# No physics, so that it compiles at once. Its best action is 3 + 2 * aim.
ROBOT = """\
from pathlib import Path
import jax, jax.numpy as jnp
from brax.envs import Env, State

Path("ran").touch()

class Dial(Env):
    observations = [("aim", "m", -1, 1), "spare"]
    actions = [("dial", "V", 0, 6)]
    episode_steps = 4
    observation_size, action_size, backend = 2, 1, "own"

    def reset(self, rng):
        return State(None, jax.random.uniform(rng, (2,), minval=-1), 0.0, False)

    def step(self, state, action):
        return state.replace(reward=-abs(action[0] - 3 - 2 * state.obs[0]))
"""


@pytest.fixture
def idle(here):
    Path("Robot.py").write_text(ROBOT)
    Path("law.txt").write_text("dial = 3 + 2 * aim + 0.25")
    gpcompile.import_policy("law.txt", "law.json", task="Robot.py:Dial")
    Path("ran").unlink()
    return "law.json"


def test_its_names_units_and_bounds_reach_the_controller(idle):
    shown = cli("show", idle).stdout
    assert "aim    m     -1 to 1" in shown and "dial  V     0 to 6" in shown


def test_only_commands_that_simulate_run_it_and_they_name_the_file(idle):
    for line in ("show", "export -o law.c", "verify", f"diff --episodes 0 {idle}"):
        assert cli(line, idle).exit_code == 0
    assert not Path("ran").exists()
    result = cli("evaluate --json", idle)
    assert (
        Path("ran").exists() and result.stderr.count(f"Loading {Path('Robot.py').absolute()}") == 1
    )
    scored = json.loads(result.stdout)
    assert (scored["engine"], set(scored["lengths"])) == ("native", {4})
    assert scored["mean"] == pytest.approx(-1, abs=1e-4)


def test_an_edit_to_a_module_that_it_reads_never_meets_a_stale_kernel(idle):
    Path("Robot.py").write_text(ROBOT.replace("- 3 -", "- float(Path('goal').read_text()) -"))
    for goal, expected in [(3, -1), (2, -5)]:
        Path("goal").write_text(str(goal))
        assert gpcompile.evaluate(idle, trust=True).mean == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "least"),
    [
        ("--generations 150", -0.1),
        ("--generations 150 --algorithm ga --genome lgp", -1.5),
        ("--generations 30 --algorithm ga --engine xla", -1.5),
    ],
)
def test_a_search_uses_the_whole_of_its_action_bounds(idle, options, least):
    line = f"evolve Robot.py:Dial --max-operations 6 {options} --json --out run"
    run = json.loads(cli(line).stdout)
    assert run["evidence"]["mean"] > least and run["evidence"]["idle_mean"] < -10
    assert run["operations"] <= 6
    # The last generations try smaller laws, for the front.
    history = map(json.loads, Path("run/history.jsonl").read_text().splitlines())
    assert max(x["best"] for x in history) > 2 * least  # so the search itself saw the same actions


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("state.obs[0]", "stat.obs[0]", ["Robot.py, line 17, in step", "stat.obs", "NameError"]),
        ("(2,), minval", "(2,), lowest", ["line 14, in reset", "TypeError"]),
        ("def reset(self, rng):", "def reset(self, rng)", ["line 13", "SyntaxError"]),
        ("import jax,", "import jaxx,", ["line 2", "jaxx"]),
        ("-abs(action[0]", "1 if action[0] > 0 else (0", ["line 17", "traced array"]),
        ("return state.replace", "state.replace", ["step must return a brax.envs.State"]),
        ("state.obs[0])", "state.obs)", ["one number as its reward"]),
        ("replace(", "replace(metrics={'x': 1.0}, ", ["['x'] is missing after reset"]),
        (', "spare"', "", ["names 1 observations, but has 2"]),
        ('"spare"', '"aim"', ["a name of its own"]),
        ("0, 6", "6, 0", ["low 6.0 above high 0.0"]),
        ("steps = 4", "steps = 0", ["episode_steps: expected int >= 1"]),
        ("class Dial(", "class Dials(", ["Did you mean 'Dials'?"]),
        ("Dial(Env)", "Dial", ["derives from brax.envs.Env"]),
    ],
)
def test_a_fault_in_it_is_shown_as_its_own_before_any_work(here, old, new, said):
    Path("Robot.py").write_text(ROBOT.replace(old, new))
    result = cli("evolve Robot.py:Dial --out run")
    assert result.exit_code == 2 and not Path("run").exists()
    assert all(words in result.stderr for words in said), result.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("Robot.py", "name the class too"),
        ("gone.py:Dial", "cannot read gone.py"),
        ("Robot.py:Dial --backend spring", "takes no backend argument"),
    ],
)
def test_a_wrong_name_says_what_to_type(idle, arguments, said):
    result = cli(f"learn {arguments} --out run")
    assert result.exit_code == 2 and said in result.stderr


@pytest.mark.slow
def test_on_mjx_it_behaves_as_on_generalized(here):
    shutil.copytree(WHEEL, here, dirs_exist_ok=True)
    Path("law.txt").write_text("torque = 6 * lean + 0.8 * lean_rate + 0.01 * wheel_speed")
    gpcompile.import_policy("law.txt", "law.json", task="robot.py:Wheel")
    native, mjx = (gpcompile.evaluate("law.json", episodes=4, backend=x) for x in (None, "mjx"))
    assert (native.engine, mjx.engine, mjx.backend) == ("native", "native", "mjx")
    assert mjx.returns == pytest.approx(native.returns, rel=0.01) and mjx.mean > 400
