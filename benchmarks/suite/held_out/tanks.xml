<mujoco model="two tanks">
  <option timestep="0.25"/>
  <default><geom size="0.05" mass="0.05" contype="0" conaffinity="0"/></default>
  <worldbody>
    <!-- Each slide is a level. Its damping is the tank's area, and each spring is a pipe. -->
    <body name="first_tank"><joint name="first" type="slide" axis="1 0 0" damping="30"/><geom/></body>
    <body name="second_tank" pos="0 0.2 0">
      <joint name="second" type="slide" axis="1 0 0" damping="40" stiffness="0.5"/>
      <geom/>
    </body>
  </worldbody>
  <tendon>
    <fixed name="pipe" stiffness="1"><joint joint="first" coef="1"/><joint joint="second" coef="-1"/></fixed>
  </tendon>
  <actuator><general name="pump" joint="first" gear="0.01" dyntype="filter" dynprm="3" ctrlrange="0 100"/></actuator>
</mujoco>
