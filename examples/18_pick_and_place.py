"""Pick a can from a shelf and put it on the table: from grasp poses to timed trajectories.

Run it with --view to watch the can being carried in the browser; that needs the extra "view".
"""

import sys

import numpy as np
from scipy.spatial.transform import Rotation

import mlsbmp
from mlsbmp import PoseGoal, Problem, Straight, Upright, demo

cell = demo.shelf_problem()  # From MoveIt's files.
scene, home = cell.scene.copy(), cell.start
robot = cell.robot.using(held=cell.robot.posture("open"))
GRIP = (0, 0, 0.11)  # Between the fingers, in the hand's frame.


def run(name, problem):
    result = mlsbmp.plan(problem)
    assert result, result.message
    trajectory = mlsbmp.time_path(problem, result, demo.LIMITS)
    trajectory.save(f"{name}.json")  # Or .csv.
    print(f"{name}: planned in {result.stats.seconds * 1e3:.1f} ms, runs {trajectory.duration} s")
    return trajectory


# The hand may come from any of five sides, with its x axis pointing down.
sides = Rotation.from_euler("ZY", [(yaw, np.pi / 2) for yaw in np.linspace(-0.6, 0.6, 5)])
grasps = [PoseGoal("hand", (0.8, 0.22, 0.6), turn, offset=GRIP) for turn in sides.as_quat()]
straight_in = Straight("hand", (0, 0, 0.1), frame="link")
at_can = run("pick", Problem.for_arm(robot, scene, home, grasps, approach=straight_in)).positions[
    -1
]

# With the gripper closed, the can is part of the robot. It may touch the board until lifted.
robot = scene.attach("blue_can", robot.using(held={"gripper": 0.029}), "hand", at_can)
scene.allow("blue_can", "shelf_middle")
lift = mlsbmp.move_straight(robot, scene, at_can, Straight("hand", (0, 0, 0.02)))
assert lift, lift.message
lifted = Problem.for_arm(robot, scene, at_can, lift.path[-1])
mlsbmp.time_path(lifted, lift, demo.LIMITS).save("lift.json")
scene.forbid("blue_can", "shelf_middle")

# It is let go 2 mm above the table, turned any way about its axis.
free_to_turn = (0.01, 0.01, 3.14)
carry = Problem.for_arm(
    robot,
    scene,
    lifted.goal,
    PoseGoal("blue_can", (0.45, -0.4, 0.057), (0, 0, 0, 1), orientation_tolerance=free_to_turn),
    Upright("blue_can", axis=(0, 0, 1), tolerance=0.1),
    approach=Straight("hand", (0, 0, -0.05)),
)
placing = run("place", carry)

at_table = placing.positions[-1]
robot = scene.detach("blue_can", robot, at_table).using(held=robot.posture("open"))
straight_out = Straight("hand", (0, 0, 0.1))
run("leave", Problem.for_arm(robot, scene, at_table, home, retreat=straight_out))
print("the can is at", scene.bodies[-1].pose[:3, 3].round(2))

if "--view" in sys.argv:
    mlsbmp.view(carry, placing)
