"""Taking the points that a camera saw on the robot out of a cloud."""

from mlsbmp.geometry.cloud_distance import cloud_clear
from mlsbmp.geometry.shapes import Body
from mlsbmp.geometry.solids import Solid
from mlsbmp.native.calls import Clock
from mlsbmp.native.kernels import FLOAT, ROW, kernel, load
from mlsbmp.native.structs import Ptr, data, stack_doubles, stack_lanes
from mlsbmp.protocols import Array, never
from mlsbmp.robots.kinematics import PLACED, Arm, place_states, relative_pose
from mlsbmp.robots.robot import Robot
from mlsbmp.robots.skeleton import placed_from


@kernel(Arm, ROW, Solid, FLOAT, Clock)
def _erase(arm: Ptr, state: Array, cloud: Ptr, padding: float, clock: Ptr) -> None:
    placed, pose = stack_lanes(PLACED * arm.frame_count), stack_doubles(12)
    place_states(arm, data(state), 1, placed)
    for i in range(arm.solid_count):
        relative_pose(placed, 0, arm.solids + i, cloud, pose)
        cloud_clear(arm.solids + i, cloud, pose, 1, padding + 3 * arm.slack, False, True, clock)


def erase_robot(cloud: Body, robot: Robot, state: Array, padding: float) -> None:
    """Remove the balls of a cloud that are within ``padding`` metres of a robot at a state.

    The cloud is changed in place, so it must not be in a scene yet.
    """
    load(_erase)
    robot = robot.near(state)
    solid = placed_from(robot.arm.anchor[:], cloud).solid()
    _erase(robot.arm, state, solid, padding, Clock.asking(never))
