"""Small models that between them have each feature of MuJoCo that the native engine takes."""

import numpy as np

# A wheel with uneven corners. Its faces have three, four and eleven vertices.
_RIM = [(0.1 * np.cos(x), 0.08 * np.sin(x)) for x in np.linspace(0, 2.4, 11) ** 2]
_POINTS = [(x, y, z) for x, y in _RIM for z in (-0.03, 0.03)] + [(0.01, 0.02, 0.06)]
WHEEL = f'<mesh name="wheel" vertex="{" ".join(map(str, np.ravel(_POINTS)))}"/>'

_ARM = """
<body name="base" pos="0 0 1">
  <joint name="rail" type="slide" axis="1 0 0" range="-.2 .2" damping=".5" {dry}/>
  <geom size=".05"/><site name="a" pos="0 0 .1"/>
  <body name="upper" pos="0 .02 0" euler="10 0 20">
    <joint name="hip" axis="0 1 .2" pos=".01 0 0" range="-40 50" stiffness=".5" {dry}/>
    <geom type="capsule" fromto="0 0 0 .3 0 0" size=".03"/><site name="b" pos=".2 0 .05"/>
    <body name="lower" pos=".3 0 0">
      <joint name="knee" axis="0 1 0" armature=".01" damping=".05" ref="10"/>
      <geom type="box" pos=".1 0 0" size=".1 .03 .02" euler="20 0 0"/>
      <body name="hand" pos=".2 0 0">
        <joint name="wrist" type="ball" range="0 50" damping=".01"/>
        <geom type="ellipsoid" pos=".05 0 0" size=".06 .03 .02"/>
        <site name="tip" pos=".1 0 0" euler="0 30 0"/>
      </body>
    </body>
  </body>
</body>
"""
_MOTORS = """
<actuator>
  <motor joint="rail" ctrlrange="-20 20"/><motor joint="hip" ctrlrange="-8 8"/>
  <position joint="knee" kp="8" kv=".4" forcerange="-2 2" ctrlrange="-1 1"/>
</actuator>
"""
_TENDONS = """
<tendon>
  <fixed name="belt" range="-.5 .5" frictionloss=".05">
    <joint joint="hip" coef="1"/><joint joint="knee" coef="-.5"/>
  </fixed>
  <spatial name="rope" stiffness="20" damping=".5" range="0 .65">
    <site site="a"/><site site="b"/><site site="tip"/>
  </spatial>
</tendon>
<actuator>
  <general tendon="rope" dyntype="filter" dynprm=".05" ctrlrange="-20 0"/>
  <general tendon="belt" dyntype="filterexact" dynprm=".02" ctrlrange="-2 2"/>
  <intvelocity joint="knee" kp="3" actrange="-1 1" ctrlrange="-3 3"/>
  <motor site="tip" gear="0 1 1 .02 0 0" ctrlrange="-2 2"/>
</actuator>
"""
_SENSORS = """
<sensor>
  <accelerometer site="tip"/><gyro site="tip"/><velocimeter site="tip"/><force site="b"/>
  <torque site="b"/><magnetometer site="tip"/><jointpos joint="hip"/><jointvel joint="hip"/>
  <ballquat joint="wrist"/><ballangvel joint="wrist"/><subtreecom body="upper"/>
  <subtreelinvel body="upper"/><subtreeangmom body="upper"/><jointactuatorfrc joint="hip"/>
  <framepos objtype="site" objname="tip" reftype="body" refname="upper"/>
  <framequat objtype="site" objname="tip"/><framezaxis objtype="xbody" objname="hand"/>
  <framelinvel objtype="site" objname="tip"/><frameangvel objtype="site" objname="tip"/>
  <framelinacc objtype="site" objname="tip"/><frameangacc objtype="site" objname="tip"/><clock/>
</sensor>
"""
_EQUALITIES = """
<worldbody>
  <body name="load" pos=".3 0 .9"><freejoint/><geom size=".04"/></body>
  <body name="tool" pos=".6 .2 1"><freejoint/><geom size=".02"/></body>
</worldbody>
<tendon>
  <fixed name="sum"><joint joint="hip" coef="1"/><joint joint="knee" coef="1"/></fixed>
</tendon>
<equality>
  <connect body1="load" body2="upper" anchor="0 0 .1"/><weld body1="tool" body2="hand"/>
  <joint joint1="rail" joint2="hip" polycoef="0 .1 .05 0 0"/><tendon tendon1="sum" solref=".1 1"/>
</equality>
"""


def _arm(option="", more="", dry=""):
    return f"""<mujoco><option {option}/><default><geom contype="0" conaffinity="0"/></default>
    <worldbody>{_ARM.format(dry=dry)}</worldbody>{_MOTORS}{more}</mujoco>"""


def _tumbling(geoms, option="", mutual=0):
    """Free bodies that thrusters throw over a floor, and springs pull together."""
    bodies = "".join(
        f"""<body pos="{0.3 * k} {0.05 * k} .2" euler="20 30 {40 * k}">
        <joint type="free" damping=".002"/><site name="s{k}" size=".2"/>
        <geom {geom} mass=".5" conaffinity="{mutual}"/></body>"""
        for k, geom in enumerate(geoms)
    )
    numbers = range(len(geoms))
    spring = (
        '<spatial stiffness="40" springlength="0"><site site="s0"/><site site="s{}"/></spatial>'
    )
    motors = (f'<motor site="s{k}" gear="1 0 1 .02 .03 0" ctrlrange="-3 3"/>' for k in numbers)
    return f"""<mujoco><option {option}/><asset>{WHEEL}</asset>
    <worldbody><geom type="plane" size="0 0 1" condim="1" euler="0 2 0"/>{bodies}</worldbody>
    <tendon>{"".join(map(spring.format, numbers[1:])) * mutual}</tendon>
    <actuator>{"".join(motors)}</actuator><sensor><touch site="s0"/></sensor></mujoco>"""


_SPHERE, _CAPSULE = 'size=".08"', 'type="capsule" size=".05 .1"'
_BOX, _CYLINDER = 'type="box" size=".1 .07 .05"', 'type="cylinder" size=".08 .05"'
_ELLIPSOID, _MESH = 'type="ellipsoid" size=".1 .07 .05"', 'type="mesh" mesh="wheel"'
SHAPES = {
    "plane": 'type="plane" size="0 0 1"', "sphere": _SPHERE, "capsule": _CAPSULE, "box": _BOX,
    "cylinder": _CYLINDER, "ellipsoid": _ELLIPSOID, "mesh": _MESH,
}  # fmt: skip

MODELS = {
    "joints, limits, friction loss and sensors": _arm(more=_SENSORS, dry='frictionloss=".3"'),
    "tendons, activations and implicitfast": _arm('integrator="implicitfast"', _TENDONS),
    "equalities": _arm(more=_EQUALITIES),
    "fluid and RK4": _arm('integrator="RK4" density="500" viscosity=".1" wind=".5 0 0"'),
    "the CG solver": _arm('solver="CG"'),
    "shapes on a plane": _tumbling([_BOX, _CYLINDER, f'{_ELLIPSOID} condim="1"']),
    "spheres and capsules": _tumbling([_CAPSULE, _CAPSULE, f'{_SPHERE} margin=".01"'], mutual=1),
    "elliptic cones": _tumbling(
        [f'{_SPHERE} condim="6"', f'{_CYLINDER} condim="4"'], 'cone="elliptic" impratio="5"', 1
    ),
    "a sphere and a box": _tumbling([f'{_SPHERE} condim="6"', _BOX], mutual=1),
    "a capsule and a box": _tumbling([_CAPSULE, _BOX], mutual=1),
    "two boxes": _tumbling([_BOX, _BOX], mutual=1),
    "a mesh on a plane": _tumbling([_MESH]),
    "a capsule and a cylinder": _tumbling([_CAPSULE, _CYLINDER], mutual=1),
    "an ellipsoid and a cylinder": _tumbling([_ELLIPSOID, _CYLINDER], mutual=1),
}
