"""The verifier for robots on maps."""

import ctypes
import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mlsbmp.errors import InputError
from mlsbmp.geometry.space import Space
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.maps.poses import PoseSpace
from mlsbmp.native.calls import Clock, MotionCheck, call_kernel, motion_free
from mlsbmp.native.kernels import FLOAT, ROWS, kernel, load
from mlsbmp.native.structs import Ptr, data, stack_doubles
from mlsbmp.protocols import Array, never
from mlsbmp.verify.map_proof import prove_disc, prove_poses
from mlsbmp.verify.planar_model import MOST_INSCRIBED, centre_of, contact, planar_model_for, spot
from mlsbmp.verify.validator import OUT_OF_TIME, Fault

_HINTS = {
    "a wall": "; if the map is inverted, note that black, '@' and occupied=True are obstacles"
}
_GREY = "; if the map is a costmap, read it with as_costs=True"
_ROOMS = np.append(0.7 ** np.arange(10), 0.0)  # The shares of a margin that a start is tried with.
_AROUND = 3.0  # Cells by which the surroundings of such a start exceed what the robot needs.
_EASED = "inscribed", "far_planes", "relief"
_LOOKS = np.linspace(0, 1, 513)


@kernel(MotionCheck, Clock, ROWS)
def _first_failure(check: Ptr, clock: Ptr, path: Array) -> int:
    """Return the first waypoint that is not proven to be reached, or -1."""
    states, d = data(path), path.shape[1]
    for i in range(len(path)):
        if not motion_free(check, clock, states + max(i - 1, 0) * d, states + i * d):
            return i
    return -1


@kernel(MotionCheck, FLOAT, FLOAT, FLOAT, FLOAT, FLOAT, FLOAT)
def _joins(
    check: Ptr, ax: float, ay: float, a_yaw: float, bx: float, by: float, b_yaw: float
) -> bool:
    ends = stack_doubles(6)
    ends[0], ends[1], ends[2], ends[3], ends[4], ends[5] = ax, ay, a_yaw, bx, by, b_yaw
    check.calls += 1
    return call_kernel(check.function, check.subject, ends, ends + 3)


KERNELS = {
    True: (prove_disc, _first_failure, _joins),
    False: (prove_disc, prove_poses, _first_failure, _joins),
}
"""The kernels to load, by whether the space is flat."""


class MapVerifier:
    """Proves paths free on a map. Use one per thread.

    Args:
        robot: The robot's shape.
        world: The map.
        space: The robot's state space, which says how it moves between two states.
        should_stop: Polled during a proof. Once it is true, nothing more is called valid.

    Attributes:
        joins: Takes x, y and yaw of two states, and says whether the motion is proven. It is the
            fastest way in from Python.
        model: The robot on the map, for compiled code.
        is_leaving: Whether ``begin_at`` has eased anything.
    """

    is_leaving = False

    def __init__(
        self, robot: MobileRobot, world: Map, space: Space, should_stop: Callable[[], bool] = never
    ) -> None:
        self.robot, self.map, self.space = robot, world, space
        self._clock = Clock.asking(should_stop)
        self.model = planar_model = planar_model_for(robot, world, turns=not space.flat)
        proof, cost = prove_disc, 0
        if isinstance(space, PoseSpace):
            planar_model.steering, proof, cost = space.steering, prove_poses, 4
        load(*KERNELS[space.flat])
        directed = isinstance(space, PoseSpace) and space.car is not None
        self.motion_check = MotionCheck.of(proof, planar_model, cost, directed)
        self.joins = functools.partial(_joins, self.motion_check)

    def begin_at(self, start: Array, margin: float) -> None:
        """Let paths leave a (d,) start that is free, but within a margin or in an inscribed cell.

        The ``margin`` is part of the robot's radius. From the obstacles around such a start, paths
        have to keep half of what the start has; and the inscribed cells there do not count.
        """
        model, world, robot = self.model, self.map, self.robot
        if not (margin or world.inscribed) or self._is_free(start):
            return
        radius, had_inscribed, model.has_inscribed = model.radius, model.has_inscribed, 0
        for room in margin * _ROOMS:
            model.radius = radius - (margin - room) * model.scale
            if is_free := self._is_free(start):
                break
        model.radius, model.has_inscribed = radius, had_inscribed
        if not is_free:
            return
        around = robot.reach + robot.radius + margin + 2 * (robot.turning_radius or 0.0)
        centre = world.to_cells(start)
        reach = around * model.scale + _AROUND + MOST_INSCRIBED * bool(world.inscribed)
        low = np.maximum(centre - reach, 0).astype(int)
        high = np.minimum(centre + reach + 1, (world.width, world.height)).astype(int)
        cleared = int(low[0]), int(low[1]), np.zeros((high - low)[::-1], bool)
        if room < margin:
            model.far_planes = ctypes.pointer(world.grid.patched(*cleared).planes)
            model.relief = (margin - room / 2) * model.scale
        if world.inscribed and world.inscribed.is_blocked(*centre.astype(int).tolist()):
            model.inscribed = ctypes.pointer(world.inscribed.patched(*cleared).planes)
        self.is_leaving = True

    @property
    def checks(self) -> int:
        """How many motions and states have been checked."""
        return self.motion_check.calls

    def state_fault(self, state: Array) -> Fault | None:
        """Return what is wrong with a (d,) state, or None if it is valid."""
        return self.fault(state[None])

    def fault(self, path: Array) -> Fault | None:
        """Return what is wrong with a contiguous (n, d) path; None means that it is proven."""
        if path.shape[1:] != (dimension := self.space.dimension,) or not len(path):
            raise InputError(f"a path must be n x {dimension}, got the shape {path.shape}")
        if (failed := self.first_failure(path)) < 0:
            return None
        if self._clock.stopped:
            return OUT_OF_TIME
        if failed == 0:
            return Fault(self._place(path[0]))
        # Report the first sampled state that is blocked, or else the nearest to the cell hit.
        hit = self.model.hit
        states = self.space.interpolate(path[failed - 1], path[failed], _LOOKS)
        blocked = next((k for k, q in enumerate(states) if not self._is_free(q)), None)
        if blocked is not None:
            hit = self.model.hit
        elif hit >= 0:
            blocked = np.linalg.norm(states[:, :2] - centre_of(self.map, hit), axis=1).argmin()
        reason = f"the robot {contact(self.map, hit)}"
        return Fault(reason, None, failed - 1, float(_LOOKS[blocked or 0]))

    def first_failure(self, path: Array) -> int:
        """Return the first of contiguous (n, d) waypoints that no proven motion reaches, or -1."""
        return _first_failure(self.motion_check, self._clock, path)

    def rounded_fault(self, path: Array) -> Fault | None:
        """Return what is wrong with an (n, d) path whose numbers may have been rounded, or None.

        A car's edge that ends a hair from its waypoint (see ``PoseSpace.edge_ends``) is proven as
        it is driven, and so is the step across to that waypoint.
        """
        space = self.space
        if not isinstance(space, PoseSpace) or ((ends := space.edge_ends(path)) == path[1:]).all():
            return self.fault(path)
        sliding = MapVerifier(self.robot, self.map, PoseSpace(space.bounds[:2], None, space.radius))
        for name in _EASED:
            setattr(sliding.model, name, getattr(self.model, name))
        for edge, end in enumerate(ends):
            if fault := self.fault(np.array([path[edge], end])):
                return replace(fault, edge=edge)
            if fault := sliding.fault(np.array([end, path[edge + 1]])):
                return replace(fault, edge=edge, fraction=1.0)
        return None

    def _is_free(self, state: Array) -> bool:
        x, y, yaw = *state[:2], state[-1]
        return self.joins(x, y, yaw, x, y, yaw)

    def _place(self, state: Array) -> str:
        """Say what is wrong with a state, in the map's units."""
        world, place = self.map, spot(self.map, state)
        x, y = world.to_cells(state)
        if not (0 <= x <= world.width and 0 <= y <= world.height):
            corners = world.to_world([(a, b) for a in (0, world.width) for b in (0, world.height)])
            (left, bottom), (right, top) = corners.min(axis=0), corners.max(axis=0)
            spans = f"x {left:.10g} to {right:.10g} and y {bottom:.10g} to {top:.10g}"
            return f"{place} is outside the map, which spans {spans} {world.units}"
        if what := world.obstacle_at(min(int(x), world.width - 1), min(int(y), world.height - 1)):
            hint = _GREY if what.endswith("occupied") else _HINTS.get(what, "")
            return f"{place} is in {what}{hint}"
        on_border = world.units == "cells" and (x.is_integer() or y.is_integer())
        hint = "; a cell's centre is at x + 0.5, y + 0.5" if on_border else ""
        return f"at {place} the robot {contact(self.map, self.model.hit)}{hint}"
