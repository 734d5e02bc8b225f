<mujoco model="ball and plate">
  <option timestep="0.0025"/>
  <default><geom contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="plate" pos="0 0 0.3">
      <joint name="roll" axis="1 0 0" damping="0.6" armature="0.01"/>
      <joint name="pitch" axis="0 1 0" damping="0.6" armature="0.01"/>
      <geom type="box" size="0.2 0.2 0.003" mass="0.4"/>
      <body name="ball" pos="0 0 0.015">
        <!-- a rolling sphere: slides with 2/5 of its mass as armature -->
        <joint name="ball_x" type="slide" axis="1 0 0" armature="0.024" damping="0.005"/>
        <joint name="ball_y" type="slide" axis="0 1 0" armature="0.024" damping="0.005"/>
        <geom size="0.012" mass="0.06"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="roll_servo" joint="roll" kp="12" ctrlrange="-0.25 0.25"/>
    <position name="pitch_servo" joint="pitch" kp="12" ctrlrange="-0.25 0.25"/>
  </actuator>
</mujoco>
