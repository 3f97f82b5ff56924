"""A picture of a rigid body's path through its scene."""

import itertools

import numpy as np

from mlsbmp._support import files
from mlsbmp.geometry import poses
from mlsbmp.problem.body import BodyProblem
from mlsbmp.protocols import Array
from mlsbmp.viz.saving import GOAL, PATH, START
from mlsbmp.viz.solid_picture import Painted, draw_solids

_BETWEEN = 10  # The most poses that are drawn between the ends.


def draw_path(problem: BodyProblem, path: Array, file: files.FilePath) -> None:
    """Draw the body at both ends of a path and at some poses between, and its origin's line."""
    body, space = problem.robot, problem.space
    triangles = np.concatenate([part.triangles() for part in body.shapes])

    def body_at(state: Array) -> Array:
        return poses.apply(poses.from_quaternion(state[:3], state[3:]), triangles)

    marks = np.cumsum([0, *itertools.starmap(space.distance, itertools.pairwise(path))])
    count = min(int(marks[-1] / (2.5 * body.radius)), _BETWEEN)
    places = np.interp(np.linspace(0, marks[-1], count + 2)[1:-1], marks, range(len(path)))
    between = (space.interpolate(path[int(at)], path[int(at) + 1], at % 1)[0] for at in places)
    layers = [Painted(body_at(path[0]), START), Painted(body_at(path[-1]), GOAL)]
    layers += [Painted(body_at(state), PATH, 0.5) for state in between]
    draw_solids(layers, problem.scene, path[:, :3], "its origin", 4 * body.radius, file)
