<mujoco model="hexacopter">
  <option timestep="0.005"/>
  <default>
    <geom contype="0" conaffinity="0"/>
    <!-- A throttle of 1 gives 9 N. -->
    <general dyntype="filter" dynprm="0.05" ctrlrange="0 1" gainprm="9"/>
  </default>
  <worldbody>
    <body name="frame" pos="0 0 2">
      <freejoint/>
      <geom type="cylinder" size="0.24 0.02" mass="2.4"/>
      <site name="rotor_1" pos="0.3 0 0"/>
      <site name="rotor_2" pos="0.15 0.26 0"/>
      <site name="rotor_3" pos="-0.15 0.26 0"/>
      <site name="rotor_4" pos="-0.3 0 0"/>
      <site name="rotor_5" pos="-0.15 -0.26 0"/>
      <site name="rotor_6" pos="0.15 -0.26 0"/>
    </body>
  </worldbody>
  <actuator>
    <general name="throttle_1" site="rotor_1" gear="0 0 1 0 0 0.03"/>
    <general name="throttle_2" site="rotor_2" gear="0 0 1 0 0 -0.03"/>
    <general name="throttle_3" site="rotor_3" gear="0 0 1 0 0 0.03"/>
    <general name="throttle_4" site="rotor_4" gear="0 0 1 0 0 -0.03"/>
    <general name="throttle_5" site="rotor_5" gear="0 0 1 0 0 0.03"/>
    <general name="throttle_6" site="rotor_6" gear="0 0 1 0 0 -0.03"/>
  </actuator>
</mujoco>
