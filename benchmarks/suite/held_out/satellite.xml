<mujoco model="satellite">
  <option timestep="0.02" gravity="0 0 0"/>
  <default>
    <geom contype="0" conaffinity="0"/>
    <motor ctrlrange="-0.02 0.02"/>
  </default>
  <worldbody>
    <body name="bus">
      <freejoint/>
      <geom type="box" size="0.1 0.15 0.2" mass="12"/>
      <body name="x_wheel"><joint name="x_spin" axis="1 0 0" damping="1e-5"/><geom type="cylinder" zaxis="1 0 0" size="0.06 0.01" mass="0.5"/></body>
      <body name="y_wheel"><joint name="y_spin" axis="0 1 0" damping="1e-5"/><geom type="cylinder" zaxis="0 1 0" size="0.06 0.01" mass="0.5"/></body>
      <body name="z_wheel"><joint name="z_spin" axis="0 0 1" damping="1e-5"/><geom type="cylinder" zaxis="0 0 1" size="0.06 0.01" mass="0.5"/></body>
    </body>
  </worldbody>
  <actuator>
    <motor name="x_torque" joint="x_spin"/>
    <motor name="y_torque" joint="y_spin"/>
    <motor name="z_torque" joint="z_spin"/>
  </actuator>
</mujoco>
