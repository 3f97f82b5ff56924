"""Plan for an arm from its URDF and MoveIt's YAML, then in a scene built in code.

    python examples/02_arm_from_files.py [URDF SRDF SCENE REQUEST]

Without arguments it takes the files of the built-in arm. It writes path.json.
"""

import itertools
import math
import sys

import mlsbmp
from mlsbmp import demo

urdf, srdf, scene_file, request_file = sys.argv[1:] or (
    demo.URDF,
    demo.SRDF,
    demo.SCENE,
    demo.REQUEST,
)

robot = mlsbmp.Robot.from_urdf(urdf, srdf=srdf)
problem = mlsbmp.Problem.from_moveit(robot, scene_file, request_file)
result = mlsbmp.plan(problem)
if not result:
    sys.exit(result.message)
result.save("path.json")
print(f"{len(result.path)} waypoints, {result.cost:.2f} rad, {result.stats.seconds * 1e3:.2f} ms")

# Put a ball where the last link is halfway along its longest move. Nothing is fitted again.
robot = problem.robot  # As the request has it: its group, and its gripper opening.
before, after = max(itertools.pairwise(result.path), key=lambda move: math.dist(*move))
poses = robot.link_poses((before + after) / 2)
scene = problem.scene.copy().add_sphere("ball", 0.02, position=[*poses.values()][-1][:3, 3])
fault = mlsbmp.check(robot, scene, result.path)
print("the old path:", fault.reason if fault else "still free")

detour = mlsbmp.plan(
    mlsbmp.Problem.for_arm(robot, scene, problem.start, problem.goal), margin=0.003
)
print("a new path, 3 mm clear of everything:", detour.message)
