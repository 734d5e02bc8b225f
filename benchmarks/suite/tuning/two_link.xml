<mujoco model="two links">
  <option timestep="0.0025"/>
  <default>
    <geom contype="0" conaffinity="0"/>
    <joint axis="0 -1 0" damping="0.1" armature="0.05" frictionloss="0.05"/>
  </default>
  <worldbody>
    <body name="upper_arm" pos="0 0 1">
      <joint name="shoulder"/>
      <geom type="capsule" fromto="0 0 0 0.4 0 0" size="0.03" mass="2"/>
      <body name="forearm" pos="0.4 0 0">
        <joint name="elbow"/>
        <geom type="capsule" fromto="0 0 0 0.35 0 0" size="0.025" mass="1.2"/>
        <body name="hand" pos="0.35 0 0"><geom size="0.04" mass="0.5"/></body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="shoulder_torque" joint="shoulder" ctrlrange="-45 45"/>
    <motor name="elbow_torque" joint="elbow" ctrlrange="-20 20"/>
  </actuator>
</mujoco>
