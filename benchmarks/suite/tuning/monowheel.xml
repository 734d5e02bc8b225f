<mujoco model="monowheel">
  <option timestep="0.0025"/>
  <worldbody>
    <geom type="plane" size="5 5 0.1"/>
    <body name="mast" pos="0 0 0.1">
      <joint name="along" type="slide" axis="1 0 0"/>
      <joint name="up" type="slide" axis="0 0 1"/>
      <joint name="lean" axis="0 1 0"/>
      <geom type="box" pos="0 0 0.3" size="0.04 0.04 0.2" mass="3" contype="0" conaffinity="0"/>
      <body name="wheel">
        <joint name="axle" axis="0 1 0" damping="0.01" armature="0.003"/>
        <geom size="0.1" mass="1"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor name="torque" joint="axle" ctrlrange="-3 3"/></actuator>
</mujoco>
