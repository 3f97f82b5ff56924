"""Learn which edges to check first, behind a checker of your own whose obstacle moves.

It needs the extra "train". The training is cut short here; leave out steps and scenes for real use.
"""

import numpy as np
from ompl import base as ob
from ompl import geometric as og
from ompl import util as ou

import mlsbmp
from mlsbmp.planners import LazyPRM, StrOLL

ou.setLogLevel(ou.LOG_WARN)
door = [0.5]


def is_free(state):
    """A wall across the unit square, with a door in it."""
    return abs(state[0] - 0.6) > 0.06 or abs(state[1] - door[0]) < 0.1


def move(poses):
    door[0] = float(poses[0, 1])


def script():
    space = ob.RealVectorStateSpace(2)
    space.setBounds(0, 1)
    setup = og.SimpleSetup(space)
    setup.setStateValidityChecker(is_free)
    start, goal = (setup.getSpaceInformation().allocState() for _ in range(2))
    start[0:2], goal[0:2] = [0.05, 0.5], [0.95, 0.5]
    setup.setStartAndGoalStates(start, goal)
    return setup


def main():
    cell = mlsbmp.Cell(script(), draw_poses=lambda rng: rng.uniform(0.1, 0.9, (1, 2)), move=move)
    options = {"nodes": 200, "worlds": 12}
    mlsbmp.train("stroll", cell, options=options, steps=300, scenes=32, out="door.safetensors")

    policy = mlsbmp.load_model("door.safetensors")
    move(np.array([[0.0, 0.85]]))
    for label, kind, selector in (("forward", LazyPRM, "forward"), ("stroll", StrOLL, policy)):
        setup = script()
        planner = kind(
            setup.getSpaceInformation(), selector, roadmap=policy.roadmap, simplify=False
        )
        setup.setPlanner(planner)
        setup.solve(5.0)
        length = setup.getSolutionPath().length()
        print(f"{label}: solved, length {length:.3f}, {planner.stats.iterations} edges checked")


main()
