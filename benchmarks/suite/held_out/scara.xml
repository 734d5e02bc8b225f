<mujoco model="scara">
  <option timestep="0.002"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="inner" pos="0 0 0.5">
      <joint name="base" axis="0 0 1" damping="0.2" armature="0.1" frictionloss="0.1"/>
      <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.04" mass="3"/>
      <body name="outer" pos="0.3 0 0">
        <joint name="elbow" axis="0 0 1" damping="0.1" armature="0.05" frictionloss="0.05" range="-150 150"/>
        <geom type="capsule" fromto="0 0 0 0.25 0 0" size="0.035" mass="2"/>
        <body name="quill" pos="0.25 0 0">
          <joint name="lift" type="slide" axis="0 0 1" damping="5" armature="1" frictionloss="0.5" range="-0.25 0.05"/>
          <geom type="capsule" fromto="0 0 0.1 0 0 -0.1" size="0.012" mass="0.8"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="base_torque" joint="base" ctrlrange="-25 25"/>
    <motor name="elbow_torque" joint="elbow" ctrlrange="-12 12"/>
    <motor name="lift_force" joint="lift" ctrlrange="-60 60"/>
  </actuator>
</mujoco>
