<!-- A six-joint arm with a gripper, a cube, and a wall to carry the cube over. -->
<mujoco model="demo_cell">
  <compiler angle="radian"/>
  <option integrator="implicitfast" cone="elliptic" impratio="10"/>
  <default>
    <default class="arm">
      <joint range="-3 3" armature="0.1"/>
      <geom type="capsule" size="0.04" rgba="0.9 0.6 0.2 1"/>
      <position kp="5000" kv="150"/>
      <default class="finger">
        <joint type="slide" range="0 0.05" armature="0.1"/>
        <geom type="box" size="0.012 0.005 0.03" friction="2" rgba="0.3 0.3 0.3 1"/>
      </default>
    </default>
  </default>
  <worldbody>
    <light pos="0 0 2"/>
    <geom name="floor" type="plane" size="1 1 0.1"/>
    <geom name="wall" type="box" size="0.2 0.02 0.15" pos="0.45 0 0.15"/>
    <body name="base" childclass="arm">
      <geom type="cylinder" size="0.08 0.05" pos="0 0 0.05"/>
      <body name="shoulder" pos="0 0 0.25" gravcomp="1">
        <joint name="pan" axis="0 0 1"/>
        <geom fromto="0 0 -0.1 0 0 0"/>
        <body name="upper_arm" gravcomp="1">
          <joint name="lift" axis="0 1 0" range="-2 2"/>
          <geom fromto="0 0 0 0 0 0.4"/>
          <body name="forearm" pos="0 0 0.4" gravcomp="1">
            <joint name="elbow" axis="0 1 0" range="-2.6 2.6"/>
            <geom fromto="0 0 0 0 0 0.2" size="0.035"/>
            <body name="wrist" pos="0 0 0.2" gravcomp="1">
              <joint name="twist" axis="0 0 1"/>
              <geom fromto="0 0 0 0 0 0.15" size="0.03"/>
              <body name="flange" pos="0 0 0.15" gravcomp="1">
                <joint name="bend" axis="0 1 0" range="-2 2"/>
                <geom fromto="0 0 0 0 0 0.06" size="0.025"/>
                <body name="hand" pos="0 0 0.1" gravcomp="1">
                  <joint name="roll" axis="0 0 1"/>
                  <geom type="box" size="0.02 0.06 0.015"/>
                  <site name="grip" pos="0 0 0.07"/>
                  <body name="left_finger" pos="0 0.005 0.05" childclass="finger" gravcomp="1">
                    <joint name="left" axis="0 1 0"/>
                    <geom/>
                  </body>
                  <body name="right_finger" pos="0 -0.005 0.05" childclass="finger" gravcomp="1">
                    <joint name="right" axis="0 -1 0"/>
                    <geom/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
    <body name="cube" pos="0.4 -0.3 0.04">
      <freejoint/>
      <geom type="box" size="0.025 0.025 0.035" rgba="0.2 0.4 0.9 1" density="500"/>
    </body>
  </worldbody>
  <contact>
    <exclude body1="base" body2="shoulder"/>
  </contact>
  <equality>
    <joint joint1="right" joint2="left"/>
  </equality>
  <tendon>
    <fixed name="opening">
      <joint joint="left" coef="0.5"/>
      <joint joint="right" coef="0.5"/>
    </fixed>
  </tendon>
  <actuator>
    <position class="arm" joint="pan"/>
    <position class="arm" joint="lift"/>
    <position class="arm" joint="elbow"/>
    <position class="arm" joint="twist"/>
    <position class="arm" joint="bend"/>
    <position class="arm" joint="roll"/>
    <position name="gripper" tendon="opening" kp="800" kv="40"/>
  </actuator>
  <keyframe>
    <key name="home" qpos="0 0 1.4 0 1.4 0 0.05 0.05 0.4 -0.3 0.04 1 0 0 0" ctrl="0 0 1.4 0 1.4 0 0.05"/>
  </keyframe>
</mujoco>
