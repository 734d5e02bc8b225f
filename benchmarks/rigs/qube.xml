<!-- A Quanser QUBE-Servo with its pendulum, from nominal values. The pendulum's zero is upright. -->
<mujoco model="qube">
  <option timestep="0.002"/>
  <default><geom type="capsule" contype="0" conaffinity="0"/></default>
  <worldbody>
    <body name="arm" pos="0 0 0.2">
      <!-- The damping includes the motor's back-EMF. The spring is the encoder's cable. -->
      <joint name="arm" axis="0 0 1" damping="0.0005" stiffness="0.001" armature="4.6e-6"/>
      <geom fromto="0 0 0 0.085 0 0" size="0.003" mass="0.095"/>
      <body name="pole" pos="0.085 0 0">
        <joint name="pole" axis="-1 0 0" damping="5e-5"/>
        <geom fromto="0 0 0 0 0 0.129" size="0.0045" mass="0.024"/>
      </body>
    </body>
  </worldbody>
  <!-- 0.042 N m/A over 8.4 ohm -->
  <actuator><motor name="voltage" joint="arm" gear="0.005" ctrlrange="-10 10"/></actuator>
</mujoco>
