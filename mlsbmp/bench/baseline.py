"""What users run today: OMPL's RRTConnect and simplifier over a python-fcl callback."""

import itertools
import math
from time import perf_counter
from typing import Any

import fcl
import numpy as np
from ompl import geometric as og

from mlsbmp.bridge.spaces import Layout
from mlsbmp.bridge.stock import box_setup, seeded
from mlsbmp.errors import InputError
from mlsbmp.geometry.cloud import Cloud
from mlsbmp.geometry.shapes import Body, Mesh
from mlsbmp.geometry.solids import CYLINDER
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.result import Result, Stats, Status
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene

RESOLUTION = 1 / 32
"""Radians between the states that the baseline checks along an edge."""


def _fcl_object(body: Body) -> Any:
    """Return a body's shape at the origin. Meshes are made in the coordinates of their frame."""
    shape, pose = body.shape, body.pose
    if isinstance(shape, Cloud):
        raise InputError(f"{body.name!r} is a point cloud, which the stock baseline cannot take")
    if isinstance(shape, Mesh):
        corners, pose = body.triangles().reshape(-1, 3), np.eye(4)
        geometry = fcl.BVHModel()
        geometry.beginModel(len(corners), len(corners) // 3)
        geometry.addSubModel(corners, np.arange(len(corners)).reshape(-1, 3))
        geometry.endModel()
    elif shape.kind == CYLINDER:
        geometry = fcl.Cylinder(shape.half[0], 2 * shape.half[2])
    elif not shape.rounding:
        geometry = fcl.Box(*2 * np.array(shape.half))
    elif shape.half[2]:
        geometry = fcl.Capsule(shape.rounding, 2 * shape.half[2])
    else:
        geometry = fcl.Sphere(shape.rounding)
    return fcl.CollisionObject(geometry, fcl.Transform(pose[:3, :3], pose[:3, 3]))


class FclRobot:
    """A robot's bodies in FCL, posed as cheaply as Python allows.

    All joints' matrices come from one product; the meshes of a frame share one transform; and
    what the planned joints do not move is posed once.
    """

    def __init__(self, robot: Robot) -> None:
        skeleton, arm = robot.skeleton, robot.arm
        frames = arm.frames[1 : arm.frame_count]
        self._parents = [frame.parent for frame in frames]
        self._variables = np.array([frame.variable for frame in frames])
        self._multipliers = np.array([frame.multiplier for frame in frames])
        self._offsets = np.array([frame.offset for frame in frames])
        # A joint's matrix is linear in 1, the cosine, the sine and the value itself.
        terms = np.zeros((len(frames), 4, 4, 4))
        for term, frame in zip(terms, frames, strict=True):
            origin = np.eye(4)
            origin[:3] = np.reshape(frame.origin, (4, 3)).T
            origin[:3, 3] += 0.0 if frame.parent else skeleton.anchor
            if frame.sliding:
                term[0], term[3, :, 3] = origin, origin[:, 2]
            else:
                term[0, :, 2:], term[1, :, :2] = origin[:, 2:], origin[:, :2]
                term[2, :, 0], term[2, :, 1] = origin[:, 1], -origin[:, 0]
        self._terms, self._factors = terms.reshape(-1, 4, 16), np.ones((len(frames), 1, 4))

        self.objects = [_fcl_object(body) for body in skeleton.bodies]
        self.moving = [item for i, item in enumerate(self.objects) if arm.moves[i]]
        pairs = np.reshape(arm.pairs[: 2 * arm.pair_count], (-1, 2))
        self.pairs = [(self.objects[a], self.objects[b]) for a, b in pairs]
        groups: dict[tuple, tuple] = {}
        for i, (body, frame) in enumerate(zip(skeleton.bodies, skeleton.body_frames, strict=True)):
            inner = None if isinstance(body.shape, Mesh) else body.pose
            key = (arm.moves[i], frame, None if inner is None else i)
            groups.setdefault(key, (frame, inner, []))[2].append(self.objects[i])
        self._groups = list(groups.values())
        self.pose(robot.bounds.mean(axis=1))
        self._groups = [group for key, group in groups.items() if key[0]]

    def pose(self, state: Array) -> None:
        values, factors = state[self._variables] * self._multipliers + self._offsets, self._factors
        factors[:, 0, 1], factors[:, 0, 2], factors[:, 0, 3] = (
            np.cos(values),
            np.sin(values),
            values,
        )
        placed = [_IDENTITY]
        for parent, local in zip(
            self._parents, (factors @ self._terms).reshape(-1, 4, 4), strict=True
        ):
            placed.append(placed[parent].dot(local))
        for frame, inner, objects in self._groups:
            pose = placed[frame] if inner is None else placed[frame].dot(inner)
            transform = fcl.Transform(pose[:3, :3], pose[:3, 3])
            for item in objects:
                item.setTransform(transform)


_IDENTITY = np.eye(4)


class FclChecker:
    """The validity callback: a broad phase against the scene, then the robot's own pairs.

    ``balls`` are further obstacles: (n, 3) centres, and a radius.
    """

    def __init__(
        self, robot: FclRobot, scene: Scene, balls: tuple[Array, float] | None = None
    ) -> None:
        self._robot, self.calls = robot, 0
        self._links = fcl.DynamicAABBTreeCollisionManager()
        self._world = fcl.DynamicAABBTreeCollisionManager()
        self._links.registerObjects(robot.moving)
        self._obstacles = [_fcl_object(body) for body in scene.bodies]
        if balls:
            ball = fcl.Sphere(balls[1])
            self._obstacles += [fcl.CollisionObject(ball, fcl.Transform(at)) for at in balls[0]]
        self._world.registerObjects(self._obstacles)
        self._links.setup()
        self._world.setup()
        self._request = fcl.CollisionRequest()

    def move(self, poses: Array) -> None:
        """Put the scene's last m obstacles at (m, 7) positions and quaternions."""
        for item, pose in zip(self._obstacles[-len(poses) :], poses, strict=True):
            item.setTransform(fcl.Transform(pose[[6, 3, 4, 5]], pose[:3]))
        self._world.update()

    def is_free(self, state: Array) -> bool:
        self.calls += 1
        self._robot.pose(state)
        self._links.update()
        found = fcl.CollisionData(self._request)
        self._links.collide(self._world, found, fcl.defaultCollisionCallback)
        if found.result.is_collision:
            return False
        request, result = self._request, found.result
        return not any(fcl.collide(a, b, request, result) for a, b in self._robot.pairs)

    def path_free(self, path: Array, step: float) -> bool:
        """Test states at most ``step`` apart along a path."""
        return all(
            self.is_free(state)
            for a, b in itertools.pairwise(path)
            for state in np.linspace(a, b, math.ceil(math.dist(a, b) / step) + 1)
        )


def plan_stock(problem: Problem, robot: FclRobot, time_limit: float, seed: int) -> Result:
    """Plan as a stock script would. Its path is not verified, and its setup is not timed."""
    checker, d = FclChecker(robot, problem.scene), len(problem.start)
    with seeded(seed):
        setup = box_setup(problem.space.bounds, problem.start, problem.goal)
        si = setup.getSpaceInformation()
        setup.setStateValidityChecker(lambda state: checker.is_free(np.array(state[0:d])))
        si.setStateValidityCheckingResolution(RESOLUTION / si.getMaximumExtent())
        setup.setPlanner(og.RRTConnect(si))
        setup.setup()
        began = perf_counter()
        setup.solve(time_limit)
        searched, solved = perf_counter(), setup.haveExactSolutionPath()
        if solved:
            setup.simplifySolution()
        ended = perf_counter()
    stages = {"search": searched - began, "shortcut": ended - searched}
    stats, names = Stats(ended - began, 0, checker.calls, stages=stages), problem.robot.joint_names
    if not solved:
        return Result(Status.TIMEOUT, "no path found", np.empty((0, d)), math.inf, stats, names)
    path = setup.getProblemDefinition().getSolutionPath()
    return Result(
        Status.SOLVED, "not verified", Layout(si).from_path(path), path.length(), stats, names
    )
