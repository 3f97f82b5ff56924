<?xml version="1.0"?>
<!-- Two limbs with every kind of joint and shape, on slanted axes. -->
<robot name="tree">
  <link name="base">
    <collision><origin xyz="0 0 0.05"/><geometry><box size="0.3 0.2 0.1"/></geometry></collision>
  </link>
  <link name="trunk">
    <collision><origin xyz="0 0 0.2"/><geometry><cylinder radius="0.05" length="0.4"/></geometry></collision>
  </link>
  <link name="mount"/>
  <link name="left">
    <collision><origin xyz="0.22 0 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.03" length="0.3"/></geometry></collision>
  </link>
  <link name="slider">
    <collision><origin xyz="0.1 0 0" rpy="0.3 0 0"/><geometry><box size="0.2 0.04 0.03"/></geometry></collision>
    <collision><origin xyz="0.22 0 0"/><geometry><sphere radius="0.04"/></geometry></collision>
  </link>
  <link name="right">
    <collision><origin xyz="0.22 0 0"/><geometry><box size="0.3 0.05 0.05"/></geometry></collision>
  </link>
  <link name="hook">
    <collision>
      <origin xyz="0.04 0 0" rpy="0 0 0.2"/>
      <geometry><mesh filename="package://helpers/hook.obj" scale="0.001 0.001 0.002"/></geometry>
    </collision>
  </link>
  <joint name="turn" type="continuous">
    <parent link="base"/><child link="trunk"/><origin xyz="0.02 0 0.1"/><axis xyz="0 0 1"/>
  </joint>
  <joint name="bolt" type="fixed">
    <parent link="trunk"/><child link="mount"/><origin xyz="0 0 0.38" rpy="0.1 -0.2 0.3"/>
  </joint>
  <joint name="lift" type="revolute">
    <parent link="mount"/><child link="left"/><origin xyz="0.03 0.02 0"/><axis xyz="0 0.8 0.6"/>
    <limit lower="-2" upper="2" effort="1" velocity="1"/>
  </joint>
  <joint name="slide" type="prismatic">
    <parent link="left"/><child link="slider"/><origin xyz="0.35 0 0" rpy="0 0.4 0"/><axis xyz="1 0 0"/>
    <limit lower="0" upper="0.3" effort="1" velocity="1"/>
  </joint>
  <joint name="swing" type="revolute">
    <parent link="trunk"/><child link="right"/><origin xyz="0 0 0.2" rpy="0 0 2"/><axis xyz="0 -1 0"/>
    <limit lower="-1.5" upper="1.5" effort="1" velocity="1"/>
  </joint>
  <joint name="follow" type="revolute">
    <parent link="right"/><child link="hook"/><origin xyz="0.38 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-3" upper="3" effort="1" velocity="1"/>
    <mimic joint="swing" multiplier="-1.5" offset="0.2"/>
  </joint>
</robot>
