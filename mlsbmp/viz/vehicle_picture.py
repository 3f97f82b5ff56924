"""A vehicle's trajectory, as a picture or an animation."""

import io
import itertools
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from PIL import Image

from mlsbmp._support import files
from mlsbmp.dynamics.system import System
from mlsbmp.maps.map import Map
from mlsbmp.problem.vehicle import VehicleProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Result
from mlsbmp.viz.plane import draw_cells, frame_view, outlines
from mlsbmp.viz.saving import GOAL, PATH, START, picture_format, save

_OUTLINES, _MOST_FRAMES = 16, 120
_SHORTEST_FRAME, _PAUSE = 40, 1000  # Milliseconds.


def draw_trajectory(problem: VehicleProblem, result: Result, file: files.FilePath) -> None:
    """Draw a vehicle among its obstacles, at even times along a result's trajectory.

    Args:
        problem: One for a vehicle or a system.
        result: What ``plan`` returned for it, solved or not.
        file: The picture to write, such as a PNG, SVG or PDF. A GIF shows the vehicle driving.
    """
    scene, path = problem.scene, result.path
    seen = np.vstack([*_bodies(problem, np.array([problem.start, problem.goal])), path[:, :2]])
    if isinstance(scene, Map) and result:  # On a whole map, the vehicle would be a speck.
        room = 0.15 * np.ptp(seen, axis=0).max() + 10 * scene.resolution
        seen = np.vstack([seen - room, seen + room])
    else:
        seen = np.vstack([seen, scene.bounds.T])
    wide, high = np.ptp(seen, axis=0)
    figure = Figure(figsize=(7, float(np.clip(1.2 + 6 * high / wide, 3, 9))), layout="constrained")
    axes: Any = figure.add_subplot()
    if isinstance(scene, Map):
        draw_cells(axes, scene)
    else:
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
        boxes = list(scene.centres[:, None] + corners * scene.sizes[:, None])
        axes.add_collection(PolyCollection(boxes, color="0.3"))
    for end, colour, label in ((problem.start, START, "start"), (problem.goal, GOAL, "goal")):
        bodies = _bodies(problem, end[None])
        axes.add_collection(PolyCollection(bodies, color=colour, alpha=0.5, label=label))
    axes.plot(*path[:, :2].T, color=PATH, linewidth=1, label="trajectory")
    if result.route is not None and not isinstance(problem.robot, System):
        axes.plot(*result.route[:, :2].T, ".", color=GOAL, label="route")
    shown = _bodies(problem, path[:: len(path) // _OUTLINES + 1])
    moving = PolyCollection(shown, facecolors="none", edgecolors=PATH, linewidths=0.6)
    axes.add_collection(moving)
    frame_view(axes, scene, seen)
    title = f"{result.cost:.2f} s" if result else result.message
    axes.set_title(title, fontsize="medium", wrap=True)
    if picture_format(file) == "gif" and result:
        _animate(figure, moving, problem, path, file)
    else:
        save(figure, file)


def _bodies(problem: VehicleProblem, states: Array) -> list[Array]:
    """Return the outline of each of a vehicle's bodies at each of some states."""
    found, places = [], problem.robot.places or itertools.repeat(0)
    for (shape, heading), x in zip(problem.robot.bodies, places, strict=False):
        found += outlines(shape, states[:, [x, x + 1, heading or 0]])
    return found


def _animate(
    figure: Figure, moving: Any, problem: VehicleProblem, path: Array, file: files.FilePath
) -> None:
    canvas, dt, frames = FigureCanvasAgg(figure), problem.robot.dt, []
    stride = max(-(-len(path) // _MOST_FRAMES), int(_SHORTEST_FRAME / 1e3 / dt), 1)
    moving.set(animated=True, facecolor=PATH)
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)
    for state in (*path[:-1:stride], path[-1]):
        canvas.restore_region(background)
        moving.set_verts(_bodies(problem, state[None]))
        figure.draw_artist(moving)
        frames.append(Image.fromarray(np.array(canvas.buffer_rgba())[..., :3]))
    times = [max(1e3 * dt * stride, _SHORTEST_FRAME)] * (len(frames) - 1) + [_PAUSE]
    content = io.BytesIO()
    frames[0].save(content, "GIF", save_all=True, append_images=frames[1:], duration=times, loop=0)
    files.write(file, content.getvalue())
