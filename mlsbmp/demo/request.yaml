# A MoveIt MotionPlanRequest: from beside the shelf to around the blue can.
group_name: arm
start_state:
  joint_state:
    name: [joint1, joint2, joint3, joint4, joint5, joint6, joint7, gripper]
    position: [-1.0, 0.6, 0.0, 1.7, 0.0, 0.8, 0.0, 0.045]
goal_constraints:
  - joint_constraints:
      - {joint_name: joint1, position: 0.359}
      - {joint_name: joint2, position: 0.676}
      - {joint_name: joint3, position: -0.005}
      - {joint_name: joint4, position: 0.953}
      - {joint_name: joint5, position: 1.419}
      - {joint_name: joint6, position: -0.36}
      - {joint_name: joint7, position: -1.406}
