"""A set of named obstacles."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mlsbmp.errors import InputError, located, unknown
from mlsbmp.geometry import poses
from mlsbmp.geometry.cloud import Cloud
from mlsbmp.geometry.ply_file import read_points
from mlsbmp.geometry.shapes import Body, Mesh, Primitive
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.self_filter import erase_robot
from mlsbmp.scenes.survey import survey_of
from mlsbmp.values import instance, non_negative, numbers

MAX_OBSTACLES = 100_000
POINT_RADIUS, PADDING = 0.005, 0.02

_ORIGIN, _UPRIGHT = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0)


class Scene:
    """Obstacles in the frame of the robot's root link, in metres.

    A position is that of the shape's centre, and an orientation is a quaternion in ROS's order:
    x, y, z, w. The methods that change the scene return it, so they can be chained. Shapes may
    share a name, as the parts of one object do.

    Attributes:
        allowed: The pairs of names that may touch. One that stands alone may touch anything.
        revision: Goes up with every change.
        prepared: A weak reference to its ``Obstacles``, which the parts of a query share.
    """

    def __init__(self, bodies: Iterable[Body] = ()) -> None:
        self._bodies: list[Body] = []
        self._rows: list[bytes] = []
        self._irregular: list[int] = []
        self._named: set[str] = set()
        self.allowed: frozenset[frozenset[str]] = frozenset()
        self.revision = 0
        self.prepared: Any = None
        for body in bodies:
            self.add(body)

    def add_box(
        self, name: str, size: Any, position: Any = _ORIGIN, orientation: Any = _UPRIGHT
    ) -> "Scene":
        """Add a box with the three full side lengths ``size``."""
        with located(f"obstacle {name!r}"):
            pose = poses.from_quaternion(position, orientation)
            return self.add(Body(name, Primitive.box(size), pose))

    def add_sphere(self, name: str, radius: float, position: Any = _ORIGIN) -> "Scene":
        with located(f"obstacle {name!r}"):
            pose = poses.from_quaternion(position, _UPRIGHT)
            return self.add(Body(name, Primitive.sphere(radius), pose))

    def add_cylinder(
        self,
        name: str,
        radius: float,
        height: float,
        position: Any = _ORIGIN,
        orientation: Any = _UPRIGHT,
    ) -> "Scene":
        """Add a cylinder along its own z axis."""
        with located(f"obstacle {name!r}"):
            pose = poses.from_quaternion(position, orientation)
            return self.add(Body(name, Primitive.cylinder(radius, height), pose))

    def add_mesh(
        self,
        name: str,
        mesh: Any,
        position: Any = _ORIGIN,
        orientation: Any = _UPRIGHT,
        *,
        scale: float = 1.0,
    ) -> "Scene":
        """Add an STL, OBJ or DAE file, a trimesh, or ``(vertices, faces)``, posed by its origin."""
        with located(f"obstacle {name!r}"):
            pose = poses.from_quaternion(position, orientation)
            if not (scale := non_negative(scale, "scale")):
                raise InputError("scale must not be zero")
            match mesh:
                case str() | os.PathLike():
                    shape = Mesh.load(mesh, [scale] * 3)
                case (vertices, faces) | object(vertices=vertices, faces=faces):
                    shape = Mesh.from_arrays(
                        scale * numbers(vertices, (None, 3), "mesh vertices"), faces
                    )
                case _:
                    raise InputError("a mesh is a file, a trimesh or (vertices, faces)")
            return self.add(Body(name, shape, pose))

    def add_cloud(
        self,
        name: str,
        points: Any,
        position: Any = _ORIGIN,
        orientation: Any = _UPRIGHT,
        *,
        radius: float = POINT_RADIUS,
        robot: Robot | None = None,
        state: Any = None,
        padding: float = PADDING,
    ) -> "Scene":
        """Add a ball at each point. Points that are NaN or infinite are left out.

        Args:
            name: The obstacle's.
            points: A PLY file, or an array of the shape (n, 3) or (height, width, 3).
            position: That of the points' frame, such as the camera's.
            orientation: Likewise.
            radius: That of the balls. It should close the gaps between the points.
            robot: One that the camera saw too, with all that it carries.
            state: Where that robot was. Balls within ``padding`` of it are left out.
            padding: In metres.
        """
        with located(f"obstacle {name!r}"):
            if (robot is None) != (state is None):
                raise InputError("to leave out the robot's own points, give both robot and state")
            pose = poses.from_quaternion(position, orientation)
            rows = read_points(points) if isinstance(points, str | os.PathLike) else points
            cloud = Cloud(rows, radius, pose)
            placed = Body(name, cloud, np.eye(4), pose)
            if robot is not None:
                at = instance(robot, Robot, "robot").state(state)
                erase_robot(placed, robot, at, non_negative(padding, "padding"))
            survey_of(placed, robot)
            return self.add(placed)

    def add(self, body: Body) -> "Scene":
        if len(self._bodies) >= MAX_OBSTACLES:
            raise InputError(f"the scene has more than the limit of {MAX_OBSTACLES:,} shapes")
        self._rows.append(bytes(body.solid()))
        if not isinstance(body.shape, Primitive):
            self._irregular.append(len(self._bodies))
        self._bodies.append(body)  # Which also keeps alive the arrays that its row points to.
        self._named.add(body.name)
        return self._changed()

    def remove(self, name: str) -> "Scene":
        """Take out all shapes of a name, and forget what they were allowed to touch."""
        self._take(name)
        self.allowed = frozenset(pair for pair in self.allowed if name not in pair)
        return self

    def move(self, name: str, position: Any, orientation: Any = None) -> "Scene":
        """Put an obstacle at another pose; by default turned as it is.

        The pose is that which it was added with. Further shapes of the name follow the first.
        """
        indices = self._indices(name)
        first = self._bodies[indices[0]]
        old = first.pose @ first.handle
        with located(f"obstacle {name!r}"):
            new = poses.from_quaternion(position, _UPRIGHT if orientation is None else orientation)
        if orientation is None:
            new[:3, :3] = old[:3, :3]
        for i in indices:
            body = replace(self._bodies[i], pose=new @ np.linalg.inv(old) @ self._bodies[i].pose)
            self._bodies[i], self._rows[i] = body, bytes(body.solid())
        return self._changed()

    def allow(self, name: str, other: str | None = None) -> "Scene":
        """Let two things touch, each an obstacle, a link or a load; or let one touch anything."""
        self.allowed |= {_pair(name, other)}
        return self._changed()

    def forbid(self, name: str, other: str | None = None) -> "Scene":
        """Take back an ``allow``."""
        if (pair := _pair(name, other)) not in self.allowed:
            raise InputError(f"{' and '.join(sorted(pair))}: that contact was not allowed")
        self.allowed -= {pair}
        return self._changed()

    def attach(
        self,
        name: str,
        robot: Robot,
        link: str,
        state: Any,
        touch_links: Iterable[str] | None = None,
    ) -> Robot:
        """Pick up an obstacle: take it out, and return the robot that carries it from a state on.

        ``touch_links`` is as in ``Robot.carrying``.
        """
        if link not in (links := instance(robot, Robot, "robot").link_poses(state)):
            raise unknown("link", link, links)
        inverse, bodies = (
            np.linalg.inv(links[link]),
            map(self._bodies.__getitem__, self._indices(name)),
        )
        loaded = robot.carrying(
            [replace(b, pose=inverse @ b.pose) for b in bodies], link, touch_links
        )
        self._take(name)
        return loaded

    def detach(self, name: str, robot: Robot, state: Any) -> Robot:
        """Put down a load: add it where a state has it, and return the robot without it."""
        emptied = instance(robot, Robot, "robot").without(name)
        pose = robot.link_poses(state)[name]
        for body in robot.loads[name].bodies:
            self.add(replace(body, pose=pose @ body.pose))
        return emptied

    def _indices(self, name: str) -> list[int]:
        if not (found := [i for i, body in enumerate(self._bodies) if body.name == name]):
            raise unknown("obstacle", name, self.names)
        return found

    def _take(self, name: str) -> None:
        for i in self._indices(name)[::-1]:
            del self._bodies[i], self._rows[i]
        shapes = (body.shape for body in self._bodies)
        self._irregular = [i for i, own in enumerate(shapes) if not isinstance(own, Primitive)]
        self._changed()

    def _changed(self) -> "Scene":
        self.revision, self.prepared = self.revision + 1, None
        return self

    @property
    def bodies(self) -> tuple[Body, ...]:
        return tuple(self._bodies)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(body.name for body in self._bodies))

    @property
    def ever_named(self) -> frozenset[str]:
        """The names of its obstacles, also of those that a robot has taken."""
        return frozenset(self._named)

    @property
    def irregular(self) -> tuple[int, ...]:
        """The indices of its meshes and clouds."""
        return tuple(self._irregular)

    def packed(self) -> bytes:
        """Return the obstacles as consecutive ``Solid`` structures."""
        return b"".join(self._rows)

    def copy(self) -> "Scene":
        twin = Scene()
        twin._bodies, twin._rows = self._bodies.copy(), self._rows.copy()
        twin._irregular, twin._named = self._irregular.copy(), self._named.copy()
        twin.allowed = self.allowed
        return twin

    def with_bodies(self, bodies: Iterable[Body]) -> "Scene":
        """Return a scene of other shapes, in which the same contacts are allowed."""
        twin = Scene(bodies)
        twin.allowed, twin._named = self.allowed, twin._named | self._named
        return twin

    def __reduce__(self) -> tuple:
        state = {"allowed": self.allowed, "_named": self._named.copy()}
        return Scene, (self.bodies,), state  # The rows hold addresses.

    def __iter__(self) -> Iterator[Body]:
        return iter(self.bodies)

    def __len__(self) -> int:
        return len(self._bodies)

    def __repr__(self) -> str:
        return f"Scene({len(self)} shapes)"


def _pair(name: str, other: str | None) -> frozenset[str]:
    if not (isinstance(name, str) and isinstance(other, str | None) and name != other):
        raise InputError(f"a contact is between two different names, got {name!r} and {other!r}")
    return frozenset((name,) if other is None else (name, other))
