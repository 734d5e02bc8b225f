<mujoco model="crane">
  <option timestep="0.005"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <geom type="capsule" fromto="-1.6 0 1.2 1.6 0 1.2" size="0.01"/>
    <body name="trolley" pos="0 0 1.2">
      <joint name="rail" type="slide" axis="1 0 0" damping="1" frictionloss="0.3"/>
      <geom type="box" size="0.08 0.05 0.03" mass="2"/>
      <body name="cable">
        <joint name="swing" axis="0 1 0" damping="0.002"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.8" size="0.004" mass="0.05"/>
        <body name="load" pos="0 0 -0.8"><geom type="sphere" size="0.06" mass="1.5"/></body>
      </body>
    </body>
  </worldbody>
  <actuator><motor name="force" joint="rail" ctrlrange="-15 15"/></actuator>
</mujoco>
