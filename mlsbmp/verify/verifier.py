"""The verifier for arms, whose geometry comes from their URDF and a ``Scene``."""

import ctypes
from collections.abc import Callable

import numpy as np

from mlsbmp._support.values import non_negative
from mlsbmp.errors import InputError
from mlsbmp.native.calls import Clock, MotionCheck, motion_free, run_check
from mlsbmp.native.kernels import ROWS, kernel, load
from mlsbmp.native.structs import F64, Ptr, data, table, view
from mlsbmp.protocols import Array, never
from mlsbmp.robots.kinematics import JointFrame
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.spacing import spacing_of
from mlsbmp.scenes.obstacles import Obstacles, arrange
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify.proof import ArmWorld, prove_motion
from mlsbmp.verify.validator import OUT_OF_TIME, Fault

_VALID, _PAST_LIMITS = -1, -2


# It does not take the world, whose type numba would need 2 µs to recognise in each call.
@kernel(MotionCheck, Clock, ROWS, ROWS)
def _first_failure(check: Ptr, clock: Ptr, limits: Array, path: Array) -> int:
    """Return the first waypoint that is not proven to be reached."""
    states, d = data(path), len(limits)
    for i in range(len(path) * d):
        limit = data(limits) + 2 * (i % d)
        if not limit[0] <= states[i] <= limit[1]:
            return _PAST_LIMITS
    for i in range(len(path)):
        if not motion_free(check, clock, states + max(i - 1, 0) * d, states + i * d):
            return i
    return _VALID


KERNELS = (arrange, prove_motion, _first_failure, run_check)


class Verifier:
    """Proves paths free on a robot's true geometry. Use one per thread.

    Args:
        robot: The robot.
        scene: The obstacles, taken as they are now.
        margin: The clearance in metres that moving links must keep from obstacles, and from the
            robot's other links and loads as far as the design has room for it.
        should_stop: Polled during a proof. Once it is true, nothing more is called valid.
        placing: Judge where obstacles may be put, not how the robot may move: the margin is from
            obstacles alone, and links that no planned joint moves must not touch them either.
    """

    def __init__(
        self,
        robot: Robot,
        scene: Scene,
        margin: float = 0.0,
        should_stop: Callable[[], bool] = never,
        *,
        placing: bool = False,
    ) -> None:
        load(*KERNELS)
        self.obstacles, self._clock = Obstacles.of(scene, robot), Clock.asking(should_stop)
        self.robot, self.margin = self.obstacles.robot, non_negative(margin, "margin")
        self._accepted = robot.accepted
        parts = map(ctypes.pointer, (self.robot.arm, self.obstacles, self._clock))
        self._world = world = ArmWorld(*parts, self.margin)
        if placing:
            world.resting = 1
        elif self.margin and self.robot.moving_pairs:
            world.pair_margins = view(F64, spacing_of(self.robot, self.margin).margins)
            world.has_pair_margins = 1
        if (nominal := self.robot.arm).long_count:
            arm = nominal.copy()
            arm.frames = table(JointFrame, nominal.frames[: nominal.frame_count])
            world.arm, world.nominal = ctypes.pointer(arm), ctypes.pointer(nominal)
            world.tube = view(F64, np.zeros((2, arm.dimension)))
        self.motion_check = MotionCheck.of(prove_motion, self._world, cost=4)

    @property
    def checks(self) -> int:
        """How many motions and states have been checked."""
        return self.motion_check.calls

    def state_fault(self, state: Array) -> Fault | None:
        """Return what is wrong with a (d,) state, or None if it is valid."""
        return self.fault(state[None])

    def fault(self, path: Array) -> Fault | None:
        """Return what is wrong with a contiguous (n, d) path; None means that it is proven."""
        robot, accepted = self.robot, self._accepted
        if path.shape[1:] != accepted.shape[:1] or not len(path):
            raise InputError(f"a path must be n x {len(accepted)}, got the shape {path.shape}")
        failed = _first_failure(self.motion_check, self._clock, accepted, path)
        if failed == _PAST_LIMITS:
            return self.limit_fault(path)
        if robot.lasting_contact:
            return self._contact(*robot.lasting_contact)
        if failed == _VALID:
            return None
        if self._clock.stopped:
            return OUT_OF_TIME
        return self._last_contact(max(failed - 1, 0))

    def tube_fault(self, path: Array, widths: Array) -> Fault | None:
        """Return what is wrong with any state near a path; None means that all are proven.

        Args:
            path: Contiguous (n, d) waypoints.
            widths: For each edge, how far the states may lie from it in each joint: (n - 1, d).
        """
        world, tube = self._world, np.zeros((2, path.shape[1]))
        world.tube = view(F64, tube)
        fault = self.fault(path[:1])
        try:
            world.widened = 1
            for edge, tube[1] in enumerate(() if fault else widths):
                if not run_check(self.motion_check, path[edge], path[edge + 1]):
                    return self._last_contact(edge)
        finally:
            world.widened, tube[1] = 0, 0.0
        return fault

    def limit_fault(self, path: Array) -> Fault | None:
        """Return the first of (n, d) waypoints that is outside the joint limits, as a fault."""
        lower, upper = self._accepted.T
        if not len(outside := np.argwhere(~((lower <= path) & (path <= upper)))):
            return None
        row, joint = outside[0].tolist()
        name, (low, high) = self._limits_of(joint)
        reason = f"{name} = {path[row, joint]:.7g} is outside its limits, {low:g} to {high:g}"
        return Fault(reason, None, max(row - 1, 0), min(row, 1))

    def _limits_of(self, column: int) -> tuple[str, tuple[float, float]]:
        name = self.robot.joint_names[column]
        return name, self.robot.ranges[name]

    def _last_contact(self, edge: int) -> Fault:
        world = self._world
        return self._contact(world.first, world.second, world.required, edge, world.fraction)

    def _contact(
        self, first: int, second: int, margin: float = 0.0, edge: int = 0, fraction: float = 0.0
    ) -> Fault:
        links = self.robot.skeleton.bodies
        if second < len(links):
            a, b = (links[index].name for index in sorted((first, second)))
        else:
            a, b = links[first].name, self.obstacles.bodies[second - len(links)].name
        verb = f"is within the margin of {margin:.3g} m of" if margin else "touches"
        return Fault(f"{a} {verb} {b}", (a, b), edge, fraction)
