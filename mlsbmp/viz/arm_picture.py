"""A picture of an arm's path through its scene."""

import numpy as np

from mlsbmp._support import files
from mlsbmp.geometry import poses
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.viz.saving import GOAL, START
from mlsbmp.viz.solid_picture import Painted, draw_solids


def draw_path(problem: Problem, path: Array, file: files.FilePath) -> None:
    """Draw the robot at both ends of a path, and the line that its farthest link traces."""
    robot = problem.robot
    bodies = robot.skeleton.urdf.bodies

    def arm_at(state: Array) -> Array:
        links = robot.link_poses(state)
        return np.concatenate([poses.apply(links[b.name], b.triangles()) for b in bodies])

    moving = [i for i in range(len(bodies)) if robot.arm.moves[i]] or [0]
    tip = bodies[max(reversed(moving), key=lambda i: robot.skeleton.body_frames[i])]
    middle = tip.triangles().reshape(-1, 3).mean(axis=0, keepdims=True)
    states = np.concatenate([path[:1], *np.linspace(path[:-1], path[1:], 24, axis=1)])
    trace = np.concatenate([poses.apply(robot.link_poses(q)[tip.name], middle) for q in states])
    layers = [Painted(arm_at(path[0]), START), Painted(arm_at(path[-1]), GOAL)]
    draw_solids(layers, problem.scene, trace, tip.name, robot.skeleton.span, file)
