<robot name="arm">
  <link name="base"/>
  <link name="Upper">
    <inertial><origin xyz="0 0 -0.2"/><mass value="0.5"/><inertia ixx="0.01" iyy="0.01" izz="0.001" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="FR_hip" type="revolute">
    <parent link="base"/><child link="Upper"/><axis xyz="0 1 0"/>
    <limit lower="-2" upper="2" effort="2" velocity="6"/>
  </joint>
</robot>
