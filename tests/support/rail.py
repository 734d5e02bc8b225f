"""A mass on a rail that must step to a goal, with laws to plant faults in."""

from pathlib import Path

from gpcompile.compiler.policy.storage import write_policy
from gpcompile.runtime import tasks
from support.strategies import policy_of

MODEL = """<mujoco><option timestep="0.02"/><worldbody><body name="cart">
  <joint name="slide" type="slide" axis="1 0 0" {stops}/><geom size=".1" mass="1"/></body>
  </worldbody><actuator><motor name="force" joint="slide" ctrlrange="-99 99"/></actuator>
</mujoco>"""
TASK = """model = "rail.xml"
period = 0.02
seconds = 1
{head}
[observations]
x = "slide.qpos"
v = "slide.qvel"
goal = "target"
[start]
"slide.qpos" = [-0.1, 0.1]
[commands]
target = [0.3, 0.5]
[conditions]
{conditions}
[requirements]
{requirements}
"""
REWARD = 'reward = "1 / (1 + 20 * abs(target - slide.qpos))"'
REQUIREMENTS = """overshoot = "overshoot(slide.qpos, goal) < 0.05"
settles = "settling_time(slide.qpos - goal, 0.02) < 0.8"
"""
PD = "force = 64 * (goal - x) - 15 * v"


def rail(law=PD, head=REWARD, requirements="", conditions="mass = [0.9, 1.1]", stops=""):
    """Write the task and the law into the current folder, and return the policy's file."""
    Path("rail.xml").write_text(MODEL.format(stops=stops))
    Path("rail.toml").write_text(
        TASK.format(head=head, requirements=requirements, conditions=conditions)
    )
    Path("law.json").unlink(missing_ok=True)
    write_policy(policy_of(law, tasks.resolve("rail.toml").interface), Path("law.json"))
    return "law.json"
