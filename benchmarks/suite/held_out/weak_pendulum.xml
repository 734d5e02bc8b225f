<mujoco model="weak pendulum">
  <option timestep="0.005"/>
  <worldbody>
    <body name="rod" pos="0 0 1">
      <!-- 0 stands upright -->
      <joint name="pivot" axis="1 0 0" damping="0.02" armature="0.01"/>
      <geom type="capsule" fromto="0 0 0 0 0 0.5" size="0.01" mass="0.2" contype="0" conaffinity="0"/>
      <geom pos="0 0 0.5" size="0.04" mass="0.6" contype="0" conaffinity="0"/>
    </body>
  </worldbody>
  <actuator><motor name="current" joint="pivot" gear="0.25" ctrlrange="-4 4"/></actuator>
</mujoco>
