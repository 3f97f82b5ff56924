"""The box in which one query of an arm is searched."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from mlsbmp.geometry.space import Space
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot

_TOLERANCE = 1e-4
_MOST_TURNS = 500  # The most half turns of a window, however far the joint is geared down.


class JointSpace(Space):
    """The part of some (d, 2) bounds that lies within a robot's limits."""

    def __init__(self, robot: Robot, bounds: Array) -> None:
        super().__init__(np.clip(bounds, robot.accepted[:, :1], robot.accepted[:, 1:]))
        self._robot = robot
        if robot.is_weighted:
            self.weights, self.is_weighted = robot.weights, True
        if robot.is_weighted or robot.arm.long_count:  # A long drive would hide the arm's detours.
            self.parts = tuple(range(len(bounds) + 1))

    @classmethod
    def around(cls, robot: Robot, states: Sequence[Array], turning: float, sliding: float) -> Self:
        """Return a robot's limits, with a window around some states for each ``wide`` joint.

        Args:
            robot: The robot.
            states: The (d,) states that a path has to join.
            turning: The room beyond those states for a joint that turns, in half turns of the links
                that it drives.
            sliding: The room beyond those states for a joint that slides, in metres.
        """
        ends, bounds = np.sort(states, axis=0)[[0, -1]].T, robot.bounds.copy()
        for k in robot.wide:
            period = robot.skeleton.period(name := robot.joint_names[k])
            room = turning * min(period / 2, _MOST_TURNS * np.pi)
            if period == np.inf:
                room = sliding / max(min(robot.skeleton.lever(name), 1.0), 1e-3)
            bounds[k] = np.clip(ends[k] + [-room, room], *robot.ranges[name])
        # Ends past a limit by rounding are valid, so OMPL must not find them out of bounds.
        bounds[:, 0] = np.minimum(bounds[:, 0], ends[:, 0])
        bounds[:, 1] = np.maximum(bounds[:, 1], ends[:, 1])
        return cls(robot, bounds)

    def admits(self, bounds: Array) -> bool:
        """Say whether a model that was made for some (d, 2) bounds may be used in this space.

        It may if they lie between this space's bounds and the URDF's limits. The bounds of a
        ``wide`` joint differ from query to query, and are not compared.
        """
        robot = self._robot
        hard = np.array([robot.skeleton.limits[name] for name in robot.joint_names])
        room = _TOLERANCE * (1 + np.abs(bounds))
        inward = np.array([1, -1])
        between = (inward * (bounds - hard) >= -room) & (inward * (self.bounds - bounds) >= -room)
        between[robot.wide] = True
        return bool(between.all())
