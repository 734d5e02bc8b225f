"""gpcompile examples"""

from pathlib import Path

from support.command_line import cli

from gpcompile.runtime import tasks


def test_it_writes_robots_that_open_and_never_replaces_an_edit(here):
    assert cli("examples").exit_code == cli("examples").exit_code == 0
    assert tasks.resolve("examples/robots/furuta.toml").episode_steps == 800
    Path("examples/wheel/wheel.toml").write_text("mine")
    result = cli("examples")
    assert result.exit_code == 2 and "wheel.toml differs" in result.stderr
    assert Path("examples/wheel/wheel.toml").read_text() == "mine"
