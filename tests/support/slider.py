"""A block on a rail that must step to a goal, for tests of requirements."""

from pathlib import Path

import gpcompile

SLIDER = """
<mujoco>
  <option timestep="0.005"/>
  <worldbody>
    <body name="block">
      <joint name="rail" type="slide" axis="1 0 0" range="-1 1"/><geom size=".1" mass="1"/>
    </body>
  </worldbody>
  <actuator><motor name="u" joint="rail" ctrlrange="-20 20"/></actuator>
</mujoco>
"""
_TASK = """model = "slider.xml"
period = 0.02
seconds = 1
{head}

[requirements]
{requirements}

[observations]
x = "rail.qpos"
v = "rail.qvel"
goal = "goal"
{observations}
[start]
"rail.qpos" = [-0.05, 0.05]

[commands]
goal = [0.2, 0.3]
"""


def slider(requirements, head="", observations=""):
    """Write the task in the current folder."""
    Path("slider.xml").write_text(SLIDER)
    text = _TASK.format(head=head, requirements=requirements, observations=observations)
    Path("slider.toml").write_text(text)
    return "slider.toml"


def slider_law(equations, task="slider.toml", name="law"):
    Path(f"{name}.txt").write_text(equations)
    gpcompile.import_policy(f"{name}.txt", f"{name}.json", task=task)
    return f"{name}.json"
