"""A picture of an arm's path through its scene."""

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from mlsbmp._support import files
from mlsbmp.geometry import poses
from mlsbmp.geometry.cloud import Cloud
from mlsbmp.problem.base import Problem
from mlsbmp.protocols import Array
from mlsbmp.viz.saving import GOAL, PATH, START, save

_OBSTACLE = "#b08850"
_LIGHT = np.array([0.3, -0.5, 0.8])
_MOST_POINTS = 20_000
_VIEWS = ((22, -125), (70, -90))  # Elevation and azimuth.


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

    layers = [(arm_at(path[0]), START, 1.0), (arm_at(path[-1]), GOAL, 1.0)]
    layers += [(body.triangles(), _OBSTACLE, 0.25) for body in problem.scene.bodies]
    triangles = np.concatenate([layer[0] for layer in layers])
    colours = np.concatenate([_shaded(*layer) for layer in layers])
    # The view is set by the robot, so that a large floor does not shrink it to a dot.
    near = np.concatenate([layers[0][0].reshape(-1, 3), layers[1][0].reshape(-1, 3), trace])
    room = 0.2 * robot.skeleton.span
    low = np.maximum(near.min(axis=0) - room, np.minimum(triangles.min((0, 1)), near.min(axis=0)))
    high = np.minimum(near.max(axis=0) + room, np.maximum(triangles.max((0, 1)), near.max(axis=0)))

    clouds = [(b.pose, b.shape.points) for b in problem.scene if isinstance(b.shape, Cloud)]
    seen = np.concatenate([trace[:0], *(poses.apply(*cloud) for cloud in clouds)])
    seen = seen[(abs(seen - near.mean(axis=0)) < robot.skeleton.span).all(axis=1)]
    seen = seen[:: len(seen) // _MOST_POINTS + 1]

    figure = Figure(figsize=(11, 5.5), layout="constrained")
    for index, (elevation, azimuth) in enumerate(_VIEWS, start=1):
        axes = figure.add_subplot(1, 2, index, projection="3d", computed_zorder=False)
        axes.add_collection3d(Poly3DCollection(triangles, facecolors=colours, linewidths=0))
        axes.scatter(*seen.T, s=1, color=_OBSTACLE, alpha=0.3, linewidths=0, zorder=0)
        axes.plot(*trace.T, color=PATH, linewidth=2, zorder=10)
        limits = zip(("xlim", "ylim", "zlim"), np.column_stack([low, high]).tolist(), strict=True)
        axes.set(**dict(limits), xlabel="x (m)", ylabel="y (m)", aspect="equal")
        axes.locator_params(nbins=4)
        axes.view_init(elevation, azimuth)
    labels = {"start": START, "goal": GOAL, f"path of {tip.name}".replace("$", r"\$"): PATH}
    handles = [Line2D([], [], color=colour, linewidth=4) for colour in labels.values()]
    figure.legend(handles, labels, loc="upper center", ncols=3, frameon=False)
    save(figure, file)


def _shaded(triangles: Array, colour: str, opacity: float) -> Array:
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    light = np.abs(normals @ _LIGHT) / (np.linalg.norm(normals, axis=1) + 1e-30)
    colours = np.tile(to_rgba(colour, opacity), (len(triangles), 1))
    colours[:, :3] *= (0.55 + 0.45 * np.minimum(light, 1.0))[:, None]
    return colours
