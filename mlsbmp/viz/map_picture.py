"""Pictures of planning on a map: prediction, tree and path; and cost against time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from mlsbmp._support.files import FilePath
from mlsbmp.problem.on_map import MapProblem
from mlsbmp.protocols import Array
from mlsbmp.result import Improvement, Result
from mlsbmp.viz.plane import draw_cells, frame_view, outlines
from mlsbmp.viz.saving import GOAL, PATH, START, save

Curves = Mapping[str, tuple[Sequence[Improvement], float]]

_TREE, _REVERSE = "#7fa8c9", "#e08a00"
_MOST_EDGES, _MOST_CURVES = 20_000, 3000
_OUTLINES = 24


def draw_plan(
    problem: MapProblem, result: Result, file: FilePath, prediction: np.ndarray | None = None
) -> None:
    """Draw a map with a result's path, and with its tree if it was planned with ``keep_tree``.

    Beside it goes the cost against time, if an optimal planner has improved its path.

    Args:
        problem: One from ``Problem.on_map``.
        result: What ``plan`` returned for it, solved or not.
        file: The picture to write. Its suffix chooses the format, such as PNG, SVG or PDF.
        prediction: Each cell's chance of lying on the path, from ``NeuralSampler.prediction``.
    """
    progress = result.stats.progress if len(result.stats.progress) > 1 else []
    wide, high = np.ptp(problem.map.bounds, axis=1)
    height = float(np.clip(1.6 + 7 * high / wide, 3.8, 9))
    figure = Figure(figsize=(13 if progress else 9, height), layout="constrained")
    widths = [2.6, 1] if progress else [1]
    (panels,) = figure.subplots(1, len(widths), squeeze=False, width_ratios=widths)
    _draw_map(panels[0], problem, result, prediction)
    if progress:
        _draw_costs(panels[1], {"": (progress, result.stats.seconds)}, problem.map.units)
        panels[1].set_box_aspect(0.8)
    save(figure, file)


def draw_costs(curves: Curves, units: str, file: FilePath, optimum: float | None = None) -> None:
    """Draw cost against time for some planners.

    Args:
        curves: For each label, a result's ``stats.progress`` and the seconds when it stopped.
        units: Those of the cost, such as ``m``.
        file: The picture to write. Its suffix chooses the format, such as PNG, SVG or PDF.
        optimum: The cost of the best path on the grid, to draw as a dotted line.
    """
    figure = Figure(figsize=(8, 5), layout="constrained")
    _draw_costs(axes := figure.add_subplot(), curves, units)
    if optimum is not None:
        axes.axhline(optimum, color="grey", linestyle=":", label="8-connected optimum")
    axes.legend(frameon=False, fontsize="small")
    save(figure, file)


def _draw_costs(axes: Any, curves: Curves, units: str) -> None:
    for name, (progress, end) in curves.items():
        if not progress:
            axes.step([], [], marker="o", label=f"{name} (no path)")
            continue
        times = 1e3 * np.array([*(step.seconds for step in progress), end])
        costs = [step.cost for step in (*progress, progress[-1])]
        axes.step(times, costs, where="post", marker="o", markevery=[0], label=name)
    axes.set(xscale="log", xlabel="time (ms)", ylabel=f"cost before shortening ({units})")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.set_xlim(left=axes.get_xlim()[0] / 2.5)
    axes.grid(alpha=0.3)


def _draw_map(axes: Any, problem: MapProblem, result: Result, prediction: Array | None) -> None:
    world, space = problem.map, problem.space
    draw_cells(
        axes, world, prediction, result.guidance, problem.layer() if problem.has_costs else None
    )
    if result.tree is not None:
        edges: Any = result.tree[:: len(result.tree) // _MOST_EDGES + 1, :, :2]
        if problem.robot.car:
            shares = np.linspace(0, 1, 12)
            edges = [space.interpolate(a, b, shares)[:, :2] for a, b in result.tree[:_MOST_CURVES]]
        axes.add_collection(LineCollection(edges, colors=_TREE, linewidths=0.4, label="tree"))
    axes.plot(*result.path[:, :2].T, color=PATH, linewidth=1.2, label="path")
    if result.gears is not None and (result.gears < 0).any():
        back = np.stack([result.path[:-1, :2], result.path[1:, :2]], axis=1)[result.gears < 0]
        axes.add_collection(LineCollection([*back], colors=_REVERSE, zorder=3, label="in reverse"))
    ends = np.array([problem.start, problem.goal])
    shapes = outlines(problem.robot, np.vstack([ends, _spaced(problem, result.path)]))
    axes.add_collection(PolyCollection(shapes, facecolors="none", edgecolors=PATH, linewidths=0.5))
    for end, colour, label in zip(ends, (START, GOAL), ("start", "goal"), strict=True):
        axes.plot(*end[:2], "o", color=colour, label=label)

    frame_view(axes, world, np.vstack([world.bounds.T, ends[:, :2]]))
    title = result.message
    if result:
        title = f"length {space.length(result.path):.2f} {world.units}"
        title += f", cost {result.cost:.2f}" * problem.has_costs
    axes.set_title(title, fontsize="medium", wrap=True)


def _spaced(problem: MapProblem, path: Array) -> Array:
    """Return states at even distances along a path."""
    if len(path) < 2:
        return path
    ends = np.cumsum([0.0, *map(problem.space.distance, path[:-1], path[1:])])
    distances = np.linspace(0, ends[-1], _OUTLINES, endpoint=False)
    places = np.interp(distances, ends, np.arange(len(path)))
    edges = zip(np.minimum(places.astype(int), len(path) - 2), places, strict=True)
    return np.vstack([problem.space.interpolate(path[k], path[k + 1], [t - k]) for k, t in edges])
