<mujoco model="bicopter">
  <option timestep="0.005"/>
  <default>
    <geom contype="0" conaffinity="0"/>
    <general dyntype="filter" dynprm="0.06" ctrlrange="0 12" gear="0 0 1 0 0 0"/>
  </default>
  <worldbody>
    <body name="frame" pos="0 0 2">
      <joint name="along" type="slide" axis="1 0 0" damping="0.1"/>
      <joint name="up" type="slide" axis="0 0 1" damping="0.1"/>
      <joint name="lean" axis="0 1 0"/>
      <geom type="box" size="0.25 0.03 0.02" mass="1.2"/>
      <site name="front" pos="0.25 0 0"/>
      <site name="rear" pos="-0.25 0 0"/>
    </body>
  </worldbody>
  <actuator>
    <general name="front" site="front"/>
    <general name="rear" site="rear"/>
  </actuator>
</mujoco>
