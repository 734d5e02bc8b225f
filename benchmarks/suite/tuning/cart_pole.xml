<mujoco model="cart and pole">
  <option timestep="0.005"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="cart" pos="0 0 1">
      <joint name="rail" type="slide" axis="1 0 0" damping="0.5"/>
      <geom type="box" size="0.1 0.05 0.03" mass="1"/>
      <body name="pole">
        <!-- 0 hangs down -->
        <joint name="hinge" axis="0 1 0" damping="0.0005"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.6" size="0.008" mass="0.15"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor name="force" joint="rail" ctrlrange="-10 10"/></actuator>
</mujoco>
