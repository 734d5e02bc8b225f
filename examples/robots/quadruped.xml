<!-- A quadruped of 4 kg whose knees point inwards. Only its feet collide. -->
<mujoco model="quadruped">
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="implicitfast"/>
  <default>
    <joint axis="0 1 0" armature="0.003" damping="0.02"/>
    <geom contype="0" conaffinity="0"/>
    <default class="roll"><joint axis="1 0 0" range="-0.8 0.8"/></default>
    <default class="hip"><joint range="-2 2"/></default>
    <default class="knee"><joint range="-2.7 2.7"/></default>
    <default class="shoulder"><geom type="sphere" size="0.03" mass="0.2"/></default>
    <default class="thigh"><geom type="capsule" size="0.014" fromto="0 0 0 0 0 -0.14" mass="0.15"/></default>
    <default class="shin"><geom type="capsule" size="0.009" fromto="0 0 0 0 0 -0.14" mass="0.04"/></default>
    <default class="foot"><geom type="sphere" size="0.016" pos="0 0 -0.14" mass="0.01" contype="1" friction="0.9"/></default>
  </default>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" conaffinity="1" friction="0.9"/>
    <body name="trunk" pos="0 0 0.24">
      <freejoint/>
      <geom type="box" size="0.15 0.05 0.03" mass="2.4"/>
      <body name="front_left_shoulder" pos="0.15 0.05 0">
        <joint name="front_left_roll" class="roll"/>
        <geom class="shoulder"/>
        <body name="front_left_thigh" pos="0 0.04 0">
          <joint name="front_left_hip" class="hip"/>
          <geom class="thigh"/>
          <body name="front_left_shin" pos="0 0 -0.14">
            <joint name="front_left_knee" class="knee"/>
            <geom class="shin"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="front_right_shoulder" pos="0.15 -0.05 0">
        <joint name="front_right_roll" class="roll"/>
        <geom class="shoulder"/>
        <body name="front_right_thigh" pos="0 -0.04 0">
          <joint name="front_right_hip" class="hip"/>
          <geom class="thigh"/>
          <body name="front_right_shin" pos="0 0 -0.14">
            <joint name="front_right_knee" class="knee"/>
            <geom class="shin"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="rear_left_shoulder" pos="-0.15 0.05 0">
        <joint name="rear_left_roll" class="roll"/>
        <geom class="shoulder"/>
        <body name="rear_left_thigh" pos="0 0.04 0">
          <joint name="rear_left_hip" class="hip"/>
          <geom class="thigh"/>
          <body name="rear_left_shin" pos="0 0 -0.14">
            <joint name="rear_left_knee" class="knee"/>
            <geom class="shin"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
      <body name="rear_right_shoulder" pos="-0.15 -0.05 0">
        <joint name="rear_right_roll" class="roll"/>
        <geom class="shoulder"/>
        <body name="rear_right_thigh" pos="0 -0.04 0">
          <joint name="rear_right_hip" class="hip"/>
          <geom class="thigh"/>
          <body name="rear_right_shin" pos="0 0 -0.14">
            <joint name="rear_right_knee" class="knee"/>
            <geom class="shin"/>
            <geom class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
</mujoco>
