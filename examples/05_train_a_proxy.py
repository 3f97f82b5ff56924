"""Train a proxy for your own cell: a planar three-link arm between two discs that get moved.

The same from the command line, with checkpoints:

    mlsbmp train clearance-net --source examples/05_train_a_proxy.py:cell --out cell.safetensors
"""

import numpy as np
from ompl import base as ob
from ompl import geometric as og
from ompl import util as ou

import mlsbmp

ou.setLogLevel(ou.LOG_ERROR)
discs = np.zeros((2, 2))  # Where the obstacles are now: a row of x, y for each.


def is_free(q):
    """The black box. Yours would call FCL, PyBullet or MuJoCo."""
    headings = np.repeat(np.cumsum(q), 10)
    points = np.cumsum(np.column_stack([np.cos(headings), np.sin(headings)]) / 30, axis=0)
    return np.linalg.norm(points[:, None] - discs, axis=2).min() > 0.12


def draw_poses(rng):
    angles, reach = rng.uniform(-np.pi, np.pi, 2), rng.uniform(0.6, 1.0, (2, 1))
    return reach * np.column_stack([np.cos(angles), np.sin(angles)])


def move(poses):
    discs[:] = poses


space = ob.RealVectorStateSpace(3)
space.setBounds(-3.0, 3.0)
setup = og.SimpleSetup(space)
setup.setStateValidityChecker(lambda state: is_free(state[0:3]))
cell = mlsbmp.Cell(setup, draw_poses=draw_poses, move=move)

if __name__ == "__main__":
    # A short training, to show the way. The defaults take longer and do better.
    mlsbmp.train("clearance-net", cell, seed=0, steps=1000, scenes=1000).save("cell.safetensors")
    model = mlsbmp.load_model("cell.safetensors")
    print("on held-out scenes:", model.report["overall"])

    rng, si, valid = np.random.default_rng(1), setup.getSpaceInformation(), 0
    setup.setPlanner(og.RRTConnect(si))
    for _ in range(5):
        move(draw_poses(rng))
        ends = [si.allocState(), si.allocState()]
        for state, q in zip(ends, filter(is_free, rng.uniform(-3, 3, (99, 3))), strict=False):
            state[0:3] = q.tolist()
        setup.clear()
        setup.setStartAndGoalStates(*ends)
        attached = mlsbmp.attach(setup, proxy=model.at(discs))
        setup.solve(10.0)
        setup.simplifySolution()
        valid += setup.getSolutionPath().check()
        print(f"{attached.stats.exact_checks} true checks, {attached.stats.repairs} repairs")
    print(f"{valid} of 5 valid")
