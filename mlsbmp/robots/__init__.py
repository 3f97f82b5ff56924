"""Robots: reading URDF and SRDF, kinematics, and self-collision."""
