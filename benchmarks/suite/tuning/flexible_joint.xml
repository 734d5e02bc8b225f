<mujoco model="flexible joint">
  <option timestep="0.001"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="hub" pos="0 0 0.2">
      <joint name="motor" axis="0 0 1" damping="0.02" armature="0.01" frictionloss="0.003"/>
      <geom type="cylinder" size="0.04 0.02" mass="0.3"/>
      <body name="link" pos="0 0 0.03">
        <joint name="spring" axis="0 0 1" stiffness="3" damping="0.002"/>
        <geom type="capsule" fromto="0 0 0 0.4 0 0" size="0.008" mass="0.3"/>
      </body>
    </body>
  </worldbody>
  <actuator><motor name="torque" joint="motor" ctrlrange="-1 1"/></actuator>
</mujoco>
