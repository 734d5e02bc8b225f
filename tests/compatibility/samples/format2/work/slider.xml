<mujoco>
  <option timestep="0.005"/>
  <worldbody><body><joint name="j" type="slide" axis="1 0 0"/><geom size=".1" mass="1"/></body></worldbody>
  <actuator><motor name="push" joint="j" ctrlrange="-5 5"/></actuator>
</mujoco>
