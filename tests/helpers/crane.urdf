<?xml version="1.0"?>
<!-- A cab runs on a rail along x and turns a jib about z. Its hook is at the jib's end, 1 m out. -->
<robot name="crane">
  <link name="foot">
    <collision><origin xyz="0 0 -0.5"/><geometry><box size="0.1 0.1 0.1"/></geometry></collision>
  </link>
  <link name="cab"/>
  <link name="jib">
    <collision><origin xyz="0.5 0 0"/><geometry><box size="0.8 0.02 0.02"/></geometry></collision>
  </link>
  <link name="hook"/>
  <link name="left_claw"/>
  <link name="right_claw"/>
  <joint name="rail" type="prismatic">
    <parent link="foot"/><child link="cab"/><axis xyz="1 0 0"/>
    <limit lower="0" upper="2" effort="1" velocity="1"/>
  </joint>
  <joint name="slew" type="revolute">
    <parent link="cab"/><child link="jib"/><axis xyz="0 0 1"/>
    <limit lower="-2" upper="2" effort="1" velocity="1"/>
  </joint>
  <joint name="swivel" type="continuous">
    <parent link="jib"/><child link="hook"/><origin xyz="1 0 0"/><axis xyz="1 0 0"/>
  </joint>
  <joint name="claw" type="prismatic">
    <parent link="hook"/><child link="left_claw"/><axis xyz="0 1 0"/>
    <limit lower="0.02" upper="0.1" effort="1" velocity="1"/>
  </joint>
  <joint name="other_claw" type="prismatic">
    <parent link="hook"/><child link="right_claw"/><axis xyz="0 1 0"/>
    <limit lower="-0.1" upper="-0.02" effort="1" velocity="1"/>
    <mimic joint="claw" multiplier="-1"/>
  </joint>
</robot>
