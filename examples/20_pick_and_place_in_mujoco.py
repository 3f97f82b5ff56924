"""Pick up a cube in a MuJoCo simulation, and put it down behind a wall.

Each motion is planned in the simulation as it then stands, and executed by the arm's actuators.
It needs the extra "mujoco".
"""

import mujoco
import numpy as np

import mlsbmp
from mlsbmp import PoseGoal, Problem, Straight, demo

model = mujoco.MjModel.from_xml_path(str(demo.MJCF))  # Your own file.
data = mujoco.MjData(model)
mujoco.mj_resetDataKeyframe(model, data, model.key("home").id)
DOWN = (1, 0, 0, 0)  # A quaternion x, y, z, w.


def simulate(seconds):
    mujoco.mj_step(model, data, round(seconds / model.opt.timestep))


def move(name, goal, **options):
    problem = Problem.from_mujoco(model, data, tip="grip", goal=goal, **options)
    result = mlsbmp.plan(problem, margin=0.01)
    assert result, result.message
    trajectory = mlsbmp.time_path(problem, result, velocity=1.0, acceleration=2.0)
    for positions, seconds in zip(trajectory.positions[1:], np.diff(trajectory.times), strict=True):
        data.ctrl[:6] = positions
        simulate(seconds)
    simulate(0.3)
    print(f"{name}: planned in {result.stats.seconds * 1e3:.1f} ms, runs {trajectory.duration} s")


def grip(opening):
    data.actuator("gripper").ctrl = opening
    simulate(0.5)


simulate(0.5)  # The cube settles on the floor.
up, down = Straight("grip", (0, 0, 0.1)), Straight("grip", (0, 0, -0.1))
fingers = [("left_finger", "cube"), ("right_finger", "cube")]
move("pick", PoseGoal("grip", data.body("cube").xpos, DOWN), approach=down, exempt=fingers)
grip(0.0)

# The cube is part of the robot now. It starts on the floor, and is let go just above it.
held = {"carrying": {"cube": "hand"}, "exempt": [("cube", "floor")]}
move("lift", PoseGoal("grip", np.add(data.site("grip").xpos, (0, 0, 0.1)), DOWN), **held)
move("carry", PoseGoal("grip", (0.4, 0.3, 0.15), DOWN), carrying={"cube": "hand"})
move("place", PoseGoal("grip", (0.4, 0.3, 0.042), DOWN), approach=down, **held)
grip(0.05)
move("leave", "home", retreat=up, exempt=fingers)
print("the cube is at x, y =", data.body("cube").xpos[:2].round(1))
