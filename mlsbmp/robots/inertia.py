"""The masses of links and loads.

Each is a *pseudo-inertia*: the 4x4 integral of (x, y, z, 1) times its transpose over the mass. Such
matrices add up, and a pose T moves one to ``T @ J @ T.T``.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

import numpy as np

from mlsbmp._support.values import non_negative, numbers
from mlsbmp.errors import InputError
from mlsbmp.geometry.shapes import Body
from mlsbmp.protocols import Array
from mlsbmp.robots.xml_file import attribute, child, origin_of

GRAVITY = (0.0, 0.0, -9.81)


def pseudo_inertia(mass: float, tensor: Array, pose: Array) -> Array:
    """Return that of a mass whose centre has a 4x4 pose, and a 3x3 inertia in that pose's axes."""
    about_centre = np.diag([0.0, 0.0, 0.0, mass])
    about_centre[:3, :3] = np.trace(tensor) / 2 * np.eye(3) - tensor
    return pose @ about_centre @ pose.T


def read_inertial(inertial: Element) -> Array | str:
    """Return a URDF's <inertial> in its link's frame, or why it cannot be read.

    That matters only once torques are asked for, so a file with placeholders can be planned for.
    """
    try:
        mass = non_negative(attribute(child(inertial, "mass"), "value"), "<mass value>")
        given = {} if (element := inertial.find("inertia")) is None else element.attrib
        keys = (f"i{min(a, b)}{max(a, b)}" for a in "xyz" for b in "xyz")
        tensor = numbers([given.get(key, 0) for key in keys], (9,), "<inertia>").reshape(3, 3)
        return pseudo_inertia(mass, tensor, origin_of(inertial))
    except InputError as error:
        return str(error)


def spread_over(bodies: Sequence[Body], mass: float) -> Array:
    """Return that of a mass which evenly fills the convex hulls of some shapes."""
    from scipy.spatial import ConvexHull  # Kept off the start-up.

    total = np.zeros((4, 4))
    for body in bodies:
        points = np.unique(body.triangles().reshape(-1, 3), axis=0)
        # A flat shape has no hull, so each point becomes a tiny tetrahedron.
        points = (points[:, None] + 1e-6 * np.eye(4, 3)).reshape(-1, 3)
        faces = points[ConvexHull(points, qhull_options="QJ").simplices]
        corners = np.ones((len(faces), 4, 4))
        corners[:, :3, :3], corners[:, 3, :3] = faces, points.mean(axis=0)
        volumes, sums = np.abs(np.linalg.det(corners)), corners.sum(axis=1)
        total += np.einsum("n,nki,nkj->ij", volumes, corners, corners)
        total += np.einsum("n,ni,nj->ij", volumes, sums, sums)
    return total * (mass / total[3, 3])
