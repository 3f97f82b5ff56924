"""The shape of a robot on a map, and how it steers."""

import copy
from typing import Any

import numpy as np

from mlsbmp._support.values import non_negative, numbers
from mlsbmp.errors import InputError, unknown
from mlsbmp.geometry.space import Space
from mlsbmp.maps.poses import CARS, PoseSpace
from mlsbmp.protocols import Array

MAX_CORNERS = 256


class MobileRobot:
    """A point, a disc or a polygon. Lengths are in the map's units.

    Args:
        radius: Of a disc; with a footprint, a padding around it.
        footprint: (n, 2) corners in the robot's frame, whose x is forward. It may be concave.
        car: ``dubins`` drives forward only, and ``reeds-shepp`` also reverses. Without it the robot
            moves sideways and turns on the spot as it likes.
        turning_radius: A car's tightest turn, measured at the origin of its frame.

    Attributes:
        joint_names: x and y, and yaw with a footprint or a car.
        pieces: Convex polygons that make up the footprint.
        reach: How far the footprint extends from the origin, without the padding.
    """

    def __init__(
        self,
        radius: float = 0.0,
        footprint: Any = None,
        car: str | None = None,
        turning_radius: float | None = None,
    ) -> None:
        self.radius, self.car = non_negative(radius, "radius"), car
        if car is not None:
            if (name := str(car).strip().lower().replace("_", "-")) not in CARS:
                raise unknown("car", car, CARS)
            self.car = name
        if (car is None) != (turning_radius is None):
            raise InputError(f"car ({' or '.join(CARS)}) and turning_radius go together")
        self.turning_radius = (
            None if car is None else non_negative(turning_radius, "turning_radius")
        )
        if self.turning_radius is not None and self.turning_radius < 1e-6:
            raise InputError(
                f"turning_radius must be positive, and at least 1e-6; got {turning_radius!r}"
            )
        self.footprint: Array | None = None
        self.pieces: list[Array] = [np.zeros((1, 2))]
        self._core, self._inscribed, self._half_width = np.zeros(2), 0.0, 0.0
        if footprint is not None:
            self._take(numbers(footprint, (None, 2), "the footprint"))
        self.reach = max(float(np.linalg.norm(piece, axis=1).max()) for piece in self.pieces)
        self.joint_names = ["x", "y"] if footprint is None and car is None else ["x", "y", "yaw"]

    def _take(self, corners: Array) -> None:
        import shapely  # Kept off the start-up of robots that have no footprint.

        if not 3 <= len(corners) <= MAX_CORNERS:
            raise InputError(f"the footprint needs 3 to {MAX_CORNERS} corners, got {len(corners)}")
        if not (polygon := shapely.Polygon(corners)).is_valid:
            raise InputError(
                "the footprint's corners must go round an area in order, without crossing: "
                f"{shapely.is_valid_reason(polygon)}"
            )
        hull = polygon.convex_hull
        parts = (
            [hull]
            if hull.equals(polygon)
            else shapely.constrained_delaunay_triangles(polygon).geoms
        )
        self.footprint, self.pieces = corners, [np.array(p.exterior.coords[:-1]) for p in parts]
        core = shapely.get_point(shapely.maximum_inscribed_circle(polygon), 0)
        self._core, self._inscribed = np.array(core.coords[0]), core.distance(polygon.boundary)
        box = np.array(shapely.oriented_envelope(polygon).exterior.coords)
        self._half_width = float(np.linalg.norm(np.diff(box, axis=0), axis=1).min()) / 2
        if self.car:  # It cannot pass a door sideways.
            self._half_width = float(np.ptp(corners[:, 1])) / 2

    @property
    def half_width(self) -> float:
        """Half the width of the narrowest door that it usually gets through."""
        return self._half_width + self.radius

    def core(self, states: Array) -> tuple[Array, float]:
        """Return the (n, 2) centres, and the radius, of a disc that lies within the robot."""
        yaw = states[:, 2] if states.shape[1] > 2 else 0.0
        offset = complex(*self._core) * np.exp(1j * yaw)
        return states[:, :2] + np.column_stack(
            [offset.real, offset.imag]
        ), self._inscribed + self.radius

    def padded(self, margin: float) -> "MobileRobot":
        robot = copy.copy(self)
        robot.radius += non_negative(margin, "margin")
        return robot

    def space(self, bounds: Array) -> Space:
        """Return its states with x and y within (2, 2) bounds.

        Unless it is a car, a turn counts as far as the farthest corner travels.
        """
        if len(self.joint_names) == 2:
            return Space(bounds)
        return PoseSpace(bounds, self.car, self.turning_radius or self.reach)

    def __repr__(self) -> str:
        shape = "" if self.footprint is None else f", footprint={self.footprint.tolist()}"
        car = f", car={self.car!r}, turning_radius={self.turning_radius:g}" if self.car else ""
        return f"MobileRobot(radius={self.radius:g}{shape}{car})"
