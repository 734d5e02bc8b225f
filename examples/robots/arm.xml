<mujoco model="six-joint arm">
  <compiler angle="radian"/>
  <option timestep="0.0025"/>
  <default>
    <geom type="capsule" contype="0" conaffinity="0"/>
    <!-- The armature is each motor's rotor, seen through its gearbox. -->
    <default class="large"><joint armature="0.3" damping="1" frictionloss="0.5"/></default>
    <default class="small"><joint armature="0.05" damping="0.3" frictionloss="0.1"/></default>
  </default>
  <worldbody>
    <body name="turret" pos="0 0 0.1">
      <joint name="waist" class="large" axis="0 0 1" range="-3 3"/>
      <geom fromto="0 0 -0.04 0 0 0.1" size="0.06" mass="3"/>
      <body name="upper_arm" pos="0 0 0.1">
        <joint name="shoulder" class="large" axis="0 1 0" range="-2 2"/>
        <geom fromto="0 0 0 0 0 0.4" size="0.045" mass="4"/>
        <body name="forearm" pos="0 0 0.4">
          <joint name="elbow" class="large" axis="0 1 0" range="-2.5 2.5"/>
          <geom fromto="0 0 0 0 0 0.2" size="0.04" mass="1.5"/>
          <body name="cuff" pos="0 0 0.2">
            <joint name="twist" class="small" axis="0 0 1" range="-3 3"/>
            <geom fromto="0 0 0 0 0 0.15" size="0.033" mass="1"/>
            <body name="palm" pos="0 0 0.15">
              <joint name="wrist" class="small" axis="0 1 0" range="-2 2"/>
              <geom fromto="0 0 0 0 0 0.07" size="0.03" mass="0.5"/>
              <body name="hand" pos="0 0 0.1">
                <joint name="flange" class="small" axis="0 0 1" range="-3 3"/>
                <geom type="box" size="0.05 0.03 0.02" mass="0.4"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="waist_torque" joint="waist" ctrlrange="-60 60"/>
    <motor name="shoulder_torque" joint="shoulder" ctrlrange="-100 100"/>
    <motor name="elbow_torque" joint="elbow" ctrlrange="-60 60"/>
    <motor name="twist_torque" joint="twist" ctrlrange="-12 12"/>
    <motor name="wrist_torque" joint="wrist" ctrlrange="-12 12"/>
    <motor name="flange_torque" joint="flange" ctrlrange="-12 12"/>
  </actuator>
</mujoco>
