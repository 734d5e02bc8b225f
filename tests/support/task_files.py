"""Task files for tests."""

import shutil
from pathlib import Path

ROBOTS = Path(__file__).parents[2] / "examples/robots"

CART = """
<mujoco>
  <option timestep="0.005"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="cart">
      <joint name="slide" type="slide" axis="1 0 0" range="-2 2"/><geom size=".1" mass="1"/>
      <body name="pole">
        <joint name="pole" axis="0 1 0"/><geom type="capsule" fromto="0 0 0 0 0 .6" size=".02"/>
        <site name="cart" pos="0 0 .6"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor name="force" joint="slide" ctrlrange="-10 10"/></actuator>
</mujoco>
"""
TASK = """model = "cart.xml"
period = 0.01
seconds = 1
reward = \"\"\"
miss = (slide.qvel - want_speed)^2
reward = exp(-miss) - 0.1 * (force / 10)^2
\"\"\"
fails = "abs(pole.qpos) > 0.8"

[observations]
angle = { value = "pole.qpos", unit = "rad" }
speed = "slide.qvel"
command = "want_speed"

[start]
"pole.qpos" = [-0.1, 0.1]

[commands]
want_speed = [-1, 1]
"""


def cart(*edits, model=CART, name="task.toml"):
    """In the current folder. `edits` are an old text and a new one, in turn."""
    text = TASK
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text + model, old
        text, model = text.replace(old, new), model.replace(old, new)
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).with_name("cart.xml").write_text(model)
    Path(name).write_text(text)
    return name


def task_on(model, rest, head="", name="model.xml"):
    Path(name).write_text(model)
    opening = f'model = "{name}"\nperiod = 0.01\nseconds = 1\nreward = "1"\n'
    Path("task.toml").write_text(f"{opening}{head}\n{rest}")
    return "task.toml"


def robots():
    shutil.copytree(ROBOTS, ".", dirs_exist_ok=True)
