"""The shape of a robot on a map, and how it steers."""

import copy
import functools
from typing import Any, NamedTuple

import numpy as np

from mlsbmp._support.values import non_negative, numbers
from mlsbmp.errors import InputError, unknown
from mlsbmp.geometry.space import Space
from mlsbmp.maps.curves import Prices
from mlsbmp.maps.poses import CARS, PoseSpace
from mlsbmp.protocols import Array

MAX_CORNERS = 256


class MobileRobot:
    """A robot on a map: a point, a disc or a polygon. Lengths are in the map's units.

    Args:
        radius: The radius of a disc; with a footprint, a padding around the footprint.
        footprint: (n, 2) corners in order, in the robot's frame, whose x is forward. The polygon
            may be concave.
        car: "dubins" drives forward only, and "reeds-shepp" also reverses. By default the robot can
            move sideways and turn on the spot.
        turning_radius: The radius of a car's tightest turn, measured at the origin of its frame.
        reverse_cost: How many times as much a car pays for a length in reverse; by default 2.1.
        gear_change_cost: The length that it pays for a change of gear; by default its turning
            radius.

    Attributes:
        joint_names: The names of a state's values: x and y, and yaw with a footprint or a car.
        pieces: Convex polygons that make up the footprint.
        reach: How far the footprint extends from the origin, without the padding.

    Raises:
        InputError: If the footprint crosses itself, or only one of ``car`` and ``turning_radius``
            is given.
    """

    reverse_cost, gear_change_cost = 2.1, None

    def __init__(
        self,
        radius: float = 0.0,
        footprint: Any = None,
        car: str | None = None,
        turning_radius: float | None = None,
        *,
        reverse_cost: float | None = None,
        gear_change_cost: float | None = None,
    ) -> None:
        self.radius, self.car = non_negative(radius, "radius"), car
        if car is not None:
            if (name := str(car).strip().lower().replace("_", "-")) not in CARS:
                raise unknown("car", car, CARS)
            self.car = name
        if (car is None) != (turning_radius is None):
            raise InputError(f"car ({' or '.join(CARS)}) and turning_radius go together")
        self.turning_radius = non_negative(turning_radius, "turning_radius") if car else None
        if self.turning_radius is not None and self.turning_radius < 1e-6:
            got = repr(turning_radius)
            raise InputError(f"turning_radius must be positive, and at least 1e-6; got {got}")
        for name, cost in (("reverse_cost", reverse_cost), ("gear_change_cost", gear_change_cost)):
            if cost is not None:
                setattr(self, name, non_negative(cost, name))
                if self.car != "reeds-shepp":
                    raise InputError(f"{name} is for car='reeds-shepp', which reverses")
        if self.reverse_cost < 1:
            raise InputError(f"reverse_cost must be at least 1, got {reverse_cost!r}")
        self.footprint: Array | None = None
        self.pieces: list[Array] = [np.zeros((1, 2))]
        self._core, self._inscribed, self._half_width, self.reach = np.zeros(2), 0.0, 0.0, 0.0
        if footprint is not None:
            self._set_footprint(numbers(footprint, (None, 2), "the footprint"))
        self.joint_names = ["x", "y"] if footprint is None and car is None else ["x", "y", "yaw"]

    def _set_footprint(self, corners: Array) -> None:
        if not 3 <= len(corners) <= MAX_CORNERS:
            raise InputError(f"the footprint needs 3 to {MAX_CORNERS} corners, got {len(corners)}")
        shape = _shape_of(corners.tobytes())
        self.footprint, self.pieces, self.reach = corners, [*shape.pieces], shape.reach
        self._core, self._inscribed, self._half_width = shape.core, shape.radius, shape.half_width
        if self.car:  # It cannot pass a door sideways.
            self._half_width = shape.half_side

    @property
    def half_width(self) -> float:
        """Half the width of the narrowest door that the robot usually gets through."""
        return self._half_width + self.radius

    @property
    def inscribed(self) -> float:
        """The radius of the largest disc around the origin of its frame that lies within it."""
        if self.footprint is None:
            return self.radius
        return _shape_of(self.footprint.tobytes()).around_origin + self.radius

    def prices(self, shortest_leg: float = 0.0) -> Prices:
        """Return what a car pays for its gears, given the least length to drive in one."""
        radius = self.turning_radius or 1.0
        change = radius if self.gear_change_cost is None else self.gear_change_cost
        return Prices(self.reverse_cost, change / radius, shortest_leg / radius)

    def core(self, states: Array) -> tuple[Array, float]:
        """Return a disc that lies within the robot: its (n, 2) centres, and its radius.

        Args:
            states: The (n, d) states at which the disc is placed.
        """
        yaw = states[:, 2] if states.shape[1] > 2 else 0.0
        offset = complex(*self._core) * np.exp(1j * yaw)
        centres = states[:, :2] + np.column_stack([offset.real, offset.imag])
        return centres, self._inscribed + self.radius

    def padded(self, margin: float) -> "MobileRobot":
        """Return a copy of the robot that is larger all round.

        Args:
            margin: The amount to add to ``radius``.
        """
        robot = copy.copy(self)
        robot.radius += non_negative(margin, "margin")
        return robot

    def space(self, bounds: Array) -> Space:
        """Return the robot's state space.

        Unless the robot is a car, a turn counts as far as its farthest corner travels.

        Args:
            bounds: (2, 2) lower and upper limits of x, then of y.
        """
        if len(self.joint_names) == 2:
            return Space(bounds)
        return PoseSpace(bounds, self.car, self.turning_radius or self.reach)

    def __repr__(self) -> str:
        shape = "" if self.footprint is None else f", footprint={self.footprint.tolist()}"
        car = f", car={self.car!r}, turning_radius={self.turning_radius:g}" if self.car else ""
        car += "".join(f", {k}={v:g}" for k, v in vars(self).items() if k.endswith("_cost"))
        return f"MobileRobot(radius={self.radius:g}{shape}{car})"


class _Shape(NamedTuple):
    """What is worked out from a footprint's corners.

    Attributes:
        pieces: Convex polygons that make it up.
        reach: Its farthest distance from the origin.
        core: The centre of the largest disc within it,
        radius: and the radius of that.
        around_origin: The radius of the largest one around the origin.
        half_width: Half the shorter side of the smallest box around it.
        half_side: Half its extent along y.
    """

    pieces: list[Array]
    reach: float
    core: Array
    radius: float
    around_origin: float
    half_width: float
    half_side: float


@functools.lru_cache(maxsize=16)
def _shape_of(given: bytes) -> _Shape:
    import shapely  # Kept off the start-up of robots that have no footprint.

    corners, origin = np.frombuffer(given).reshape(-1, 2), shapely.Point(0, 0)
    if not (polygon := shapely.Polygon(corners)).is_valid:
        rule = "the footprint's corners must go round an area in order, without crossing"
        raise InputError(f"{rule}: {shapely.is_valid_reason(polygon)}")
    parts = [polygon.convex_hull]
    if not parts[0].equals(polygon):
        parts = shapely.constrained_delaunay_triangles(polygon).geoms
    pieces = [np.array(part.exterior.coords[:-1]) for part in parts]
    core = shapely.get_point(shapely.maximum_inscribed_circle(polygon), 0)
    box = np.array(shapely.oriented_envelope(polygon).exterior.coords)
    for piece in pieces:
        piece.flags.writeable = False  # All robots of this shape share it.
    return _Shape(
        pieces,
        float(np.linalg.norm(corners, axis=1).max()),
        np.array(core.coords[0]),
        core.distance(polygon.boundary),
        origin.distance(polygon.boundary) * polygon.contains(origin),
        float(np.linalg.norm(np.diff(box, axis=0), axis=1).min()) / 2,
        float(np.ptp(corners[:, 1])) / 2,
    )
