<mujoco model="rover">
  <option timestep="0.004"/>
  <worldbody>
    <geom type="plane" size="20 20 0.1"/>
    <body name="chassis" pos="0 0 0.06">
      <freejoint/>
      <geom type="box" pos="-0.05 0 0.01" size="0.14 0.1 0.025" mass="3" contype="0" conaffinity="0"/>
      <geom name="skid" pos="-0.17 0 -0.04" size="0.02" mass="0.05" condim="1" priority="1"/>
      <body name="left_wheel" pos="0 0.15 0">
        <joint name="left_axle" axis="0 1 0" damping="0.01" armature="0.002" frictionloss="0.01"/>
        <geom size="0.06" mass="0.2"/>
      </body>
      <body name="right_wheel" pos="0 -0.15 0">
        <joint name="right_axle" axis="0 1 0" damping="0.01" armature="0.002" frictionloss="0.01"/>
        <geom size="0.06" mass="0.2"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="left" joint="left_axle" ctrlrange="-0.5 0.5"/>
    <motor name="right" joint="right_axle" ctrlrange="-0.5 0.5"/>
  </actuator>
</mujoco>
