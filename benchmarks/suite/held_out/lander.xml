<mujoco model="lander">
  <option timestep="0.005" gravity="0 0 -3.7"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="hull" pos="0 0 10">
      <joint name="downrange" type="slide" axis="1 0 0"/>
      <joint name="altitude" type="slide" axis="0 0 1"/>
      <joint name="attitude" axis="0 1 0"/>
      <geom type="cylinder" size="0.3 1" mass="60"/>
      <body name="engine" pos="0 0 -1">
        <joint name="gimbal" axis="0 1 0" damping="20" armature="0.5"/>
        <geom type="cylinder" size="0.1 0.1" mass="2"/>
        <site name="nozzle"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <general name="thrust" site="nozzle" gear="0 0 1 0 0 0" dyntype="filter" dynprm="0.15" ctrlrange="100 450"/>
    <position name="deflection" joint="gimbal" kp="300" ctrlrange="-0.2 0.2"/>
  </actuator>
</mujoco>
