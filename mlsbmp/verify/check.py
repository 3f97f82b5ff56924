"""``check``: the verdict on a path or a trajectory from any source."""

from typing import Any

from mlsbmp._support.values import flag, instance
from mlsbmp.dynamics.vehicle import Vehicle
from mlsbmp.errors import InputError, shown
from mlsbmp.maps.map import Map
from mlsbmp.maps.mobile_robot import MobileRobot
from mlsbmp.protocols import Array
from mlsbmp.result import Result
from mlsbmp.robots.rigid_body import RigidBody, with_unit_quaternions
from mlsbmp.robots.robot import Robot
from mlsbmp.scenes.scene import Scene
from mlsbmp.timing.curves import trajectory_fault
from mlsbmp.timing.speeds import speed_fault
from mlsbmp.timing.torques import Torques
from mlsbmp.timing.trajectory import Trajectory
from mlsbmp.verify.body_verifier import BodyVerifier, body_of
from mlsbmp.verify.constrained import under
from mlsbmp.verify.constraints import constraint_of
from mlsbmp.verify.map_verifier import MapVerifier
from mlsbmp.verify.matching import margin_for, waypoints_for
from mlsbmp.verify.validator import Fault
from mlsbmp.verify.verifier import Verifier


def check(
    robot: Robot | MobileRobot | RigidBody | Scene,
    scene: Scene | Map,
    path: Any,
    margin: float | None = None,
    constraint: Any = None,
    *,
    torque: bool = True,
) -> Fault | None:
    """Prove a path or a trajectory from any source valid, or return its first fault.

    Whole motions are proven on the true geometry, not samples along them. Waypoints are joined as
    the robot moves: by straight lines in joint space, by a rigid body's line and shortest turn, or
    by a car's shortest curves.

    Args:
        robot: An arm, a robot on a map, or a rigid body: a ``Scene`` in its own frame.
        scene: The obstacles, or the map.
        path: (n, d) waypoints in the order of ``robot.joint_names``, a ``Result``, or an arm's
            ``Trajectory``. The last two are matched by their joints' names. A trajectory is proven
            as each kind of controller would interpolate it. If it is free, its velocities,
            accelerations and jerks are held to ``robot.motion_limits``.
        margin: The clearance to keep, in metres or the map's units; by default that which a result
            was planned with, and otherwise 0.
        constraint: For an arm, what has to hold along the path, as in ``Problem.for_arm``.
        torque: Whether a trajectory is held to ``robot.effort_limits``, if the robot has masses.

    Returns:
        None if the path is valid; otherwise a ``Fault`` that says what is wrong, and where.

    Raises:
        InputError: If the path is for other joints, or is a result that was planned with other held
            values or loads.
    """
    if isinstance(robot, Vehicle):
        cure = "problem.replay(controls)"
        raise InputError(f"a vehicle's trajectory is checked by its controls: {cure}")
    margin, torque = margin_for(path, margin), flag(torque, "torque")
    if isinstance(robot, Robot):
        given = path, margin, constraint, torque
        return _arm_fault(robot, instance(scene, Scene, "scene"), *given)
    if not isinstance(robot, MobileRobot | RigidBody | Scene):
        kinds = "an mlsbmp.Robot or MobileRobot, or a body's Scene"
        raise InputError(f"robot must be {kinds}, got {shown(robot)}")
    if constraint is not None:
        raise InputError("a constraint is for an arm")
    if isinstance(path, Trajectory):
        raise InputError("a Trajectory is for an arm; give waypoints, or a Result")
    if not isinstance(robot, MobileRobot):
        body, obstacles = body_of(robot), instance(scene, Scene, "scene")
        states = with_unit_quaternions(waypoints_for(body, path))
        return BodyVerifier(body, obstacles, None, margin).fault(states)
    may_leave = isinstance(path, Result) and margin == path.margin
    world, waypoints = instance(scene, Map, "the map"), waypoints_for(robot, path)
    return map_fault(robot, world, waypoints, margin, may_leave)


def map_fault(
    robot: MobileRobot, world: Map, waypoints: Array, margin: float, may_leave: bool
) -> Fault | None:
    """Return the fault of (n, d) waypoints, which ``may_leave`` a start within the margin."""
    space = robot.space(world.bounds)
    verifier, path = MapVerifier(robot.padded(margin), world, space), space.wrapped(waypoints)
    if may_leave:
        verifier.begin_at(path[0], margin)
    return verifier.rounded_fault(path)


def _arm_fault(
    robot: Robot, scene: Scene, path: Any, margin: float, constraint: Any, torque: bool
) -> Fault | None:
    trajectory = path.ordered(robot.joint_names) if isinstance(path, Trajectory) else None
    waypoints = waypoints_for(robot, path) if trajectory is None else trajectory.positions
    robot, dimension = robot.near(waypoints[0]), len(robot.bounds)
    validator, kept = Verifier(robot, scene, margin), constraint_of(constraint, dimension, robot)
    if trajectory is not None:
        fault = trajectory_fault(validator, kept, trajectory) or speed_fault(robot, trajectory)
        torques = Torques.of(robot, robot.effort_limits) if torque and not fault else None
        return torques.fault(trajectory) if torques else fault
    if isinstance(path, Result) and margin == path.margin:
        validator.begin_at(waypoints[0], path.comfort)
    return under(validator, kept, dimension).fault(waypoints)
