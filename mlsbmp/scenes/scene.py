"""A set of named obstacles."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mlsbmp._support.values import instance, is_list, non_negative, numbers, one_of
from mlsbmp.errors import InputError, located, unknown
from mlsbmp.geometry import poses
from mlsbmp.geometry.cloud import Cloud
from mlsbmp.geometry.ply_file import read_points
from mlsbmp.geometry.shapes import Body, Mesh, Primitive, Shape
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.contents import Contacts, Contents, names_in
from mlsbmp.scenes.distance_field import distance_field_of
from mlsbmp.scenes.self_filter import erase_robot

MAX_OBSTACLES = 100_000
POINT_RADIUS, PADDING = 0.005, 0.02

_RECENTLY_TAKEN = 64  # How many picked-up names are remembered: more than a robot carries.
_ORIGIN, _UPRIGHT = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0)


class Scene:
    """A set of named obstacles, in metres, in the frame of the robot's root link.

    A position is that of the shape's centre, and an orientation is a quaternion in ROS's order: x,
    y, z, w. The methods that change the scene return it, so they can be chained. Shapes may share a
    name, as the parts of one object do. Iterating over a scene gives its shapes, and ``len`` counts
    them.

    One thread may edit a scene while others check or plan in it. Each edit is made in one step, and
    a query uses the scene as it was when the query began.

    Args:
        bodies: The shapes to begin with, such as another scene's. By default the scene is empty.

    Attributes:
        revision: A count that goes up with every change.
        lock: Hold it, as in ``with scene.lock:``, to make several edits in one step.
    """

    def __init__(self, bodies: Iterable[Body] = ()) -> None:
        self._bodies: list[Body] = []
        self._rows: list[bytes] = []
        self._allowed: Contacts = frozenset()
        self._forbidden: Contacts = frozenset()
        self._taken: tuple[str, ...] = ()
        self._contents: Contents | None = None
        self.revision, self.lock = 0, threading.RLock()
        if not is_list(bodies):
            raise InputError(f"a scene is made empty, or from another one's shapes; got {bodies!r}")
        for body in bodies:
            self.add(body)

    @classmethod
    def of(cls, contents: Contents) -> "Scene":
        """Return a new scene from a snapshot: the ``contents`` of another scene."""
        scene = cls()
        scene._bodies, scene._rows = [*contents.bodies], [*contents.rows]
        scene._allowed, scene._forbidden = contents.allowed, contents.forbidden
        scene._taken, scene._contents = contents.taken, contents
        return scene

    def add_box(
        self, name: str, size: Any, position: Any = _ORIGIN, orientation: Any = _UPRIGHT
    ) -> "Scene":
        """Add a box, and return the scene.

        Args:
            name: The obstacle's name.
            size: The three full side lengths in metres.
            position: x, y, z of its centre.
            orientation: A quaternion x, y, z, w.
        """
        return self._add_shape(name, position, orientation, Primitive.box, size)

    def add_sphere(self, name: str, radius: float, position: Any = _ORIGIN) -> "Scene":
        """Add a sphere, and return the scene.

        Args:
            name: The obstacle's name.
            radius: The radius in metres.
            position: x, y, z of its centre.
        """
        return self._add_shape(name, position, _UPRIGHT, Primitive.sphere, radius)

    def add_cylinder(
        self,
        name: str,
        radius: float,
        height: float,
        position: Any = _ORIGIN,
        orientation: Any = _UPRIGHT,
    ) -> "Scene":
        """Add a cylinder, and return the scene.

        Args:
            name: The obstacle's name.
            radius: The radius in metres.
            height: The full length in metres, along the cylinder's z axis.
            position: x, y, z of its centre.
            orientation: A quaternion x, y, z, w.
        """
        return self._add_shape(name, position, orientation, Primitive.cylinder, radius, height)

    def add_capsule(
        self,
        name: str,
        radius: float,
        height: float,
        position: Any = _ORIGIN,
        orientation: Any = _UPRIGHT,
    ) -> "Scene":
        """Add a cylinder with a half sphere on each end, and return the scene.

        Args:
            name: The obstacle's name.
            radius: The radius in metres.
            height: The length in metres without the half spheres, along the capsule's z axis.
            position: x, y, z of its centre.
            orientation: A quaternion x, y, z, w.
        """
        return self._add_shape(name, position, orientation, Primitive.capsule, radius, height)

    def add_mesh(
        self,
        name: str,
        mesh: Any,
        position: Any = _ORIGIN,
        orientation: Any = _UPRIGHT,
        *,
        scale: float = 1.0,
    ) -> "Scene":
        """Add a triangle mesh, and return the scene.

        The mesh may be concave. Its closed parts are solid, and its open parts are surfaces.

        Args:
            name: The obstacle's name.
            mesh: An STL, OBJ, DAE, PLY, GLB or glTF file; a trimesh; or ``(vertices, faces)``,
                which are (n, 3) positions and (m, 3) indices into them.
            position: x, y, z of the mesh's origin.
            orientation: A quaternion x, y, z, w.
            scale: The factor that takes the mesh's coordinates to metres.

        Raises:
            InputError: If the mesh cannot be read whole, or has too many triangles.
        """
        return self._add_shape(name, position, orientation, _mesh_of, mesh, scale)

    def _add_shape(
        self, name: str, position: Any, orientation: Any, make: Callable[..., Shape], *sizes: Any
    ) -> "Scene":
        """Add the shape ``make(*sizes)`` at a pose, and name the obstacle in any error."""
        with located(f"obstacle {name!r}"):
            pose = poses.from_quaternion(position, orientation)
            return self.add(Body(name, make(*sizes), pose))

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
        """Add a point cloud as a ball at each point, and return the scene.

        Points that are NaN or infinite are left out. Space without points counts as free, whether
        or not the camera saw it.

        Args:
            name: The obstacle's name.
            points: A PLY file, or an array of the shape (n, 3) or (height, width, 3), in metres.
            position: x, y, z of the frame that the points are given in, such as the camera's.
            orientation: The quaternion x, y, z, w of that frame.
            radius: The radius of the balls in metres. It should close the gaps between the points.
            robot: A robot that the camera saw too, with all that it carries. Its points are left
                out.
            state: The joint values of that robot when the points were taken.
            padding: Balls within this many metres of the robot count as the robot's.

        Raises:
            InputError: If the points cannot be read or seem to be in millimetres, or only one of
                ``robot`` and ``state`` is given.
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
            distance_field_of(placed, robot)
            return self.add(placed)

    def add(self, body: Body) -> "Scene":
        """Add a shape that has its name and pose, such as one of another scene; return the scene.

        Args:
            body: The shape.
        """
        if not isinstance(instance(body, Body, "an obstacle").name, str):
            raise InputError(f"an obstacle's name must be text, got {body.name!r}")
        row = bytes(body.solid())
        with self._edit():
            if len(self._bodies) >= MAX_OBSTACLES:
                raise InputError(f"the scene has more than the limit of {MAX_OBSTACLES:,} shapes")
            self._bodies.append(body)
            self._rows.append(row)
        return self

    def remove(self, name: str) -> "Scene":
        """Remove an obstacle, forget its allowed and forbidden contacts, and return the scene.

        Args:
            name: The obstacle's name. All shapes of that name go.

        Raises:
            InputError: If there is no such obstacle.
        """
        with self._edit():
            self._delete(self._indices(name))
            self._allowed = frozenset(pair for pair in self._allowed if name not in pair)
            self._forbidden = frozenset(pair for pair in self._forbidden if name not in pair)
        return self

    def move(self, name: str, position: Any, orientation: Any = None) -> "Scene":
        """Put an obstacle at another pose, and return the scene.

        Args:
            name: The obstacle's name. If several shapes have it, the pose is the first one's, and
                the others move along with it.
            position: The new x, y, z of the point that the obstacle was added by.
            orientation: The new quaternion x, y, z, w. By default the obstacle is not turned.

        Raises:
            InputError: If there is no such obstacle.
        """
        with located(f"obstacle {name!r}"):
            new = poses.from_quaternion(position, _UPRIGHT if orientation is None else orientation)
        with self._edit():
            indices = self._indices(name)
            first = self._bodies[indices[0]]
            old = first.pose @ first.handle
            if orientation is None:
                new[:3, :3] = old[:3, :3]
            change = new @ np.linalg.inv(old)
            for i in indices:
                body = replace(self._bodies[i], pose=change @ self._bodies[i].pose)
                self._bodies[i], self._rows[i] = body, bytes(body.solid())
        return self

    def allow(self, name: str, other: str | None = None) -> "Scene":
        """Let two things touch, and return the scene.

        The names are checked when the scene is used with a robot.

        Args:
            name: An obstacle, a link or a load.
            other: Another one. Without it, ``name`` may touch anything.
        """
        pair = _pair(name, other)
        with self._edit():
            self._allowed, self._forbidden = self._allowed | {pair}, self._forbidden - {pair}
        return self

    def forbid(self, name: str, other: str | None = None) -> "Scene":
        """Take back an ``allow``, and return the scene.

        Two links are kept apart even if the robot has them exempt.

        Args:
            name: An obstacle, a link or a load.
            other: Another one. Without it, this takes back ``allow(name)``.

        Raises:
            InputError: If there is no such contact to take back.
        """
        pair = _pair(name, other)
        with self._edit():
            links = pair.isdisjoint((*self.names, *self._taken))
            anything = any(frozenset([one]) in self._allowed for one in pair)
            if len(pair) == 2 and (links or anything):
                self._forbidden |= {pair}
            elif pair not in self._allowed:
                raise InputError(f"{' and '.join(sorted(pair))}: that contact was not allowed")
            self._allowed -= {pair}
        return self

    def attach(
        self,
        name: str,
        robot: Robot,
        link: str,
        state: Any,
        touch_links: Iterable[str] | None = None,
        *,
        mass: float = 0.0,
    ) -> Robot:
        """Pick up an obstacle: take it out of the scene, and fix it to a link where it is.

        Args:
            name: The obstacle's name, which becomes the load's.
            robot: The robot that picks it up.
            link: The link that carries it.
            state: The robot's joint values at the grasp.
            touch_links: The other links that the load may touch, as in ``Robot.carrying``.
            mass: The load's, in kilograms. It counts toward the joints' torques.

        Returns:
            The robot with the load. The given robot is unchanged.
        """
        links = instance(robot, Robot, "robot").link_poses(state)
        link_from_root = np.linalg.inv(links[one_of(link, links, "link")])
        with self._edit():
            indices = self._indices(name)
            bodies = (self._bodies[i] for i in indices)
            carried = [replace(body, pose=link_from_root @ body.pose) for body in bodies]
            loaded = robot.carrying(carried, link, touch_links, mass=mass)
            self._delete(indices)
            self._note_taken([name])
        return loaded

    def detach(self, name: str, robot: Robot, state: Any) -> Robot:
        """Put down a load: add it to the scene where the robot has it.

        Args:
            name: The load's name, which becomes the obstacle's.
            robot: The robot that carries it.
            state: The robot's joint values when it lets go.

        Returns:
            The robot without the load. The given robot is unchanged.
        """
        emptied = instance(robot, Robot, "robot").without(name)
        pose, bodies = robot.link_poses(state)[name], robot.loads[name].bodies
        with self._edit():
            for body in bodies:
                self.add(replace(body, pose=pose @ body.pose))
            self._taken = tuple(taken for taken in self._taken if taken != name)
        return emptied

    @contextlib.contextmanager
    def _edit(self) -> Iterator[None]:
        """Keep other threads out, and have the next query take the contents anew."""
        with self.lock:
            try:
                yield
            finally:
                self._contents = None
                self.revision += 1

    def _indices(self, name: str) -> list[int]:
        bodies = self._bodies if isinstance(name, str) else ()
        if not (found := [i for i, body in enumerate(bodies) if body.name == name]):
            raise unknown("obstacle", name, self.names)
        return found

    def _delete(self, indices: list[int]) -> None:
        for i in reversed(indices):
            del self._bodies[i], self._rows[i]

    def _note_taken(self, names: Iterable[str]) -> None:
        """Remember removed obstacles that a contact refers to, and the most recent others.

        A contact may then name them without being refused as unknown.
        """
        taken = [*dict.fromkeys([*self._taken, *names])]
        in_contacts = names_in(self._allowed, self._forbidden)
        earlier, recent = taken[:-_RECENTLY_TAKEN], taken[-_RECENTLY_TAKEN:]
        self._taken = *(name for name in earlier if name in in_contacts), *recent

    @property
    def contents(self) -> Contents:
        """A snapshot of the scene, which later edits leave unchanged."""
        with self.lock:
            if self._contents is None:
                shapes = enumerate(body.shape for body in self._bodies)
                irregular = tuple(i for i, shape in shapes if not isinstance(shape, Primitive))
                contacts = self._allowed, self._forbidden, self._taken
                self._contents = Contents((*self._bodies,), (*self._rows,), irregular, *contacts)
            return self._contents

    @property
    def bodies(self) -> tuple[Body, ...]:
        """The shapes in the order that they were added, each with a ``name`` and a 4x4 ``pose``."""
        return self.contents.bodies

    @property
    def names(self) -> list[str]:
        """The obstacles' names, each once."""
        return list(dict.fromkeys(body.name for body in self.bodies))

    @property
    def allowed(self) -> Contacts:
        """The pairs of names that may touch. A name that stands alone may touch anything."""
        return self.contents.allowed

    def copy(self) -> "Scene":
        """Return a scene with the same obstacles and contacts, which can be edited separately."""
        return Scene.of(self.contents)

    def with_bodies(self, bodies: Iterable[Body]) -> "Scene":
        """Return a scene of other shapes, with the same contacts allowed and forbidden."""
        contents = self.contents
        twin = _scene_with(bodies, contents.allowed, contents.forbidden, contents.taken)
        gone = {body.name for body in contents.bodies} - {body.name for body in twin._bodies}
        twin._note_taken(sorted(gone & names_in(contents.allowed, contents.forbidden)))
        return twin

    def __reduce__(self) -> tuple:
        contents = self.contents  # Not its rows, which hold addresses.
        return _scene_with, (contents.bodies, contents.allowed, contents.forbidden, contents.taken)

    def __iter__(self) -> Iterator[Body]:
        return iter(self.bodies)

    def __len__(self) -> int:
        with self.lock:
            return len(self._bodies)

    def __repr__(self) -> str:
        return f"Scene({len(self)} shapes)"


def _mesh_of(given: Any, scale: float) -> Mesh:
    """Return ``add_mesh``'s argument as a scaled mesh."""
    if not (scale := non_negative(scale, "scale")):
        raise InputError("scale must not be zero")
    match given:
        case str() | os.PathLike():
            return Mesh.load(given, [scale] * 3)
        case (vertices, faces) | object(vertices=vertices, faces=faces):
            return Mesh.from_arrays(scale * numbers(vertices, (None, 3), "mesh vertices"), faces)
    raise InputError("a mesh is a file, a trimesh or (vertices, faces)")


def _scene_with(
    bodies: Iterable[Body], allowed: Contacts, forbidden: Contacts, taken: tuple[str, ...]
) -> Scene:
    scene = Scene(bodies)
    scene._allowed, scene._forbidden, scene._taken = allowed, forbidden, taken
    return scene


def _pair(name: str, other: str | None) -> frozenset[str]:
    if not (isinstance(name, str) and isinstance(other, str | None) and name != other):
        raise InputError(f"a contact is between two different names, got {name!r} and {other!r}")
    return frozenset((name,) if other is None else (name, other))
