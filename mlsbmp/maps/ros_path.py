"""A path on a map as ROS's ``nav_msgs/Path``."""

import itertools
import math
from typing import Any

import numpy as np

from mlsbmp.geometry.space import Space
from mlsbmp.maps.map import Map
from mlsbmp.protocols import Array


def ros_path(world: Map, space: Space, path: Array, gears: Any, frame: str) -> dict[str, Any]:
    """Return the message for (n, d) waypoints, with poses at most a cell apart.

    A robot without a heading faces the way that it drives. ``gears`` has one for each edge, or is
    None. See ``MapProblem.ros_path`` for the further keys.
    """
    parts, edges = [], []
    for edge, (a, b) in enumerate(itertools.pairwise(path)):
        count = math.ceil(space.distance(a, b) / world.resolution)
        states = space.interpolate(a, b, np.arange(count) / max(count, 1))
        yaws = np.full((count, 3 - space.dimension), math.atan2(b[1] - a[1], b[0] - a[0]))
        parts.append(np.hstack([states, yaws]))
        edges += [edge] * count
    poses = np.vstack([np.empty((0, 3)), *parts])
    poses = np.vstack([poses, [*path[-1], poses[-1, 2] if len(poses) else 0.0][:3]])
    header = {"stamp": {"sec": 0, "nanosec": 0}, "frame_id": frame}
    message: dict[str, Any] = {"header": header}
    message["poses"] = [{"header": header, "pose": _pose(*pose)} for pose in poses.tolist()]
    if world.masks.slowing is not None:
        message["speed_limits"] = np.rint(100 * world.speed_limits(poses)).tolist()
    if gears is not None:
        message["gears"] = np.take(gears, [*edges, len(path) - 2]).tolist()
    return message


def _pose(x: float, y: float, yaw: float) -> dict[str, dict[str, float]]:
    turn = {"x": 0.0, "y": 0.0, "z": math.sin(yaw / 2), "w": math.cos(yaw / 2)}
    return {"position": {"x": x, "y": y, "z": 0.0}, "orientation": turn}
