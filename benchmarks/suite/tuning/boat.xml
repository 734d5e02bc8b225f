<mujoco model="boat">
  <option timestep="0.025"/>
  <default>
    <geom contype="0" conaffinity="0"/>
    <general dyntype="filter" dynprm="0.3" ctrlrange="-15 30" gear="1 0 0 0 0 0"/>
  </default>
  <worldbody>
    <body name="hull">
      <joint name="east" type="slide" axis="1 0 0" damping="20"/>
      <joint name="north" type="slide" axis="0 1 0" damping="20"/>
      <joint name="bearing" axis="0 0 1" damping="3"/>
      <geom type="box" size="0.6 0.3 0.1" mass="25"/>
      <site name="port" pos="-0.5 0.3 0"/>
      <site name="starboard" pos="-0.5 -0.3 0"/>
    </body>
  </worldbody>
  <actuator>
    <general name="port" site="port"/>
    <general name="starboard" site="starboard"/>
  </actuator>
</mujoco>
