<!-- A Dynamixel XL330 that swings 0.49 kg on an arm of 0.1 m. Zero hangs down. -->
<mujoco model="xl330">
  <option timestep="0.0025" integrator="implicitfast"/>
  <worldbody>
    <body name="arm" pos="0 0 0.2">
      <!-- The damping is the motor's back-EMF, which also acts while the servo saturates. -->
      <joint name="horn" axis="0 1 0" damping="0.05" frictionloss="0.01" armature="0.002"/>
      <geom type="sphere" pos="0 0 -0.1" size="0.025" mass="0.49" contype="0" conaffinity="0"/>
    </body>
  </worldbody>
  <!-- The limit is the data sheet's stall torque. The gain is a guess. -->
  <actuator><position name="goal_position" joint="horn" kp="4" forcerange="-0.52 0.52" ctrlrange="-3.2 3.2"/></actuator>
</mujoco>
