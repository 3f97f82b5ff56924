"""An independent judge of a rigid body's paths: SciPy's rotations, and FCL's geometry."""

import itertools
import math
from collections.abc import Iterator

import fcl
import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from mlsbmp.geometry.shapes import Mesh
from mlsbmp.problem.body import BodyProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Result
from mlsbmp.testing.arm_judge import fcl_objects, may_touch

_STEP = 0.01  # How far the body moves between the poses that are tested, as a share of its radius.


def poses_along(path: Array, radius: float) -> Iterator[Array]:
    """Yield 4x4 poses along (n, 7) waypoints, between which a body of some radius moves little."""
    for a, b in itertools.pairwise(np.vstack([path[:1], path])):
        turns = Rotation.from_quat([a[3:], b[3:]])
        moved = math.dist(a[:3], b[:3]) / radius + (turns[0].inv() * turns[1]).magnitude()
        fractions = np.linspace(0, 1, math.ceil(moved / _STEP) + 1)
        poses = np.tile(np.eye(4), (len(fractions), 1, 1))
        poses[:, :3, :3] = Slerp([0, 1], turns)(fractions).as_matrix()
        poses[:, :3, 3] = a[:3] + fractions[:, None] * (b[:3] - a[:3])
        yield from poses


def body_fault(problem: BodyProblem, result: Result) -> str | None:
    """Return what is wrong with a result's path for a rigid body, or None."""
    path, (low, high), body = result.path, problem.bounds.T, problem.robot
    if not ((low <= path[:, :3]) & (path[:, :3] <= high)).all():
        return "a waypoint is out of bounds"
    if path[[0, -1]].tolist() != [problem.start.tolist(), problem.goal.tolist()]:
        return "the path does not lead from the start to the goal"
    obstacles = [(other.name, item) for other in problem.scene for item in fcl_objects(other)]
    for part in body.shapes:
        (moving,), world = fcl_objects(part), fcl.DynamicAABBTreeCollisionManager()
        barred = (item for name, item in obstacles if not may_touch(problem.scene, part.name, name))
        world.registerObjects([*barred])
        world.setup()
        for pose in poses_along(path, body.radius):
            placed = pose if isinstance(part.shape, Mesh) else pose @ part.pose
            moving.setTransform(fcl.Transform(placed[:3, :3], placed[:3, 3]))
            world.collide(moving, found := fcl.CollisionData(), fcl.defaultCollisionCallback)
            if found.result.is_collision:
                return f"FCL finds {part.name} touching an obstacle at {pose[:3, 3].tolist()}"
    return None
