"""The box in which one query of an arm is searched."""

from collections.abc import Sequence

import numpy as np

from mlsbmp.geometry.space import Space
from mlsbmp.protocols import Array
from mlsbmp.robots.robot import Robot

_TOLERANCE = 1e-4
_MOST_TURNS = 500  # Of a motor's window, however it is geared down.


class JointSpace(Space):
    """The part of some (d, 2) bounds that lies within a robot's limits."""

    def __init__(self, robot: Robot, bounds: Array) -> None:
        super().__init__(np.clip(bounds, robot.accepted[:, :1], robot.accepted[:, 1:]))
        self._robot = robot

    @classmethod
    def around(
        cls, robot: Robot, states: Sequence[Array], turning: float, sliding: float
    ) -> "JointSpace":
        """Return a robot's limits, with a window around some states for each ``wide`` joint.

        Args:
            robot: The robot.
            states: The (d,) states that a path has to join.
            turning: The room beyond them for a joint that turns, in half turns of what it drives.
            sliding: Likewise for one that slides, in metres.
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
        """Also take what was made for the robot under looser limits, or for another window."""
        robot = self._robot
        hard = np.array([robot.skeleton.limits[name] for name in robot.joint_names])
        room = _TOLERANCE * (1 + np.abs(bounds))
        inward = np.array([1, -1])
        between = (inward * (bounds - hard) >= -room) & (inward * (self.bounds - bounds) >= -room)
        between[robot.wide] = True
        return bool(between.all())
