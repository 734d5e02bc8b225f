"""A wheeled biped balances on its wheels, while servos hold its legs."""

from pathlib import Path

import pytest
from support.task_files import ROBOTS

from gpcompile.runtime.tasks import resolve
from gpcompile.search.starts.derive import problem_of
from gpcompile.search.starts.servos import design_without_servos
from gpcompile.search.starts.start import Parts

LEG = """
<link name="{side}_leg"><inertial><origin xyz="0 0 -.1"/><mass value=".2"/>
  <inertia ixx="7e-4" iyy="7e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="{side}_hip" type="revolute"><parent link="chassis"/><child link="{side}_leg"/>
  <axis xyz="0 1 0"/><limit lower="-1" upper="1" effort="5" velocity="30"/></joint>
"""
SERVO = '{side}_hip = {{ joint = "{side}_hip", kp = 20, kd = 0.5 }}\n'


@pytest.mark.slow
@pytest.mark.usefixtures("here")
def test_the_wheels_drive_and_steer_and_the_legs_rest():
    model = (ROBOTS / "balancer.urdf").read_text().replace('0.09 0"/><axis', '0.09 -0.2"/><axis')
    text = (ROBOTS / "balancer.toml").read_text().replace('.z" = 0.05', '.z" = 0.25')
    for side in ("left", "right"):
        model = model.replace(
            f'"chassis"/><child link="{side}', f'"{side}_leg"/><child link="{side}'
        )
        model = model.replace("</robot>", LEG.format(side=side) + "</robot>")
        text = text.replace("[actions]\n", "[actions]\n" + SERVO.format(side=side))
    Path("balancer.urdf").write_text(model)
    Path("task.toml").write_text(text)
    design = design_without_servos(problem_of(resolve("task.toml")), Parts())[0]
    lines = {line.name: line.body.text for line in design.start().law}
    assert design.integrates
    assert design.feedback["left_hip"].text == design.feedback["right_hip"].text == "0"
    assert (lines["left"], lines["right"]) == ("drive - steer", "drive + steer")
