"""A set of named obstacles."""

import os
from collections.abc import Iterable
from typing import Any

from mlsbmp.errors import InputError, located
from mlsbmp.geometry import poses
from mlsbmp.geometry.shapes import Body, Mesh, Primitive

MAX_OBSTACLES = 100_000

_ORIGIN, _UPRIGHT = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0)


class Scene:
    """Obstacles in the frame of the robot's root link, in metres.

    A position is that of the shape's centre, and an orientation is a quaternion in ROS's order:
    x, y, z, w. The ``add`` methods return the scene, so they can be chained. Shapes may share a
    name, as the parts of one object do.
    """

    def __init__(self, bodies: Iterable[Body] = ()) -> None:
        self._bodies: list[Body] = []
        self._rows: list[bytes] = []
        self._proxy_rows: list[bytes] = []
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
    ) -> "Scene":
        """Add an STL, OBJ or DAE file, a trimesh, or ``(vertices, faces)``, posed by its origin."""
        with located(f"obstacle {name!r}"):
            pose = poses.from_quaternion(position, orientation)
            match mesh:
                case str() | os.PathLike():
                    shape = Mesh.load(mesh)
                case (vertices, faces) | object(vertices=vertices, faces=faces):
                    shape = Mesh.from_arrays(vertices, faces)
                case _:
                    raise InputError("a mesh is a file, a trimesh or (vertices, faces)")
            return self.add(Body(name, shape, pose))

    def add(self, body: Body) -> "Scene":
        if len(self._bodies) >= MAX_OBSTACLES:
            raise InputError(f"the scene has more than the limit of {MAX_OBSTACLES:,} shapes")
        row = bytes(body.solid())
        self._bodies.append(body)  # Which also keeps alive the arrays that its row points to.
        self._rows.append(row)
        if isinstance(body.shape, Mesh):
            boxes = (Body(body.name, box, body.pose @ pose) for box, pose in body.shape.boxes)
            row = b"".join(bytes(box.solid()) for box in boxes)
        self._proxy_rows.append(row)
        return self

    @property
    def bodies(self) -> tuple[Body, ...]:
        return tuple(self._bodies)

    def packed(self, meshes_as_boxes: bool = False) -> bytes:
        """Return the obstacles as consecutive ``Solid`` structures."""
        return b"".join(self._proxy_rows if meshes_as_boxes else self._rows)

    def copy(self) -> "Scene":
        twin = Scene()
        twin._bodies, twin._rows = self._bodies.copy(), self._rows.copy()
        twin._proxy_rows = self._proxy_rows.copy()
        return twin

    def __reduce__(self) -> tuple:
        return Scene, (self.bodies,)  # The rows hold addresses.

    def __len__(self) -> int:
        return len(self._bodies)

    def __repr__(self) -> str:
        return f"Scene({len(self)} shapes)"
