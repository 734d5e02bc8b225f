<mujoco model="oven">
  <option timestep="0.5"/>
  <worldbody>
    <body name="chamber">
      <!-- One metre stands for 100 K. The damping is the heat capacity, and the spring the loss. -->
      <joint name="heat" type="slide" axis="1 0 0" damping="20000" stiffness="200"/>
      <geom size="0.1" mass="10000" contype="0" conaffinity="0"/>
    </body>
  </worldbody>
  <actuator><general name="power" joint="heat" dyntype="filter" dynprm="15" ctrlrange="0 500"/></actuator>
</mujoco>
