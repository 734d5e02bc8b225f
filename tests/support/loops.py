"""Small plants whose loops have closed forms."""

from pathlib import Path

from gpcompile.compiler.policy.equations import parse_equations
from gpcompile.runtime.tasks import resolve

MASS = """
<mujoco>
  <option timestep="0.001" integrator="RK4"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="mass">
      <joint name="slide" type="slide" axis="1 0 0" {joint}/><geom size=".1" mass="2"/>
    </body>
  </worldbody>
  <actuator><motor name="force" joint="slide" ctrlrange="-100 100" {motor}/></actuator>
  {more}
</mujoco>
"""
STATE = 'x = "slide.qpos"\nv = "slide.qvel"'


def mass_model(joint="", motor="", more=""):
    return MASS.format(joint=joint, motor=motor, more=more)


def task_of(model, observations=STATE, reward="-slide.qpos^2", rest="", period=0.004, head=""):
    """Write a task file into the current folder, and load it."""
    Path("model.xml").write_text(model)
    opening = f'model = "model.xml"\nperiod = {period}\nseconds = {100 * period}\n{head}'
    text = f'{opening}\nreward = "{reward}"\n[observations]\n{observations}\n{rest}'
    Path("task.toml").write_text(text)
    return resolve("task.toml")


def law_for(task, text):
    return parse_equations(text, task.interface).graph
