"""Pick a can from a shelf and put it on the table, as one trajectory.

Run it with --view to watch the can being carried in the browser; that needs the extra "view".
"""

import sys

import numpy as np
from scipy.spatial.transform import Rotation

import mlsbmp
from mlsbmp import Grasp, Move, PoseGoal, Release, Straight, Upright, demo

cell = demo.shelf_problem()  # From MoveIt's files.
opened, home = cell.robot.posture("open"), cell.start

# The hand may come from any of five sides, with its x axis pointing down.
sides = Rotation.from_euler("ZY", [(yaw, np.pi / 2) for yaw in np.linspace(-0.6, 0.6, 5)])
grasps = [PoseGoal("hand", (0.8, 0.22, 0.6), q, offset=(0, 0, 0.11)) for q in sides.as_quat()]
# The can is let go 2 mm above the table, turned any way about its axis.
table = PoseGoal(
    "blue_can", (0.45, -0.4, 0.057), (0, 0, 0, 1), orientation_tolerance=(0.01, 0.01, 4)
)
upright = Upright("blue_can", axis=(0, 0, 1), tolerance=0.1)

steps = [
    Move(grasps, approach=Straight("hand", (0, 0, 0.1), frame="link")),
    Grasp("blue_can", "hand", held={"gripper": 0.029}, mass=0.4, seconds=0.3),
    Move(Straight("hand", (0, 0, 0.02)), allow=[("blue_can", "shelf_middle")]),
    Move(table, upright, approach=Straight("hand", (0, 0, -0.05))),
    Release("blue_can", held=opened, seconds=0.3),
    Move(home, retreat=Straight("hand", (0, 0, 0.1))),
]
robot = cell.robot.using(held=opened, limits=demo.LIMITS)
result = mlsbmp.plan_sequence(robot, cell.scene, home, steps)
assert result, result.message
result.trajectory.save("pick_and_place.json")  # Or .csv.

print(f"planned in {result.stats.seconds * 1e3:.0f} ms, with grasp {result.parts[0].reached}")
for step, part in zip(steps, result.parts, strict=True):
    print(f"{part.begins:.2f} to {part.ends:.2f} s: {type(step).__name__}")
print("the can is at", result.parts[-1].scene.bodies[-1].pose[:3, 3].round(2))

if "--view" in sys.argv:
    carry = result.parts[3]
    ends = carry.trajectory.positions[[0, -1]]
    mlsbmp.view(mlsbmp.Problem.for_arm(carry.robot, carry.scene, *ends), carry.trajectory)
