"""An independent judge of an arm's paths: forward kinematics in numpy, and FCL's geometry."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import fcl
import numpy as np

from mlsbmp.geometry import poses
from mlsbmp.geometry.cloud import Cloud
from mlsbmp.geometry.shapes import Body, Mesh
from mlsbmp.geometry.solids import CYLINDER
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Result
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene

STEP = 0.01
"""Radians between the states that are tested along a path."""

_IDENTITY = np.eye(4)


def fcl_objects(body: Body) -> list[Any]:
    """Return a body as FCL's objects: one, or a ball for each point of a cloud."""
    shape, pose = body.shape, body.pose
    if isinstance(shape, Cloud):
        ball, centres = fcl.Sphere(shape.radius), poses.apply(pose, shape.points)
        return [fcl.CollisionObject(ball, fcl.Transform(centre)) for centre in centres]
    if isinstance(shape, Mesh):  # In its frame's coordinates, so that a link's meshes share a pose.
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
    return [fcl.CollisionObject(geometry, fcl.Transform(pose[:3, :3], pose[:3, 3]))]


class _FclRobot:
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

        self.names = {fcl_objects(body)[0]: body.name for body in skeleton.bodies}
        self.objects = list(self.names)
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
        """Put the bodies where a (d,) state has them."""
        values, factors = state[self._variables] * self._multipliers + self._offsets, self._factors
        factors[:, 0, 1] = np.cos(values)
        factors[:, 0, 2] = np.sin(values)
        factors[:, 0, 3] = values
        placed, joints = [_IDENTITY], (factors @ self._terms).reshape(-1, 4, 4)
        for parent, joint in zip(self._parents, joints, strict=True):
            placed.append(placed[parent].dot(joint))
        for frame, inner, objects in self._groups:
            pose = placed[frame] if inner is None else placed[frame].dot(inner)
            transform = fcl.Transform(pose[:3, :3], pose[:3, 3])
            for item in objects:
                item.setTransform(transform)


_fcl_robot = functools.lru_cache(8)(_FclRobot)


class FclChecker:
    """Tests states by FCL: a broad phase against the scene, then the robot's own pairs of links.

    Attributes:
        calls: How many states ``is_free`` has tested.
    """

    def __init__(self, robot: Robot, scene: Scene) -> None:
        self._robot, self.calls = _fcl_robot(robot), 0
        self._links = fcl.DynamicAABBTreeCollisionManager()
        self._world = fcl.DynamicAABBTreeCollisionManager()
        self._links.registerObjects(self._robot.moving)
        named = {item: body.name for body in scene.bodies for item in fcl_objects(body)}
        self._obstacles, self._names = list(named), named | self._robot.names
        self._world.registerObjects(self._obstacles)
        self._links.setup()
        self._world.setup()
        self._request = fcl.CollisionRequest()

    def move(self, places: Array) -> None:
        """Put the scene's last m obstacles at (m, 7) positions and quaternions."""
        for item, pose in zip(self._obstacles[-len(places) :], places, strict=True):
            item.setTransform(fcl.Transform(pose[[6, 3, 4, 5]], pose[:3]))
        self._world.update()

    def is_free(self, state: Array) -> bool:
        """Say whether nothing touches in a (d,) state. The scene's allowed contacts count too."""
        self.calls += 1
        self._robot.pose(state)
        self._links.update()
        found = fcl.CollisionData(self._request)
        self._links.collide(self._world, found, fcl.defaultCollisionCallback)
        if found.result.is_collision:
            return False
        request, result = self._request, found.result
        return not any(fcl.collide(a, b, request, result) for a, b in self._robot.pairs)

    def contacts(self) -> Iterator[tuple[str, str]]:
        """Yield the names of the bodies that touch in the state that was last tested."""
        with_scene = itertools.product(self._robot.moving, self._obstacles)
        for a, b in itertools.chain(self._robot.pairs, with_scene):
            if fcl.collide(a, b, self._request, fcl.CollisionResult()):
                yield self._names[a], self._names[b]

    def path_free(self, path: Array, step: float = STEP) -> bool:
        """Say whether an (n, d) path is free at states that are at most ``step`` apart."""
        return all(map(self.is_free, states_along(path, step)))


def states_along(path: Array, step: float = STEP) -> Iterator[Array]:
    """Yield the (d,) states of an (n, d) path, at most ``step`` apart."""
    for a, b in itertools.pairwise(path):
        yield from np.linspace(a, b, math.ceil(math.dist(a, b) / step) + 1)


def may_touch(scene: Scene, a: str, b: str) -> bool:
    """Say whether a scene allows a contact between two named things."""
    pair, contents = frozenset((a, b)), scene.contents
    allowed = contents.allowed & {pair, frozenset([a]), frozenset([b])}
    return bool(allowed) and pair not in contents.forbidden


def arm_fault(problem: ArmProblem, result: Result) -> str | None:
    """Return what is wrong with a result's path for an arm, or None."""
    path, (low, high) = result.path, problem.robot.accepted.T
    if not ((low <= path) & (path <= high)).all():
        return "a waypoint is outside the joint limits"
    if not (np.allclose(path[0], problem.start, rtol=0, atol=1e-9) and problem.reaches(path[-1])):
        return "the path does not lead from the start to the goal"
    if problem.constraint is not None and not all(map(problem.constraint, path)):
        return "a waypoint breaks the constraint"
    checker = FclChecker(problem.robot, problem.scene)
    for state in itertools.filterfalse(checker.is_free, states_along(np.vstack([path[:1], path]))):
        for a, b in checker.contacts():
            if not may_touch(problem.scene, a, b):
                return f"FCL finds {a} touching {b} at {state.round(4).tolist()}"
    return None
