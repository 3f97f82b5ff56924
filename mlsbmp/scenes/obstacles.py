"""A scene laid out for testing sixteen spheres against it at once."""

import math
import threading
from collections import defaultdict

import numpy as np

from mlsbmp.errors import unknown
from mlsbmp.geometry.nearest_grid import NearestGrid, distance_on, grid_for, sight
from mlsbmp.geometry.solids import CYLINDER, Solid
from mlsbmp.geometry.vectors import Vector, dot, fetch, transform
from mlsbmp.native import lanes, structs
from mlsbmp.native.kernels import inline, kernel, routine
from mlsbmp.native.lanes import WIDTH, Lanes, absolute, largest, maximum, minimum, smallest, splat
from mlsbmp.native.structs import F32, F64, I32, I64, POINTER, U8, F32x16, Ptr, Struct, array_type
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.contents import Contents, names_in
from mlsbmp.scenes.distance_field import distance_field_of
from mlsbmp.scenes.scene import Scene

_LOOSELY = 0.4  # In cells: by how much a grid may overrate a distance.


class Box(Struct):
    """An obstacle in single precision, slightly enlarged. A mesh or cloud is its bounding box."""

    _fields_ = (
        ("inverse", F32 * 12),  # From the robot's frame 0 to the obstacle's.
        ("half", F32 * 3),
        ("rounding", F32),
        ("cylinder", I32),
        ("row", I32),  # Where its row of ``Obstacles.allowed`` begins, or 0 if it has none.
        ("has_grids", I32),
        ("grids", POINTER(NearestGrid)),  # A mesh's or cloud's distance field, if ``has_grids``.
    )


class Obstacles(Struct):
    """A scene in the form that compiled code checks one robot against.

    Attributes:
        robot: That robot, with the contacts between its links that the scene allows.
        contents: The scene, as it was when this was made.
    """

    _fields_ = (
        ("count", I64),
        ("solids", POINTER(Solid)),
        ("boxes", POINTER(Box)),
        ("bounds", POINTER(F32x16)),  # For each 16 obstacles: lowest x, y, z, then highest.
        ("allowed", POINTER(U8)),  # Rows with a column for each solid, then for each whole frame.
        ("anchor", F64 * 3),  # The robot's anchor, which ``arrange`` makes the solids' origin.
    )
    robot: Robot

    @classmethod
    def of(cls, scene: Scene, robot: Robot) -> "Obstacles":
        """Return the scene as it is now, for a robot. The kernel ``arrange`` must be loaded.

        The result is kept and shared until the scene is edited, or asked for by another robot.
        """
        contents = scene.contents
        if (obstacles := contents.prepared) and obstacles.asked_for is robot:
            return obstacles
        count = len(contents.rows)
        solids = array_type(Solid, count).from_buffer_copy(b"".join(contents.rows))
        bounds = array_type(F32x16, 6 * -(-count // WIDTH))()
        obstacles = cls(count, solids, array_type(Box, count)(), bounds)
        obstacles.contents, obstacles.bodies = contents.unprepared(), contents.bodies
        obstacles.robot = obstacles.asked_for = robot
        obstacles.anchor = robot.arm.anchor
        arrange.unchecked(obstacles)
        if contents.irregular:
            obstacles._fields_lock = threading.Lock()
        if contents.allowed or contents.forbidden:
            obstacles._apply_contacts(contents)
        contents.prepared = obstacles
        return obstacles

    def _apply_contacts(self, contents: Contents) -> None:
        """Change the robot's exemptions, and note which of its solids may touch each obstacle."""
        if (known := contents.contact_tables.get(key := self.robot.template)) is None:
            contents.contact_tables.clear()
            known = contents.contact_tables[key] = self._contact_table(contents)
        allowed, table, rows = known
        self.robot = self.robot.exempting(allowed, contents.forbidden)
        self.allowed, boxes = structs.view(U8, table), self.boxes
        for i, row in rows.items():
            boxes[i].row = row

    def _contact_table(self, contents: Contents) -> tuple[frozenset, np.ndarray, dict[int, int]]:
        """Return the links that may touch, ``allowed``, and each obstacle's row in that."""
        links, partners = {*self.robot.skeleton.frame_of}, defaultdict[str, set[str]](set)
        known = links | {body.name for body in self.bodies} | {*contents.taken}
        for name in sorted(names_in(contents.allowed, contents.forbidden) - known):
            raise unknown("link or obstacle", name, sorted(known))
        for pair in contents.allowed:
            for name in pair:
                partners[name] |= pair - {name} if len(pair) > 1 else links
        exempt = {frozenset((a, b)) for a in links & {*partners} for b in partners[a] & links}
        skeleton, base = self.robot.skeleton, self.robot.model
        anything = {name for pair in contents.allowed if len(pair) == 1 for name in pair} & links
        table, starts, rows = [False], dict[frozenset[str], int](), {}
        for i, body in enumerate(self.bodies):
            names = frozenset(partners.get(body.name, set()) | anything)
            names -= names_in(pair for pair in contents.forbidden if body.name in pair)
            if names and names not in starts:
                starts[names] = len(table)
                table += [part.name in names for part in skeleton.bodies]
                barred = {base.frame_of[b.name] for b in base.bodies if b.name not in names}
                table += [frame not in barred for frame in range(len(base.parents))]
            if names:
                rows[i] = starts[names]
        return frozenset(exempt - contents.forbidden), np.array(table, np.uint8), rows

    def with_distance_fields(self) -> "Obstacles":
        """Give the meshes and clouds their distance fields, and return these obstacles."""
        if irregular := self.contents.irregular:
            with self._fields_lock:  # A second thread must not replace grids that the first reads.
                for i in irregular:
                    if not (box := self.boxes[i]).has_grids:
                        box.grids = distance_field_of(self.bodies[i], self.robot).grids
                        box.has_grids = 1
        return self


@kernel(Obstacles)
def arrange(obstacles: Ptr) -> None:
    """Move the solids to the robot's anchor, and fill in their ``boxes`` and ``bounds``."""
    for i in range(obstacles.count):
        solid, box = obstacles.solids + i, obstacles.boxes + i
        pose, half, bounds = solid.pose, fetch(solid.half), obstacles.bounds + 6 * (i // WIDTH)
        for k in range(3):
            pose[4 * k + 3] -= obstacles.anchor[k]
        position = pose[3], pose[7], pose[11]
        size = math.sqrt(dot(position, position)) + math.sqrt(dot(half, half)) + solid.rounding
        box.rounding, box.cylinder = solid.rounding + 1e-6 * size, solid.kind == CYLINDER
        for k in range(3):
            axis = pose[k], pose[4 + k], pose[8 + k]
            row = box.inverse + 4 * k
            row[0], row[1], row[2] = axis
            row[3], box.half[k] = -dot(axis, position), half[k]
            x, y, z = fetch(pose + 4 * k)
            extent = dot((abs(x), abs(y), abs(z)), half) + box.rounding
            if i % WIDTH == 0:
                bounds[k], bounds[3 + k] = splat(math.inf), splat(-math.inf)
            structs.floats(bounds + k)[i % WIDTH] = position[k] - extent
            structs.floats(bounds + (3 + k))[i % WIDTH] = position[k] + extent


@inline
def span(centre: Vector, radius: Lanes) -> tuple[Vector, Vector]:
    """Return the lowest and highest corners of the box around sixteen spheres."""
    x, y, z = centre
    low = smallest(x - radius), smallest(y - radius), smallest(z - radius)
    high = largest(x + radius), largest(y + radius), largest(z + radius)
    return low, high


@inline
def overlapping(obstacles: Ptr, first: int, low: Vector, high: Vector) -> int:
    """Return a bit for each of the sixteen obstacles from ``first`` that may reach into a box."""
    bounds = obstacles.bounds + 6 * (first >> 4)
    below = (bounds[0] <= high[0]) & (bounds[1] <= high[1]) & (bounds[2] <= high[2])
    return below & (bounds[3] >= low[0]) & (bounds[4] >= low[1]) & (bounds[5] >= low[2])


@inline
def passes(obstacles: Ptr, obstacle: int, column: int) -> bool:
    """Say whether a solid or a frame, given by its column of ``allowed``, may touch an obstacle."""
    row = obstacles.boxes[obstacle].row
    return row != 0 and obstacles.allowed[row + column] != 0


@inline
def _beyond_faces(box: Ptr, point: Vector) -> Vector:
    """Return how far points lie outside a box along each of its axes; negative if inside."""
    x, y, z = transform(box.inverse, point)
    end = absolute(z) - box.half[2]
    if box.cylinder:
        return lanes.root(x * x + y * y) - box.half[0], splat(-math.inf), end
    return absolute(x) - box.half[0], absolute(y) - box.half[1], end


@inline
def within(box: Ptr, point: Vector, radius: Lanes) -> int:
    """Return a bit for each point that is no farther than ``radius`` from the obstacle."""
    x, y, z = _beyond_faces(box, point)
    outside, reach = (maximum(x, 0.0), maximum(y, 0.0), maximum(z, 0.0)), radius + box.rounding
    return dot(outside, outside) <= reach * reach


@routine
def roughly_within(box: Ptr, point: Vector, radius: Lanes) -> int:
    """Return a bit for each point that may be within ``radius`` of a mesh or a cloud.

    It reads the obstacle's distance field, and sets the bit where that leaves doubt.
    """
    reach = radius + box.rounding
    grid = box.grids + grid_for(box.grids, reach)
    gap = distance_on(grid, transform(box.inverse, point))
    return (gap <= reach + _LOOSELY * grid.pitch) | (reach > sight(grid))


@routine
def _field_distance(box: Ptr, point: Vector, reach: Lanes) -> Lanes:
    """Return the points' approximate distances from a mesh or a cloud, by its distance field."""
    last, inner = grid_for(box.grids, reach + box.rounding), transform(box.inverse, point)
    gap = distance_on(box.grids, inner)
    for level in range(last):  # The finest grid that sees a point knows best.
        unseen = gap > sight(box.grids + level)
        if unseen:
            coarser = distance_on(box.grids + (level + 1), inner)
            gap = lanes.where(unseen, minimum(gap, coarser), gap)
    return minimum(gap, sight(box.grids + last)) - box.rounding


@inline
def signed_distance(box: Ptr, point: Vector, reach: Lanes) -> Lanes:
    """Return each point's distance from the obstacle, negative inside a box or a cylinder.

    The distance from a mesh's surface or a cloud is approximate, and may be too low beyond
    ``reach``.
    """
    x, y, z = _beyond_faces(box, point)
    outside = maximum(x, 0.0), maximum(y, 0.0), maximum(z, 0.0)
    inside = minimum(maximum(maximum(x, y), z), 0.0)
    gap = lanes.root(dot(outside, outside)) + inside - box.rounding
    return maximum(gap, _field_distance(box, point, reach)) if box.has_grids else gap


def _probe() -> np.ndarray:
    k = np.arange(WIDTH - 1)
    z, turn = 1 - 2 * k / (WIDTH - 2), k * np.pi * (3 - 5**0.5)
    ring = (1 - z**2) ** 0.5
    return np.pad([ring * np.cos(turn), ring * np.sin(turn), z], [(0, 0), (1, 0)])


PROBE = _probe()
"""The (3, 16) points at which a model senses distances: the origin, and the unit sphere."""


@routine
def nearest_gap(obstacles: Ptr, points: Vector, gap: Lanes) -> Lanes:
    """Return the lesser of a positive ``gap`` and the points' distances from the obstacles."""
    low, high = span(points, gap)
    for block in range(0, obstacles.count, WIDTH):
        near = overlapping(obstacles, block, low, high)
        while near:
            box, near = obstacles.boxes + (block + lanes.first_bit(near)), near & (near - 1)
            gap = minimum(gap, signed_distance(box, points, gap))
    return gap
