"""A scene laid out for testing sixteen spheres against it at once."""

import ctypes
import math

from mlsbmp.geometry.solids import CYLINDER, Solid
from mlsbmp.geometry.vectors import Vector, dot, fetch, transform
from mlsbmp.native.kernels import inline, kernel
from mlsbmp.native.lanes import (
    WIDTH,
    Lanes,
    absolute,
    largest,
    maximum,
    minimum,
    root,
    smallest,
    splat,
)
from mlsbmp.native.structs import F32, I32, I64, POINTER, F32x16, Ptr, Struct, array_type, floats
from mlsbmp.scenes.scene import Scene


class Box(Struct):
    """An obstacle in single precision, slightly enlarged. A mesh is its bounding box."""

    _fields_ = (
        ("inverse", F32 * 12),  # From the root's frame to the obstacle's.
        ("half", F32 * 3),
        ("rounding", F32),
        ("cylinder", I32),
    )


class Obstacles(Struct):
    _fields_ = (
        ("count", I64),
        ("solids", POINTER(Solid)),
        ("boxes", POINTER(Box)),
        ("bounds", POINTER(F32x16)),  # For each 16 obstacles: lowest x, y, z, then highest.
    )

    @classmethod
    def of(cls, scene: Scene, meshes_as_boxes: bool = False) -> "Obstacles":
        """Prepare a scene as it is now. ``arrange`` must be loaded."""
        rows = scene.packed(meshes_as_boxes)
        count = len(rows) // ctypes.sizeof(Solid)
        obstacles = cls(
            count,
            array_type(Solid, count).from_buffer_copy(rows),
            array_type(Box, count)(),
            array_type(F32x16, 6 * -(-count // WIDTH))(),
        )
        obstacles.bodies = scene.bodies
        arrange(obstacles)
        return obstacles


@kernel(Obstacles)
def arrange(obstacles: Ptr) -> None:
    for i in range(obstacles.count):
        solid, box = obstacles.solids + i, obstacles.boxes + i
        pose, half, bounds = solid.pose, fetch(solid.half), obstacles.bounds + 6 * (i // WIDTH)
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
            floats(bounds + k)[i % WIDTH] = position[k] - extent
            floats(bounds + (3 + k))[i % WIDTH] = position[k] + extent


@inline
def span(centre: Vector, radius: Lanes) -> tuple[Vector, Vector]:
    """Return the lowest and highest corners of the box around sixteen spheres."""
    x, y, z = centre
    return (
        (smallest(x - radius), smallest(y - radius), smallest(z - radius)),
        (largest(x + radius), largest(y + radius), largest(z + radius)),
    )


@inline
def overlapping(obstacles: Ptr, first: int, low: Vector, high: Vector) -> int:
    """Return a bit for each of the sixteen obstacles from ``first`` that may reach into a box."""
    bounds = obstacles.bounds + 6 * (first >> 4)
    below = (bounds[0] <= high[0]) & (bounds[1] <= high[1]) & (bounds[2] <= high[2])
    return below & (bounds[3] >= low[0]) & (bounds[4] >= low[1]) & (bounds[5] >= low[2])


@inline
def _beyond_faces(box: Ptr, point: Vector) -> Vector:
    x, y, z = transform(box.inverse, point)
    end = absolute(z) - box.half[2]
    if box.cylinder:
        return root(x * x + y * y) - box.half[0], splat(-math.inf), end
    return absolute(x) - box.half[0], absolute(y) - box.half[1], end


@inline
def within(box: Ptr, point: Vector, radius: Lanes) -> int:
    """Return a bit for each point that is no farther than ``radius`` from the obstacle."""
    x, y, z = _beyond_faces(box, point)
    outside, reach = (maximum(x, 0.0), maximum(y, 0.0), maximum(z, 0.0)), radius + box.rounding
    return dot(outside, outside) <= reach * reach


@inline
def signed_distance(box: Ptr, point: Vector) -> Lanes:
    """Return each point's distance from the obstacle, negative inside it."""
    x, y, z = _beyond_faces(box, point)
    outside = maximum(x, 0.0), maximum(y, 0.0), maximum(z, 0.0)
    return root(dot(outside, outside)) + minimum(maximum(maximum(x, y), z), 0.0) - box.rounding
