"""A robot, its proxy and its scene as viser's nodes. They are numbered, not named by the user."""

from abc import ABC, abstractmethod
from collections import defaultdict
from typing import Any

import numpy as np

from mlsbmp.collision.arm.model import ArmModel
from mlsbmp.geometry import poses
from mlsbmp.geometry.cloud import Cloud
from mlsbmp.geometry.shapes import Body, Primitive
from mlsbmp.problem.arm import ArmProblem
from mlsbmp.problem.base import Problem
from mlsbmp.problem.body import BodyProblem
from mlsbmp.problem.reach import ReachProblem
from mlsbmp.protocols import Array
from mlsbmp.robots.limbs import limbs_of
from mlsbmp.robots.links import Link
from mlsbmp.robots.pose_goal import Region
from mlsbmp.robots.robot import Robot

ROBOT, LOAD, OBSTACLE = (110, 150, 215), (240, 170, 40), (190, 165, 125)
PROXY, TRACE, CONTACT = (50, 220, 40), (40, 40, 60), (230, 30, 30)
_MOST_POINTS, _MOST_GOALS = 300_000, 100


def _mesh(triangles: Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertices and faces of (n, 3, 3) triangles."""
    return triangles.reshape(-1, 3).astype(np.float32), np.arange(3 * len(triangles)).reshape(-1, 3)


class RobotNodes(ABC):
    """Draws a problem on a viser server's ``scene``. ``mark`` colours the ``named`` bodies.

    Args:
        scene: The server's.
        problem: Has the obstacles.
        named: The names of the bodies in contact.
        robot: Has the frames and the shapes that they carry.
    """

    distance = 1.05
    """From how many of the robot's spans away to look at it."""

    def __init__(self, scene: Any, problem: Problem, named: tuple[str, ...], robot: Robot) -> None:
        self._scene, self._robot, skeleton = scene, robot, robot.skeleton
        names = (f"/robot/{f}" for f in range(len(skeleton.parents)))
        self._frames = [scene.add_frame(name, show_axes=False) for name in names]
        self._marked: list[tuple[Any, tuple]] = []
        self.obstacles = scene.add_frame("/scene", show_axes=False)
        groups = defaultdict(list)
        for body, frame in zip(skeleton.bodies, skeleton.body_frames, strict=True):
            colour = LOAD if body.name in self._robot.loads else ROBOT
            groups[f"/robot/{frame}", colour, body.name in named].append(body)
        for k, body in enumerate(problem.scene):
            if isinstance(body.shape, Cloud):
                self._add_cloud(f"/scene/cloud{k}", body, body.shape)
            else:
                groups["/scene", OBSTACLE, body.name in named].append(body)
        for k, ((parent, colour, marks), bodies) in enumerate(groups.items()):
            mesh = _mesh(np.concatenate([body.triangles() for body in bodies]))
            look: dict[str, Any] = {"color": colour, "flat_shading": True, "side": "double"}
            if parent == "/scene" and skeleton.roams:  # Walls would hide a robot that goes behind.
                look["opacity"] = 0.35
            node = scene.add_mesh_simple(f"{parent}/mesh{k}", *mesh, **look)
            self._marked += [(node, colour)] * marks
        self._spheres: list[Any] = []

    def travel(self, states: Array) -> Array:
        """Return the (n, 3) places of the robot's base in (n, d) states."""
        base = len(self._robot.skeleton.base_axes)
        return np.array([self._frame_poses(state)[base][:3, 3] for state in states])

    def _add_cloud(self, name: str, body: Body, cloud: Cloud) -> None:
        points = poses.apply(body.pose, cloud.points)
        if len(points := points[:: len(points) // _MOST_POINTS + 1]):
            height = (points[:, 2:] - points[:, 2].min()) / (np.ptp(points[:, 2]) + 1e-9)
            colours = (np.array(OBSTACLE) * (0.45 + 0.55 * height)).astype(np.uint8)
            size = max(cloud.radius, 0.003)  # Smaller than they are, to be seen through.
            look: dict[str, Any] = {"point_shape": "circle", "precision": "float32"}
            self._scene.add_point_cloud(name, points, colours, point_size=size, **look)

    @abstractmethod
    def _frame_poses(self, state: Array) -> list[Array]:
        """Return the 4x4 pose of each frame in a (d,) state."""

    @abstractmethod
    def _traces(self, states: Array) -> list[Array]:
        """Return the (n, 3) lines that show where the robot goes in (n, d) states."""

    def pose(self, state: Array) -> None:
        """Move the robot to a (d,) state."""
        for pose, frame in zip(self._frame_poses(state), self._frames, strict=True):
            frame.position, frame.wxyz = pose[:3, 3], np.roll(poses.quaternion_of(pose), 1)

    def trace(self, states: Array) -> None:
        """Draw the lines that the robot follows."""
        for k, line in enumerate(self._traces(np.ascontiguousarray(states))):
            self._scene.add_line_segments(f"/trace/{k}", np.stack([line[:-1], line[1:]], 1), TRACE)

    def mark(self, touching: bool) -> None:
        """Colour the named bodies red, or as they were."""
        for node, colour in self._marked:
            node.color = CONTACT if touching else colour

    def show_proxy(self, shown: bool) -> None:
        """Show or hide the proxy's spheres. They are fitted first, if planning has not done so."""
        if shown and not self._spheres:
            model, ball = ArmModel.of(self._robot), Primitive.sphere(1.0).triangles()
            for k, cluster in enumerate(model.clusters[: model.cluster_count]):
                spheres = model.spheres[cluster.first : cluster.first + cluster.count]
                mesh = _mesh(np.concatenate([ball * s.radius + s.centre[:] for s in spheres]))
                name = f"/robot/{cluster.frame}/spheres{k}"
                node = self._scene.add_mesh_simple(name, *mesh, color=PROXY, opacity=0.45)
                self._spheres.append(node)
        for node in self._spheres:
            node.visible = shown


class ArmNodes(RobotNodes):
    """An arm, with the places of its pose goals and the line that each hand follows."""

    def __init__(self, scene: Any, problem: ArmProblem, named: tuple[str, ...]) -> None:
        super().__init__(scene, problem, named, robot := problem.robot)
        skeleton = robot.skeleton
        self._links = [Link.on(robot, f, np.eye(4)) for f in range(len(skeleton.parents))]
        if isinstance(problem, ReachProblem):
            parts = (part for k in problem.goals.posed for part in problem.goals.goals[k].parts)
            places = [part.body.pose[:3, 3] for part in parts if isinstance(part, Region)]
            for k, place in enumerate(places[:_MOST_GOALS]):
                scene.add_icosphere(f"/goals/{k}", 0.01 * skeleton.span, PROXY, position=place)

    def _frame_poses(self, state: Array) -> list[Array]:
        return [link.at(np.ascontiguousarray(state)) for link in self._links]

    def _traces(self, states: Array) -> list[Array]:
        robot = self._robot
        hands = (Link.on(robot, limb.frames[-1], limb.hand) for limb in limbs_of(robot.bare))
        return [np.array([hand.at(state)[:3, 3] for state in states]) for hand in hands]


class BodyNodes(RobotNodes):
    """A rigid body, with the line that its origin follows."""

    distance = 6.0

    def __init__(self, scene: Any, problem: BodyProblem, named: tuple[str, ...]) -> None:
        super().__init__(scene, problem, named, problem.robot.chain())

    def _frame_poses(self, state: Array) -> list[Array]:
        return [poses.from_quaternion(state[:3], state[3:])] * len(self._frames)

    def _traces(self, states: Array) -> list[Array]:
        return [states[:, :3]]
