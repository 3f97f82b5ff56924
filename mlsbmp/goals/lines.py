"""The waypoints of a straight move.

Between two of them the joints move evenly, so the link bends away from the line by at most an
eighth of its acceleration. Steps are cut until that bound is well within the tolerance.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mlsbmp.protocols import Array
from mlsbmp.robots.kinematics import JointFrame
from mlsbmp.robots.links import Link
from mlsbmp.robots.pose_goal import Straight
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.urdf_joints import ROUNDING
from mlsbmp.verify.validator import Fault

_SHARE = 0.4  # The share of the tolerance that is used. Timing the path may take as much again.
_AT_A_LIMIT = 1e-3
_LONGEST, _SHORTEST = 0.02, 1e-5  # Steps, as shares of the robot's span.


class Line:
    """A straight move of one robot's link: its waypoints, and whether a curve keeps to it."""

    def __init__(self, robot: Robot, move: Straight) -> None:
        self.move, self._link = move, Link.named(robot, move.link, np.eye(4))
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

    def follow(
        self, state: Array, path_fault: Callable[[Array], Fault | None], backward: bool = False
    ) -> Array | str:
        """Return valid waypoints from a valid state, or why there are none.

        Args:
            state: Where the move begins.
            path_fault: Returns the first fault of some waypoints, or None.
            backward: Return the waypoints that end in the state.
        """
        move, pose = self.move, self._link.at(state)
        by = np.array(move.by) * (-1 if backward else 1)
        by, origin = pose[:3, :3] @ by if move.frame == "link" else by, pose[:3, 3].copy()
        length, done, step, path = math.hypot(*by), 0.0, _LONGEST * self._span, [state]
        while done < length:
            count = math.ceil((length - done) / step - 1e-9)
            ahead = length if count <= 1 else done + (length - done) / count
            pose[:3, 3] = origin + by * (ahead / length)
            reached = self._link.reaching(pose, path[-1], self._bounds)
            sag = math.inf if reached is None else self._sag(path[-1], reached)
            if reached is None or sag > _SHARE * move.tolerance:
                if (step := (ahead - done) / 2) < _SHORTEST * self._span:
                    part = f"{round(done, 4):g} m of the line of {length:.3g} m"
                    return f"{move.link} can follow only {part}: {self._why_stuck(path[-1])}"
                continue
            growth = 2 if 5 * sag < _SHARE * move.tolerance else 1
            step = min(step * growth, _LONGEST * self._span)
            path.append(reached)
            done = ahead
        waypoints = np.array(path)
        if fault := path_fault(waypoints):
            where = math.dist(self._link.at(waypoints[fault.edge])[:3, 3], origin)
            return f"{fault.reason}, {where:.3g} m along the line of {length:.3g} m"
        return waypoints[:: -1 if backward else 1].copy()

    def _why_stuck(self, state: Array) -> str:
        robot, room = self._robot, np.abs(self._bounds - state[:, None]).min(axis=1)
        if len(stuck := np.flatnonzero((room < _AT_A_LIMIT) & self._rates.any(axis=0))):
            return f"{robot.joint_names[stuck[0]]} is at its limit"
        if (count := self._rates.any(axis=0).sum()) < 6:
            return f"its {count} joints cannot move it that way without turning it"
        return "the arm is at a singularity, or at the end of its reach"

    def keeps(self, states: Array) -> bool:
        """Say whether a smooth curve through close (n, d) states is a straight move."""
        found = self._robot.batch_link_poses(states)[self.move.link]
        offsets = found[:, :3, 3] - found[0, :3, 3]
        shares = (offsets @ offsets[-1] / (offsets[-1] @ offsets[-1] + 1e-300)).clip(0, 1)
        aside = np.linalg.norm(offsets - shares[:, None] * offsets[-1], axis=1).max()
        turned = np.linalg.norm(found[:, :3, :3] - found[0, :3, :3], axis=(1, 2)).max() / 2**0.5
        turning, sliding = self._rates @ np.abs(np.diff(states, 2, axis=0)).max(axis=0) / 8
        between = turning * self._lever_at(np.abs(states).max(axis=0)) + sliding
        between += self._sag(states[:-1].T, states[1:].T).max()
        return max(aside, turned * self._span) + between < 0.95 * self.move.tolerance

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
