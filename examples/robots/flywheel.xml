<mujoco model="flywheel">
  <option timestep="0.0025"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="pole" pos="0 0 0.3">
      <!-- 0 hangs down -->
      <joint name="pivot" axis="0 1 0" damping="1e-4"/>
      <geom type="capsule" fromto="0 0 0 0 0 -0.15" size="0.006" mass="0.05"/>
      <body name="wheel" pos="0 0 -0.15">
        <!-- damping is the motor's back-EMF, which limits the wheel to 400 rad/s -->
        <joint name="spin" axis="0 1 0" damping="2e-4"/>
        <geom type="cylinder" zaxis="0 1 0" size="0.09 0.004" mass="0.15"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor name="torque" joint="spin" ctrlrange="-0.08 0.08"/></actuator>
</mujoco>
