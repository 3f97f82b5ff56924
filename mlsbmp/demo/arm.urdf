<?xml version="1.0"?>
<!-- A 7-joint arm with a parallel gripper. It reaches about 1 m from its shoulder. -->
<robot name="demo_arm">
  <link name="base">
    <collision>
      <origin xyz="0 0 0.07"/>
      <geometry><cylinder radius="0.09" length="0.14"/></geometry>
    </collision>
  </link>
  <link name="shoulder">
    <collision>
      <origin xyz="0 0 0.065"/>
      <geometry><cylinder radius="0.065" length="0.12"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.18" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.07" length="0.16"/></geometry>
    </collision>
  </link>
  <link name="upper_arm">
    <collision>
      <origin xyz="0 0 0.12"/>
      <geometry><cylinder radius="0.055" length="0.16"/></geometry>
    </collision>
  </link>
  <link name="elbow">
    <collision>
      <origin xyz="0 0 0.08"/>
      <geometry><cylinder radius="0.05" length="0.15"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.2" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.058" length="0.13"/></geometry>
    </collision>
  </link>
  <link name="forearm">
    <collision>
      <origin xyz="0 0 0.12"/>
      <geometry><cylinder radius="0.045" length="0.16"/></geometry>
    </collision>
  </link>
  <link name="wrist">
    <collision>
      <origin xyz="0 0 0.075"/>
      <geometry><cylinder radius="0.04" length="0.14"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.18" rpy="1.5708 0 0"/>
      <geometry><cylinder radius="0.046" length="0.1"/></geometry>
    </collision>
  </link>
  <link name="flange">
    <collision>
      <origin xyz="0 0 0.065"/>
      <geometry><cylinder radius="0.036" length="0.07"/></geometry>
    </collision>
  </link>
  <link name="hand">
    <collision>
      <origin xyz="0 0 0.03"/>
      <geometry><box size="0.05 0.13 0.05"/></geometry>
    </collision>
  </link>
  <link name="left_finger">
    <collision>
      <origin xyz="0 0.006 0.04"/>
      <geometry><box size="0.02 0.012 0.08"/></geometry>
    </collision>
  </link>
  <link name="right_finger">
    <collision>
      <origin xyz="0 -0.006 0.04"/>
      <geometry><box size="0.02 0.012 0.08"/></geometry>
    </collision>
  </link>
  <joint name="joint1" type="revolute">
    <parent link="base"/>
    <child link="shoulder"/>
    <origin xyz="0 0 0.14"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="50" velocity="2"/>
  </joint>
  <joint name="joint2" type="revolute">
    <parent link="shoulder"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 0.18"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.0" upper="2.0" effort="50" velocity="2"/>
  </joint>
  <joint name="joint3" type="revolute">
    <parent link="upper_arm"/>
    <child link="elbow"/>
    <origin xyz="0 0 0.2"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="50" velocity="2"/>
  </joint>
  <joint name="joint4" type="revolute">
    <parent link="elbow"/>
    <child link="forearm"/>
    <origin xyz="0 0 0.2"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.4" upper="2.4" effort="50" velocity="2"/>
  </joint>
  <joint name="joint5" type="revolute">
    <parent link="forearm"/>
    <child link="wrist"/>
    <origin xyz="0 0 0.2"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="50" velocity="2"/>
  </joint>
  <joint name="joint6" type="revolute">
    <parent link="wrist"/>
    <child link="flange"/>
    <origin xyz="0 0 0.18"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.0" upper="2.0" effort="50" velocity="2"/>
  </joint>
  <joint name="joint7" type="revolute">
    <parent link="flange"/>
    <child link="hand"/>
    <origin xyz="0 0 0.1"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" effort="50" velocity="2"/>
  </joint>
  <joint name="gripper" type="prismatic">
    <parent link="hand"/>
    <child link="left_finger"/>
    <origin xyz="0 0 0.055"/>
    <axis xyz="0 1 0"/>
    <limit lower="0" upper="0.05" effort="50" velocity="0.1"/>
  </joint>
  <joint name="gripper_mirror" type="prismatic">
    <parent link="hand"/>
    <child link="right_finger"/>
    <origin xyz="0 0 0.055"/>
    <axis xyz="0 -1 0"/>
    <limit lower="0" upper="0.05" effort="50" velocity="0.1"/>
    <mimic joint="gripper"/>
  </joint>
</robot>
