"""Two views of a robot among its obstacles, in three dimensions."""

import itertools
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from mlsbmp._support import files
from mlsbmp.geometry import poses
from mlsbmp.geometry.cloud import Cloud
from mlsbmp.geometry.shapes import Body, Primitive
from mlsbmp.geometry.solids import BOX
from mlsbmp.protocols import Array
from mlsbmp.scenes.scene import Scene
from mlsbmp.viz.saving import GOAL, PATH, START, save

_OBSTACLE = "#b08850"
_LIGHT = np.array([0.3, -0.5, 0.8])
_MOST_POINTS = 20_000
_VIEWS = ((22, -125), (70, -90))  # Elevation and azimuth.


class Painted(NamedTuple):
    """Some (n, 3, 3) triangles, and how they look."""

    triangles: Array
    colour: str
    opacity: float = 1.0


def draw_solids(
    robot: list[Painted], scene: Scene, trace: Array, traced: str, span: float, file: files.FilePath
) -> None:
    """Draw a robot in a scene, and save the picture.

    Args:
        robot: The robot in some states.
        scene: The obstacles.
        trace: The (n, 3) line that some point of the robot follows.
        traced: Names that point.
        span: The robot's size, which sets how much of its surroundings is shown.
        file: Where to save it.
    """
    # The view is set by the robot, so that a large floor does not shrink it to a dot.
    near = np.concatenate([*(layer.triangles.reshape(-1, 3) for layer in robot), trace])
    lowest, highest, room = near.min(axis=0), near.max(axis=0), 0.2 * span
    solids = (_trimmed(body, lowest - room, highest + room) for body in scene.bodies)
    layers = [*robot, *(Painted(solid, _OBSTACLE, 0.25) for solid in solids)]
    triangles = np.concatenate([layer.triangles for layer in layers])
    colours = np.concatenate([_shaded(*layer) for layer in layers])
    low = np.maximum(lowest - room, np.minimum(triangles.min((0, 1)), lowest))
    high = np.minimum(highest + room, np.maximum(triangles.max((0, 1)), highest))

    clouds = [(b.pose, b.shape.points) for b in scene if isinstance(b.shape, Cloud)]
    seen = np.concatenate([trace[:0], *(poses.apply(*cloud) for cloud in clouds)])
    seen = seen[((lowest - span / 2 < seen) & (seen < highest + span / 2)).all(axis=1)]
    seen = seen[:: len(seen) // _MOST_POINTS + 1]

    figure = Figure(figsize=(11, 5.5), layout="constrained")
    for index, (elevation, azimuth) in enumerate(_VIEWS, start=1):
        axes = figure.add_subplot(1, 2, index, projection="3d", computed_zorder=False)
        axes.add_collection3d(Poly3DCollection(triangles, facecolors=colours, linewidths=0))
        axes.scatter(*seen.T, s=1, color=_OBSTACLE, alpha=0.3, linewidths=0, zorder=0)
        axes.plot(*trace.T, color=PATH, linewidth=2, zorder=10)
        limits = zip(("xlim", "ylim", "zlim"), np.column_stack([low, high]).tolist(), strict=True)
        axes.set(**dict(limits), xlabel="x", ylabel="y", aspect="equal")
        axes.locator_params(nbins=4)
        axes.view_init(elevation, azimuth)
    labels = {"start": START, "goal": GOAL, f"path of {traced}".replace("$", r"\$"): PATH}
    handles = [Line2D([], [], color=colour, linewidth=4) for colour in labels.values()]
    figure.legend(handles, labels, loc="upper center", ncols=3, frameon=False)
    save(figure, file)


def _trimmed(body: Body, low: Array, high: Array) -> Array:
    """Return a body's triangles. A box that dwarfs the view, as a floor does, is cut down to it."""
    shape = body.shape
    if not isinstance(shape, Primitive) or shape.kind != BOX or shape.rounding:
        return body.triangles()
    if max(shape.half) < 2 * (high - low).max():
        return body.triangles()
    corners = np.array([*itertools.product(*zip(low, high, strict=True))])
    view, half = (corners - body.pose[:3, 3]) @ body.pose[:3, :3], np.array(shape.half)
    within = shape.triangles().clip(view.min(axis=0), view.max(axis=0))
    return poses.apply(body.pose, within.clip(-half, half))


def _shaded(triangles: Array, colour: str, opacity: float) -> Array:
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    light = np.abs(normals @ _LIGHT) / (np.linalg.norm(normals, axis=1) + 1e-30)
    colours = np.tile(to_rgba(colour, opacity), (len(triangles), 1))
    colours[:, :3] *= (0.55 + 0.45 * np.minimum(light, 1.0))[:, None]
    return colours
