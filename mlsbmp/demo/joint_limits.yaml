# MoveIt's joint_limits.yaml. The URDF has the velocity limits.
joint_limits:
  joint1: {has_acceleration_limits: true, max_acceleration: 5.0}
  joint2: {has_acceleration_limits: true, max_acceleration: 4.0}
  joint3: {has_acceleration_limits: true, max_acceleration: 6.0}
  joint4: {has_acceleration_limits: true, max_acceleration: 6.0}
  joint5: {has_acceleration_limits: true, max_acceleration: 10.0}
  joint6: {has_acceleration_limits: true, max_acceleration: 10.0}
  joint7: {has_acceleration_limits: true, max_acceleration: 10.0}
