"""Rigid transforms, as 4x4 matrices."""

from typing import Any

import numpy as np

from mlsbmp._support.values import numbers
from mlsbmp.errors import InputError
from mlsbmp.protocols import Array

UNIT_TOLERANCE = 0.02
"""How far from 1 a quaternion's length may be: room for values typed with two decimals."""


def _skew(v: Array) -> Array:
    return np.array([[0.0, -v[2], v[1]], [v[2], 0.0, -v[0]], [-v[1], v[0], 0.0]])


def about_axis(axis: Array, angle: Any) -> Array:
    """Return the rotations (..., 4, 4) by angles (...) about a unit axis."""
    k, angle = np.zeros((4, 4)), np.asarray(angle)[..., None, None]
    k[:3, :3] = _skew(axis)
    return np.eye(4) + np.sin(angle) * k + (1 - np.cos(angle)) * (k @ k)


def along_axis(axis: Array, distance: Any) -> Array:
    """Return the translations (..., 4, 4) by distances (...) along a unit axis."""
    k = np.zeros((4, 4))
    k[:3, 3] = axis
    return np.eye(4) + np.asarray(distance)[..., None, None] * k


def from_rpy(position: Array, rpy: Array) -> Array:
    """Return URDF's origin: roll, pitch and yaw about the fixed x, y and z axes."""
    x, y, z = np.eye(3)
    pose = about_axis(z, rpy[2]) @ about_axis(y, rpy[1]) @ about_axis(x, rpy[0])
    pose[:3, 3] = position
    return pose


def from_quaternion(position: Any, orientation: Any) -> Array:
    """Return the pose at a position, with an orientation in ROS's order: x, y, z, w."""
    quaternion = numbers(orientation, (4,), "orientation")
    norm = np.linalg.norm(quaternion)
    if abs(norm - 1) > UNIT_TOLERANCE:
        raise InputError(f"orientation {quaternion.tolist()} is not a unit quaternion (x, y, z, w)")
    k, pose = _skew(quaternion[:3] / norm), np.eye(4)
    pose[:3, :3] += 2 * (quaternion[3] / norm * k + k @ k)
    pose[:3, 3] = numbers(position, (3,), "position")
    return pose


def checked(matrix: Any) -> Array:
    """Return a user's matrix as a 4x4 pose, or refuse it if it is not a rigid transform."""
    pose = numbers(matrix, (4, 4), "the pose")
    turn = pose[:3, :3]
    error = max(np.abs(turn.T @ turn - np.eye(3)).max(), np.abs(pose[3] - [0, 0, 0, 1]).max())
    if error > 0.02 or np.linalg.det(turn) < 0:
        raise InputError(f"a pose must be a rotation, a position and 0 0 0 1; got {pose.tolist()}")
    return pose


def quaternion_of(pose: Array) -> Array:
    """Return a pose's orientation as x, y, z, w."""
    from scipy.spatial.transform import Rotation  # Kept off the start-up of most commands.

    return Rotation.from_matrix(pose[:3, :3]).as_quat()


def with_z_along(axis: Array) -> Array:
    """Return a rotation that takes z to a unit axis."""
    x = np.eye(3)[np.argmin(np.abs(axis))]
    x = x - (x @ axis) * axis
    x /= np.linalg.norm(x)
    pose = np.eye(4)
    pose[:3, :3] = np.column_stack([x, np.cross(axis, x), axis])
    return pose


def apply(pose: Array, points: Array) -> Array:
    """Move points (n, 3) by poses (..., 4, 4), giving (..., n, 3)."""
    return points @ np.swapaxes(pose[..., :3, :3], -1, -2) + pose[..., None, :3, 3]
