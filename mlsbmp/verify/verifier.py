"""The verifier for arms, whose geometry comes from their URDF and a ``Scene``."""

import ctypes
from collections.abc import Callable

import numpy as np

from mlsbmp._support.values import non_negative
from mlsbmp.errors import InputError
from mlsbmp.native.calls import Clock, MotionCheck, run_check
from mlsbmp.native.kernels import load
from mlsbmp.native.structs import F64, table, view
from mlsbmp.protocols import Array, never
from mlsbmp.robots.kinematics import JointFrame
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.spacing import spacing_of
from mlsbmp.scenes.obstacles import Obstacles, arrange
from mlsbmp.scenes.scene import Scene
from mlsbmp.verify.clearance import (
    PAST_LIMITS,
    VALID,
    Clearances,
    Margins,
    first_failure,
    measure_path,
)
from mlsbmp.verify.proof import ArmWorld, prove_motion
from mlsbmp.verify.validator import OUT_OF_TIME, Fault

_ZONE = 15.0  # Its radius in radians, for a margin that is as large as the robot's span.

KERNELS = (arrange, prove_motion, first_failure, measure_path, run_check)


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

    floors = wanted = (0.0, 0.0, 0.0)
    measures, _spaced_for = False, 0.0
    tightest = 0, 0.0
    """The edge, and the fraction of it, at which the last measurement last failed."""
    _last: tuple[bytes, Clearances | None] = b"", None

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
        self.world = world = ArmWorld(*parts)
        if placing:
            world.resting = 1
        if self.margin:
            self.require((self.margin,) * 3)
        if (nominal := self.robot.arm).long_count:
            arm = nominal.copy()
            arm.frames = table(JointFrame, nominal.frames[: nominal.frame_count])
            world.arm, world.nominal = ctypes.pointer(arm), ctypes.pointer(nominal)
            world.tube = view(F64, np.zeros((2, arm.dimension)))
        self.motion_check = MotionCheck.of(prove_motion, world, cost=4)

    def require(self, floors: Margins, wanted: Margins | None = None) -> None:
        """Prove other margins from now on: in general, and in the two zones.

        Args:
            floors: What has to hold.
            wanted: What measuring begins with, and lowers toward the floors.
        """
        self.floors, self.wanted, self._last = floors, wanted or floors, (b"", None)
        robot, world, most = self.robot, self.world, self.wanted[0]
        if most > self._spaced_for and robot.moving_pairs and not world.resting:
            self._spaced_for, world.has_pair_margins = most, 1
            world.pair_margins = spacing_of(robot if self.margin else robot.template, most).table
        self.restore(measuring=False)

    def restore(self, measuring: bool = True) -> None:
        """Set the margins to what is ``wanted``, or else to the ``floors``."""
        self.world.floors = self.floors
        self.world.margins = self.wanted if measuring else self.floors

    def begin_at(self, start: Array, comfort: float = 0.0) -> None:
        """Let paths leave a (d,) start that is free but within the margin.

        With a ``comfort`` in metres, ``fault`` also measures each path's clearance up to that.
        """
        if not (most := max(comfort, margin := self.margin)):
            return
        self._zones = np.array((start, start))
        self.world.zones = view(F64, self._zones)
        self.world.radius = _ZONE * most / self.robot.model.span
        self.require((margin, 0.0, margin), (margin,) * 3)
        near = self._measure(self._zones[:1])[1][1] if margin else 0.0
        self.require((margin, near, margin), (most, near if near < margin else most, most))
        self.measures = comfort > margin

    def end_at(self, goal: Array) -> tuple[float, float]:
        """Prove curves to a (d,) goal from now on. Return the clearances of both ends."""
        if not (most := self.wanted[0]):
            return 0.0, 0.0
        self._zones[1], found, self.measures = goal, np.full(4, -1.0), False
        self.restore()
        measure_path(self.world, self.motion_check, self._accepted, self._zones, 0, found)
        start, end, *_ = found.tolist()
        self.require(self.floors, (most, start, end))
        return start, end

    def measured(self, path: Array) -> Clearances | None:
        """Return a path's clearance, up to the comfort; None if it is invalid."""
        if self._last[0] != path.tobytes():
            self._measure(path)
        return self._last[1]

    def _measure(self, path: Array) -> tuple[int, Margins]:
        """Return the first waypoint that is not reached, and the margins that hold up to there."""
        self._zones[1], found = path[-1], np.full(4, -1.0)
        self.restore()
        failed = measure_path(self.world, self.motion_check, self._accepted, path, len(path), found)
        start, goal, edge, fraction = found.tolist()
        margins = (*self.world.margins,)
        self.restore(measuring=False)
        outcome = Clearances(margins, (start, goal))
        self.tightest = int(edge), fraction
        self._last = path.tobytes(), outcome if failed == VALID else None
        return failed, margins

    @property
    def clearance(self) -> float:
        """The least of the margins, as measuring has left them."""
        return min(self.world.margins)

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
        if self.measures and len(path) > 1:
            is_known = self._last[1] and self._last[0] == path.tobytes()
            failed = VALID if is_known else self._measure(path)[0]
        else:
            failed = first_failure(self.motion_check, self._clock, accepted, path)
        if failed == PAST_LIMITS:
            return self.limit_fault(path)
        if robot.lasting_contact:
            return self._contact(*robot.lasting_contact)
        if failed == VALID:
            return None
        if self._clock.stopped:
            return OUT_OF_TIME
        return self.last_contact(max(failed - 1, 0))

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

    def last_contact(self, edge: int) -> Fault:
        """Return the fault that the last failed proof has found, as one of some edge."""
        world = self.world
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
