"""The waypoints of a Cartesian move.

Between two of them the joints move evenly, so the link bends away from the line by at most an
eighth of its acceleration. Steps are cut until that bound is well within the tolerance.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp._support.values import instance
from mlsbmp.geometry import poses
from mlsbmp.native.kernels import FLOAT, ROWS, kernel, load
from mlsbmp.protocols import Array
from mlsbmp.robots.kinematics import JointFrame
from mlsbmp.robots.links import Link
from mlsbmp.robots.pose_goal import Straight, Through
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.urdf_joints import ROUNDING
from mlsbmp.verify.validator import Fault

_SHARE = 0.4  # The share of the tolerance that is used. Timing the path may take as much again.
_AT_A_LIMIT, _SHARP = 1e-3, 0.2
_LONGEST, _SHORTEST = 0.02, 1e-5  # Steps, as shares of the robot's span.


class Line:
    """A Cartesian move of one robot's link: its waypoints, and whether a curve keeps to it."""

    def __init__(self, robot: Robot, move: Straight | Through) -> None:
        point = poses.from_quaternion(move.offset, (0, 0, 0, 1))
        self.move, self._link = move, Link.named(robot, move.link, point)
        self._robot, self._span = robot, robot.skeleton.span
        self._bounds = np.sort(robot.accepted + np.array([1, -1]) * ROUNDING, axis=1)
        self._rates = np.zeros((2, len(robot.bounds)))  # Each joint's gears: turning, sliding.
        self._lever, self._long = math.hypot(*self._link.pose[3::4]), list[JointFrame]()
        for k, index in enumerate(self._link.frames[: self._link.count]):
            frame = robot.arm.frames[index]
            self._rates[frame.sliding, frame.variable] += abs(frame.multiplier)
            self._lever += frame.length * bool(k or frame.sliding)
            if frame.long and self._rates[0].any():  # It lengthens the lever of a joint above it.
                self._long.append(frame)

    @classmethod
    def of(cls, robot: Robot, move: Any, what: str) -> "Line":
        """Return a user's move for a robot. ``what`` names the move in an error's message."""
        return cls(robot, move if isinstance(move, Through) else instance(move, Straight, what))

    def follow(
        self, state: Array, path_fault: Callable[[Array], Fault | None], backward: bool = False
    ) -> Array | str:
        """Return valid waypoints from a valid state, or why there are none.

        Args:
            state: Where the move begins.
            path_fault: Returns the first fault of some waypoints, or None.
            backward: Return the waypoints that end in the state.
        """
        path, pose = [state], self._link.at(state)
        targets, marks = self.move.targets(pose, backward), list[tuple[int, Array, float]]()
        for k, target in enumerate(targets):
            marks.append((len(path) - 1, pose[:3, 3], math.dist(pose[:3, 3], target[:3, 3])))
            if (share := self._extend(path, pose, target)) < 1:
                length, name = marks[-1][2], self.move.link
                part = f"{round(share * length, 4):g} m of the line of {length:.3g} m"
                part = part if length > self.move.tolerance else f"{share:.0%} of the turn"
                part += f" to pose {k}" * (len(targets) > 1)
                return f"{name} can follow only {part}: {self._why_stuck(path[-1])}"
            pose = target
        waypoints = np.array(path)
        if fault := path_fault(waypoints):
            k = max(k for k, mark in enumerate(marks) if mark[0] <= fault.edge)
            where = math.dist(self._link.at(waypoints[fault.edge])[:3, 3], marks[k][1])
            place = f"{where:.3g} m along the line of {marks[k][2]:.3g} m"
            return f"{fault.reason}, {place}" + f" to pose {k}" * (len(targets) > 1)
        return waypoints[:: -1 if backward else 1].copy()

    def _extend(self, path: list[Array], origin: Array, target: Array) -> float:
        """Add waypoints from one 4x4 pose to another, and return the share that is covered."""
        by, tolerance, span = target[:3, 3] - origin[:3, 3], self.move.tolerance, self._span
        axis, angle = _turn(origin, target)
        # The chords between the waypoints' orientations have to stay near their arcs too.
        length = math.hypot(*by) + angle * max(
            span, _LONGEST * span / (0.3 * tolerance / span) ** 0.5
        )
        done, step, pose = 0.0, _LONGEST * span, origin.copy()
        while done < length and length > _SHORTEST * span:
            count = math.ceil((length - done) / step - 1e-9)
            ahead = length if count <= 1 else done + (length - done) / count
            pose = origin @ poses.about_axis(axis, angle * ahead / length) if angle else pose
            pose[:3, 3] = origin[:3, 3] + by * (ahead / length)
            reached = self._link.reaching(pose, path[-1], self._bounds)
            sag = math.inf if reached is None else self._sag(path[-1], reached)
            if reached is None or sag > _SHARE * tolerance:
                if (step := (ahead - done) / 2) < _SHORTEST * span:
                    return done / length
                continue
            step = min(step * (2 if 5 * sag < _SHARE * tolerance else 1), _LONGEST * span)
            path.append(reached)
            done = ahead
        return 1.0

    def _why_stuck(self, state: Array) -> str:
        robot, room = self._robot, np.abs(self._bounds - state[:, None]).min(axis=1)
        if len(stuck := np.flatnonzero((room < _AT_A_LIMIT) & self._rates.any(axis=0))):
            return f"{robot.joint_names[stuck[0]]} is at its limit"
        if (count := self._rates.any(axis=0).sum()) < 6:
            return f"its {count} joints cannot move it that way without turning it"
        return "the arm is at a singularity, or at the end of its reach"

    @property
    def least_tolerance(self) -> float:
        """How far any corner may be cut in joint space, without leaving the move's tolerance."""
        levers = self._rates[0] * max(self._lever, self._span) + self._rates[1]
        return _SHARE * self.move.tolerance / (float(np.linalg.norm(levers)) or 1.0)

    def corner_tolerances(self, waypoints: Array) -> Array:
        """Return by how much, in joint space, each inner one of (n, d) waypoints may be cut."""
        lengths = np.linalg.norm(edges := np.diff(waypoints, axis=0), axis=1, keepdims=True)
        ways = edges / lengths, np.diff(self._placed(waypoints), axis=0) / lengths
        in_joints, in_space = (np.linalg.norm(np.diff(way, axis=0), axis=1) for way in ways)
        return _SHARE * self.move.tolerance * (in_joints + 1e-9) / (in_space + 1e-12)

    def turns(self, waypoints: Array) -> np.ndarray:
        """Return the indices of those of (n, d) waypoints at which the link turns a corner."""
        ways = np.diff(self._placed(waypoints), axis=0)
        ways /= np.linalg.norm(ways, axis=1, keepdims=True) + 1e-300
        return 1 + np.flatnonzero(np.linalg.norm(np.diff(ways, axis=0), axis=1) > _SHARP)

    def keeps(self, curves: Array, waypoints: Array) -> bool:
        """Say whether smooth curves through (k, n, d) close states keep to the move's waypoints."""
        load(_all_near)
        corners = self._placed(waypoints)
        for states in curves:
            turning, sliding = self._rates @ np.abs(np.diff(states, 2, axis=0)).max(axis=0) / 8
            between = turning * self._lever_at(np.abs(states).max(axis=0)) + sliding
            between += self._sag(states[:-1].T, states[1:].T).max()
            if not _all_near(self._placed(states), corners, 0.95 * self.move.tolerance - between):
                return False
        return True

    def _placed(self, states: Array) -> Array:
        """Return the link's poses as points, such that a turn counts as its arc at the span."""
        return self._link.along(states) * np.tile([self._span / 2**0.5] * 3 + [1.0], 3)

    def _sag(self, a: Array, b: Array) -> Any:
        """Bound how far the link bends away between two states, or between (d, n) pairs of them.

        That is the sag of its origin, or of its turn at the robot's span if that is more.
        """
        turning, sliding = self._rates @ np.abs(b - a)
        lever = self._lever_at(np.maximum(abs(a), abs(b)) if self._long else a)
        return turning * (turning * lever + 2 * sliding) / 8

    def _lever_at(self, sizes: Array) -> Any:
        """Return the longest lever of a joint, where the joints' values have some sizes."""
        slides = (abs(f.multiplier) * sizes[f.variable] + abs(f.offset) for f in self._long)
        return max(self._lever, self._span) + sum(slides)


def _turn(origin: Array, target: Array) -> tuple[Array, float]:
    """Return the axis, in the first of two 4x4 poses, and the angle of the turn to the second."""
    if np.array_equal(origin[:3, :3], target[:3, :3]):
        return np.zeros(3), 0.0
    *vector, scalar = poses.quaternion_of(np.linalg.inv(origin) @ target)
    sine = math.hypot(*vector)
    axis = np.array(vector) * math.copysign(1 / (sine or 1.0), scalar)
    return axis, 2 * math.atan2(sine, abs(scalar))


@kernel(ROWS, ROWS, FLOAT)
def _all_near(points: Array, corners: Array, most: float) -> bool:
    """Say whether every point is within some distance of a polyline."""
    at, edges = 0, len(corners) - 1
    for i in range(len(points)):
        for tried in range(edges + 1):
            if tried == edges:
                return False
            along, square, off = 0.0, 1e-300, 0.0
            for k in range(points.shape[1]):
                way = corners[at + 1, k] - corners[at, k]
                along, square = along + way * (points[i, k] - corners[at, k]), square + way * way
            along = min(max(along / square, 0.0), 1.0)
            for k in range(points.shape[1]):
                way = corners[at + 1, k] - corners[at, k]
                off += (points[i, k] - corners[at, k] - along * way) ** 2
            if math.sqrt(off) < most:
                break
            at = (at + 1) % edges
    return True
